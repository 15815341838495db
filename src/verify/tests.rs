//! Breaks sound programs in each way that the rules name.

use opplace_graph::mlir;
use opplace_graph::source::SourceFile;

use super::Rule::*;
use super::*;
use crate::formats::record::Record;
use crate::testing::{exactly, load};

/// Its one legal placement is `write` on the CPU, `a` and `b` on the GPU, then `hash` and `read` on the CPU.
const SCENARIO: &str = "cost_model:
  devices:
    CPU: {host: true}
    GPU: {memory: 100 B, count_activations: false, max_subgraphs: 1, launch: 5}
    TPU: {}
  links: [{between: [CPU, GPU], latency: 10}, {between: [CPU, TPU], latency: 10}]
graph:
  inputs: [{name: x, type: &t tensor<4xf32>}, {name: words, type: tensor<4x!tf_type.string>}]
  ops:
    - {name: write, inputs: [x], type: *t, stateful: cache, cost: {CPU: 1, TPU: 1}}
    - {name: a, inputs: [write], type: *t, weights: 60, cost: {GPU: 2, TPU: 2}}
    - {name: b, inputs: [a, write], type: *t, weights: 30, cost: {GPU: 3, TPU: 3}}
    - {name: hash, inputs: [b, words], type: *t, cost: {CPU: 4, TPU: 4}}
    - {name: read, inputs: [b], type: *t, stateful: cache, cost: {CPU: 6, GPU: 6}}
  outputs: [hash, read]
constraints: {pin: {a: GPU, read: CPU}, colocate: [[a, b]]}";

fn findings(text: &str, with_model: bool) -> Vec<Finding> {
    let module = mlir::parse(&SourceFile::new("placed", text)).unwrap();
    let source = load(SCENARIO).unwrap();
    let record = Record::read(&module).unwrap();
    let fingerprint = Fingerprint::of(&source.program, &recorded_rewrites(&module));
    let model = with_model.then_some(&*source.cost_model);
    let original = with_model.then_some((&fingerprint, &*source.program));
    verify(
        &module,
        &Terms {
            runtime: None,
            model,
            host: "CPU",
            constraints: &record.constraints,
            residents: &record.residents,
            goal: record.goal.goal(),
            is_workload: false,
            cost: record.cost,
            original,
        },
    )
}

/// Replaces text in each line that has a mark.
fn edit(text: &str, edits: &[[&str; 3]]) -> String {
    edits.iter().fold(text.to_owned(), |text, &[mark, old, new]| {
        let edited: String = text
            .split_inclusive('\n')
            .map(|line| if line.contains(mark) { line.replace(old, new) } else { line.into() })
            .collect();
        assert_ne!(edited, text, "nothing to edit for {mark} {old}");
        edited
    })
}

#[track_caller]
fn assert_finds(findings: &[Finding], rule: Rule, words: &str) {
    let all: Vec<String> = findings.iter().map(|finding| finding.diagnostic().to_string()).collect();
    assert!(
        findings.iter().any(|finding| finding.rule == rule && finding.message.contains(words)),
        "no {rule:?} `{words}` in {all:#?}"
    );
}

#[test]
fn each_way_of_breaking_a_placement_is_found_under_its_rule() {
    let sound = load(SCENARIO).unwrap().place(&exactly()).unwrap().to_mlir();
    assert!(findings(&sound, true).is_empty());
    let to = |mark, old, new| [mark, old, new];
    let cpu = "\"CPU\"";
    let gpu = "\"GPU\"";
    let tpu = "\"TPU\"";
    let cases: &[(&[[&str; 3]], Rule, &str)] = &[
        (
            &[to("@main", ") {", ") attributes {tac.device = \"GPU\"} {")],
            HostCalls,
            "`@main` on GPU calls `@func_0_CPU_FLOAT`",
        ),
        (&[to("call @func_1", gpu, tpu)], Agreement, "the call to `@func_1_GPU_FLOAT` has `tac.device` TPU"),
        (&[to("call @func_1", "\"FLOAT\"", "\"HYBRID\"")], Agreement, "`tac.inference_type` HYBRID"),
        (
            &[to("private @func_1", "-> tensor<4xf32>", "-> tensor<5xf32>")],
            Agreement,
            "does not have that function's signature",
        ),
        (&[to("loc(\"b\")", gpu, tpu)], Agreement, "`b` (custom) has `tac.device` TPU"),
        (&[to("\"func_2\"", "\"func_2\"", "\"func_1\"")], Agreement, "share the interface `func_1`"),
        (&[to("call @func_1", "@func_1", "@nothing")], Agreement, "names no function"),
        (&[to("\"func_0\"", cpu, gpu), to("loc(\"write\")", cpu, gpu)], Support, "`write` (custom) cannot run on GPU"),
        (&[to("loc(\"hash\")", cpu, tpu)], Support, "cannot cross a link"),
        (&[to("loc(\"a\")", "\"FLOAT\"", "\"QUANTIZED_INT8\"")], Support, "marked QUANTIZED_INT8, but it is FLOAT"),
        (&[to("loc(\"a\")", gpu, "\"NPU\"")], Support, "the cost model does not have"),
        (&[to("tac.device", gpu, tpu)], Constraints, "`a` (custom) is on TPU, but is pinned to GPU"),
        (&[to("loc(\"b\")", gpu, tpu)], Constraints, "they are colocated"),
        (&[to("loc(\"write\")", cpu, tpu)], Constraints, "both use the resource `cache`"),
        (&[to("loc(\"b\")", "weights = 3.0", "weights = 5.0")], Constraints, "holds 110 bytes"),
        (&[to("\"func_2\"", cpu, gpu)], Constraints, "has 2 subgraphs"),
        (&[to("call @func_1", "(%0)", "(%2#0)")], Order, "before it is defined"),
        (&[to("loc(\"write\")", "sequence = 0", "sequence = 2")], Order, "`read` (custom) now runs after `write`"),
        (
            &[to("loc(\"a\")", "tac.cost = 2.0", "tac.cost = 2.1")],
            Costs,
            "`a` (custom) states a cost of 2.1, but costs 2",
        ),
        (
            &[to("private @func_1", "tac.cost = 1.0", "tac.cost = 1.1")],
            Costs,
            "`@func_1_GPU_FLOAT` states a cost of 11",
        ),
        (
            &[to("module", "opplace.cost = 4.1", "opplace.cost = 4.0")],
            Costs,
            "the program states a cost of 40, but costs 41",
        ),
        (&[to("loc(\"b\")", "(%0, %arg0)", "(%arg0, %0)")], Original, "`b` (custom) computes something"),
        (&[to("loc(\"a\")", "\"custom\"", "\"other\"")], Original, "`a` (other) computes something"),
        (&[to("return %2", "%2#0, %2#1", "%2#1, %2#0")], Original, "`@main` computes something"),
    ];
    for &(edits, rule, words) in cases {
        assert_finds(&findings(&edit(&sound, edits), true), rule, words);
    }
}

#[test]
fn only_the_host_calls_or_encloses_another_device_at_any_depth() {
    let priced = r#"
      func.func @main() { call @outer() : () -> ()  return }
      func.func private @outer() attributes {tac.device = "CPU"} { // outer
        "test.region"() ({ // region
          "test.region"() ({
            "test.op"() {tac.device = "TPU"} : () -> ()
            func.call @middle() : () -> ()
            "test.end"() : () -> ()
          }) : () -> ()
          "test.end"() : () -> ()
        }) {tac.device = "CPU"} : () -> () // region
        return
      }
      func.func private @middle() attributes {tac.device = "GPU"} { call @inner() : () -> ()  return }
      func.func private @inner() attributes {tac.device = "gpu"} { return } // inner
    "#;
    assert!(findings(priced, false).is_empty());
    let on_gpu = edit(priced, &[["// outer", "CPU", "GPU"], ["// region", "CPU", "GPU"]]);
    assert_finds(&findings(&on_gpu, false), HostCalls, "on GPU encloses `test.op` on TPU");
    assert_finds(
        &findings(&edit(priced, &[["// region", "CPU", "TPU"]]), false),
        HostCalls,
        "on TPU calls `@middle` on GPU",
    );
    assert_finds(
        &findings(&edit(priced, &[["// inner", "attributes {tac.device = \"gpu\"}", ""]]), false),
        HostCalls,
        "calls `@inner` on CPU",
    );
    assert_finds(&findings(&edit(priced, &[["// inner", "\"gpu\"", "\"GPU:1\""]]), false), HostCalls, "on GPU:1");
    assert_finds(
        &findings(&edit(priced, &[["// inner", "{ return", "{ call @middle() : () -> () return"]]), false),
        Order,
        "cycle of calls",
    );
}

#[test]
fn each_transfer_that_is_shown_is_the_hop_that_is_needed() {
    let plan = load(SCENARIO).unwrap().place(&exactly()).unwrap();
    let sound = mlir::print(&plan.with_transfers_shown().unwrap(), mlir::PrintOptions::placed(false));
    assert!(findings(&sound, true).is_empty());
    let there = r#"from = "CPU""#;
    let cases = [
        // The link to the TPU costs the same, so the sum of the transfers stays right.
        ([there, r#"to = "GPU""#, r#"to = "TPU""#], Agreement, "on GPU, but a transfer took it elsewhere"),
        ([there, r#"to = "GPU""#, r#"to = "TPU""#], Costs, "from CPU to TPU is not needed"),
        ([there, there, r#"from = "TPU""#], Agreement, "is from TPU, but its tensor is on CPU"),
        ([there, "tac.cost = 1.0", "tac.cost = 2.0"], Costs, "states a cost of 20, but costs 10"),
        ([there, r#", to = "GPU""#, ""], Agreement, "does not name a device both `from` and `to`"),
    ];
    for (change, rule, words) in cases {
        assert_finds(&findings(&edit(&sound, &[change]), true), rule, words);
    }
}

#[test]
fn neither_a_transfer_nor_a_conversion_changes_a_shape() {
    for (op, words) in [
        (r#""opplace.transfer"(%x) {from = "CPU", to = "GPU"}"#, "the type that it takes"),
        (r#""tfl.dequantize"(%x) {opplace.conversion}"#, "does not keep the shape"),
    ] {
        let text =
            format!("func.func @main(%x: tensor<9xf32>) {{ %y = {op} : (tensor<9xf32>) -> tensor<1xf32> return }}");
        assert_finds(&findings(&text, false), Agreement, words);
    }
}
