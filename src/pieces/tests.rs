//! What each piece holds, takes and gives.

use opplace_graph::mlir;
use opplace_graph::source::SourceFile;
use prost::Message;

use super::*;
use crate::Override;
use crate::formats::onnx::builder::{self, Graph, Model, Tensor, decode, model, with_bodies};
use crate::formats::tflite;
use crate::testing::{Scratch, exactly, seeds};

fn graphs(written: &Pieces) -> Vec<Graph> {
    written.pieces.iter().map(|piece| graph(written, &piece.name)).collect()
}

fn file<'a>(written: &'a Pieces, name: &str) -> &'a File {
    written.files.iter().find(|file| file.name == name).unwrap()
}

fn graph(written: &Pieces, name: &str) -> Graph {
    decode::<Model>(&file(written, &format!("{name}.onnx")).parts[0]).unwrap().graph.unwrap()
}

fn op_types(graph: &Graph) -> String {
    graph.nodes.iter().map(|node| node.op_type.as_str()).collect::<Vec<_>>().join(" ")
}

/// Splits with changes to the cost model, each as a key and a value.
fn split_with(model: &Model, assume: &[&str], changes: &[(&str, &str)], fixed_shapes: bool) -> Pieces {
    let scratch = Scratch::new();
    let mut case = scratch.onnx(model, assume);
    case.pricing.set = changes.iter().map(|&(key, value)| Override::new(key, value)).collect();
    let options = SplitOptions { fixed_shapes, ..SplitOptions::default() };
    case.model().unwrap().split(&case.pricing, &options, &exactly()).unwrap()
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
fn gathering_state_keeps_to_a_cap_and_to_the_cost() {
    // The best placement reads the variable, runs both sines in one call of the GPU, and then writes it.
    let lines = ["v var_handle", "old read_variable v", "a sin old", "b sin x", "_ assign_variable v b"];
    let scratch = Scratch::new();
    let mut case = scratch.case(scratch.write("model.tflite", tflite_file(&lines, &["a"])), &[]);
    case.pricing.set = vec![Override::new("devices.GPU.launch", "10")];
    for (cap, on_the_gpu) in [("2", 2), ("1", 1)] {
        case.pricing.set.push(Override::new("devices.GPU.max_subgraphs", cap));
        let written = case.split().unwrap();
        assert_eq!(written.pieces.iter().filter(|piece| piece.device == "GPU").count(), on_the_gpu);
        let terms = written.plan.placement().breakdown(written.plan.problem());
        assert_eq!(terms.launch, 10.0 * on_the_gpu as f64);
        assert_eq!(written.pieces.iter().map(|piece| piece.cost).sum::<f64>() + terms.transfer, written.plan.cost());
    }
}

#[test]
fn a_weight_counts_once_for_each_piece_that_holds_it() {
    let text = "input x 1 64; weight w 64 64; a = Gemm x w; b = Cos a; c = Gemm b w; output c";
    let gpu_pieces = |memory| {
        let written = split_with(&model(text), &[], &[("devices.GPU.memory", memory)], false);
        written.pieces.iter().filter(|piece| piece.device == "GPU").count()
    };
    assert_eq!([gpu_pieces("40 kB"), gpu_pieces("20 kB")], [2, 1]);
}

/// PyTorch's `squeeze(1)` between two ops for the GPU.
fn squeezing() -> Model {
    let text = "input x b n; ints one 1; a = Sin x; sizes = Shape a; size = Gather sizes one; is_one = Equal size one
        squeezed = If is_one; y = Sin squeezed; output y";
    let branches = [("then_branch", "s = Squeeze a one; output s"), ("else_branch", "same = Identity a; output same")];
    with_bodies(model(text), "If", &branches)
}

#[test]
fn a_tensor_whose_rank_varies_crosses_as_its_elements_and_its_sizes() {
    let written = split_with(&squeezing(), &["shape x 2x3"], &[], false);
    assert_eq!(outline(&written)[2], "GPU: squeezed/elements squeezed/sizes > y > y");
    assert_eq!(op_types(&graphs(&written)[2]), "Reshape Sin");
}

#[test]
fn with_fixed_shapes_a_piece_lacks_the_branch_that_does_not_suit_them() {
    for (shape, kept) in [("shape x 2x3", "Identity"), ("shape x 2x1", "Squeeze")] {
        let written = split_with(&squeezing(), &[shape], &[], true);
        assert_eq!(outline(&written)[2], "GPU: squeezed > y > y");
        let branch = graphs(&written)[1].nodes.pop().unwrap();
        let bodies: Vec<String> = branch.attributes.iter().map(|each| op_types(each.graph.as_ref().unwrap())).collect();
        assert_eq!(bodies, [kept, kept]);
    }
}

#[test]
fn a_list_of_sizes_crosses_with_its_length() {
    let text = "input x n 4; a = Sin x; sizes = Shape a; b = Cos x; c = Reshape b sizes; output c";
    let written = split_with(&model(text), &["dim n 2"], &[], false);
    let sizes = graphs(&written).pop().unwrap().inputs.into_iter().find(|input| input.name == "sizes").unwrap();
    let shape = decode::<builder::Type>(&sizes.ty.unwrap()).unwrap().tensor.unwrap().shape.unwrap();
    assert_eq!(shape.dimensions.iter().map(|each| each.size).collect::<Vec<_>>(), [Some(2)]);
}

#[test]
fn a_cut_declares_the_sizes_that_never_change() {
    let text = "input x n 4; weight w 4 6; a = MatMul x w; b = Transpose a; c = Sin b; output c";
    let written = split_with(&model(text), &["dim n 2"], &[], false);
    let ty = graphs(&written).pop().unwrap().inputs.remove(0).ty.unwrap();
    let shape = decode::<builder::Type>(&ty).unwrap().tensor.unwrap().shape.unwrap();
    assert_eq!(shape.dimensions.iter().map(|each| each.size).collect::<Vec<_>>(), [Some(6), None]);
}

/// A model with the scale `s`, the signed zero point `z`, and the dequantized weight `w`.
fn quantized(text: &str) -> Model {
    const SIGNED_BYTE: i32 = 3;
    let mut model = model(&format!("input x 1000000 4; weight s; w = DequantizeLinear wq s z; {text}"));
    for (name, sizes, length) in [("z", vec![], 1), ("wq", vec![4, 4], 16)] {
        let raw = Some(vec![0; length].into());
        let tensor = Tensor { name: name.into(), element: SIGNED_BYTE, sizes, raw, ..Tensor::default() };
        model.graph.as_mut().unwrap().initializers.push(tensor.encode_to_vec().into());
    }
    model
}

const QUANTIZED_INPUT: &str = "xq = QuantizeLinear x s z; xf = DequantizeLinear xq s z";
const QUANTIZED_OUTPUT: &str = "cq = QuantizeLinear c s z; y = DequantizeLinear cq s z; output y";

#[test]
fn one_devices_run_of_ops_is_one_piece_whatever_their_inference_types() {
    let model = quantized(&format!("{QUANTIZED_INPUT}; c = MatMul xf w; {QUANTIZED_OUTPUT}"));
    let written = split_with(&model, &[], &[("devices.CPU.convert", "1")], false);
    assert!(written.plan.placement().subgraphs.len() > 1);
    assert_eq!(outline(&written), ["CPU: x > xq c y > y"]);
}

#[test]
fn conversions_stay_with_their_op_unless_its_device_lacks_them() {
    let model = quantized(&format!("{QUANTIZED_INPUT}; c = Gemm xf w; {QUANTIZED_OUTPUT}"));
    let dear_conversions = [("devices.GPU.ops", "[{match: onnx.Gemm, cost: 1}, {match: class:quantize, cost: 120}]")];
    assert_eq!(outline(&split_with(&model, &[], &dear_conversions, false)), ["GPU: x > xq c y > y"]);
    assert_eq!(
        outline(&split_with(&model, &[], &[], false)),
        ["CPU: x > xq > xq", "GPU: xq > c > cq", "CPU: cq > y > y"]
    );
}

#[test]
fn a_quantized_op_stays_with_its_activation() {
    let model = quantized(&format!("{QUANTIZED_INPUT}; g = Gemm xf w; c = Relu g; {QUANTIZED_OUTPUT}"));
    assert_eq!(outline(&split_with(&model, &[], &[], false)), ["CPU: x > xq g c y > y"]);
}

#[test]
fn a_large_product_on_the_host_gets_whole_pairs_where_bytes_cross() {
    let text = format!(
        "{QUANTIZED_INPUT}; a = Gemm xf w; aq = QuantizeLinear a s z; af = DequantizeLinear aq s z
         c = MatMul af w; {QUANTIZED_OUTPUT}"
    );
    let written = split_with(&quantized(&text), &[], &[], false);
    assert_eq!(outline(&written)[2], "CPU: aq > c y > y");
    assert!(op_types(&graphs(&written)[2]).contains("DequantizeLinear Sum QuantizeLinear DequantizeLinear MatMul"));
}

#[test]
fn the_annotated_model_reads_its_weights_from_the_pieces() {
    let mut model = model("input x 1 64; weight w 64 64; a = Gemm x w; output a");
    let data: Vec<u8> = (0..4 * 64 * 64).map(|index| (index % 251) as u8).collect();
    let weight = &mut model.graph.as_mut().unwrap().initializers[0];
    *weight = Tensor { raw: Some(data.clone().into()), ..decode(weight).unwrap() }.encode_to_vec().into();
    let written = split_with(&model, &[], &[], false);
    let tensor: Tensor = decode(&graph(&written, "annotated").initializers[0]).unwrap();
    let [location, offset, length] = &tensor.external[..] else { panic!("the weight is not external") };
    let bytes = &file(&written, &location.value).parts[0][offset.value.parse().unwrap()..];
    assert!(tensor.raw.is_none() && bytes[..length.value.parse().unwrap()] == data);
}

#[test]
fn the_check_finds_pieces_that_are_not_the_plans() {
    let scratch = Scratch::new();
    let case = scratch.onnx(&model("input x 3; a = Sin x; b = Cos a; output b"), &[]);
    let source = case.model().unwrap().program;
    let fault = |spoil: fn(&mut Pieces)| {
        let mut made = case.split().unwrap();
        let inputs = made.pieces[0].inputs.clone();
        let outputs = made.pieces[1].outputs.clone();
        spoil(&mut made);
        let Pieces { plan, pieces, files, .. } = &made;
        let top: Vec<OpIndex> = plan.problem().ops().collect();
        let written = Written {
            plan,
            top: &top,
            source: &source,
            inputs: &inputs,
            outputs: &outputs,
            pieces,
            files,
            extension: "onnx",
        };
        written.check().unwrap_err().to_string()
    };
    assert!(fault(|made| made.pieces.swap(0, 1)).contains("which no earlier piece gives"));
    assert!(fault(|made| made.pieces[0].device = "CPU".into()).contains("is in no piece of GPU"));
    assert!(fault(|made| made.pieces[1].outputs[0].name = "c".into()).contains("the manifest lists `c`"));
    assert!(fault(|made| made.files[0].parts[0].truncate(9)).contains("cannot be read back"));
    let other_op = |made: &mut Pieces| {
        made.files[0].parts[0] = model("input x 3; a = Tan x; output a").encode_to_vec().into();
    };
    assert!(fault(other_op).contains("lacks `a`"));
}

#[test]
fn an_interrupt_leaves_the_folder_as_it_was() {
    let written = split_with(&model("input x 3; a = Sin x; output a"), &[], &[], false);
    let folder = tempfile::tempdir().unwrap();
    assert!(written.write_unless(&folder.path().join("pieces"), &true.into()).is_err());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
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
        assert!(written.pieces.windows(2).all(|pair| pair[0].device != pair[1].device), "seed {seed}");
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
