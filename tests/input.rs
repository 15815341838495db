//! Input that is wrong, and input that only looks unusual.

mod common;
#[path = "common/failure.rs"]
mod failure;

use common::Folder;
use failure::assert_fails;

const SCENARIO: &str = "cost_model:
  devices:
    CPU: {host: true}
    GPU: {memory: 1 MB, max_subgraphs: 1}
  links:
    - {between: [CPU, GPU], latency: 10 us, bandwidth: 12 GB/s}
graph:
  inputs:
    - {name: x, type: tensor<4xf32>}
  ops:
    - {name: first, inputs: [x], type: tensor<4xf32>, weights: 600 kB, cost: {CPU: 1 ms, GPU: 200 us}}
    - {name: second, inputs: [first], type: tensor<5xf32>, cost: {CPU: 3 us}}
    - {name: third, inputs: [second], type: tensor<6xf32>, weights: 700 kB, cost: {CPU: 90 us, GPU: 1 us}}
  outputs: [third]
constraints: {}
";

fn changed(old: &str, new: &str) -> Folder {
    assert!(SCENARIO.contains(old), "{old}");
    Folder::with(&[("s.yaml", &SCENARIO.replace(old, new))])
}

#[test]
fn bad_input_gets_status_2_with_its_line_and_cause() {
    let cases: &[(&str, &str, &[&str])] = &[
        ("weights: 600", "wieghts: 600", &["s.yaml:11:55:", "did you mean `weights`?", "11 |     - {name: first"]),
        ("GPU: 200", "GUP: 200", &["s.yaml:11:", "did you mean `GPU`?"]),
        ("[CPU, GPU]", "[CPU, GPUU]", &["s.yaml:6:", "did you mean `GPU`?"]),
        ("1 ms", "1 MB", &["s.yaml:11:", "wrong unit"]),
        ("12 GB/s", "12 Gb/s", &["s.yaml:6:", "bits or bytes"]),
        ("12 GB/s", "0", &["s.yaml:6:", "above zero"]),
        ("1 ms", "1,5 ms", &["s.yaml:11:", "comma"]),
        ("3 us", "-3 us", &["s.yaml:12:", "negative"]),
        ("3 us", ".nan", &["s.yaml:12:", "not a number"]),
        (
            "inputs: [x]",
            "inputs: [third]",
            &["s.yaml:11:", "cycle: `first` reads `third`, which reads `second`, which reads `first`"],
        ),
        ("inputs: [first]", "inputs: [frist]", &["s.yaml:12:", "unknown tensor `frist`", "did you mean `first`?"]),
        ("outputs: [third]", "outputs: ['third:1']", &["s.yaml:14:", "has 1 result"]),
        ("name: second", "name: first", &["s.yaml:12:", "duplicate name `first`", "s.yaml:11:"]),
        ("memory: 1 MB", "memory: 1 MB, memory: 2 MB", &["s.yaml:4:", "duplicate"]),
        ("tensor<5xf32>", "tensor<5x!quant.uniform<i8:f32, 0.5>>", &["s.yaml:12:", "needs quotes"]),
        ("tensor<5xf32>", "tensor<5xfloat32>", &["s.yaml:12:", "did you mean `f32`?"]),
        ("x, type: tensor<4xf32>", "x, type: 'tensor<?xf32>'", &["`x:0`", "--dim"]),
        ("{host: true}", "{}", &["s.yaml:3:", "no device is the host"]),
        ("between: [CPU, GPU]", "from: CPU, to: GPU", &["s.yaml:4:", "to and from the host"]),
        ("  devices:", "  extends: s.yaml\n  devices:", &["s.yaml:2:", "cycle"]),
        ("constraints: {}", "constraints: {pin: {secnod: CPU}}", &["s.yaml:15:", "did you mean `second`?"]),
        ("constraints: {}", "objective: latancy", &["s.yaml:15:", "did you mean `latency`?"]),
        ("cost: {CPU: 3 us}}", "cost: {CPU: 3 us}", &["s.yaml:13:", "invalid YAML"]),
        ("    GPU: {memory", "\tGPU: {memory", &["s.yaml:4:", "line 4 is indented"]),
        ("{host: true}", "{<<: {host: true, host: false}}", &["s.yaml:3:", "duplicate key `host`"]),
        (SCENARIO, "\n", &["the file is empty"]),
    ];
    for (old, new, parts) in cases {
        assert_fails(&changed(old, new), "place s.yaml", 2, parts);
    }
}

#[test]
fn all_faults_are_reported_in_one_run_and_json_has_positions_too() {
    assert_fails(&changed(" us", " uss"), "place s.yaml", 2, &["s.yaml:6:", "s.yaml:11:", "s.yaml:12:", "s.yaml:13:"]);
    let json = "{\"cost_model\": \"phone\", \"graph\": {\"ops\": [\n{\"name\": \"a\", \"type\": [],\n \"cost\": {\"CPU\": -1}}]}}";
    assert_fails(&Folder::with(&[("s.json", json)]), "place s.json", 2, &["s.json:3:11:", "negative"]);
    assert_fails(&Folder::with(&[("s.json", &json[..50])]), "place s.json", 2, &["s.json:2:", "invalid JSON"]);
}

/// Each line that ends in `#` must get one error, and no other line any.
#[track_caller]
fn assert_faults_at_marks(name: &str, text: &str, arguments: &str) {
    let folder = Folder::with(&[(name, &text.replace(" #", "")), ("m.mlir", "func.func @main() { return }")]);
    let said = folder.run(arguments).stderr;
    let errors = said.lines().filter(|line| line.contains(": error: "));
    let found: Vec<usize> = errors.map(|line| line.split(':').nth(1).unwrap().parse().unwrap()).collect();
    let marked: Vec<usize> =
        (1..).zip(text.lines()).filter(|(_, line)| line.ends_with('#')).map(|(at, _)| at).collect();
    assert_eq!(found, marked, "{said}");
}

#[test]
fn no_fault_hides_another() {
    let scenario = "cost_model:
  parameters: {rate: 1 Gb/s, twice: 2 * rate} #
  devices:
    CPU: {launch: 1, launch: 2, host: true} #
    GPU:
      ops:
        - match: class:cnov #
          when: rank > #
          cost: 1 MB #
        - {match: a, cost: bytes / twice}
  links:
    - between: [CPU, GPU]
      latency: 1,5 ms #
      bandwidth: rate
      power: 1 s #
graph:
  ops:
    - {name: a, type: [tensor<f32>], inputs: b} #
    - {name: b, type: [tensor<f32>], inputs: a}
    - {name: c, type: [], cost: {GUP: 1}} #
    - {name: d, type: [], inputs: nothing} #
    - {name: e, type: [], type: []} #
constraints:
  pin:
    a: TPU #
    z: CPU #
";
    assert_faults_at_marks("s.yaml", scenario, "place s.yaml");
    let workload = r#"{"maxFPGAs": -1, #
        "maxCPUs": 1, "maxSizePerFPGA": 1, "nodes": [{"id": 1, "supportedOnFpga": 1,
        "cpuLatency": "soon", #
        "fpgaLatency": -1}], #
        "edges": [{"sourceId": 1,
        "destId": 2, #
        "cost": -1}]} #"#;
    assert_faults_at_marks("w.json", workload, "place w.json");
    let profile =
        "kind,subgraph,node,tag,median_us,samples\r\nopp,0,0,A,1,1 #\r\n\r\nop,0,1,A,\"1,5\",1 #\r\nop,0 #\r\n";
    assert_faults_at_marks("p.csv", profile, "calibrate m.mlir -c phone --profile CPU=p.csv -o mine.yaml");
}

#[test]
fn bad_flags_and_files_get_status_2() {
    let folder = Folder::with(&[
        ("s.yaml", SCENARIO),
        ("m.tflite", "\x20\0\0\0TFL3"),
        ("m.mlir", "func.func @main() { return }"),
    ]);
    let cases: &[(&str, &[&str])] = &[
        ("place s.yaml --set devices.GPU.memroy=1", &["--set devices.GPU.memroy", "did you mean `memory`?"]),
        ("place s.yaml --set devices.GPU.memory=1ms", &["wrong unit"]),
        ("place s.yaml -c phoen", &["did you mean `phone`?"]),
        ("place s.yaml --gap 200%", &["--gap"]),
        ("place m.mlir", &["phone, coral, server, cloud-tpu"]),
        ("place m.tflite -c phone", &["m.tflite", "truncated"]),
        ("place nothing.yaml", &["nothing.yaml", "cannot read"]),
        ("place m.mlir -c phone -o m.mlir", &["is an input"]),
        ("place s.yaml -o nowhere/placed.mlir", &["cannot write"]),
    ];
    for (arguments, parts) in cases.iter() {
        assert_fails(&folder, arguments, 2, parts);
    }
}

#[test]
fn an_impossible_placement_gets_status_1_with_the_op_and_the_lines() {
    let cases: &[(&str, &str, &[&str])] = &[
        ("cost: {CPU: 3 us}", "op: odd", &["no device can run `second` (odd)", "no rule of GPU matches"]),
        (
            "constraints: {}",
            "constraints: {pin: {second: GPU}}",
            &["`second` (custom) is pinned to GPU", "s.yaml:15:", "s.yaml:12:"],
        ),
        (
            "constraints: {}",
            "constraints: {pin: {first: GPU, second: CPU}, colocate: [[first, second]]}",
            &["`first`, `second` are colocated"],
        ),
        (
            "constraints: {}",
            "constraints: {pin: {'*ir*': GPU}}",
            &["`first` (custom) is pinned", "`third` (custom) is pinned", "s.yaml:4:"],
        ),
    ];
    for (old, new, parts) in cases {
        let folder = changed(old, new);
        assert_fails(&folder, "place s.yaml -o placed.mlir", 1, parts);
        assert!(!folder.path("placed.mlir").exists());
    }
}

#[test]
fn a_search_that_finds_nothing_in_time_does_not_say_that_nothing_exists() {
    // Greedy keeps `a` on the first GPU, and the second cannot take both of the others.
    let scenario = "cost_model:
  devices: {CPU: {host: true}, GPU: {count: 2, memory: 8.5 MB}, 'GPU:1': {memory: 5.5 MB}}
  links: [{between: [CPU, GPU]}]
graph:
  ops:
    - {name: a, type: f32, weights: 5 MB, cost: {GPU: 1}}
    - {name: b, type: f32, weights: 4 MB, cost: {GPU: 1}}
    - {name: c, type: f32, weights: 4 MB, cost: {GPU: 1}}";
    let folder = Folder::with(&[("s.yaml", scenario)]);
    assert_fails(&folder, "place s.yaml --solver greedy", 3, &["one may exist"]);
    folder.ok("place s.yaml");
}

#[test]
fn a_file_as_people_save_it_gives_the_same_result() {
    let expected = changed("graph", "graph").place("s.yaml")["cost"].clone();
    let cases = [
        ("\n", "\r\n"),
        ("cost_model", "\u{feff}---\n# a comment\ncost_model"),
        (" us", "µs"),
        ("1 ms", "1e-3 s"),
        ("1 ms", "1_000"),
        ("GPU: 200", "gpu: 200"),
        ("second", "二番目"),
        ("second", "1.10"),
        ("12 GB/s", "12GB/s"),
        (
            "cost_model:\n  devices:\n    CPU: {host: true}",
            "$schema: s.json\nx-host: &host {host: true}\ncost_model:\n  devices:\n    CPU: *host",
        ),
        ("{memory: 1 MB,", "{<<: {memory: 9 GB}, memory: 1 MB,"),
        ("{host: true}", "{<<: &base {host: True}}"),
    ];
    for (old, new) in cases {
        assert_eq!(changed(old, new).place("s.yaml")["cost"], expected, "{new}");
    }
}

#[test]
fn odd_names_stay_text_in_every_output() {
    let quoted = r#""a\"b\\\n\e: #é""#;
    let name = "a\"b\\\n\x1b: #é";
    let folder = changed("second", quoted);
    assert!(!folder.ok("place s.yaml -o placed.mlir").contains('\x1b'));
    folder.ok("verify placed.mlir -c s.yaml --original s.yaml");
    folder.ok("annotate s.yaml -o again.yaml");
    assert_eq!(folder.place("again.yaml")["ops"][1]["name"], name);
}
