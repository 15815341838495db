//! How much arithmetic and memory traffic an op needs. A multiply-add counts as two flops; biases are left out.

use smallvec::SmallVec;

use super::{Class, class_of};
use crate::dialects::{hlo, onnx, tf};
use crate::ir::{Module, Op, OpId, Type, keys};

/// The types that an op runs on, which differ from its declared ones when it runs in another inference type.
#[derive(Clone, Debug)]
pub struct Operands {
    pub inputs: SmallVec<[Type; 4]>,
    pub outputs: SmallVec<[Type; 1]>,
}

impl Operands {
    pub fn of(module: &Module, op: OpId) -> Self {
        Self {
            inputs: module.operand_types(op).cloned().collect(),
            outputs: module.result_types(op).cloned().collect(),
        }
    }

    pub(crate) fn input(&self, index: usize) -> Option<&[i64]> {
        self.inputs.get(index).filter(|ty| !ty.is_none())?.static_shape()
    }

    pub(crate) fn output(&self) -> Option<&[i64]> {
        self.outputs.first()?.static_shape()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Work {
    pub flops: f64,
    /// Read and written, weights included.
    pub bytes: f64,
    /// The op lacks the operands or attributes that its flops follow from, so they are one per element.
    pub is_guess: bool,
}

impl Work {
    /// `None` while a size is unknown.
    pub fn of(op: &Op, operands: &Operands) -> Option<Self> {
        let class = class_of(op.written_kind());
        let total = |types: &[Type], size: fn(&Type) -> Option<f64>| types.iter().map(size).sum::<Option<f64>>();
        let read = total(&operands.inputs, Type::bytes)?;
        let written = total(&operands.outputs, Type::bytes)?;
        let own_weights = op.number(&keys::WEIGHTS).unwrap_or(0.0);
        let bytes = match class {
            Class::Control => 0.0,
            Class::Shape => written,
            // These touch only as much of their source as they copy.
            Class::Slice | Class::Gather => {
                let source = operands.inputs.iter().filter_map(Type::bytes).fold(own_weights, f64::max);
                read + own_weights - source + 2.0 * written
            }
            _ => read + written + own_weights,
        };
        let elements = total(&operands.outputs, Type::elements)?;
        let flops = op.number(&keys::FLOPS).or_else(|| flops(op, class, operands, elements));
        Some(Self { flops: flops.filter(|flops| *flops >= 0.0).unwrap_or(elements), bytes, is_guess: flops.is_none() })
    }
}

pub(crate) fn product(shape: &[i64]) -> f64 {
    shape.iter().map(|&size| size as f64).product()
}

fn flops(op: &Op, class: Class, operands: &Operands, out: f64) -> Option<f64> {
    if let Some(flops) = onnx::flops(op, class, operands) {
        return flops;
    } else if let Some(flops) = tf::flops(op, class, operands).or_else(|| hlo::flops(op, operands)) {
        return Some(flops);
    }
    let name = op.written_kind().split_once('.').map_or("", |(_, name)| name);
    let input = || operands.input(0).map(product);
    let log2 = |size: f64| size.max(2.0).log2();
    Some(match class {
        Class::Conv | Class::Depthwise => 2.0 * convolution_macs(op, name, operands)?,
        Class::Matmul => 2.0 * out * contracted_size(op, name, operands)?,
        Class::Recurrent => 2.0 * recurrent_macs(name, operands)?,
        Class::Pool => match op.get("window_dimensions") {
            Some(window) => out * product(&window.as_integers()?),
            None => out * op.number("filter_height")? * op.number("filter_width")?,
        },
        Class::Reduce => input()?,
        Class::Normalization => match name {
            "local_response_normalization" => out * (2.0 * (2.0 * op.number("radius")? + 1.0) + 3.0),
            "l2_normalization" => 3.0 * out,
            // The maximum, a subtraction, the exponential, the sum and a division.
            _ => 5.0 * out,
        },
        Class::Elementwise if name == "add_n" => out * operands.inputs.len().saturating_sub(1) as f64,
        Class::Elementwise | Class::Activation | Class::Quantize | Class::Random | Class::String | Class::Other => out,
        // Four products and three sums for each output.
        Class::Resize if name == "resize_bilinear" => 7.0 * out,
        Class::Sort => input()? * log2(*operands.input(0)?.last()? as f64),
        // Half of a complex transform's 5 n log n.
        Class::Fft => 2.5 * input()? * log2(product(operands.input(0)?.last_chunk::<2>()?)),
        Class::Resize | Class::Movement | Class::Reshape | Class::Slice | Class::Gather => 0.0,
        Class::Shape | Class::Resource | Class::Control | Class::Constant => 0.0,
    })
}

/// The whole filter is applied at each position: of the output, or for a transposed convolution, of the input.
fn convolution_macs(op: &Op, name: &str, operands: &Operands) -> Option<f64> {
    let filter = product(operands.input(1)?);
    let image = if name.contains("transpose") { operands.input(2)? } else { operands.output()? };
    let channel_axis = match op.integer("output_feature_dimension") {
        Some(axis) => usize::try_from(axis).ok()?,
        None if name == "convolution" => return None,
        None => image.len().checked_sub(1)?,
    };
    Some(filter * product(image) / (*image.get(channel_axis)?).max(1) as f64)
}

fn contracted_size(op: &Op, name: &str, operands: &Operands) -> Option<f64> {
    match name {
        "fully_connected" => Some(*operands.input(1)?.last()? as f64),
        "batch_matmul" => Some(operands.input(0)?.last_chunk::<2>()?[usize::from(!op.flag("adj_x"))] as f64),
        _ => {
            let left = operands.input(0)?;
            let axes = op.get("lhs_contracting_dimensions")?.as_integers()?;
            axes.into_iter().map(|axis| Some(*left.get(usize::try_from(axis).ok()?)? as f64)).product()
        }
    }
}

/// Every weight matrix is applied once for each step of each batch entry.
fn recurrent_macs(name: &str, operands: &Operands) -> Option<f64> {
    let matrices: &[usize] = match name {
        "lstm" | "unidirectional_sequence_lstm" => &[1, 2, 3, 4, 5, 6, 7, 8, 16],
        "bidirectional_sequence_lstm" => {
            &[1, 2, 3, 4, 5, 6, 7, 8, 16, 18, 19, 20, 21, 22, 23, 24, 25, 33, 40, 41, 42, 43, 44, 45, 46, 47]
        }
        "bidirectional_sequence_rnn" => &[1, 2, 5, 6, 10, 11],
        "basic_lstm" => &[2],
        _ => &[1, 2],
    };
    let (_, steps) = operands.input(0)?.split_last()?;
    let weights = matrices.iter().filter_map(|&index| operands.input(index)).map(product).reduce(|a, b| a + b)?;
    Some(product(steps) * weights)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Attribute, Scalar};
    use crate::mlir::parse_type;

    type Attributes<'a> = &'a [(&'a str, i64)];

    fn work(kind: &str, attributes: Attributes, inputs: &str, output: &str) -> Work {
        let mut op = Op::new(kind.into(), []);
        op.properties
            .extend(attributes.iter().map(|&(key, value)| (key.into(), Attribute::Integer(value, Scalar::I32))));
        let ty =
            |shape| parse_type(&if shape == "-" { "none".to_owned() } else { format!("tensor<{shape}xf32>") }).unwrap();
        Work::of(&op, &Operands { inputs: inputs.split(' ').map(ty).collect(), outputs: [ty(output)].into() }).unwrap()
    }

    #[test]
    fn flops_match_counts_by_loop_nest() {
        let window = [("filter_height", 3), ("filter_width", 2)];
        let lstm = "2x5x7 - 16x7 16x7 16x7 - 16x4 16x4 16x4 - - - - 16 16 16 4x16 - 2x4 2x16";
        let cases: &[(&str, Attributes, &str, &str, u64)] = &[
            ("tfl.conv_2d", &[], "1x224x224x3 32x3x3x3 32", "1x112x112x32", 2 * 112 * 112 * 32 * 27),
            ("tfl.conv_2d", &[], "1x8x8x8 4x3x3x2 4", "1x8x8x4", 2 * 64 * 4 * 9 * 2),
            ("tfl.depthwise_conv_2d", &[], "2x8x8x4 1x3x3x8 8", "2x8x8x8", 2 * 2 * 64 * 8 * 9),
            ("tfl.conv_3d", &[], "1x4x4x4x2 3x3x3x2x5 -", "1x2x2x2x5", 2 * 8 * 5 * 27 * 2),
            ("tfl.transpose_conv", &[], "4 6x2x2x3 1x4x4x3 -", "1x8x8x6", 2 * 16 * 3 * 6 * 4),
            ("tfl.fully_connected", &[], "2x3x10 7x10 7", "6x7", 2 * 6 * 7 * 10),
            ("tfl.batch_matmul", &[], "4x3x5 1x5x6", "4x3x6", 2 * 4 * 3 * 6 * 5),
            ("tfl.batch_matmul", &[("adj_x", 1)], "4x5x3 4x5x6", "4x3x6", 2 * 4 * 3 * 6 * 5),
            ("tfl.max_pool_2d", &window, "1x8x8x4", "1x3x4x4", 3 * 4 * 4 * 6),
            ("tfl.mean", &[], "1x7x7x10 2", "1x10", 490),
            ("tfl.unidirectional_sequence_lstm", &[], lstm, "2x5x4", 2 * 10 * (3 * 16 * 7 + 3 * 16 * 4 + 64)),
            ("tfl.unidirectional_sequence_rnn", &[], "2x5x7 4x7 4x4 4 2x4", "2x5x4", 2 * 10 * (28 + 16)),
            ("tfl.add", &[], "4x1 1x5", "4x5", 20),
            ("tfl.add_n", &[], "6 6 6", "6", 12),
            ("tfl.transpose", &[], "4x5 2", "5x4", 0),
            ("onnx.Conv", &[], "1x8x9x9 4x2x3x3 4", "1x4x7x7", 2 * 4 * 49 * 2 * 9),
            ("onnx.QLinearConv", &[], "1x8x9 1 1 4x8x3", "1x4x7", 2 * 4 * 7 * 8 * 3),
            ("onnx.ConvTranspose", &[], "1x3x4x4 3x6x2x2", "1x6x8x8", 2 * 16 * 3 * 6 * 4),
            ("onnx.MatMul", &[], "4x3x5 5x6", "4x3x6", 2 * 4 * 3 * 6 * 5),
            ("onnx.Gemm", &[("transA", 1)], "5x3 5x6", "3x6", 2 * 3 * 6 * 5),
            ("onnx.LSTM", &[], "5x2x7 2x16x7 2x16x4", "5x2x2x4", 2 * 10 * 2 * 16 * (7 + 4)),
            ("onnx.GlobalAveragePool", &[], "1x10x7x7", "1x10x1x1", 490),
            ("onnx.Attention", &[], "1x2x3x8 1x2x5x8 1x2x5x8", "1x2x3x8", 2 * 2 * 2 * 3 * 5 * 8),
            ("onnx.com.microsoft.Attention", &[], "1x3x8 8x24", "1x3x8", 2 * (3 * 8 * 24 + 2 * 3 * 3 * 8)),
        ];
        for &(kind, attributes, inputs, output, flops) in cases {
            let work = work(kind, attributes, inputs, output);
            assert_eq!((work.flops, work.is_guess), (flops as f64, false), "{kind}");
        }
    }

    #[test]
    fn a_gather_reads_only_its_rows() {
        assert_eq!(work("tfl.gather", &[], "30000x8 2", "2x8").bytes, 8.0 + 2.0 * 64.0);
        assert_eq!(work("tfl.add", &[], "4x1 1x5", "4x5").bytes, 4.0 * 29.0);
    }

    #[test]
    fn a_convolution_without_a_filter_is_marked_as_a_guess() {
        assert!(work("tfl.conv_2d", &[], "1x8x8x8", "1x8x8x4").is_guess);
    }
}
