//! The class of every known op, by dialect.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::Class::{self, *};
use super::{Operands, is_terminator, is_variable};
use crate::dialects::{hlo, onnx, tf};
use crate::ir::{CALL, Dense, FUNCTION, MODULE, Module, Op, ValueId, keys};

pub(crate) type Dialect = &'static [(Class, &'static str)];

const TFL: Dialect = &[
    (Conv, "conv_2d conv_3d conv_3d_transpose transpose_conv"),
    (Depthwise, "depthwise_conv_2d"),
    (Matmul, "fully_connected batch_matmul"),
    (
        Recurrent,
        "lstm basic_lstm rnn svdf unidirectional_sequence_lstm unidirectional_sequence_rnn \
         bidirectional_sequence_lstm bidirectional_sequence_rnn",
    ),
    (Pool, "average_pool_2d max_pool_2d l2_pool_2d reduce_window"),
    (
        Reduce,
        "mean sum reduce_max reduce_min reduce_prod reduce_any reduce_all arg_max arg_min cumsum segment_sum \
         unsorted_segment_sum unsorted_segment_prod unsorted_segment_max unsorted_segment_min",
    ),
    (Normalization, "softmax log_softmax l2_normalization local_response_normalization"),
    (
        Elementwise,
        "add add_n sub mul div floor_div floor_mod pow maximum minimum squared_difference atan2 abs neg sign square \
         sqrt rsqrt exp log sin cos floor ceil round equal not_equal less less_equal greater greater_equal \
         logical_and logical_or logical_not bitwise_xor right_shift select select_v2 cast real imag complex_abs \
         bucketize fake_quant",
    ),
    (Activation, "relu relu6 relu_n1_to_1 relu_0_to_1 leaky_relu prelu elu gelu hard_swish logistic tanh"),
    (Quantize, "quantize dequantize"),
    (Resize, "resize_bilinear resize_nearest_neighbor"),
    (
        Movement,
        "concatenation pack unpack split split_v transpose pad padv2 mirror_pad tile broadcast_to reverse_v2 \
         reverse_sequence depth_to_space space_to_depth batch_to_space_nd space_to_batch_nd fill zeros_like range \
         one_hot scatter_nd sparse_to_dense densify dynamic_update_slice matrix_diag matrix_set_diag dilate \
         broadcast_args where concat_embeddings",
    ),
    (Reshape, "reshape squeeze expand_dims bitcast"),
    (Slice, "slice strided_slice"),
    (Gather, "gather gather_nd embedding_lookup embedding_lookup_sparse hashtable_lookup"),
    (Shape, "shape rank"),
    (Sort, "topk_v2 unique non_max_suppression_v4 non_max_suppression_v5"),
    (Fft, "rfft2d"),
    (Random, "random_standard_normal random_uniform multinomial"),
    (
        Resource,
        "var_handle read_variable assign_variable hashtable hashtable_find hashtable_import hashtable_size call_once",
    ),
    (Control, "while if control_node"),
    (Constant, "pseudo_const pseudo_qconst pseudo_sparse_const pseudo_sparse_qconst external_const no_value"),
];

const ONLY_CONSTANT: Dialect = &[(Constant, "constant")];

static CLASSES: LazyLock<HashMap<(&str, &str), Class>> = LazyLock::new(|| {
    let dialects = [
        ("tfl", TFL),
        ("stablehlo", hlo::HLO),
        ("mhlo", hlo::HLO),
        ("chlo", hlo::CHLO),
        ("sdy", &[(Reshape, "sharding_constraint")]),
        ("tf", tf::CLASSES),
        ("onnx", onnx::STANDARD),
        ("onnx.com.microsoft", onnx::CONTRIBUTED),
        ("arith", ONLY_CONSTANT),
        ("func", ONLY_CONSTANT),
        ("opplace", ONLY_CONSTANT),
    ];
    let rows = dialects.into_iter().flat_map(|(dialect, rows)| rows.iter().map(move |row| (dialect, row)));
    rows.flat_map(|(dialect, &(class, names))| names.split(' ').map(move |name| ((dialect, name), class))).collect()
});

pub fn class_of(kind: &str) -> Class {
    kind.rsplit_once('.').and_then(|key| CLASSES.get(&key).copied()).unwrap_or(Other)
}

/// The class that rules see. ONNX and HLO have no op for a depthwise convolution, only a group for each channel.
pub fn exact_class(op: &Op, operands: &Operands) -> Class {
    let class = class_of(op.written_kind());
    let has_one_channel = || operands.input(onnx::second_factor(op)).is_some_and(|filter| filter.get(1) == Some(&1));
    let reads_one_feature = || {
        let [_, labels, _] = hlo::layouts(op)?;
        Some(*operands.input(1)?.get(labels.iter().position(|&label| label == "i")?)? == 1)
    };
    let is_depthwise = || {
        op.integer("group") > Some(1) && has_one_channel()
            || op.integer("feature_group_count") > Some(1) && reads_one_feature() == Some(true)
    };
    if class == Conv && is_depthwise() { Depthwise } else { class }
}

pub fn is_constant(op: &Op) -> bool {
    op.operands.is_empty() && class_of(&op.kind) == Constant
}

/// The stored data of a value that is a dense constant.
pub fn constant_value(module: &Module, value: ValueId) -> Option<&Dense> {
    let op = &module[module.defining_op(value)?];
    op.get("value").filter(|_| is_constant(op) && !is_variable(op) && !op.has("s_param"))?.as_dense()
}

/// Whether the op's kind shapes the program itself, so that a scenario cannot use it as a mere label.
pub fn is_structural(op: &Op) -> bool {
    [MODULE, FUNCTION, CALL].contains(&op.kind) || is_terminator(op) || class_of(&op.kind) == Constant
}

/// Such an op makes a weight whatever its operands are.
pub fn is_frozen_handle(op: &Op) -> bool {
    op.attributes.get(&keys::FROZEN).is_some() && op.has(&keys::HANDLE)
}

/// Whether the op makes a weight when all its operands are weights.
pub fn is_foldable(op: &Op) -> bool {
    if op.attributes.get(&keys::EXPLICIT_COSTS).is_some() {
        return false;
    }
    match class_of(&op.kind) {
        Resource if op.has(&keys::FROZEN) => true,
        Constant => op.operands.is_empty() && !is_variable(op),
        Random | Resource | String | Control | Other => false,
        _ => !op.operands.is_empty() && !op.has(&keys::STATEFUL) && !op.has(&keys::WEIGHTS),
    }
}

/// Asking for a tensor's shape moves no data.
pub fn reads_data(op: &Op) -> bool {
    let has = |key: &str| op.attributes.get(key).is_some();
    !has(&keys::SHAPE_ONLY) && (has(&keys::EXPLICIT_COSTS) || class_of(&op.kind) != Shape)
}
