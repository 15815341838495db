//! What each piece holds, takes and gives.

use opplace_graph::mlir;
use opplace_graph::source::SourceFile;

use super::*;
use crate::formats::onnx::builder::{Graph, Model, decode, model, with_bodies};
use crate::formats::pieces::End;
use crate::formats::tflite;
use crate::testing::{Scratch, seeds};

fn graphs(written: &Pieces) -> Vec<Graph> {
    written.files[..written.pieces.len()]
        .iter()
        .map(|file| decode::<Model>(&file.parts[0]).unwrap().graph.unwrap())
        .collect()
}

/// Each piece as `DEVICE: inputs > ops > outputs`.
fn outline(written: &Pieces) -> Vec<String> {
    let names = |ends: &[End]| ends.iter().map(|end| end.name.as_str()).collect::<Vec<_>>().join(" ");
    let describe = |piece: &Piece| {
        format!("{}: {} > {} > {}", piece.device, names(&piece.inputs), piece.placed.join(" "), names(&piece.outputs))
    };
    written.pieces.iter().map(describe).collect()
}

#[test]
fn a_shape_crosses_in_place_of_its_tensor_and_weights_go_with_their_readers() {
    let text = "input x n 4; weight w 4 4; weight unread 9; a = Cos x; b = Gemm a w; size = Shape b
        filled = ConstantOfShape size; c = Sin b; d = Add x filled; e = Add c d; output e";
    let written = Scratch::new().onnx(&model(text), &["dim n 2"]).split().unwrap();
    assert_eq!(outline(&written), ["CPU: x > a > a", "GPU: a > b c > size c", "CPU: x size c > d e > e"]);
    assert_eq!(graphs(&written).iter().map(|graph| graph.initializers.len()).collect::<Vec<_>>(), [0, 1, 0]);
}

#[test]
fn a_loop_stays_whole() {
    let looped = model("input x 3; ints five 5; a = Sin x; last = Loop five - x; output last");
    let looped = with_bodies(
        looped,
        "Loop",
        &[("body", "input i; input go; input s; t = Sin s; u = Add t a; output go; output u")],
    );
    assert_eq!(
        outline(&Scratch::new().onnx(&looped, &[]).split().unwrap()),
        ["GPU: x > a > a", "CPU: x a > last t u > last"]
    );
}

#[test]
fn a_cut_at_a_tensor_of_unknown_type_is_refused_by_its_op() {
    let text = "input x 3; odd = mine.Op x; a = Cos x; b = Sin a; c = mine.Op odd b; output c 3";
    let error = Scratch::new().onnx(&model(text), &[]).split().err().unwrap().to_string();
    assert!(error.contains("cannot be cut after `odd` (onnx.mine.Op)") && error.contains("`shape: odd="), "{error}");
}

/// A `.tflite` of lines `RESULT KIND OPERANDS...` on `tensor<4xf32>`, with the input `x` and the variable `v`.
fn tflite_file(lines: &[&str], outputs: &[&str]) -> Vec<u8> {
    let types = |names: &[&str]| {
        names
            .iter()
            .map(|&name| if name == "v" { "tensor<!tf_type.resource>" } else { "tensor<4xf32>" })
            .collect::<Vec<_>>()
            .join(", ")
    };
    let values = |names: &[&str]| names.iter().map(|name| format!("%{name}")).collect::<Vec<_>>().join(", ");
    let op = |line: &&str| {
        let [result, kind, operands @ ..] = &line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (defined, ty) =
            if *result == "_" { (String::new(), "()".into()) } else { (format!("%{result} = "), types(&[result])) };
        format!("{defined}\"tfl.{kind}\"({}) : ({}) -> {ty} loc(\"{result}\")\n", values(operands), types(operands))
    };
    let body: String = lines.iter().map(op).collect();
    let text = format!(
        "func.func @main(%x: tensor<4xf32>) -> ({0}) {{\n{body}return {1} : {0}\n}}",
        types(outputs),
        values(outputs)
    );
    tflite::write(&mlir::parse(&SourceFile::new("model", text)).unwrap(), None).unwrap().0
}

#[test]
fn all_that_runs_between_a_read_and_a_write_is_in_their_piece() {
    let lines = [
        "v var_handle",
        "old read_variable v",
        "a sin old",
        "b cos x",
        "c sin b",
        "d maximum a c",
        "_ assign_variable v d",
        "e sin d",
    ];
    let scratch = Scratch::new();
    let written = scratch.case(scratch.write("model.tflite", tflite_file(&lines, &["e"])), &[]).split().unwrap();
    let devices: Vec<(&str, usize)> =
        written.pieces.iter().map(|piece| (piece.device.as_str(), piece.placed.len())).collect();
    assert_eq!(devices, [("CPU", 1), ("GPU", 1), ("CPU", 5), ("GPU", 1)]);
}

#[test]
fn random_pieces_need_only_what_comes_before_them_and_hold_each_op_once() {
    let scratch = Scratch::new();
    for seed in seeds(200) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut text = String::from("input t0 n; weight t1 1;");
        for index in 2..14 {
            let [a, b] = [rng.usize(..index), rng.usize(..index)];
            text += &match rng.usize(..4) {
                0 => format!("s{index} = Shape t{a}; t{index} = ConstantOfShape s{index};"),
                1 => format!("t{index} = Add t{a} t{b};"),
                _ => format!("t{index} = Sin t{a};"),
            };
        }
        let outputs = ["t13".to_owned(), format!("t{}", rng.usize(..13))];
        text += &format!("output {}; output {}", outputs[0], outputs[1]);
        let written = scratch.onnx(&model(&text), &["dim n 3"]).split().unwrap();
        let mut known = HashSet::from_iter(["t0".to_owned()]);
        for graph in graphs(&written) {
            let mut inner: HashSet<String> = graph.inputs.iter().map(|input| input.name.clone()).collect();
            assert!(inner.is_subset(&known), "seed {seed}");
            if !graph.initializers.is_empty() {
                inner.insert("t1".into());
            }
            for node in graph.nodes {
                assert!(
                    node.inputs.iter().all(|input| inner.contains(input)) && inner.insert(node.name),
                    "seed {seed}"
                );
            }
            assert!(
                !graph.outputs.is_empty() && graph.outputs.iter().all(|output| inner.contains(&output.name)),
                "seed {seed}"
            );
            known.extend(graph.outputs.into_iter().map(|output| output.name));
        }
        let placed = written.pieces.iter().map(|piece| piece.placed.len()).sum::<usize>();
        assert!(
            outputs.iter().all(|output| known.contains(output)) && placed == written.plan.priced.annotation.ops.len(),
            "seed {seed}"
        );
    }
}
