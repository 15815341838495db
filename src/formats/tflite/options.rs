//! The options of every builtin op, as a table of fields, and their reading into attributes.
//!
//! Fields stand in the order of their slots, under the names that the `tfl` dialect gives them.

use std::sync::Arc;

use opplace_graph::dialects::hlo;
use opplace_graph::ir::{Attribute, Dictionary, Scalar};
use opplace_graph::source::Fallible;

use self::Kind::*;
use super::flatbuffer::{Table, entry};
use super::schema::operator;
use super::tensors::element_type;

/// How an option is stored. A value that a variant carries is the default, unless its comment says otherwise.
#[derive(Clone, Copy)]
pub enum Kind {
    /// A slot that the schema has retired.
    Unused,
    Bool(bool),
    Int(i32),
    Long,
    Float,
    /// A number that picks one of these names. It takes one byte, or four in StableHLO's options.
    Enum(&'static [&'static str]),
    /// As `Enum`, but the dialect wraps the name in an attribute that starts with the given text.
    DialectEnum(&'static str, &'static [&'static str]),
    TensorType(i8),
    /// A tensor type for which zero means "not set".
    BiasType,
    Ints,
    Longs,
    Floats,
    Flags,
    /// A list of [`PRECISIONS`].
    Precisions,
    String,
}

pub type Fields = &'static [(&'static str, Kind)];

pub const PRECISIONS: &[&str] = &["DEFAULT", "HIGH", "HIGHEST"];

const ACTIVATION: (&str, Kind) =
    ("fused_activation_function", Enum(&["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"]));
const PADDING: (&str, Kind) = ("padding", Enum(&["SAME", "VALID"]));
const STRIDE_W: (&str, Kind) = ("stride_w", INT);
const STRIDE_H: (&str, Kind) = ("stride_h", INT);
const DILATION_W: (&str, Kind) = ("dilation_w_factor", Int(1));
const DILATION_H: (&str, Kind) = ("dilation_h_factor", Int(1));
const BIAS_TYPE: (&str, Kind) = ("quantized_bias_type", BiasType);
const ASYMMETRIC: (&str, Kind) = ("asymmetric_quantize_inputs", FLAG);
const CELL_CLIP: (&str, Kind) = ("cell_clip", Float);
const PROJ_CLIP: (&str, Kind) = ("proj_clip", Float);
const TIME_MAJOR: (&str, Kind) = ("time_major", FLAG);
const AXIS: (&str, Kind) = ("axis", INT);
const BODY: (&str, Kind) = ("body_subgraph_index", INT);
const INT: Kind = Int(0);
const FLAG: Kind = Bool(false);

/// A member's number, the ops that take it, and its fields. Members without fields are left out.
type Union = &'static [(u8, &'static str, Fields)];

/// `BuiltinOptions`.
#[rustfmt::skip]
const FIRST: Union = &[
    (1, "conv_2d", &[PADDING, STRIDE_W, STRIDE_H, ACTIVATION, DILATION_W, DILATION_H, BIAS_TYPE]),
    (2, "depthwise_conv_2d", &[PADDING, STRIDE_W, STRIDE_H, ("depth_multiplier", INT), ACTIVATION, DILATION_W,
        DILATION_H]),
    (3, "concat_embeddings", &[("num_channels", INT), ("num_columns_per_channel", Ints),
        ("embedding_dim_per_channel", Ints)]),
    (4, "lsh_projection", &[("type", Enum(&["UNKNOWN", "SPARSE", "DENSE"]))]),
    (5, "average_pool_2d max_pool_2d l2_pool_2d", &[PADDING, STRIDE_W, STRIDE_H, ("filter_width", INT),
        ("filter_height", INT), ACTIVATION]),
    (6, "svdf", &[("rank", INT), ACTIVATION, ASYMMETRIC]),
    (7, "rnn", &[ACTIVATION, ASYMMETRIC]),
    (8, "fully_connected", &[ACTIVATION, ("weights_format", Enum(&["DEFAULT", "SHUFFLED4x16INT8"])),
        ("keep_num_dims", FLAG), ASYMMETRIC, BIAS_TYPE, ("quant_spec", String)]),
    (9, "softmax", &[("beta", Float)]),
    (10, "concatenation", &[AXIS, ACTIVATION]),
    (11, "add", &[ACTIVATION, ("pot_scale_int16", Bool(true))]),
    (28, "sub", &[ACTIVATION, ("pot_scale_int16", Bool(true))]),
    (12, "l2_normalization", &[ACTIVATION]),
    (21, "mul", &[ACTIVATION]),
    (29, "div", &[ACTIVATION]),
    (13, "local_response_normalization", &[("radius", INT), ("bias", Float), ("alpha", Float), ("beta", Float)]),
    (14, "lstm", &[ACTIVATION, CELL_CLIP, PROJ_CLIP,
        ("kernel_type", DialectEnum("#tfl<lstm_kernel_type_attr", &["FULL", "BASIC"])), ASYMMETRIC]),
    (15, "resize_bilinear", &[("", Unused), ("", Unused), ("align_corners", FLAG), ("half_pixel_centers", FLAG)]),
    (16, "call", &[("subgraph", INT)]),
    (17, "reshape", &[("new_shape", Ints)]),
    (18, "skip_gram", &[("ngram_size", INT), ("max_skip_size", INT), ("include_all_ngrams", FLAG)]),
    (19, "space_to_depth", &[("block_size", INT)]),
    (94, "depth_to_space", &[("block_size", INT)]),
    (20, "embedding_lookup_sparse", &[("combiner", Enum(&["SUM", "MEAN", "SQRTN"]))]),
    (23, "gather", &[AXIS, ("batch_dims", INT)]),
    (27, "mean sum reduce_prod reduce_max reduce_min reduce_any reduce_all", &[("keep_dims", FLAG)]),
    (30, "squeeze", &[("squeeze_dims", Ints)]),
    (31, "unidirectional_sequence_rnn", &[TIME_MAJOR, ACTIVATION, ASYMMETRIC]),
    (32, "strided_slice", &[("begin_mask", INT), ("end_mask", INT), ("ellipsis_mask", INT), ("new_axis_mask", INT),
        ("shrink_axis_mask", INT), ("offset", FLAG)]),
    (35, "split", &[("num_splits", INT)]),
    (79, "split_v", &[("num_splits", INT)]),
    (37, "cast", &[("in_data_type", TensorType(0)), ("out_data_type", TensorType(0))]),
    (40, "arg_max", &[("output_type", TensorType(0))]),
    (57, "arg_min", &[("output_type", TensorType(0))]),
    (49, "transpose_conv", &[PADDING, STRIDE_W, STRIDE_H, ACTIVATION, BIAS_TYPE]),
    (50, "sparse_to_dense", &[("validate_indices", FLAG)]),
    (55, "shape", &[("out_type", TensorType(0))]),
    (58, "fake_quant", &[("min", Float), ("max", Float), ("num_bits", INT), ("narrow_range", FLAG)]),
    (59, "pack", &[("values_count", INT), AXIS]),
    (61, "one_hot", &[AXIS]),
    (64, "unpack", &[("num", INT), AXIS]),
    (69, "bidirectional_sequence_lstm", &[ACTIVATION, CELL_CLIP, PROJ_CLIP, ("merge_outputs", FLAG),
        ("time_major", Bool(true)), ASYMMETRIC]),
    (70, "bidirectional_sequence_rnn", &[TIME_MAJOR, ACTIVATION, ("merge_outputs", FLAG), ASYMMETRIC]),
    (71, "unidirectional_sequence_lstm", &[ACTIVATION, CELL_CLIP, PROJ_CLIP, TIME_MAJOR, ASYMMETRIC,
        ("diagonal_recurrent_tensors", FLAG)]),
    (74, "resize_nearest_neighbor", &[("align_corners", FLAG), ("half_pixel_centers", FLAG)]),
    (75, "leaky_relu", &[("alpha", Float)]),
    (77, "mirror_pad", &[("mode", DialectEnum("#tfl<mirror_pad_attr", &["REFLECT", "SYMMETRIC"]))]),
    (80, "unique", &[("idx_out_type", TensorType(2))]),
    (87, "reverse_sequence", &[("seq_dim", INT), ("batch_dim", INT)]),
    (92, "If", &[("then_subgraph_index", INT), ("else_subgraph_index", INT)]),
    (93, "while", &[("cond_subgraph_index", INT), BODY]),
    (101, "batch_matmul", &[("adj_x", FLAG), ("adj_y", FLAG), ASYMMETRIC]),
    (102, "cumsum", &[("exclusive", FLAG), ("reverse", FLAG)]),
    (103, "call_once", &[("init_subgraph_index", INT)]),
    (106, "conv_3d conv_3d_transpose", &[PADDING, ("stride_d", INT), STRIDE_W, STRIDE_H, ACTIVATION,
        ("dilation_d_factor", Int(1)), DILATION_W, DILATION_H]),
    (107, "hashtable", &[("table_id", INT), ("key_dtype", TensorType(0)), ("value_dtype", TensorType(0))]),
    (111, "var_handle", &[("container", String), ("shared_name", String)]),
    (114, "random_standard_normal random_uniform multinomial", &[("seed", Long), ("seed2", Long)]),
    (115, "bucketize", &[("boundaries", Floats)]),
    (116, "gelu", &[("approximate", FLAG)]),
];

/// `BuiltinOptions2`, which is mostly for StableHLO.
#[rustfmt::skip]
const SECOND: Union = &[
    (1, "concatenate", &[("dimension", Long)]),
    (2, "broadcast_in_dim", &[("broadcast_dimensions", Longs)]),
    (3, "slice", &[("start_indices", Longs), ("limit_indices", Longs), ("strides", Longs)]),
    (4, "convolution", &[("window_strides", Longs), ("padding", Longs), ("lhs_dilation", Longs),
        ("rhs_dilation", Longs), ("window_reversal", Flags), ("input_batch_dimension", Long),
        ("input_feature_dimension", Long), ("input_spatial_dimensions", Longs),
        ("kernel_input_feature_dimension", Long), ("kernel_output_feature_dimension", Long),
        ("kernel_spatial_dimensions", Longs), ("output_batch_dimension", Long), ("output_feature_dimension", Long),
        ("output_spatial_dimensions", Longs), ("feature_group_count", Long), ("batch_group_count", Long),
        ("precision_config", Precisions)]),
    (5, "custom_call", &[("call_target_name", String), ("has_side_effect", FLAG), ("backend_config", String),
        ("api_version", INT), ("called_computations", Ints), ("custom_attributes", String)]),
    (6, "reduce", &[("dimensions", Longs), BODY]),
    (7, "scatter", &[("indices_are_sorted", FLAG), ("update_window_dims", Longs), ("inserted_window_dims", Longs),
        ("scatter_dims_to_operand_dims", Longs), ("index_vector_dim", Long), ("unique_indices", FLAG), BODY]),
    (8, "compare", &[
        ("comparison_direction", DialectEnum("#stablehlo<comparison_direction", &["EQ", "NE", "GE", "GT", "LE", "LT"])),
        ("compare_type",
            DialectEnum("#stablehlo<comparison_type", &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"]))]),
    (9, "dynamic_slice", &[("slice_sizes", Longs)]),
    (10, "pad", &[("edge_padding_low", Longs), ("edge_padding_high", Longs), ("interior_padding", Longs)]),
    (11, "iota", &[("iota_dimension", Long)]),
    (12, "dot_general", &[("lhs_batching_dimensions", Longs), ("rhs_batching_dimensions", Longs),
        ("lhs_contracting_dimensions", Longs), ("rhs_contracting_dimensions", Longs),
        ("precision_config", Precisions)]),
    (13, "reduce_window", &[("window_dimensions", Longs), ("window_strides", Longs), ("base_dilations", Longs),
        ("window_dilations", Longs), ("padding", Longs), BODY]),
    (14, "sort", &[("dimension", Long), ("is_stable", FLAG), BODY]),
    (15, "while", &[("cond_subgraph_index", INT), BODY]),
    (16, "gather", &[("offset_dims", Longs), ("collapsed_slice_dims", Longs), ("start_index_map", Longs),
        ("index_vector_dim", Long), ("slice_sizes", Longs), ("indices_are_sorted", FLAG)]),
    (17, "transpose", &[("permutation", Longs)]),
    (19, "rng_bit_generator", &[
        ("rng_algorithm", DialectEnum("#stablehlo<rng_algorithm", &["DEFAULT", "PHILOX", "THREE_FRY"]))]),
    (20, "tfl.reduce_window", &[
        ("reduce_function", Enum(&["UNSUPPORTED", "ADD", "MUL", "MINIMUM", "MAXIMUM", "ALL", "ANY"]))]),
    (21, "composite", &[("name", String), ("decomposition_subgraph_index", INT), ("composite_attributes", String),
        ("", Unused), ("version", INT)]),
    (23, "case", &[("branch_subgraph_indices", Ints)]),
];

/// A member of one of the two unions of options, which is the type of an operator's table of options.
#[derive(Clone, Copy, PartialEq)]
pub struct Member {
    /// The slot in which an operator holds the member's number. The table is in the slot after.
    pub slot: usize,
    pub number: u8,
}

impl Member {
    /// An operator's options, if it has any. Like a kernel, this ignores a table of any member but the op's `own`.
    pub fn of<'a>(operator: &Table<'a>, own: Option<Self>) -> Fallible<Option<(Self, Table<'a>)>> {
        for slot in [operator::OPTIONS2_TYPE, operator::OPTIONS_TYPE] {
            let member = Self { slot, number: operator.get(slot)? };
            if let Some(options) = operator.table(slot + 1)?
                && own.is_none_or(|own| own == member)
            {
                return Ok(Some((member, options)));
            }
        }
        Ok(None)
    }

    /// Whether an op can do without its table, and then has the defaults. StableHLO's kernels cannot, and there is no
    /// default subgraph or shape.
    pub fn is_optional(self) -> bool {
        let is_needed = |&(name, _): &(&str, Kind)| name.contains("subgraph") || name == "new_shape";
        self.slot == operator::OPTIONS_TYPE && !self.fields().iter().any(is_needed)
    }

    /// The options that ops of a kind take.
    pub fn for_kind(kind: &str) -> Option<Self> {
        let (dialect, name) = kind.split_once('.')?;
        let find = |union: Union, slot, name| {
            let (number, ..) = union.iter().find(|(_, ops, _)| ops.split(' ').any(|op| op == name))?;
            Some(Self { slot, number: *number })
        };
        match dialect {
            "stablehlo" => find(SECOND, operator::OPTIONS2_TYPE, name),
            _ => find(FIRST, operator::OPTIONS_TYPE, name).or_else(|| find(SECOND, operator::OPTIONS2_TYPE, kind)),
        }
    }

    pub fn fields(self) -> Fields {
        let union = if self.slot == operator::OPTIONS_TYPE { FIRST } else { SECOND };
        union.iter().find(|(number, ..)| *number == self.number).map_or(&[], |(_, _, fields)| fields)
    }
}

pub fn read(table: &Table, fields: Fields) -> Fallible<Dictionary> {
    let mut attributes = Dictionary::default();
    for (slot, &(name, kind)) in fields.iter().enumerate() {
        if let Some(value) = field(table, slot, name, kind)? {
            attributes.set(name.into(), value);
        }
    }
    Ok(attributes)
}

fn field(table: &Table, slot: usize, name: &str, kind: Kind) -> Fallible<Option<Attribute>> {
    // A wider enumerator starts with the same byte, as the file is little-endian.
    let pick = |names: &[&'static str]| entry(names, table.get::<u8>(slot)?, &format!("`{name}` value")).copied();
    let wrapped = |start: &str, name: &str| Attribute::Opaque(arcstr::format!("{start} {name}>"));
    Ok(Some(match kind {
        Unused => return Ok(None),
        BiasType if table.get::<i8>(slot)? == 0 => return Ok(None),
        BiasType => Attribute::Type(element_type(table.get(slot)?)?),
        TensorType(default) => Attribute::Type(element_type(table.optional(slot)?.unwrap_or(default))?),
        Bool(default) => Attribute::bool(table.optional::<u8>(slot)?.map_or(default, |byte| byte != 0)),
        Int(default) => Attribute::Integer(table.optional(slot)?.unwrap_or(default).into(), Scalar::I32),
        Long => Attribute::i64(table.get(slot)?),
        Float => Attribute::f32(table.get::<f32>(slot)?.into()),
        Enum(names) => Attribute::string(pick(names)?),
        DialectEnum(start, names) => wrapped(start, pick(names)?),
        Precisions => {
            let precision = |at: u32| Ok(wrapped("#stablehlo<precision", entry(PRECISIONS, at, "precision")?));
            Attribute::array(table.numbers(slot)?.into_iter().map(precision).collect::<Fallible<Vec<_>>>()?)
        }
        Ints => Attribute::array(table.integers::<i32>(slot)?.into_iter().map(Attribute::i64)),
        Longs => hlo::integer_list("stablehlo", table.numbers(slot)?),
        Floats => Attribute::array(table.numbers::<f32>(slot)?.into_iter().map(|value| Attribute::f32(value.into()))),
        Flags => {
            let flags = table.bytes(slot)?.iter().map(|&byte| Attribute::bool(byte != 0));
            Attribute::DenseArray(Scalar::BOOL, Arc::new(flags.collect()))
        }
        String if name == "quant_spec" && table.bytes(slot)?.is_empty() => return Ok(None),
        String => Attribute::from_bytes(table.bytes(slot)?),
    }))
}
