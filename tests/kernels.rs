//! Ops that a device runs as one are priced as one, and a cut through them costs what it loses.

mod common;
#[path = "common/plan.rs"]
mod plan;

use common::Folder;
use plan::devices;
use serde_json::json;

/// A product, its bias and an activation. Links are free, and the activation alone is cheaper on the CPU.
fn layer(fuses: &str, outputs: &str) -> Folder {
    let scenario = format!(
        "cost_model:
  devices: {{CPU: {{host: true}}, GPU: {{fuses: [{fuses}]}}}}
  links: [{{between: [CPU, GPU]}}]
graph:
  inputs: [{{name: x, type: &t tensor<64xf32>}}]
  ops:
    - {{name: product, op: onnx.MatMul, inputs: [x, x], type: *t, cost: {{CPU: 900, GPU: 100}}}}
    - {{name: bias, op: onnx.Add, inputs: [product, x], type: *t, cost: {{CPU: 50, GPU: 20}}}}
    - {{name: relu, op: onnx.Relu, inputs: [bias], type: *t, cost: {{CPU: 5, GPU: 30}}}}
  outputs: [{outputs}]"
    );
    Folder::with(&[("s.yaml", &scenario)])
}

const WHOLE: &str = "{ops: [onnx.MatMul, onnx.Add, class:activation]}";

#[test]
fn a_kernel_costs_its_dearest_op_or_its_formula_and_never_more_than_its_ops() {
    let cases = [
        ("", 125.0, "CPU"),
        (WHOLE, 100.0, "GPU"),
        ("{ops: [onnx.MatMul, onnx.Add, onnx.Relu], cost: 60}", 60.0, "GPU"),
        ("{ops: [onnx.MatMul, onnx.Add, onnx.Relu], cost: 999}", 125.0, "CPU"),
        ("{ops: [onnx.MatMul, onnx.Add, onnx.Relu], when: in.rank == 2}", 125.0, "CPU"),
        ("{ops: [name:product, name:bias]}", 105.0, "CPU"),
        ("{ops: [onnx.MatMul, onnx.Add]}, {ops: [onnx.MatMul, onnx.Add, [onnx.Tanh, onnx.Relu]]}", 100.0, "GPU"),
    ];
    for (fuses, cost, last) in cases {
        for solver in ["auto", "milp"] {
            let plan = layer(fuses, "relu").place(&format!("s.yaml --solver {solver}"));
            assert_eq!(
                (&plan["cost"], devices(&plan)),
                (&json!(cost), vec!["GPU", "GPU", last]),
                "{fuses} by {solver}"
            );
        }
    }
}

#[test]
fn a_tensor_that_is_read_outside_keeps_its_ops_apart() {
    assert_eq!(layer(WHOLE, "relu, bias").place("s.yaml")["cost"], 125.0);
}

#[test]
fn a_cut_through_a_kernel_is_paid_for_and_reported() {
    let folder = layer(WHOLE, "relu");
    assert!(folder.ok("explain s.yaml").contains("in one kernel with `product` and 1 more"));
    let scenario = std::fs::read_to_string(folder.path("s.yaml")).unwrap() + "\nconstraints: {pin: {relu: CPU}}";
    std::fs::write(folder.path("cut.yaml"), scenario).unwrap();
    let plan = folder.place("cut.yaml");
    assert_eq!(plan["cost"], 125.0);
    let ops = ["product", "bias", "relu"];
    assert_eq!(plan["kernels"], json!([{"ops": ops, "device": "GPU", "whole": false, "cost": 120.0, "loss": 20.0}]));
    assert!(folder.ok("place cut.yaml").contains("cuts through 1 kernel, the first at `product`, and loses 20.0 us"));
}

#[test]
fn the_verifier_takes_only_kernels_that_the_cost_model_has() {
    let folder = layer(WHOLE, "relu");
    folder.ok("place s.yaml -o placed.mlir");
    folder.ok("verify placed.mlir -c s.yaml --original s.yaml");
    let unfused = folder.run("verify placed.mlir -c s.yaml --set devices.GPU.fuses=null");
    assert!(unfused.status == 1 && (unfused.stdout + &unfused.stderr).contains("is no kernel with the ops"));

    let placed = std::fs::read_to_string(folder.path("placed.mlir")).unwrap();
    for forged in [r#"["bias"]"#, r#"["bias", "product"]"#, r#"["product", "product"]"#, "7"] {
        let text = placed.replace(r#"opplace.fuses = ["product", "bias"]"#, &format!("opplace.fuses = {forged}"));
        std::fs::write(folder.path("forged.mlir"), text).unwrap();
        assert_ne!(folder.run("verify forged.mlir -c s.yaml").status, 0, "{forged}");
    }
}

#[test]
fn a_faulty_entry_is_refused_at_its_place() {
    let cases = [
        ("{ops: [onnx.MatMul]}", "2 to 64"),
        ("{ops: [MatMul, onnx.Add]}", "onnx.MatMul"),
        ("{ops: [onnx.MatMul, onnx.Add], cost: 3 GB}", "time"),
        ("{op: [onnx.MatMul, onnx.Add]}", "`ops`"),
    ];
    for (fuses, words) in cases {
        let run = layer(fuses, "relu").run("place s.yaml");
        assert!(run.status == 2 && run.stderr.starts_with("s.yaml:2:") && run.stderr.contains(words), "{}", run.stderr);
    }
}

/// The bias waits for an op on the CPU, and the product does not.
const LATE_INPUT: &str = "cost_model:
  devices: {CPU: {host: true}, GPU: {fuses: [{ops: [onnx.MatMul, onnx.Add]}]}}
  links: [{between: [CPU, GPU]}]
graph:
  inputs: [{name: x, type: &t tensor<64xf32>}]
  ops:
    - {name: first, op: onnx.Relu, inputs: [x], type: *t, cost: {GPU: 10}}
    - {name: product, op: onnx.MatMul, inputs: [first, x], type: *t, cost: {GPU: 100}}
    - {name: side, op: onnx.Exp, inputs: [first], type: *t, cost: {CPU: 100}}
    - {name: bias, op: onnx.Add, inputs: [product, side], type: *t, cost: {GPU: 50}}
  outputs: [bias]";

#[test]
fn no_other_device_runs_within_a_kernel() {
    let plan = Folder::with(&[("s.yaml", LATE_INPUT)]).place("s.yaml");
    assert_eq!((&plan["cost"], &plan["optimal"]), (&json!(210.0), &json!(true)));
    assert_eq!(plan["ops"][1]["subgraph"], plan["ops"][3]["subgraph"]);
    assert_eq!(Folder::with(&[("s.yaml", LATE_INPUT)]).place("s.yaml --objective makespan")["cost"], 160.0);

    // Now the order of two stateful ops puts the CPU between the two.
    let forced = LATE_INPUT
        .replace("[first, x], type: *t,", "[first, x], type: *t, stateful: true,")
        .replace("[first], type: *t,", "[first], type: *t, stateful: true,");
    let plan = Folder::with(&[("s.yaml", &forced)]).place("s.yaml");
    assert_eq!((&plan["cost"], &plan["kernels"]), (&json!(260.0), &json!([])));
}
