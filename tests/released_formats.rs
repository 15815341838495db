//! Files that a release wrote or took still open whole. `format-1/` holds those of format 1, which never change.
//!
//! Each stored cost is compared with what is worked out now, since a part that was dropped on reading would change it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use opplace::{
    Assumption, AssumptionKind, Checks, Input, Measurements, Model, Override, Pricing, SearchOptions, SplitOptions,
    Variants,
};
use serde_json::Value;

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1").join(name)
}

fn json(name: &str) -> Value {
    serde_json::from_slice(&fs::read(stored(name)).unwrap()).unwrap()
}

/// For `model.onnx`.
fn under(cost_model: &str) -> Pricing {
    Pricing {
        cost_model: Some(stored(cost_model).display().to_string().into()),
        assume: vec![Assumption::new(AssumptionKind::Dim, "n", 8)],
        ..Pricing::default()
    }
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-9 * expected, "{found}, not {expected}");
}

#[test]
fn scenarios_and_cost_models_give_the_optimum_that_they_gave() {
    let cases = [
        // These gave 20 us more, while counting activations kept all ops in the order of the file.
        ("scenario.yaml", Pricing::default(), 319.381),
        ("annotated.yaml", Pricing::default(), 319.381),
        ("generated.json", Pricing::default(), 3224.087333333334),
        ("workload.json", Pricing::default(), 4.25),
        ("model.onnx", under("costs.yaml"), 42.32),
        ("model.onnx", under("calibrated.yaml"), 51.52),
    ];
    for (input, pricing, cost) in cases {
        let priced = Model::open(stored(input)).unwrap().price(&pricing).unwrap();
        assert_close(priced.place(&SearchOptions::default()).unwrap().cost(), cost);
    }
}

#[test]
fn a_placement_costs_what_it_cost() {
    let variants = Variants { placements: vec![Input::file(stored("placement.json"))], ..Variants::default() };
    let comparison =
        opplace::compare(&[Input::file(stored("scenario.yaml"))], &variants, &SearchOptions::default()).unwrap();
    let comparison: Value = serde_json::from_str(&comparison.to_json()).unwrap();
    let regret = &comparison["regrets"][1];
    assert!(regret["plan"].as_str().unwrap().ends_with("placement.json"));
    assert_close(regret["cost"].as_f64().unwrap(), json("placement.json")["cost"].as_f64().unwrap());
}

#[test]
fn placed_programs_still_verify_against_their_costs_and_their_originals() {
    for (placed, original) in [
        ("energy.mlir", "scenario.yaml"),
        ("transfers.mlir", "scenario.yaml"),
        ("makespan.mlir", "generated.json"),
        ("throughput.mlir", "generated.json"),
        ("workload.mlir", "workload.json"),
        // This breaks today's rules in its memory, its links and its built-in's costs, and was placed with an override.
        ("crowded.mlir", "crowded.yaml"),
    ] {
        let checks = Checks {
            cost_model: Some(stored(original).display().to_string().into()),
            original: Some(Input::file(stored(original))),
            ..Checks::default()
        };
        let verdict = |input: Input| opplace::verify(&input, &checks).unwrap();
        verdict(Input::file(stored(placed))).approval().unwrap();
        // The program's own total was read, and is held against it.
        let text = fs::read_to_string(stored(placed)).unwrap();
        let (head, body) = text.split_once("opplace.cost = ").unwrap();
        assert!(!verdict(Input::bytes(placed, format!("{head}opplace.cost = 1{body}"))).is_sound(), "{placed}");
    }
}

#[test]
fn a_placed_program_is_held_to_the_rules_of_its_own_format() {
    let text = fs::read_to_string(stored("crowded.mlir")).unwrap();
    let rules_broken = |text: String, set: &[Override]| {
        let cost_model = Some(stored("crowded.yaml").display().to_string().into());
        let checks = Checks { cost_model, set: set.to_vec(), ..Checks::default() };
        let verdict = opplace::verify(&Input::bytes("placed.mlir", text), &checks).unwrap();
        verdict.violations().map(|violation| violation.rule).collect::<BTreeSet<_>>()
    };
    let launch = [Override::new("devices.GPU.launch", "30us")];
    assert_eq!(rules_broken(text.replace("opplace.format = 1", "opplace.format = 2"), &launch), [4, 6, 12].into());
    // What it records cannot lift a limit of the cost model that is given.
    let lifting = text.replace("opplace.set = [", "opplace.set = [[\"devices.GPU.memory\", \"1TB\"], ");
    assert_eq!(rules_broken(lifting.clone(), &[]), [].into());
    assert_eq!(rules_broken(lifting, &[Override::new("devices.GPU.memory", "2kB")]), [4].into());
}

#[test]
fn timings_give_the_cost_model_that_they_gave() {
    let measurements = Measurements { timings: vec![stored("timings.json")], ..Measurements::default() };
    let pricing = Pricing { assume: Vec::new(), ..under("costs.yaml") };
    let calibration = opplace::calibrate(&Input::file(stored("model.onnx")), &pricing, &measurements).unwrap();
    let after_the_comment = |text: String| text.split_once('\n').unwrap().1.to_owned();
    assert_eq!(
        after_the_comment(calibration.cost_model_for(&stored("timed.yaml"))),
        after_the_comment(fs::read_to_string(stored("timed.yaml")).unwrap())
    );
}

#[test]
fn a_manifest_says_which_files_a_new_split_replaces() {
    let folder = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(stored("pieces")).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    let mut on_the_host = under("costs.yaml");
    on_the_host.set.push(Override::new("devices.GPU.max_subgraphs", "0"));
    let model = Model::open(stored("model.onnx")).unwrap();
    model
        .split(&on_the_host, &SplitOptions::default(), &SearchOptions::default())
        .unwrap()
        .write(folder.path())
        .unwrap();
    let old_pieces = json("pieces/manifest.json")["pieces"].as_array().unwrap().clone();
    assert_eq!(old_pieces.len(), 3);
    for piece in old_pieces {
        assert!(!folder.path().join(piece["file"].as_str().unwrap()).exists());
    }
}
