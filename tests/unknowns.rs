//! What is unknown is bounded, asked for, or shown beside the cost.

mod common;

use common::Folder;
use serde_json::json;

/// A custom op that gives a tensor of this type, and then an op of the kind `reader` on that.
fn after_custom_op(ty: &str, reader: &str) -> Folder {
    let program = format!(
        r#"func.func @main(%x: tensor<64xf32>) -> {ty} {{
          %found = "acme.detect"(%x) : (tensor<64xf32>) -> {ty} loc("found")
          %y = "{reader}"(%found) : ({ty}) -> {ty} loc("reader")
          return %y : {ty}
        }}"#
    );
    Folder::with(&[("m.mlir", &program)])
}

#[test]
fn a_size_that_could_change_the_placement_is_asked_for() {
    let folder = after_custom_op("tensor<?x4xf32>", "tfl.exp");
    for command in ["place", "explain", "compare"] {
        let run = folder.run(&format!("{command} m.mlir -c server"));
        assert_eq!(run.status, 2, "{command}");
        for words in ["`found`, of rank 2", "--shape found=Ax4", "--partial"] {
            assert!(run.stderr.contains(words), "no `{words}` in {}", run.stderr);
        }
    }
    assert_eq!(folder.run("place m.mlir -c server --shape found=Ax4").status, 2);
    assert_eq!(folder.place("m.mlir -c server --shape found=9x4")["optimal"], true);

    let plan = folder.place("m.mlir -c server --partial");
    assert_eq!((&plan["optimal"], &plan["at_least"]), (&json!(false), &json!(true)));
    assert_eq!(plan["unpriced"], json!(["found", "reader"]));
    assert!(folder.ok("place m.mlir -c server --partial").contains("host only  at least"));
    let csv = folder.ok("compare m.mlir -c server --partial --csv -");
    assert!(csv.contains(",true,\"2 ops not priced; 1 op kept on the host for want of sizes\""), "{csv}");
}

#[test]
fn a_size_that_cannot_change_the_placement_gives_at_least() {
    // The phone's GPU takes no size that depends on the data, whatever it is.
    for (reader, cost_model) in [("acme.sort", "server"), ("tfl.exp", "phone")] {
        let summary = after_custom_op("tensor<?x4xf32>", reader).ok(&format!("place m.mlir -c {cost_model}"));
        assert!(summary.contains("at least 0 us  proved optimal, verified; 2 ops not priced"), "{summary}");
    }
}

#[test]
fn an_op_of_unknown_work_gives_at_least_until_a_rule_prices_it() {
    let folder = after_custom_op("tensor<64xf32>", "tfl.exp");
    let plan = folder.place("m.mlir -c server");
    assert_eq!((&plan["unpriced"], &plan["at_least"]), (&json!(["found"]), &json!(true)));
    assert!(folder.ok("compare m.mlir -c server -c phone").contains("at least"));
    let plan = folder.place(r#"m.mlir -c server --set devices.CPU.ops=[{"match":"acme.detect","cost":"1ms"}]"#);
    assert_eq!((&plan["unpriced"], &plan["at_least"]), (&json!([]), &json!(false)));
}

#[test]
fn assumed_trips_are_in_the_headline() {
    let scenario = "cost_model: {devices: {CPU: {host: true}}}
graph:
  inputs: [{name: x, type: f32}]
  ops:
    - name: steps
      inputs: [x]
      type: f32
      cost: {CPU: 0}
      body: {inputs: [{name: i, type: f32}], ops: [{name: step, inputs: [i], type: f32, cost: {CPU: 3}}], outputs: [step]}";
    let folder = Folder::with(&[("s.yaml", scenario)]);
    assert!(folder.ok("place s.yaml").contains("30.0 us  proved optimal, verified; assuming 10 trips of `steps`"));
    assert_eq!(folder.place("s.yaml")["assumed_trips"], json!([{"op": "steps", "trips": 10.0, "is_bound": false}]));
    assert!(folder.ok("compare s.yaml --csv -").contains("assuming 10 trips of `steps`"));
    assert_eq!(folder.place("s.yaml --trips steps=4")["caveats"], json!([]));
}

#[test]
fn an_annotated_scenario_keeps_the_caveats_of_its_source() {
    let folder = after_custom_op("tensor<?x4xf32>", "tfl.exp");
    folder.ok("annotate m.mlir -c server --partial -o s.yaml");
    let source = folder.place("m.mlir -c server --partial");
    let copy = folder.place("s.yaml");
    assert_eq!((&copy["at_least"], &copy["caveats"]), (&json!(true), &source["caveats"]));
}

#[test]
fn a_size_that_shrinks_as_a_count_grows_is_bounded_at_the_least_count() {
    let program = r#"func.func @main(%mask: tensor<100xi1>, %x: tensor<f32>) -> tensor<?x?xf32> {
      %whole = "tf.Const"() {value = dense<[100, 9]> : tensor<2xi32>} : () -> tensor<2xi32>
      %found = "tf.Where"(%mask) : (tensor<100xi1>) -> tensor<?x1xi64>
      %count = "tf.Shape"(%found) : (tensor<?x1xi64>) -> tensor<2xi32>
      %rest = "tf.Sub"(%whole, %count) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
      %padding = "tf.Fill"(%rest, %x) : (tensor<2xi32>, tensor<f32>) -> tensor<?x?xf32>
      return %padding : tensor<?x?xf32>
    }"#;
    let placed = Folder::with(&[("m.mlir", program)]).ok("place m.mlir -c server -o -");
    assert!(placed.contains("tensor<100x9xf32>"), "{placed}");
}
