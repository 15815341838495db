//! The options of every builtin op, as a table of fields, and their reading into attributes.
//!
//! Fields stand in the order of their slots, under the names that the `tfl` dialect gives them.

use std::sync::Arc;

use self::Kind::*;
use super::flatbuffer::{Table, entry};
use super::tensors::element_type;
use crate::ir::{Attribute, Dictionary, Scalar};
use crate::source::Fallible;

#[derive(Clone, Copy)]
pub enum Kind {
    /// A slot that the schema has retired.
    Unused,
    Bool(bool),
    Int(i32),
    Long,
    Float,
    /// One byte, or four for StableHLO's, that picks a name.
    Enum(&'static [&'static str]),
    /// An enumerator that the dialect wraps in an attribute of the given name.
    DialectEnum(&'static str, &'static [&'static str]),
    TensorType(i8),
    /// A tensor type for which zero means "not set".
    BiasType,
    Ints,
    Longs,
    Floats,
    Flags,
    String,
}

pub type Fields = &'static [(&'static str, Kind)];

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

/// The fields of a member of the `BuiltinOptions` union. Those that are not listed have none.
#[rustfmt::skip]
pub fn builtin_fields(member: u8) -> Fields {
    match member {
        1 => &[PADDING, STRIDE_W, STRIDE_H, ACTIVATION, DILATION_W, DILATION_H, BIAS_TYPE],
        2 => &[PADDING, STRIDE_W, STRIDE_H, ("depth_multiplier", INT), ACTIVATION, DILATION_W, DILATION_H],
        3 => &[("num_channels", INT), ("num_columns_per_channel", Ints), ("embedding_dim_per_channel", Ints)],
        4 => &[("type", Enum(&["UNKNOWN", "SPARSE", "DENSE"]))],
        5 => &[PADDING, STRIDE_W, STRIDE_H, ("filter_width", INT), ("filter_height", INT), ACTIVATION],
        6 => &[("rank", INT), ACTIVATION, ASYMMETRIC],
        7 => &[ACTIVATION, ASYMMETRIC],
        8 => &[ACTIVATION, ("weights_format", Enum(&["DEFAULT", "SHUFFLED4x16INT8"])), ("keep_num_dims", FLAG),
               ASYMMETRIC, BIAS_TYPE, ("quant_spec", String)],
        9 => &[("beta", Float)],
        10 => &[AXIS, ACTIVATION],
        11 | 28 => &[ACTIVATION, ("pot_scale_int16", Bool(true))],
        12 | 21 | 29 => &[ACTIVATION],
        13 => &[("radius", INT), ("bias", Float), ("alpha", Float), ("beta", Float)],
        14 => &[ACTIVATION, CELL_CLIP, PROJ_CLIP,
                ("kernel_type", DialectEnum("lstm_kernel_type_attr", &["FULL", "BASIC"])), ASYMMETRIC],
        15 => &[("", Unused), ("", Unused), ("align_corners", FLAG), ("half_pixel_centers", FLAG)],
        16 => &[("subgraph", INT)],
        17 => &[("new_shape", Ints)],
        18 => &[("ngram_size", INT), ("max_skip_size", INT), ("include_all_ngrams", FLAG)],
        19 | 94 => &[("block_size", INT)],
        20 => &[("combiner", Enum(&["SUM", "MEAN", "SQRTN"]))],
        23 => &[AXIS, ("batch_dims", INT)],
        27 => &[("keep_dims", FLAG)],
        30 => &[("squeeze_dims", Ints)],
        31 => &[TIME_MAJOR, ACTIVATION, ASYMMETRIC],
        32 => &[("begin_mask", INT), ("end_mask", INT), ("ellipsis_mask", INT), ("new_axis_mask", INT),
                ("shrink_axis_mask", INT), ("offset", FLAG)],
        35 | 79 => &[("num_splits", INT)],
        37 => &[("in_data_type", TensorType(0)), ("out_data_type", TensorType(0))],
        40 | 57 => &[("output_type", TensorType(0))],
        49 => &[PADDING, STRIDE_W, STRIDE_H, ACTIVATION, BIAS_TYPE],
        50 => &[("validate_indices", FLAG)],
        55 => &[("out_type", TensorType(0))],
        58 => &[("min", Float), ("max", Float), ("num_bits", INT), ("narrow_range", FLAG)],
        59 => &[("values_count", INT), AXIS],
        61 => &[AXIS],
        64 => &[("num", INT), AXIS],
        69 => &[ACTIVATION, CELL_CLIP, PROJ_CLIP, ("merge_outputs", FLAG), ("time_major", Bool(true)), ASYMMETRIC],
        70 => &[TIME_MAJOR, ACTIVATION, ("merge_outputs", FLAG), ASYMMETRIC],
        71 => &[ACTIVATION, CELL_CLIP, PROJ_CLIP, TIME_MAJOR, ASYMMETRIC, ("diagonal_recurrent_tensors", FLAG)],
        74 => &[("align_corners", FLAG), ("half_pixel_centers", FLAG)],
        75 => &[("alpha", Float)],
        77 => &[("mode", DialectEnum("mirror_pad_attr", &["REFLECT", "SYMMETRIC"]))],
        80 => &[("idx_out_type", TensorType(2))],
        87 => &[("seq_dim", INT), ("batch_dim", INT)],
        92 => &[("then_subgraph_index", INT), ("else_subgraph_index", INT)],
        93 => &[("cond_subgraph_index", INT), BODY],
        101 => &[("adj_x", FLAG), ("adj_y", FLAG), ASYMMETRIC],
        102 => &[("exclusive", FLAG), ("reverse", FLAG)],
        103 => &[("init_subgraph_index", INT)],
        106 => &[PADDING, ("stride_d", INT), STRIDE_W, STRIDE_H, ACTIVATION, ("dilation_d_factor", Int(1)),
                 DILATION_W, DILATION_H],
        107 => &[("table_id", INT), ("key_dtype", TensorType(0)), ("value_dtype", TensorType(0))],
        111 => &[("container", String), ("shared_name", String)],
        114 => &[("seed", Long), ("seed2", Long)],
        115 => &[("boundaries", Floats)],
        116 => &[("approximate", FLAG)],
        _ => &[],
    }
}

/// The fields of a member of the `BuiltinOptions2` union.
#[rustfmt::skip]
pub fn builtin2_fields(member: u8) -> Fields {
    match member {
        1 => &[("dimension", Long)],
        2 => &[("broadcast_dimensions", Longs)],
        3 => &[("start_indices", Longs), ("limit_indices", Longs), ("strides", Longs)],
        4 => &[("window_strides", Longs), ("padding", Longs), ("lhs_dilation", Longs), ("rhs_dilation", Longs),
               ("window_reversal", Flags), ("input_batch_dimension", Long), ("input_feature_dimension", Long),
               ("input_spatial_dimensions", Longs), ("kernel_input_feature_dimension", Long),
               ("kernel_output_feature_dimension", Long), ("kernel_spatial_dimensions", Longs),
               ("output_batch_dimension", Long), ("output_feature_dimension", Long),
               ("output_spatial_dimensions", Longs), ("feature_group_count", Long), ("batch_group_count", Long),
               ("precision_config", Ints)],
        5 => &[("call_target_name", String), ("has_side_effect", FLAG), ("backend_config", String),
               ("api_version", INT), ("called_computations", Ints), ("custom_attributes", String)],
        6 => &[("dimensions", Longs), BODY],
        7 => &[("indices_are_sorted", FLAG), ("update_window_dims", Longs), ("inserted_window_dims", Longs),
               ("scatter_dims_to_operand_dims", Longs), ("index_vector_dim", Long), ("unique_indices", FLAG), BODY],
        8 => &[("comparison_direction", Enum(&["EQ", "NE", "GE", "GT", "LE", "LT"])),
               ("compare_type", Enum(&["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"]))],
        9 => &[("slice_sizes", Longs)],
        10 => &[("edge_padding_low", Longs), ("edge_padding_high", Longs), ("interior_padding", Longs)],
        11 => &[("iota_dimension", Long)],
        12 => &[("lhs_batching_dimensions", Longs), ("rhs_batching_dimensions", Longs),
                ("lhs_contracting_dimensions", Longs), ("rhs_contracting_dimensions", Longs),
                ("precision_config", Ints)],
        13 => &[("window_dimensions", Longs), ("window_strides", Longs), ("base_dilations", Longs),
                ("window_dilations", Longs), ("padding", Longs), BODY],
        14 => &[("dimension", Long), ("is_stable", FLAG), BODY],
        15 => &[("cond_subgraph_index", INT), BODY],
        16 => &[("offset_dims", Longs), ("collapsed_slice_dims", Longs), ("start_index_map", Longs),
                ("index_vector_dim", Long), ("slice_sizes", Longs), ("indices_are_sorted", FLAG)],
        17 => &[("permutation", Longs)],
        19 => &[("algorithm", Enum(&["DEFAULT", "PHILOX", "THREEFRY"]))],
        20 => &[("reduce_function", Enum(&["UNSUPPORTED", "ADD", "MUL", "MINIMUM", "MAXIMUM", "ALL", "ANY"]))],
        21 => &[("name", String), ("decomposition_subgraph_index", INT), ("composite_attributes", String),
                ("", Unused), ("version", INT)],
        23 => &[("branch_subgraph_indices", Ints)],
        _ => &[],
    }
}

pub fn read(table: &Table, fields: Fields) -> Fallible<Dictionary> {
    let mut attributes = Dictionary::default();
    for (slot, &(name, kind)) in fields.iter().enumerate() {
        attributes.extend(field(table, slot, name, kind)?.map(|value| (name.into(), value)));
    }
    Ok(attributes)
}

fn field(table: &Table, slot: usize, name: &str, kind: Kind) -> Fallible<Option<Attribute>> {
    let long = |value| Attribute::Integer(value, Scalar::I64);
    // A wider enumerator starts with the same byte, as the file is little-endian.
    let pick = |names: &[&'static str]| entry(names, table.get::<u8>(slot)?, &format!("`{name}` value")).copied();
    Ok(Some(match kind {
        Unused => return Ok(None),
        BiasType if table.get::<i8>(slot)? == 0 => return Ok(None),
        BiasType => Attribute::Type(element_type(table.get(slot)?)?),
        TensorType(default) => Attribute::Type(element_type(table.optional(slot)?.unwrap_or(default))?),
        Bool(default) => Attribute::bool(table.optional::<u8>(slot)?.map_or(default, |byte| byte != 0)),
        Int(default) => Attribute::Integer(table.optional(slot)?.unwrap_or(default).into(), Scalar::I32),
        Long => long(table.get(slot)?),
        Float => Attribute::f32(table.get::<f32>(slot)?.into()),
        Enum(names) => Attribute::string(pick(names)?),
        DialectEnum(wrapper, names) => Attribute::Opaque(arcstr::format!("#tfl<{wrapper} {}>", pick(names)?)),
        Ints => Attribute::array(table.integers::<i32>(slot)?.into_iter().map(long)),
        Longs => Attribute::DenseArray(Scalar::I64, Arc::new(table.numbers(slot)?.into_iter().map(long).collect())),
        Floats => Attribute::array(table.numbers::<f32>(slot)?.into_iter().map(|value| Attribute::f32(value.into()))),
        Flags => {
            let flags = table.bytes(slot)?.iter().map(|&byte| Attribute::bool(byte != 0));
            Attribute::DenseArray(Scalar::BOOL, Arc::new(flags.collect()))
        }
        String if name == "quant_spec" && table.bytes(slot)?.is_empty() => return Ok(None),
        String => Attribute::from_bytes(table.bytes(slot)?),
    }))
}
