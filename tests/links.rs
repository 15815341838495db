//! Links, pipelines and baselines behave as real ones do.

mod common;
#[path = "common/plan.rs"]
mod plan;

use common::Folder;
use plan::devices;
use serde_json::json;

/// A chain of ops with these costs, on a host and two GPUs.
fn chain(costs: &[&str], gpu: &str) -> Folder {
    let op = |(number, cost): (usize, &&str)| {
        let input = if number == 0 { "x".to_owned() } else { format!("op{}", number - 1) };
        format!("    - {{name: op{number}, inputs: [{input}], type: f32, cost: {{{cost}}}}}\n")
    };
    let scenario = format!(
        "cost_model:
  devices: {{CPU: {{host: true}}, GPU: {{count: 2, {gpu}}}}}
  links: [{{between: [CPU, GPU]}}]
graph:
  inputs: [{{name: x, type: f32}}]
  ops:
{}",
        costs.iter().enumerate().map(op).collect::<String>()
    );
    Folder::with(&[("s.yaml", &scenario)])
}

#[test]
fn transfers_on_one_link_queue_unless_it_is_concurrent() {
    let inputs: Vec<_> = (0..6).map(|n| json!({"name": format!("x{n}"), "type": "tensor<1000xi8>"})).collect();
    let op =
        |n| json!({"name": format!("a{n}"), "inputs": [format!("x{n}")], "type": [], "cost": {"CPU": 600, "GPU": 1}});
    let scenario = json!({
        "objective": "makespan",
        "cost_model": {"devices": {"CPU": {"host": true}, "GPU": {}}, "links": [{"between": ["CPU", "GPU"], "bandwidth": "1 MB/s"}]},
        "graph": {"inputs": inputs, "ops": (0..6).map(op).collect::<Vec<_>>()},
    });
    let folder = Folder::with(&[("s.json", &scenario.to_string())]);
    // Two inputs cross in 2 ms, while the host does the other four.
    let plan = folder.place("s.json");
    assert_eq!((&plan["cost"], &plan["optimal"]), (&json!(2400.0), &json!(true)));
    let mut starts: Vec<f64> =
        plan["transfers"].as_array().unwrap().iter().map(|hop| hop["start"].as_f64().unwrap()).collect();
    starts.sort_by(f64::total_cmp);
    assert_eq!(starts, [0.0, 1000.0]);

    let concurrent = "--set links.0.concurrent=true";
    assert_eq!(folder.place(&format!("s.json {concurrent} -o placed.mlir"))["cost"], 1005.0);
    folder.ok(&format!("verify placed.mlir -c s.json {concurrent}"));
    assert!(folder.run("verify placed.mlir -c s.json").stderr.contains("rule 12"));

    let plan = folder.place("s.json --objective throughput");
    assert_eq!((&plan["cost"], &plan["links"][0]["load"]), (&json!(2400.0), &json!(2000.0)));
}

#[test]
fn the_host_may_open_and_close_a_pipeline_but_not_stand_within_it_too() {
    let pipeline = "s.yaml --objective throughput --contiguous";
    let heavy = "CPU: 100, GPU: 10";
    let plan = chain(&["CPU: 3", heavy, heavy, "CPU: 4"], "").place(pipeline);
    assert_eq!((devices(&plan), &plan["cost"]), (vec!["CPU", "GPU:0", "GPU:1", "CPU"], &json!(10.0)));
    // Its two stages add up.
    assert_eq!(chain(&["CPU: 7", heavy, heavy, "CPU: 8"], "").place(pipeline)["cost"], 15.0);
    assert_eq!(chain(&["CPU: 1", heavy, "CPU: 1", heavy, "CPU: 1"], "").place(pipeline)["cost"], 103.0);
}

#[test]
fn of_two_pipelines_with_one_throughput_the_quicker_is_taken() {
    // The host could take a layer within the time of the bottleneck, and would gain nothing by it.
    let folder = chain(&["CPU: 290, GPU: 10"; 60], "");
    for contiguous in ["", " --contiguous"] {
        let plan = folder.place(&format!("s.yaml --objective throughput{contiguous}"));
        assert_eq!((&plan["cost"], &plan["latency"]), (&json!(300.0), &json!(600.0)), "{contiguous}");
    }
}

#[test]
fn greedy_keeps_to_the_partitions_of_its_runtime_and_a_plan_with_more_says_how_to_get_them() {
    let fast = "CPU: 100, GPU:0: 1";
    let folder = chain(&[fast, "CPU: 1", fast, fast], "default_subgraphs: 1, subgraphs_setting: most_parts");
    assert_eq!(devices(&folder.place("s.yaml --solver greedy")), ["CPU", "CPU", "GPU:0", "GPU:0"]);
    let plan = folder.place("s.yaml");
    assert_eq!(plan["runtime_settings"], json!([{"device": "GPU:0", "name": "most_parts", "value": 2}]));
    assert!(folder.ok("place s.yaml").contains("set its `most_parts` to 2"));
}

#[test]
fn a_wide_gap_is_given_as_a_multiple_of_the_bound() {
    let summary = chain(&["CPU: 10, GPU: 45"], "").ok("place s.yaml --solver greedy");
    assert!(summary.contains("(the optimum is at least 10.0 us, so this is up to 4.5 times that)"), "{summary}");
}
