//! The commands, on the repository's scenarios.

mod common;
#[path = "common/plan.rs"]
mod plan;

use common::Folder;
use plan::devices;
use serde_json::Value;

#[test]
fn each_scenario_shows_what_its_comment_says() {
    let cases = [
        ("@stay_on_the_cpu", "CPU CPU CPU CPU CPU"),
        ("@stay_on_the_cpu --solver greedy", "GPU CPU GPU CPU GPU"),
        ("@one_partition", "CPU CPU CPU CPU TPU"),
        ("@one_partition --solver milp", "CPU CPU CPU CPU TPU"),
        ("@one_partition --solver greedy", "TPU TPU TPU CPU CPU"),
        ("@small_memory", "TPU TPU CPU"),
        ("@small_memory --set devices.TPU.spill=40GB/s", "TPU TPU TPU"),
        ("@decoder_loop", "GPU CPU CPU GPU CPU"),
        ("@two_towers", "CPU GPU GPU GPU GPU TPU TPU TPU CPU CPU"),
        ("@two_towers --objective latency", "CPU TPU TPU TPU TPU TPU TPU TPU TPU TPU"),
        ("@phone_on_battery", "DSP DSP GPU DSP GPU"),
        ("@phone_on_battery --max-latency 20ms", "DSP GPU GPU GPU GPU"),
        ("@phone_on_battery --objective latency", "GPU GPU GPU GPU GPU"),
        ("@quantized_on_the_gpu", "GPU GPU CPU"),
        ("@rewrite_where_it_pays", "GPU GPU GPU CPU CPU"),
        ("@rewrite_where_it_pays --solver milp", "GPU GPU GPU CPU CPU"),
        ("@rewrite_where_it_pays --set devices.GPU.rewrites=[]", "GPU CPU GPU CPU CPU"),
    ];
    for (arguments, expected) in cases {
        assert_eq!(devices(&Folder::with(&[]).place(arguments)).join(" "), expected, "{arguments}");
    }
    // Which two layers go to the second GPU is a tie.
    assert_eq!(devices(&Folder::with(&[]).place("@two_gpus")).join(" ").matches("GPU:1").count(), 2);
}

#[test]
fn mobilenet_uses_all_three_devices_and_is_proved() {
    let summary = Folder::with(&[]).ok("place @mobilenet_v2");
    for part in [
        "proved optimal, verified",
        "estimates",
        "_GPU_FLOAT",
        "_TPU_QUANTIZED_INT8",
        "_CPU_FLOAT",
        "host only",
        "greedy",
        "transfer",
    ] {
        assert!(summary.contains(part), "no `{part}` in\n{summary}");
    }
}

#[test]
fn every_scenario_verifies_from_its_file_and_its_json_adds_up() {
    let folder = Folder::with(&[]);
    for entry in std::fs::read_dir("scenarios").unwrap() {
        let name = entry.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        let placement = folder.place(&format!("@{name} -o placed.mlir"));
        folder.ok("verify placed.mlir");
        folder.ok(&format!("verify placed.mlir -c @{name} --original @{name}"));
        let total = |key: &str| {
            placement[key].as_array().unwrap().iter().map(|each| each["cost"].as_f64().unwrap()).sum::<f64>()
        };
        let cost = placement["cost"].as_f64().unwrap();
        let spill = placement["breakdown"]["spill"].as_f64().unwrap();
        let most = |list: &str, key: &str| {
            placement[list].as_array().unwrap().iter().map(|each| each[key].as_f64().unwrap()).fold(0.0, f64::max)
        };
        let again = match placement["objective"].as_str().unwrap() {
            "throughput" => most("stages", "load"),
            "makespan" => most("subgraphs", "end"),
            _ => total("subgraphs") + total("transfers") + spill,
        };
        assert!((again - cost).abs() < 1e-9 * cost, "{name}");
    }
}

#[test]
fn a_placed_file_cannot_overrule_the_cost_model_that_it_is_verified_against() {
    let folder = Folder::with(&[]);
    let set = "--set devices.TPU.max_subgraphs=2 --set links.CPU.TPU.latency=1us";
    folder.ok(&format!("place @one_partition {set} -o placed.mlir"));
    folder.ok(&format!("verify placed.mlir -c @one_partition {set}"));
    let run = folder.run("verify placed.mlir -c @one_partition --json");
    assert_eq!(
        (run.status, &serde_json::from_str::<Value>(&run.stdout).unwrap()["findings"][0]["rule"]),
        (1, &4.into())
    );
    assert!(run.stderr.starts_with("placed.mlir:") && run.stderr.contains("rule 4 (constraints)"), "{}", run.stderr);
    assert!(run.stderr.contains("it was placed with `--set devices.TPU.max_subgraphs=2`"), "{}", run.stderr);
}

#[test]
fn a_placed_file_is_held_to_the_pins_of_its_original() {
    let scenario = |pin: &str| {
        format!(
            "cost_model: {{devices: {{CPU: {{host: true}}, GPU: {{}}}}, links: [{{between: [CPU, GPU]}}]}}
graph: {{ops: [{{name: a, type: f32, cost: {{CPU: 9, GPU: 1}}}}], outputs: [a]}}
constraints: {{pin: {{{pin}}}}}"
        )
    };
    let folder = Folder::with(&[("free.yaml", &scenario("")), ("pinned.yaml", &scenario("a: CPU"))]);
    folder.ok("place free.yaml -o placed.mlir");
    folder.ok("verify placed.mlir --original free.yaml");
    let run = folder.run("verify placed.mlir --original pinned.yaml");
    assert!(run.status == 1 && run.stderr.contains("is on GPU, but is pinned to CPU"), "{}", run.stderr);
}

#[test]
fn annotate_writes_costs_that_place_alike() {
    let folder = Folder::with(&[]);
    let cost = folder.place("@mobilenet_v2")["cost"].as_f64().unwrap();
    for file in ["out.yaml", "out.json"] {
        folder.ok(&format!("annotate @mobilenet_v2 -o {file}"));
        assert!((folder.place(file)["cost"].as_f64().unwrap() - cost).abs() < 1e-9 * cost);
    }
    folder.ok("annotate @one_partition -o out.mlir");
    let text = std::fs::read_to_string(folder.path("out.mlir")).unwrap();
    assert!(text.contains("per_device_costs = {CPU = 1.000000e+02 : f32, TPU = -1.000000e+00 : f32}"), "{text}");
}

#[test]
fn generate_is_repeatable_and_makes_exactly_the_ops_asked_for() {
    let folder = Folder::with(&[]);
    for family in ["chain", "residual", "transformer", "moe", "nas", "training", "tangle"] {
        let generate = |seed| folder.ok(&format!("generate {family} --ops 101 --seed {seed}"));
        assert!(generate(1) == generate(1) && generate(1) != generate(2));
        std::fs::write(folder.path("piped.yaml"), generate(1)).unwrap();
        folder.ok(&format!("generate {family} --ops 101 --seed 1 -o written.json"));
        let placements = ["piped.yaml", "written.json"].map(|file| folder.place(file));
        assert_eq!(
            (placements[0]["ops"].as_array().unwrap().len(), &placements[0]["ops"]),
            (101, &placements[1]["ops"])
        );
    }
}

#[test]
fn bench_writes_its_figures_in_each_form() {
    let folder = Folder::with(&[]);
    let arguments = "bench --families chain,nas --sizes 20,40 --solvers auto,greedy,milp";
    assert_eq!(folder.ok(&format!("{arguments} --csv out.csv --svg out.svg")).lines().count(), 13);
    let [csv, svg] = ["out.csv", "out.svg"].map(|file| std::fs::read_to_string(folder.path(file)).unwrap());
    assert!(csv.lines().all(|line| line.matches(',').count() == 9) && svg.matches("<circle").count() == 12);
    let series =
        serde_json::from_str::<Value>(&folder.ok(&format!("{arguments} --gap 0 --json"))).unwrap()["series"].take();
    let cost = |solver: usize| series[solver]["points"][1]["cost"].as_f64().unwrap();
    assert!(cost(0) == cost(2) && cost(0) < cost(1) && series[0]["exponent"].is_number());
}

#[test]
fn a_work_limit_ends_the_search_at_the_same_point_every_time() {
    let folder = Folder::with(&[]);
    folder.ok("generate nas --ops 300 --set devices.TPU.launch=300us --set devices.TPU.memory=20MB -o s.json");
    let [first, second] = [(); 2].map(|()| {
        let mut placement = folder.place("s.json --gap 0 --work-limit 1e6");
        placement["seconds"].take();
        placement
    });
    assert!(first == second && first["solver"]["stop"] == "work_limit" && first["optimal"] == false);
}

#[test]
fn a_variant_merges_into_its_base() {
    let base = "parameters: {rate: 1 MFLOP/s}
devices:
  CPU: {host: true, ops: [{match: '*', cost: flops / rate}]}
  GPU: {launch: 1, memory: 0, ops: [{match: '*', cost: 5}]}
links: [{between: [CPU, GPU], latency: 1000}]";
    let variant = "extends: base.yaml
devices: {gpu: {memory: null, ops: [{match: 'class:conv', cost: 20}]}}
links: [{between: [GPU, CPU], bandwidth: 4 MB/s}]";
    let scenario = "graph: {inputs: [{name: x, type: tensor<f32>}], ops: [{name: a, op: tfl.conv_2d, inputs: [x], type: [], flops: 100, weights: 1}]}";
    let folder = Folder::with(&[("base.yaml", base), ("variant.yaml", variant), ("s.yaml", scenario)]);
    let cases = [
        ("base.yaml", 100.0),
        ("variant.yaml", 22.0),
        ("variant.yaml --set parameters.rate=50MFLOP/s", 2.0),
        ("variant.yaml --set devices.GPU.ops.0.cost=7 --set links.0.latency=10", 19.0),
    ];
    for (arguments, cost) in cases {
        assert_eq!(folder.place(&format!("s.yaml -c {arguments}"))["cost"], cost, "{arguments}");
    }
}

#[test]
fn a_printed_built_in_places_as_the_built_in_does() {
    let folder = Folder::with(&[]);
    for name in ["phone", "coral", "server", "cloud-tpu"] {
        assert!(folder.ok("cost-models").contains(name));
        std::fs::write(folder.path("copy.yaml"), folder.ok(&format!("cost-models {name}"))).unwrap();
        assert_eq!(
            folder.place("@mobilenet_v2 -c copy.yaml")["ops"],
            folder.place(&format!("@mobilenet_v2 -c {name}"))["ops"]
        );
    }
}
