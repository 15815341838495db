//! The stages together: what they make of the objective's finer points, and that their files say what they mean.

use opplace_graph::mlir;
use opplace_graph::source::{ErrorKind, SourceFile};
use opplace_solver::solve::Stop;

use super::*;
use crate::formats::Syntax;
use crate::formats::record::Record;
use crate::testing::{exactly, is_close, load, load_mlir, random_scenario, seeds};
use crate::verify::{Fingerprint, Terms, recorded_rewrites, verify};
use crate::{Assumption, AssumptionKind, Pricing};

/// A CPU and a GPU with a link on which every hop costs 10.
const MACHINE: &str =
    "cost_model: {devices: {CPU: {host: true}, GPU: {}}, links: [{between: [CPU, GPU], latency: 10}]}\n";

fn place(graph: &str) -> Plan {
    load(&format!("{MACHINE}graph:\n  inputs: [{{name: x, type: &t tensor<100xf32>}}]\n{graph}"))
        .unwrap()
        .place(&exactly())
        .unwrap()
}

#[test]
fn random_placements_pass_the_verifier_again_after_printing_and_parsing() {
    for seed in seeds(500) {
        let text = random_scenario(seed, 10).to_string();
        let plan = match load(&text).unwrap().place(&exactly()) {
            Ok(plan) => plan,
            Err(error) if error.kind() == ErrorKind::Illegal => continue,
            Err(error) => panic!("seed {seed}: {error}"),
        };
        let program = mlir::parse(&SourceFile::new("placed", plan.to_mlir())).unwrap();
        let original = load(&text).unwrap().program;
        let record = Record::read(&program).unwrap();
        let fingerprint = Fingerprint::of(&original, &recorded_rewrites(&program));
        let original = Some((&fingerprint, &*original));
        let terms = Terms {
            runtime: None,
            model: Some(&plan.priced.cost_model),
            host: "CPU",
            constraints: &record.constraints,
            residents: &record.residents,
            goal: record.goal.goal(),
            is_workload: false,
            cost: record.cost,
            original,
        };
        let findings = verify(&program, &terms);
        assert!(
            findings.is_empty() && record.cost == Some(plan.solution.cost),
            "seed {seed}: {}",
            findings[0].diagnostic()
        );
    }
}

#[test]
fn an_exported_scenario_has_the_same_optimum() {
    let cost = |priced: Priced| priced.place(&exactly()).map_or(f64::INFINITY, |plan| plan.solution.cost);
    for seed in seeds(200) {
        let priced = load(&random_scenario(seed, 8).to_string()).unwrap();
        let syntax = if seed % 2 == 0 { Syntax::Yaml } else { Syntax::Json };
        let exported = priced.to_scenario(syntax).unwrap();
        assert!(is_close(cost(load(&exported).unwrap()), cost(priced)), "seed {seed}:\n{exported}");
    }
}

#[test]
fn the_order_of_a_scenarios_ops_never_changes_the_optimum() {
    let cost = |scenario: &serde_json::Value| {
        load(&scenario.to_string()).unwrap().place(&exactly()).map_or(f64::INFINITY, |plan| plan.solution.cost)
    };
    for seed in seeds(100) {
        let mut scenario = random_scenario(seed, 8);
        // Stateful ops keep the order of the file, and so do all ops where their activations count.
        if ["stateful", "count_activations"].iter().any(|key| scenario.to_string().contains(key)) {
            continue;
        }
        let before = cost(&scenario);
        fastrand::Rng::with_seed(seed).shuffle(scenario["graph"]["ops"].as_array_mut().unwrap());
        assert!(is_close(cost(&scenario), before), "seed {seed}");
    }
}

#[test]
fn a_hop_is_paid_once_however_many_read_the_tensor() {
    let ops: String =
        (0..5).map(|op| format!("    - {{name: a{op}, inputs: [x], type: *t, cost: {{GPU: 1}}}}\n")).collect();
    assert_eq!(place(&format!("  ops:\n{ops}  outputs: [a0]")).solution.cost, 5.0 + 10.0 + 10.0);
}

#[test]
fn a_loop_pays_on_each_trip_but_takes_an_outer_tensor_in_once() {
    let plan = place(
        "  ops:
    - {name: loop, inputs: [x], type: *t, cost: {CPU: 0}, trips: 7, body: {
        inputs: [{name: carried, type: *t}],
        ops: [{name: step, inputs: [carried, x], type: *t, cost: {GPU: 1}}],
        outputs: [step]}}",
    );
    assert_eq!(plan.solution.cost, 7.0 * (1.0 + 10.0 + 10.0) + 10.0);
}

#[test]
fn a_loop_on_an_accelerator_takes_its_whole_body() {
    let plan = place(
        "  ops:
    - {name: loop, inputs: [x], type: *t, cost: {CPU: 0, GPU: 0}, trips: 7, body: {
        inputs: [{name: carried, type: *t}],
        ops: [{name: heavy, inputs: [carried], type: *t, cost: {CPU: 90, GPU: 1}},
              {name: light, inputs: [heavy], type: *t, cost: {CPU: 1, GPU: 3}}],
        outputs: [light]}}
  outputs: [loop]",
    );
    assert_eq!((plan.solution.cost, plan.outlined.names.len()), (7.0 * 4.0 + 20.0, 1));
}

#[test]
fn a_branch_is_weighted_by_its_probability() {
    let plan = place(
        "  ops:
    - {name: if, type: *t, cost: {CPU: 0}, branches: [
        {probability: 0.25, ops: [{name: rare, inputs: [x], type: *t, cost: {GPU: 80}}], outputs: [rare]},
        {ops: [{name: usual, inputs: [x], type: *t, cost: {CPU: 4}}], outputs: [usual]}]}",
    );
    assert_eq!(plan.solution.cost, 0.25 * 100.0 + 0.75 * 4.0);
}

#[test]
fn strings_and_resources_keep_their_ops_together() {
    let strings = "  ops:
    - {name: a, inputs: [x], type: tensor<4x!tf_type.string>, cost: {CPU: 1}}
    - {name: b, inputs: [a], type: *t, cost: {CPU: 500, GPU: 1}}";
    let resource = "  ops:
    - {name: a, type: *t, stateful: cache, cost: {CPU: 1}}
    - {name: b, type: *t, stateful: cache, cost: {CPU: 500, GPU: 1}}";
    assert_eq!([strings, resource].map(|graph| place(graph).solution.cost), [501.0; 2]);
}

#[test]
fn stateful_ops_keep_their_order_at_the_price_of_a_subgraph() {
    let ops = |stateful: bool| {
        ["GPU", "CPU", "GPU"].iter().zip(0..).map(move |(device, op)| {
            format!("    - {{name: a{op}, type: *t, stateful: {stateful}, cost: {{{device}: 1}}}}\n")
        })
    };
    assert_eq!(
        [false, true]
            .map(|stateful| place(&format!("  ops:\n{}", ops(stateful).collect::<String>())).outlined.names.len()),
        [2, 3]
    );
}

#[test]
fn weights_fold_and_are_copied_into_each_subgraph_that_reads_them() {
    let priced = load_mlir(
        r#"func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
          %half = "tfl.pseudo_const"() {value = dense<1.0> : tensor<4xf16>} : () -> tensor<4xf16>
          %w = "tfl.dequantize"(%half) : (tensor<4xf16>) -> tensor<4xf32>
          %shape = "tfl.shape"(%x) : (tensor<4xf32>) -> tensor<1xi32>
          %a = tfl.add %x, %w {fused_activation_function = "NONE"} : tensor<4xf32>
          %b = "tfl.reshape"(%a, %shape) : (tensor<4xf32>, tensor<1xi32>) -> tensor<4xf32>
          return %b : tensor<4xf32>
        }"#,
    );
    let plan = priced.unwrap().place(&exactly()).unwrap();
    assert_eq!((plan.priced.annotation.ops.len(), plan.priced.annotation.folded.len()), (2, 3));
    let text = plan.to_mlir();
    let (main, function) = text.split_once("func.func private").unwrap();
    assert!(
        !main.contains("tfl.") && function.contains("tfl.dequantize") && function.contains("dense<4> : tensor<1xi32>"),
        "{text}"
    );
}

#[test]
fn a_quantized_op_run_as_float_converts_once_for_each_tensor_and_device() {
    let scenario = "cost_model:
  devices: {CPU: {host: true}, GPU: {inference_types: [FLOAT], convert: 1}}
  links: [{between: [CPU, GPU]}]
graph:
  inputs: [{name: x, type: &q 'tensor<100x!quant.uniform<i8:f32, 0.5>>'}]
  ops:
    - {name: a, inputs: [x], type: *q, inference_type: QUANTIZED_INT8, cost: {GPU: 1}}
    - {name: b, inputs: [x, a], type: *q, inference_type: QUANTIZED_INT8, cost: {GPU: 1}}
  outputs: [b]";
    let plan = load(scenario).unwrap().place(&exactly()).unwrap();
    assert_eq!((plan.solution.cost, plan.outlined.conversions.len()), (202.0, 2));
    assert_eq!(*plan.outlined.names, ["func_0_GPU_FLOAT"]);
}

#[test]
fn activations_count_against_memory_unless_it_is_only_for_weights() {
    let scenario = |gpu: &str| {
        let graph = "graph:
  inputs: [{name: x, type: tensor<10xi8>}]
  ops:
    - {name: a, inputs: [x], type: tensor<100xi8>, weights: 5, cost: {CPU: 9, GPU: 1}}
    - {name: b, inputs: [a], type: tensor<1000xi8>, cost: {CPU: 9, GPU: 1}}
    - {name: c, inputs: [b, x], type: tensor<1xi8>, cost: {CPU: 9, GPU: 1}}";
        let plan = load(&format!(
            "cost_model: {{devices: {{CPU: {{host: true}}, GPU: {gpu}}}, links: [{{between: [CPU, GPU]}}]}}\n{graph}"
        ))
        .unwrap()
        .place(&exactly())
        .unwrap();
        (plan.solution.cost, plan.placement().peak_activations(plan.problem()).last().copied().unwrap())
    };
    // While `b` runs, `x` is still waiting for `c`.
    assert_eq!(scenario("{memory: 5 B, count_activations: false}"), (3.0, 1110.0));
    assert_eq!(scenario("{memory: 5 B, spill: 1 MB/s}"), (3.0, 1110.0));
    assert_eq!(scenario("{memory: 1115}"), (3.0, 1110.0));
    assert_eq!(scenario("{memory: 1114}").0, 11.0);
    assert_eq!(scenario("{memory: 1115, reserve: 1 B}").0, 11.0);
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let ops = (1..=30_000).rev().map(
        |op| serde_json::json!({"name": op, "inputs": [op - 1], "type": "f32", "cost": {"CPU": op % 7, "GPU": op % 5}}),
    );
    let model = serde_json::json!({"devices": {"CPU": {"host": true}, "GPU": {"launch": 1}}, "links": [{"between": ["CPU", "GPU"]}]});
    let text = serde_json::json!({"cost_model": model, "graph": {"inputs": [{"name": 0, "type": "f32"}], "ops": ops.collect::<Vec<_>>()}}).to_string();
    let pool = rayon::ThreadPoolBuilder::new().stack_size(256 << 10).build().unwrap();
    assert_eq!(pool.install(|| load(&text).unwrap().place(&exactly()).unwrap().solution.stop), Stop::Optimal);
}

#[test]
fn a_shared_function_is_placed_for_each_use_and_recursion_is_refused() {
    let priced = |body: &str| {
        let text = format!(
            r#"func.func @main(%c: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {{
              %0 = "tf.If"(%c, %x) {{then_branch = @f, else_branch = @f}} : (tensor<i1>, tensor<f32>) -> tensor<f32>
              %1 = call @f(%0) : (tensor<f32>) -> tensor<f32>
              return %1 : tensor<f32>
            }}
            func.func private @f(%x: tensor<f32>) -> tensor<f32> {{
              %0 = {body}(%x) : (tensor<f32>) -> tensor<f32>
              return %0 : tensor<f32>
            }}"#
        );
        load_mlir(&text)
    };
    assert_eq!(priced("\"tfl.abs\"").unwrap().place(&exactly()).unwrap().priced.annotation.ops.len(), 4);
    assert!(priced("call @f").err().unwrap().to_string().contains("`@f` calls itself"));
}

fn with_assumption(text: &str, kind: AssumptionKind, name: &str, value: &str) -> Priced {
    let assume = vec![Assumption::new(kind, name, value)];
    let pricing = Pricing { cost_model: Some("phone".into()), assume, ..Pricing::default() };
    Model::from_bytes("model.mlir", text).unwrap().price(&pricing).unwrap()
}

#[test]
fn a_size_that_depends_on_the_data_takes_its_bound_until_it_is_given() {
    let text = r#"func.func @main(%x: tensor<9xi1>) -> tensor<?x1xf32> {
      %found = "tfl.where"(%x) : (tensor<9xi1>) -> tensor<?x1xi64> loc("found")
      %cast = "tfl.cast"(%found) : (tensor<?x1xi64>) -> tensor<?x1xf32>
      return %cast : tensor<?x1xf32>
    }"#;
    let open = load_mlir(text).unwrap();
    assert!(open.annotation.unpriced.is_empty() && open.notes()[0].contains("`found` as a `tensor<9x1xi64>`"));
    assert!(with_assumption(text, AssumptionKind::Shape, "found", "4x1").notes().is_empty());
}

#[test]
fn a_loops_condition_runs_once_more_than_its_body() {
    let text = r#"func.func @main(%x: tensor<i1>) -> tensor<i1> {
      %r = "tfl.while"(%x) ({
      ^bb0(%go: tensor<i1>):
        "tfl.yield"(%go) : (tensor<i1>) -> ()
      }, {
      ^bb0(%go: tensor<i1>):
        %stop = "tfl.logical_not"(%go) : (tensor<i1>) -> tensor<i1>
        "tfl.yield"(%stop) : (tensor<i1>) -> ()
      }) : (tensor<i1>) -> tensor<i1> loc("loop")
      return %r : tensor<i1>
    }"#;
    let priced = with_assumption(text, AssumptionKind::Trips, "loop", "30");
    assert_eq!(priced.problem().scopes.iter().map(|scope| scope.frequency).collect::<Vec<_>>(), [1.0, 31.0, 30.0]);
}
