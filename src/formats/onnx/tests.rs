//! Models that are built in code, and what reading and settling make of them.

use prost::Message;

use super::builder::{Entry, Function, Model, Tensor, graph, info, model, with_bodies};
use crate::ErrorKind;
use crate::ir::OpId;
use crate::pipeline::{Annotated, PieceOptions, write_pieces};
use crate::source::Error;
use crate::testing::{Scratch, seeds};

fn load(model: &Model, flags: &[&str]) -> Result<Annotated, Error> {
    Annotated::load(&Scratch::new().onnx(model, flags))
}

/// Each compute op, with the type of its last result.
fn ops(program: &Annotated) -> Vec<String> {
    let describe =
        |&op: &OpId| format!("{} {}", program.module[op].name(), program.module.result_types(op).last().unwrap());
    program.annotation.ops.iter().map(describe).collect()
}

#[track_caller]
fn assert_refused(result: Result<Annotated, Error>, parts: &[&str]) {
    let error = result.err().expect("the model is refused");
    assert!(
        error.kind() == ErrorKind::BadInput && parts.iter().all(|part| error.to_string().contains(part)),
        "{error}"
    );
}

const POSITIONS: &str = "input ids batch steps; input mask batch steps; weight table 1 512; ints zero 0; ints one 1
    size = Shape ids; length = Gather size one; positions = Slice table zero length one
    sum = Add ids positions; out = Mul sum mask; output out";

#[test]
fn shape_arithmetic_folds_once_the_dimensions_are_bound() {
    for flags in [&["dim batch 2", "dim steps 7"][..], &["shape mask 2x7"], &["dim ids:1 7", "dim batch 2"]] {
        assert_eq!(ops(&load(&model(POSITIONS), flags).unwrap()), ["sum tensor<2x7xf32>", "out tensor<2x7xf32>"]);
    }
    assert_refused(load(&model(POSITIONS), &["dim batch 2"]), &["`steps`", "--dim steps=N"]);
    assert_refused(load(&model(POSITIONS), &["dim batch 2", "dim steps 600"]), &["`sum`", "cannot broadcast"]);
}

#[test]
fn listed_weights_unnamed_nodes_and_any_order_are_read() {
    let mut model = model("input x 2 4; input w 4 3; weight w 4 3; z = Relu y; y = Gemm x w -; output z");
    model.graph.as_mut().unwrap().nodes.iter_mut().for_each(|node| node.name.clear());
    let program = load(&model, &[]).unwrap();
    assert_eq!(ops(&program), ["Gemm_1 tensor<2x3xf32>", "Relu_0 tensor<2x3xf32>"]);
    assert_eq!(program.annotation.problem.own_weights.to_vec(), [48.0, 0.0]);
}

#[test]
fn a_stored_shape_counts_only_where_inference_fails() {
    let mut model = model("input x batch 4; a = Relu x; b = mine.Op a; c = NonZero b; d = mine.Op a; output c 2 found");
    model.graph.as_mut().unwrap().value_infos = vec![info("a", &["1", "4"]), info("b", &["batch", "9"])];
    let program = load(&model, &["dim batch 3"]).unwrap();
    assert_eq!(
        ops(&program),
        ["a tensor<3x4xf32>", "b tensor<3x9xf32>", "c tensor<?x?xi64>", "d tensor<*x!onnx.unknown>"]
    );
    let program = load(&model, &["dim batch 3", "dim found 5", "shape d 6xi32"]).unwrap();
    assert_eq!(ops(&program)[2..], ["c tensor<2x5xi64>", "d tensor<6xi32>"]);
}

#[test]
fn a_loop_counts_its_trips_and_a_test_of_a_shape_picks_its_branch() {
    let looped = model("input x 3; ints five 5; last,all = Loop five - x; output all");
    let body = "input i; input go; input state; next = Sin state; output go; output next; output next";
    let program = load(&with_bodies(looped, "Loop", &[("body", body)]), &[]).unwrap();
    assert_eq!((&ops(&program)[0][..], program.annotation.bodies.last().unwrap().runs), ("last tensor<5x3xf32>", 5.0));
    let branched = model("input x 3; ints one 1; size = Shape x; test = Equal size one; y = If test; output y");
    let bodies = [("else_branch", "e = Concat x x axis=0; output e"), ("then_branch", "t = Sin x; output t")];
    let program = load(&with_bodies(branched, "If", &bodies), &[]).unwrap();
    assert_eq!(ops(&program)[0], "y tensor<6xf32>");
    assert_eq!(program.annotation.bodies.iter().map(|body| body.runs).collect::<Vec<_>>(), [1.0, 0.0, 1.0]);
}

fn with_function(text: &str, body: &str) -> Model {
    let (name, domain, nodes) = ("F".into(), "local".into(), graph(body).nodes);
    let function =
        Function { name, domain, nodes, inputs: vec!["in".into()], outputs: vec!["out".into()], ..Function::default() };
    Model { functions: vec![function], ..model(text) }
}

#[test]
fn functions_are_inlined_unless_they_never_end() {
    let twice = "input x 3; a = local.F x; b = local.F a; output b";
    let names = ops(&load(&with_function(twice, "t = Sin in; out = Cos t"), &[]).unwrap());
    assert_eq!(names, ["a/t", "a/out", "b/t", "b/out"].map(|name| format!("{name} tensor<3xf32>")));
    assert_refused(load(&with_function(twice, "t = local.F in; out = local.F t"), &[]), &["calls itself"]);
}

#[test]
fn an_op_between_a_dequantize_and_a_quantize_is_one_quantized_op() {
    let text = "input x 1 4; weight s; weight w 4 4; q = QuantizeLinear x s; d = DequantizeLinear q s
        wq = QuantizeLinear w s output_dtype=3; wd = DequantizeLinear wq s; y = MatMul d wd; r = Relu y
        rq = QuantizeLinear r s; rd = DequantizeLinear rq s; out = Add rd x; output out";
    let placed = load(&model(text), &[]).unwrap().place(&Default::default()).unwrap();
    let describe = |(index, &op): (_, &OpId)| {
        format!("{} {}", placed.program.module[op].name(), placed.solution.placement.choices[index].inference_type)
    };
    let types: Vec<String> = placed.program.annotation.ops.entries().map(describe).collect();
    assert_eq!(types, ["q FLOAT", "y QUANTIZED_UINT8", "r QUANTIZED_UINT8", "rd QUANTIZED_UINT8", "out FLOAT"]);
}

#[test]
fn external_data_is_never_read_from_outside_the_folder() {
    let (scratch, elsewhere) = (Scratch::new(), Scratch::new());
    let secret = elsewhere.write("secret", 4i64.to_le_bytes());
    let inside = scratch.write("data", [2i64, 4].map(i64::to_le_bytes).concat());
    let mut locations = vec!["../data", secret.to_str().unwrap()];
    #[cfg(unix)]
    locations.extend(std::os::unix::fs::symlink(&secret, inside.with_file_name("link")).map(|()| "link"));
    let load = |location: &str, offset: &str| {
        let external = [("location", location), ("offset", offset)]
            .map(|(key, value)| Entry { key: key.into(), value: value.into() })
            .into();
        let sizes = Tensor { name: "sizes".into(), element: 7, sizes: vec![1], location: 1, external, raw: None };
        let mut model = model("input x 2 2; y = Reshape x sizes; output y");
        model.graph.as_mut().unwrap().initializers.push(sizes.encode_to_vec().into());
        Annotated::load(&scratch.onnx(&model, &[]))
    };
    assert_eq!(ops(&load("data", "8").unwrap()), ["y tensor<4xf32>"]);
    assert_refused(load("data", "99"), &["too short", "`sizes`"]);
    locations.into_iter().for_each(|location| assert_refused(load(location, "0"), &["outside the model's folder"]));
}

#[test]
fn a_broken_graph_is_refused_with_its_place() {
    let cases = [
        ("input x 3; y = Add x ghost; output y", &["operator 0", "`ghost`"][..]),
        ("input x 3; y = Sin x; y = Cos x; output y", &["operator 1", "defined twice"]),
        ("input x 3; a = Add x b; b = Sin a; output b", &["cycle", "`a`"]),
        ("input x; y = Sin x; output y", &["`x` has no type"]),
    ];
    cases.into_iter().for_each(|(text, parts)| assert_refused(load(&model(text), &[]), parts));
}

#[test]
fn a_damaged_model_is_refused_or_split_but_never_panics() {
    let text = format!(
        "{POSITIONS}; weight filter 2 1 3; wide = Unsqueeze out one; c = Conv wide filter pads=1,1, strides=2,
        p,i = MaxPool c kernel_shape=2,; l,r = Split p axis=1; t = Transpose l perm=2,0,1,; s = Sin t
        last,all = Loop one - s; m = ReduceMean all axes=0,; output m"
    );
    let body = "input n; input go; input state; next = Sin state; output go; output next; output next";
    let (scratch, sound) =
        (Scratch::new(), with_bodies(model(&text.replace("512", "8")), "Loop", &[("body", body)]).encode_to_vec());
    let split = |file: &[u8]| {
        let request = scratch.request(scratch.write("model.onnx", file), &["dim batch 2", "dim steps 7"]);
        write_pieces(&request, &PieceOptions::default(), &Default::default()).map(|written| written.pieces.len())
    };
    assert_eq!(split(&sound).unwrap(), 3);
    assert!((0..sound.len() - 8).all(|length| split(&sound[..length]).is_err()));
    for seed in seeds(2000) {
        let (mut rng, mut file) = (fastrand::Rng::with_seed(seed), sound.clone());
        (0..rng.usize(1..3)).for_each(|_| file[rng.usize(..sound.len())] = [0, 1, 2, 127, rng.u8(..)][rng.usize(..5)]);
        if let Err(error) = split(&file) {
            assert_ne!(error.kind(), ErrorKind::NoVerdict, "seed {seed}: {error}");
        }
    }
}
