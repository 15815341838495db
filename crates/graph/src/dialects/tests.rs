//! The table of dialects, and the work of their ops.

use foldhash::HashSet;

use super::*;
use crate::ir::{Attribute, Op, Scalar};
use crate::mlir::parse_type;
use crate::ops::{Operands, Work};

#[test]
fn each_namespace_has_one_dialect_and_each_op_one_class() {
    let mut kinds = HashSet::default();
    for dialect in DIALECTS {
        for (namespace, rows) in dialect.namespaces() {
            let found = dialect_of(&format!("{namespace}.any"));
            assert_eq!(found.namespaces(), dialect.namespaces(), "{namespace}");
            for name in rows.iter().flat_map(|(_, names)| names.split(' ')) {
                assert!(!name.is_empty() && kinds.insert((namespace, name)), "{namespace}.{name}");
            }
        }
    }
}

#[test]
fn an_op_of_no_known_namespace_has_no_dialect() {
    for kind in ["conv_2d", "tfl", "tflx.conv_2d", "my.tfl.add", ""] {
        assert!(dialect_of(kind).namespaces().is_empty(), "{kind}");
    }
}

type Attributes<'a> = &'a [(&'a str, i64)];

fn work(kind: &str, attributes: Attributes, inputs: &str, output: &str) -> Work {
    let mut op = Op::new(kind.into(), []);
    op.properties.extend(attributes.iter().map(|&(key, value)| (key.into(), Attribute::Integer(value, Scalar::I32))));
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
