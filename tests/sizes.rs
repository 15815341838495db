//! One plan for several sizes is best on average, and fits the largest.

mod common;

use common::Folder;
use serde_json::{Value, json};

const MODEL: &str = r#"func.func @main(%x: tensor<?x100xf32>) -> tensor<?x100xf32> {
  %0 = "tfl.exp"(%x) : (tensor<?x100xf32>) -> tensor<?x100xf32> loc("exp")
  return %0 : tensor<?x100xf32>
}"#;
/// For each row the CPU takes 100 us. The GPU takes 10, and 4 each way on the link, after a launch of 1000.
const COSTS: &str = "devices:
  CPU: {host: true, ops: [{match: '*', cost: out.elements * 1 us}]}
  GPU: {launch: 1000, ops: [{match: '*', cost: out.elements * 0.1 us}]}
links: [{between: [CPU, GPU], bandwidth: 100 MB/s}]";

fn folder() -> Folder {
    Folder::with(&[("model.mlir", MODEL), ("costs.yaml", COSTS)])
}

fn plan(flags: &str) -> Value {
    folder().place(&format!("model.mlir -c costs.yaml {flags}"))
}

#[test]
fn the_mean_decides() {
    let cases = [("1,2,30", "CPU", [100.0, 200.0, 3000.0]), ("60,1,2", "GPU", [1018.0, 1036.0, 2080.0])];
    for (sizes, device, costs) in cases {
        let plan = plan(&format!("--dim batch={sizes}"));
        assert_eq!(plan["ops"][0]["device"], device);
        assert_eq!(plan["optimal"], true);
        let by_size: Vec<f64> =
            plan["sizes"].as_array().unwrap().iter().map(|each| each["cost"].as_f64().unwrap()).collect();
        for (found, cost) in by_size.iter().zip(costs) {
            assert!((found - cost).abs() < 1e-6, "{by_size:?}");
        }
        assert!((plan["cost"].as_f64().unwrap() - costs.iter().sum::<f64>() / 3.0).abs() < 1e-6);
        assert_eq!(plan["sizes"][0]["dims"], json!({"batch": 1}));
    }
}

#[test]
fn the_largest_size_has_to_fit() {
    // At 60 rows the input and the output take 48 kB, and at the mean size 17 kB.
    assert_eq!(plan("--dim batch=1,2,60 --set devices.GPU.memory=50kB")["ops"][0]["device"], "GPU");
    assert_eq!(plan("--dim batch=1,2,60 --set devices.GPU.memory=40kB")["ops"][0]["device"], "CPU");
}

#[test]
fn what_is_written_has_the_largest_size_and_verifies() {
    let folder = folder();
    folder.ok("place model.mlir -c costs.yaml --dim batch=1,60 -o placed.mlir");
    assert!(std::fs::read_to_string(folder.path("placed.mlir")).unwrap().contains("tensor<60x100xf32>"));
    folder.ok("verify placed.mlir -c costs.yaml --original model.mlir");
}

#[test]
fn costs_that_are_no_means_are_refused() {
    let spilling =
        "--set devices.GPU.memory=4MB --set devices.GPU.spill=8MB/s --set devices.GPU.count_activations=true";
    for flags in ["--objective makespan", spilling] {
        let run = folder().run(&format!("place model.mlir -c costs.yaml --dim batch=1,60 {flags}"));
        assert!(run.status == 2 && run.stderr.contains("cannot go with several sizes"), "{}", run.stderr);
    }
}

#[test]
fn lists_that_cannot_be_meant_are_refused() {
    let many = (1..=65).map(|size| size.to_string()).collect::<Vec<_>>().join(",");
    for (sizes, words) in
        [("1,024", "between thousands"), ("4,x", "whole numbers"), ("4,0", "from 1 up"), (&many, "64")]
    {
        let run = folder().run(&format!("place model.mlir -c costs.yaml --dim batch={sizes}"));
        assert!(run.status == 2 && run.stderr.contains(words), "{sizes}: {}", run.stderr);
    }
}
