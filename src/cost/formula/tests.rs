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
        op: &op,
        work: Work::of(&op, &operands),
        operands,
        is_weight: &[false, true, true],
        inference_type: InferenceType::Hybrid,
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
        (&deep, "nests deeper"),
    ];
    for (text, cause) in cases {
        let error = Formula::cost(text, &Parameters::default()).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}
