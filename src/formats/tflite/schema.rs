//! The parts of the TFLite schema that are not options: the slots of its tables, and its builtin ops.

use std::sync::LazyLock;

use opplace_graph::source::Text;

/// Declares a table's slots.
macro_rules! slots {
    ($($table:ident { $($field:ident = $slot:literal),* })*) => {$(
        pub mod $table {
            $(pub const $field: usize = $slot;)*
        }
    )*};
}

slots! {
    model {
        VERSION = 0, OPERATOR_CODES = 1, SUBGRAPHS = 2, DESCRIPTION = 3, BUFFERS = 4, METADATA_BUFFERS = 5,
        METADATA = 6, SIGNATURES = 7, EXTERNAL_FILES = 8, EXTERNAL_BUFFERS = 9
    }
    subgraph { TENSORS = 0, INPUTS = 1, OUTPUTS = 2, OPERATORS = 3, NAME = 4, DEBUG_INDEX = 5 }
    tensor {
        SHAPE = 0, TYPE = 1, BUFFER = 2, NAME = 3, QUANTIZATION = 4, IS_VARIABLE = 5, SPARSITY = 6,
        SHAPE_SIGNATURE = 7, HAS_RANK = 8, EXTERNAL_BUFFER = 10
    }
    quantization { SCALE = 2, ZERO_POINT = 3, DETAILS_TYPE = 4, DETAILS = 5, DIMENSION = 6 }
    sparsity { TRAVERSAL_ORDER = 0, BLOCK_MAP = 1, DIMENSIONS = 2 }
    dimension { FORMAT = 0, DENSE_SIZE = 1, SEGMENTS_TYPE = 2, INDICES_TYPE = 4 }
    buffer { DATA = 0, OFFSET = 1, SIZE = 2 }
    metadata { NAME = 0, BUFFER = 1 }
    operator_code { OLD_CODE = 0, CUSTOM_CODE = 1, VERSION = 2, CODE = 3 }
    operator {
        CODE = 0, INPUTS = 1, OUTPUTS = 2, OPTIONS_TYPE = 3, CUSTOM_OPTIONS = 5, CUSTOM_FORMAT = 6,
        MUTATED_INPUTS = 7, INTERMEDIATES = 8, LARGE_OPTIONS_OFFSET = 9, LARGE_OPTIONS_SIZE = 10, OPTIONS2_TYPE = 11,
        DEBUG_INDEX = 13
    }
    signature { INPUTS = 0, OUTPUTS = 1, KEY = 2, SUBGRAPH = 4 }
    tensor_map { NAME = 0, TENSOR = 1 }
}

pub const MARK: &[u8] = b"TFL3";
pub const SCHEMA_VERSION: u32 = 3;
/// The index of an optional operand that is left out.
pub const ABSENT: i32 = -1;

/// The builtin ops in the order of their codes, ten to a line. A name without a dialect is in `tfl`.
const BUILTINS: &str = "
    add average_pool_2d concatenation conv_2d depthwise_conv_2d depth_to_space dequantize embedding_lookup floor
      fully_connected
    hashtable_lookup l2_normalization l2_pool_2d local_response_normalization logistic lsh_projection lstm max_pool_2d
      mul relu
    relu_n1_to_1 relu6 reshape resize_bilinear rnn softmax space_to_depth svdf tanh concat_embeddings
    skip_gram func.call custom embedding_lookup_sparse pad unidirectional_sequence_rnn gather batch_to_space_nd
      space_to_batch_nd transpose
    mean sub div squeeze unidirectional_sequence_lstm strided_slice bidirectional_sequence_rnn exp topk_v2 split
    log_softmax delegate bidirectional_sequence_lstm cast prelu maximum arg_max minimum less neg
    padv2 greater greater_equal less_equal select slice sin transpose_conv sparse_to_dense tile
    expand_dims equal not_equal log sum sqrt rsqrt shape pow arg_min
    fake_quant reduce_prod reduce_max pack logical_or one_hot logical_and logical_not unpack reduce_min
    floor_div reduce_any square zeros_like fill floor_mod range resize_nearest_neighbor leaky_relu squared_difference
    mirror_pad abs split_v unique ceil reverse_v2 add_n gather_nd cos where
    rank elu reverse_sequence matrix_diag quantize matrix_set_diag round hard_swish tf.If while
    non_max_suppression_v4 non_max_suppression_v5 scatter_nd select_v2 densify segment_sum batch_matmul
      placeholder_for_greater_op_codes cumsum call_once
    broadcast_to rfft2d conv_3d imag real complex_abs hashtable hashtable_find hashtable_import hashtable_size
    reduce_all conv_3d_transpose var_handle read_variable assign_variable broadcast_args random_standard_normal
      bucketize random_uniform multinomial
    gelu dynamic_update_slice relu_0_to_1 unsorted_segment_prod unsorted_segment_max unsorted_segment_sum atan2
      unsorted_segment_min sign bitcast
    bitwise_xor right_shift stablehlo.logistic stablehlo.add stablehlo.divide stablehlo.multiply stablehlo.maximum
      stablehlo.reshape stablehlo.clamp stablehlo.concatenate
    stablehlo.broadcast_in_dim stablehlo.convolution stablehlo.slice stablehlo.custom_call stablehlo.reduce
      stablehlo.abs stablehlo.and stablehlo.cosine stablehlo.exponential stablehlo.floor
    stablehlo.log stablehlo.minimum stablehlo.negate stablehlo.or stablehlo.power stablehlo.remainder stablehlo.rsqrt
      stablehlo.select stablehlo.subtract stablehlo.tanh
    stablehlo.scatter stablehlo.compare stablehlo.convert stablehlo.dynamic_slice stablehlo.dynamic_update_slice
      stablehlo.pad stablehlo.iota stablehlo.dot_general stablehlo.reduce_window stablehlo.sort
    stablehlo.while stablehlo.gather stablehlo.transpose dilate stablehlo.rng_bit_generator reduce_window
      stablehlo.composite stablehlo.shift_left stablehlo.cbrt stablehlo.case
";

/// Each builtin op's kind, by its code.
pub static KINDS: LazyLock<Vec<Text>> = LazyLock::new(|| {
    let kind = |name: &str| if name.contains('.') { name.into() } else { arcstr::format!("tfl.{name}") };
    BUILTINS.split_whitespace().map(kind).collect()
});
