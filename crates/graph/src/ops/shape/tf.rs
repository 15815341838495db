//! The result shapes of `tf` ops. Most follow the rule of a like `tfl` op.

use smallvec::smallvec;

use super::query::{Query, reduced};
use super::tfl::{self, slid};
use crate::dialects::tf;
use crate::ir::Shape;
use crate::ops::einsum::Einsum;
use crate::ops::{Class, class_of};

/// Each `tfl` name, with the ops that agree with it in their operands and attributes.
const LIKE: &[(&str, &[&str])] = &[
    ("add", &["Add", "AddV2"]),
    ("batch_matmul", &["BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"]),
    ("batch_to_space_nd", &["BatchToSpaceND"]),
    ("broadcast_to", &["BroadcastTo"]),
    ("cast", &["Cast"]),
    ("concatenation", &["ConcatV2"]),
    ("cumsum", &["Cumsum", "Cumprod", "CumulativeLogsumexp"]),
    ("depth_to_space", &["DepthToSpace"]),
    ("expand_dims", &["ExpandDims"]),
    ("fill", &["Fill"]),
    ("floor_div", &["FloorDiv"]),
    ("floor_mod", &["FloorMod"]),
    ("gather", &["Gather", "GatherV2"]),
    ("gather_nd", &["GatherNd"]),
    ("hashtable_find", &["LookupTableFindV2"]),
    ("identity", &["Identity", "PlaceholderWithDefault", "PreventGradient", "Snapshot", "StopGradient", "XlaSharding"]),
    ("less", &["Less"]),
    ("logical_and", &["LogicalAnd"]),
    ("maximum", &["Maximum"]),
    ("minimum", &["Minimum"]),
    ("mul", &["Mul"]),
    ("one_hot", &["OneHot"]),
    ("pack", &["Pack"]),
    ("pad", &["Pad", "PadV2", "MirrorPad"]),
    ("random_uniform", &["Conv2DBackpropInput", "Empty", "RandomStandardNormal", "RandomUniform", "RandomUniformInt"]),
    ("random_uniform", &["StatelessRandomNormalV2", "StatelessRandomUniformV2", "TruncatedNormal"]),
    ("range", &["Range"]),
    ("rank", &["Rank"]),
    ("reduce_prod", &["Prod"]),
    ("reshape", &["Reshape"]),
    ("resize_bilinear", &["ResizeBilinear", "ResizeNearestNeighbor"]),
    ("scatter_nd", &["ScatterNd"]),
    ("select", &["Select"]),
    ("shape", &["Shape"]),
    ("size", &["Size"]),
    ("slice", &["Slice"]),
    ("space_to_batch_nd", &["SpaceToBatchND"]),
    ("space_to_depth", &["SpaceToDepth"]),
    ("split", &["Split"]),
    ("split_v", &["SplitV"]),
    ("squeeze", &["Squeeze"]),
    ("strided_slice", &["StridedSlice"]),
    ("sub", &["Sub"]),
    ("sum", &["Sum"]),
    ("tile", &["Tile"]),
    ("topk_v2", &["TopKV2"]),
    ("transpose", &["Transpose", "ConjugateTranspose"]),
    ("unpack", &["Unpack"]),
];

/// An op that is not listed keeps its name, and follows the rule of its class.
pub fn tfl_name(name: &str) -> &str {
    LIKE.iter().find(|(_, like)| like.contains(&name)).map_or(name, |(tfl, _)| tfl)
}

pub fn shapes(query: &Query) -> Option<Vec<Shape>> {
    let name = tf::name_of(query.op)?;
    let count = query.op.results().len();
    let shape = match (name, class_of(&query.op.kind)) {
        ("IdentityN", _) => return query.shapes(),
        ("ShapeN", _) => return Some(query.shapes()?.iter().map(|shape| smallvec![shape.len() as i64]).collect()),
        ("TPUReplicatedOutput", _) => return Some(vec![query.shape(0)?; count]),
        (_, Class::Normalization) if name.starts_with("FusedBatchNorm") => {
            return Some(
                [query.shape(0)?].into_iter().chain(vec![query.shape(1)?; count.min(5).saturating_sub(1)]).collect(),
            );
        }
        (_, Class::String) if name.starts_with("StringSplit") || name == "ReduceJoin" => return None,
        ("ToBool" | "L2Loss" | "LookupTableSizeV2" | "TensorListLength" | "StringFormat", _) => Shape::new(),
        ("AsString" | "BiasAdd" | "MatrixBandPart" | "OnesLike" | "ReverseSequence" | "ReverseV2" | "Roll", _)
        | ("TPUReplicatedInput" | "TensorScatterAdd" | "TensorScatterUpdate" | "ZerosLike", _)
        | (_, Class::String) => query.shape(0)?,
        ("EnsureShape", _) => query.shape(0).or_else(|| tf::shape_in(query.op.get("shape")?))?,
        ("ReadVariableOp", _) => tf::held_shape(&query.module[*query.op.operands.first()?].ty)?,
        ("Einsum" | "XlaEinsum", _) => {
            Einsum::new(query.op.text("equation")?, query.shapes()?.iter().map(|shape| Some(&shape[..])))?.shape()?
        }
        ("MatMul" | "_FusedMatMul", _) => {
            let left = query.sizes::<2>(0)?;
            let right = query.sizes::<2>(1)?;
            smallvec![
                left[usize::from(query.op.flag("transpose_a"))],
                right[usize::from(!query.op.flag("transpose_b"))]
            ]
        }
        ("ArgMax" | "ArgMin", _) => reduced(&query.shape(0)?, &query.integers(1)?, false)?,
        (_, Class::Reduce) if name.contains("Segment") || name.contains("Bincount") || name.contains("Grad") => {
            return None;
        }
        ("Conv2D" | "Conv3D" | "_FusedConv2D" | "DepthwiseConv2dNative", _) | (_, Class::Pool) => {
            windowed(query, name)?
        }
        _ => return tfl::shapes(query),
    };
    Some(vec![shape])
}

/// Attributes have an entry for each axis of the input. A filter has the window's axes, and then two of channels.
fn windowed(query: &Query, name: &str) -> Option<Shape> {
    let mut shape = query.shape(0).filter(|shape| shape.len() > 2 && !name.contains("Grad"))?;
    let channels =
        if query.op.text("data_format").is_some_and(|format| format.starts_with("NC")) { 1 } else { shape.len() - 1 };
    let mut window = query.list("ksize").unwrap_or_default();
    if window.is_empty() {
        let filter = query.shape(1).filter(|filter| filter.len() == shape.len())?;
        let (spatial, &[inputs, outputs]) = filter.split_last_chunk()?;
        window = [&[1], spatial].concat();
        window.insert(channels, 1);
        shape[channels] = if name.starts_with("Depthwise") { inputs.checked_mul(outputs)? } else { outputs };
    }
    let strides = query.list("strides")?;
    let dilations = query.list("dilations").unwrap_or_default();
    let padding = query.op.text("padding")?;
    let margins = query.list("explicit_paddings").unwrap_or_default();
    let size = |(axis, size): (usize, &i64)| {
        let padded = size + margins.iter().skip(2 * axis).take(2).sum::<i64>();
        slid(padded, *window.get(axis)?, *strides.get(axis)?, *dilations.get(axis).unwrap_or(&1), padding == "SAME")
    };
    shape.iter().enumerate().map(size).collect()
}
