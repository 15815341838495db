//! Formulas: their values for an op, and the faults found when they load.

use opplace_graph::ir::{Attribute, Op, Scalar};
use opplace_graph::mlir::parse_type;
use opplace_graph::ops::{Operands, Work};
use opplace_solver::problem::InferenceType;

use super::*;

#[test]
fn formulas_see_the_op() {
    let op = Op::new("tfl.fully_connected".into(), [])
        .with_property("mode", Attribute::Opaque("#tfl<mirror_pad_attr REFLECT>".into()))
        .with_property("strides", Attribute::array([1, 2].map(|stride| Attribute::Integer(stride, Scalar::I32))));
    let ty = |text| parse_type(text).unwrap();
    let inputs = ["tensor<2x10xf32>", "tensor<5x10x!quant.uniform<i8:f32, 0.5>>", "none"].map(ty).into_iter().collect();
    let operands = Operands { inputs, outputs: [ty("tensor<2x5xf32>")].into() };
    let facts = Facts {
        class: opplace_graph::ops::Class::Other,
        op: &op,
        work: Work::of(&op, &operands),
        operands,
        is_weight: &[false, true, true],
        inference_type: InferenceType::Hybrid,
        surroundings: Surroundings { module: None, composites: &["outer".into(), "inner".into()], is_converted: false },
    };
    let parameters =
        Parameters::from_iter([("rate".to_owned(), Formula::parse("100 MFLOP/s", &Parameters::default()).unwrap())]);
    let values = [
        ("1 us + flops / rate", 3.0),
        ("max(flops / 1 GFLOP/s, bytes / 10MB/s)", 17.0),
        ("2 + 3 * 4 - 10 / 5 / 2 % 3", 13.0),
        ("0.5 * out.elements", 5.0),
        ("weights / 1 MB/s", 50.0),
        ("round_up(in[1].shape[-2], 4) * attr.strides[1]", 16.0),
        ("if(inputs == 2, 1 ms, 2 ms)", 1000.0),
    ];
    for (text, value) in values {
        assert_eq!(Formula::cost(text, &parameters).unwrap().number(Some(&facts)), Some(value), "{text}");
    }
    let conditions = [
        ("attr.mode == 'REFLECT' and static", true),
        ("inference_type == HYBRID && in[1].type == \"qi8\" && in[1].constant", true),
        ("activations_are('f32') and not activations_are('i32')", true),
        ("bytes > 100 and rank == 2", true),
        ("attr.absent != 1 or in[2].rank >= 0 or in.shape[7] < 9", false),
        ("has(attr.strides) and !has(attr.absent)", true),
        ("precision == 'f32' and weight_type == 'i8'", true),
        ("in.type in ('f16', 'f32') and rank not in (3, 4) and not rank in (1)", true),
        ("attr.absent in (1) or attr.absent not in (1) or opset > 0 or in[1].max > 0", false),
        ("within_composite('other', 'outer') and not within_composite('other')", true),
    ];
    for (text, holds) in conditions {
        assert_eq!(Formula::condition(text, &parameters).unwrap().holds(&facts), holds, "{text}");
    }
}

#[test]
fn faults_are_found_when_the_formula_loads() {
    let deep = format!("{}1{}", "(".repeat(500), ")".repeat(500));
    let cases = [
        ("flops + 1 us", "`+` cannot take a count of flops and a time"),
        ("flops / 20 GB/s", "but a time is needed"),
        ("bytes / 1000", "is a size"),
        ("flop / 1 GFLOP/s", "did you mean `flops`?"),
        ("out.elemnts", "did you mean `elements`?"),
        ("max(1 us", "needs quotes"),
        ("1,5 ms", "comma"),
        ("1 us - 2 us", "negative"),
        ("0 / 0", "not a number"),
        ("if(inference_type == 'FLOT', 1, 2)", "did you mean `FLOAT`?"),
        ("if(inference_type in (FLOAT, 'HYBRD'), 1, 2)", "did you mean `HYBRID`?"),
        ("if(rank not (1, 2), 1, 2)", "expected `in`"),
        ("if(rank in ('f32'), 1, 2)", "`in` cannot take"),
        (&deep, "nests deeper"),
    ];
    for (text, cause) in cases {
        let error = Formula::cost(text, &Parameters::default()).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn a_type_that_there_is_not_is_refused_with_its_likely_meaning() {
    let parse = |text: &str| Formula::condition(text, &Parameters::default()).unwrap().with_known_types();
    let mistakes = [
        ("in.type == 'float32'", "`f32`?"),
        ("'fp16' != out[1].type", "`f16`?"),
        ("static and not activations_are('f32', 'bfloat16')", "`bf16`?"),
        ("if(in.type in ('f32', 'uint8'), true, false)", "`ui8`? Quantized tensors are `qi8` and `qu8`"),
        ("in.type == 'u8'", "`ui8`?"),
        ("in.type == 'qui8'", "`qu8`?"),
        ("in.type == 'torch.half'", "`f16`?"),
        ("in.type == 'tensor(double)'", "`f64`?"),
        ("in.type == 'float8_e5m2'", "`f8E5M2`?"),
        ("in.type == 'strng'", "`string`?"),
        ("in.type == 'anything'", "types are named f32, f16"),
        ("precision == FLOAT", "`f32`?"),
        ("precision == 'qi8'", "`i8`?"),
        ("weight_type not in ('int4')", "`i4`?"),
    ];
    for (text, meaning) in mistakes {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.contains(meaning), "{text}: {error}");
    }
    for name in ["F32", "qi16", "ui4", "f8E5M2FNUZ", "complex<f32>", "string", "resource"] {
        assert!(parse(&format!("in.type == '{name}' and attr.mode == 'float32'")).is_ok(), "{name}");
    }
}

#[test]
fn precision_is_that_of_the_data() {
    let op = Op::new("any".into(), []);
    let tensor = |element: &&str| parse_type(&format!("tensor<4x{element}>")).unwrap();
    let cases = [
        (&["i1", "bf16", "bf16"][..], "bf16", InferenceType::Float, "bf16"),
        (&["i64"], "f16", InferenceType::Float, "f16"),
        (&["i64", "i64"], "i1", InferenceType::Float, "i64"),
        (&["i1"], "i1", InferenceType::Float, "i1"),
        (&["f8E4M3FN", "f8E4M3FN"], "f16", InferenceType::Float, "f8E4M3FN"),
        (&["ui8", "f32"], "f32", InferenceType::QuantizedUint8, "ui8"),
        (&["!quant.uniform<i8:f32, 0.5>"], "f32", InferenceType::QuantizedInt8, "i8"),
        (&["!quant.uniform<i16:f32, 0.5>"], "f32", InferenceType::QuantizedInt8, "i16"),
    ];
    for (inputs, output, inference_type, precision) in cases {
        let facts = Facts {
            class: opplace_graph::ops::Class::Other,
            op: &op,
            operands: Operands { inputs: inputs.iter().map(tensor).collect(), outputs: [tensor(&output)].into() },
            is_weight: &[false; 3][..inputs.len()],
            work: None,
            inference_type,
            surroundings: Surroundings::default(),
        };
        let condition = Formula::condition(&format!("precision == '{precision}'"), &Parameters::default()).unwrap();
        assert!(condition.holds(&facts), "{inputs:?}");
    }
}
