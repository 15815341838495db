//! Energy, makespan, throughput and workloads, through the commands.

mod common;

use common::Folder;
use serde_json::{Value, json};

fn read(folder: &Folder, name: &str) -> String {
    std::fs::read_to_string(folder.path(name)).unwrap()
}

/// Two layers of 5 on two accelerators, with a transfer of 1 between them. The core is ten times slower.
fn workload() -> Value {
    let node =
        |id: u32| json!({"id": id, "cpuLatency": 50, "fpgaLatency": 5, "size": 10, "supportedOnFpga": 1, "layerId": 7});
    json!({"maxFPGAs": 2, "maxCPUs": 1, "maxSizePerFPGA": 15.0, "nodes": [node(4), node(2)], "edges": [{"sourceId": 2, "destId": 4, "cost": 1}]})
}

#[test]
fn a_workload_has_its_own_max_load_and_latency() {
    let folder = Folder::with(&[("w.json", &workload().to_string())]);
    let placement = folder.place("w.json --contiguous --split-file split.json");
    assert_eq!((&placement["cost"], &placement["ops"][0]["name"]), (&json!(6.0), &json!("2")));
    let split: Value = serde_json::from_str(&read(&folder, "split.json")).unwrap();
    assert_eq!(split, json!({"fpgas": [{"nodes": [2]}, {"nodes": [4]}], "cpus": [{"nodes": []}]}));
    assert_eq!(folder.place("w.json --objective latency")["cost"], 12.0);
    assert_eq!(folder.place("w.json --objective makespan --set devices.FPGA.memory=20")["cost"], 10.0);
}

#[test]
fn a_faulty_workload_is_refused_by_its_cause() {
    let faults = [
        ("/nodes/1/id", json!(4), "two nodes have the id 4"),
        ("/nodes/1/id", json!(2.5), "expected a whole number"),
        ("/nodes/0/cpuLatency", json!(-1), "negative"),
        ("/nodes/0/fpgaLatency", Value::Null, "`fpgaLatency` is missing"),
        ("/edges/0/destId", json!(9), "no node has the id 9"),
        ("/edges/0/destId", json!(2), "has a cycle"),
        (
            "/edges",
            json!([{"sourceId": 2, "destId": 4, "cost": 1}, {"sourceId": 2, "destId": 4, "cost": 2}]),
            "costs 2, and an earlier one 1",
        ),
        ("/maxFPGAs", json!(1000), "from 0 to 63"),
    ];
    for (path, value, cause) in faults {
        let mut faulty = workload();
        *faulty.pointer_mut(path).unwrap() = value;
        let run = Folder::with(&[("w.json", &faulty.to_string())]).run("place w.json");
        assert!(run.status == 2 && run.stderr.starts_with("w.json:1:") && run.stderr.contains(cause), "{}", run.stderr);
    }
}

#[test]
fn nothing_that_an_objective_cannot_honour_is_passed_over() {
    let folder = Folder::with(&[("w.json", &workload().to_string())]);
    let cases = [
        ("place @two_towers --objective energy", 2, "needs the `power` of GPU"),
        ("place @two_towers --objective energy", 2, "`power` of the link between CPU and TPU"),
        ("place @two_towers --contiguous", 2, "which makespan does not have"),
        ("place @two_towers --max-latency 5ms", 2, "goes with energy"),
        ("place @two_towers --solver milp", 2, "those that can are auto, greedy, heft"),
        ("place @two_towers --trade-off", 2, "needs `--objective energy`"),
        ("place @two_towers --split-file s.json", 2, "is for workloads"),
        ("place @language_model --trace t.json", 2, "needs `--objective makespan`"),
        ("place @phone_on_battery --solver heft", 2, "cannot minimise energy"),
        ("place @phone_on_battery --max-latency 5ms", 1, "the fastest that was found takes 15145.6 us"),
        ("place w.json -c phone", 2, "takes no cost model"),
        ("place w.json --objective latency --set devices.FPGA.launch=1", 2, "no place for `launch`"),
        ("annotate w.json --objective latency", 2, "a scenario cannot say"),
        ("bench --sizes 10 --solvers heft", 2, "cannot minimise latency"),
    ];
    for (command, status, cause) in cases {
        let run = folder.run(command);
        assert!(run.status == status && run.stderr.contains(cause), "{command}: {}", run.stderr);
    }
}

#[test]
fn a_pipeline_reports_its_stages_and_keeps_its_goal_in_a_scenario() {
    let folder = Folder::with(&[]);
    folder.ok("annotate @four_edge_tpus -o again.yaml");
    let placement = folder.place("@four_edge_tpus");
    let again = folder.place("again.yaml");
    let stages: Vec<_> =
        placement["stages"].as_array().unwrap().iter().map(|stage| stage["device"].as_str().unwrap()).collect();
    assert_eq!((stages, &placement["bottleneck"]), (vec!["TPU:0", "TPU:1", "TPU:2", "TPU:3", "CPU"], &json!("TPU:1")));
    assert_eq!((&again["contiguous"], &again["bottleneck"]), (&json!(true), &placement["bottleneck"]));
}

#[test]
fn the_trace_has_each_op_at_its_start_and_ends_with_the_schedule() {
    let folder = Folder::with(&[]);
    let placement = folder.place("@two_towers --trace trace.json");
    let trace: Value = serde_json::from_str(&read(&folder, "trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let number = |value: &Value| value.as_f64().unwrap_or(0.0);
    for op in placement["ops"].as_array().unwrap() {
        let event = events.iter().find(|event| event["cat"] == "op" && event["name"] == op["name"]).unwrap();
        assert!((number(&event["ts"]) - number(&op["start"])).abs() < 1e-3, "{event}");
    }
    let end = events.iter().map(|event| number(&event["ts"]) + number(&event["dur"])).fold(0.0, f64::max);
    assert!(
        (end - number(&placement["cost"])).abs() < 1e-3
            && events.iter().filter(|event| event["cat"] == "transfer").count() == 4
    );
}

#[test]
fn the_verifier_finds_what_breaks_an_objective() {
    let cases = [
        (
            "@two_towers",
            "opplace.start = 1.805280e+02",
            "opplace.start = 100.0",
            "starts at 100, before all that it waits for has arrived",
        ),
        ("@two_towers", "opplace.start = 1.805280e+02", "opplace.start = 900.0", "before all that it waits for"),
        ("@two_towers", "\"makespan\"", "\"latency\"", "the program states a cost of"),
        ("@phone_on_battery", "max_latency = 3.300000e+04", "max_latency = 30000.0", "over its limit of 30000"),
        (
            "@phone_on_battery",
            "opplace.objective = \"energy\"",
            "opplace.contiguous, opplace.objective = \"throughput\"",
            "form no line of stages",
        ),
    ];
    for (scenario, old, new, finding) in cases {
        let folder = Folder::with(&[]);
        folder.place(&format!("{scenario} -o placed.mlir"));
        let text = read(&folder, "placed.mlir");
        assert!(text.contains(old), "{text}");
        let text =
            if new.contains("contiguous") { text.replace("opplace.max_latency", "note.max_latency") } else { text };
        let run =
            Folder::with(&[("edited.mlir", &text.replace(old, new))]).run(&format!("verify edited.mlir -c {scenario}"));
        assert!(run.status == 1 && run.stderr.contains(finding), "{new}: {}", run.stderr);
    }
}
