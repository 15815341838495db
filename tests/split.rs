//! The folder that `split` writes.

mod common;
#[path = "common/listing.rs"]
mod listing;

use common::Folder;
use listing::listing;

const MODEL: &str = r#"func.func @main(%x: tensor<1x64xf32>) -> tensor<1x64xf32> {
  %0 = "tfl.exp"(%x) : (tensor<1x64xf32>) -> tensor<1x64xf32> loc("exp")
  %1 = "tfl.floor"(%0) : (tensor<1x64xf32>) -> tensor<1x64xf32> loc("floor")
  return %1 : tensor<1x64xf32>
}"#;
const COSTS: &str =
    "devices: {CPU: {host: true, ops: [{match: '*', cost: 9}]}, ../GPU: {ops: [{match: tfl.exp, cost: 1}]}}
links: [{between: [CPU, ../GPU]}]";

fn folder() -> Folder {
    let folder = Folder::with(&[("model.mlir", MODEL), ("costs.yaml", COSTS)]);
    folder.ok("translate model.mlir -input-mlir -device-specs=CPU -o model.tflite");
    folder
}

#[test]
fn a_split_replaces_an_earlier_one_and_nothing_else() {
    let folder = folder();
    assert!(folder.ok("split model.tflite -c costs.yaml -o out/pieces").contains("wrote 2 pieces"));
    let pieces = ["func_0____GPU_FLOAT.tflite", "func_1_CPU_FLOAT.tflite"];
    let rest = ["manifest.json", "original.rest", "probe.tflite", "run.py"];
    assert_eq!(listing(&folder, "out/pieces"), [&pieces[..], &rest].concat());
    assert_eq!(folder.place("out/pieces/func_1_CPU_FLOAT.tflite -c costs.yaml")["ops"][0]["name"], "floor");
    std::fs::write(folder.path("out/pieces/a note"), "mine").unwrap();
    folder.ok("split model.tflite -c coral -o out/pieces");
    assert_eq!(
        listing(&folder, "out/pieces"),
        ["a note", "func_0_CPU_FLOAT.tflite", "manifest.json", "probe.tflite", "run.py"]
    );
    assert_eq!(folder.run("split out/pieces/func_0_CPU_FLOAT.tflite -c coral -o out/pieces").status, 2);
}

#[test]
fn a_refusal_leaves_nothing_behind() {
    let folder = folder();
    std::fs::write(folder.path("run.py"), "mine").unwrap();
    let cases = [
        ("split model.mlir -c coral -o out", "only a `.tflite` or `.onnx`"),
        ("split model.tflite -c coral --signature other -o out", "no signature `other`"),
        ("split model.tflite -c coral -o .", "`run.py` that is not from an earlier split"),
        ("split model.tflite -c coral -o run.py", "cannot write the folder"),
        ("calibrate model.tflite -c coral --profile CPU=run.py -o out", "no profile"),
    ];
    for (arguments, message) in cases {
        let run = folder.run(arguments);
        assert!(run.status == 2 && run.stderr.contains(message), "{arguments}: {}", run.stderr);
        assert_eq!(listing(&folder, "."), ["costs.yaml", "model.mlir", "model.tflite", "run.py"]);
    }
}

#[test]
fn a_calibrated_model_finds_its_base_from_another_folder() {
    let folder = folder();
    std::fs::write(folder.path("cpu.tsv"), "kind\tsubgraph\tnode\ttag\tmedian_us\tsamples\nop\t0\t1\tFLOOR\t70\t5\n")
        .unwrap();
    std::fs::create_dir(folder.path("measured")).unwrap();
    assert!(
        folder
            .ok("calibrate model.tflite -c costs.yaml --profile CPU=cpu.tsv -o measured/mine.yaml")
            .contains("100.0%")
    );
    assert_eq!(folder.place("model.tflite -c measured/mine.yaml")["cost"], 71.0);
    assert_eq!(folder.place("model.tflite -c measured/mine.yaml --set devices.CPU.scale=2")["cost"], 141.0);
    assert_eq!(folder.place("model.tflite -c measured/mine.yaml --set devices.CPU.measured=null")["cost"], 10.0);
}
