//! Calibrating against a machine whose true costs are known.

use opplace_graph::mlir;
use opplace_graph::source::SourceFile;
use serde_json::{Value, json};

use super::*;
use crate::formats::onnx::builder::{Model, model};
use crate::formats::tflite;
use crate::testing::Scratch;

/// A product and a `Cos` for each width.
fn network(widths: &[u32]) -> Model {
    let layer = |(index, pair): (usize, &[u32])| {
        format!(
            "weight w{index} {} {}; g{index} = Gemm c{index} w{index}; c{} = Cos g{index};",
            pair[0],
            pair[1],
            index + 1
        )
    };
    let layers: String = widths.windows(2).enumerate().map(layer).collect();
    model(&format!("input c0 rows {}; {layers} output c{}", widths[0], widths.len() - 1))
}

/// Each op's name, type, input and output widths, and true time for 8 rows.
fn truth(widths: &[u32]) -> Vec<(String, &'static str, [u32; 2], f64)> {
    let layer = |(index, pair): (usize, &[u32])| {
        let inputs = f64::from(pair[0]);
        let outputs = f64::from(pair[1]);
        let product = (format!("g{index}"), "Gemm", [pair[0], pair[1]], 2.0 * 8.0 * inputs * outputs / 1e3);
        [product, (format!("c{}", index + 1), "Cos", [pair[1]; 2], 8.0 * outputs / 50.0)]
    };
    widths.windows(2).enumerate().flat_map(layer).collect()
}

/// Three runs, of which the first is cold.
fn profile(widths: &[u32]) -> Vec<Value> {
    let run = |factor: f64| {
        truth(widths).into_iter().map(move |(name, op_type, [input, output], time)| {
            let input = json!([{"float": [8, input]}]);
let output = json!([{"float": [8, output]}]);
            let args = json!({"op_name": op_type, "provider": "CPUExecutionProvider", "input_type_shape": input, "output_type_shape": output});
            json!({"cat": "Node", "name": format!("{name}_kernel_time"), "dur": factor * time, "args": args})
        })
    };
    [50.0, 1.0, 1.0].into_iter().flat_map(run).collect()
}

const WIDTHS: [u32; 5] = [64, 256, 16, 512, 128];

fn calibrated(scratch: &Scratch, device: &str, events: &[Value], timings: &[Value]) -> Result<Calibration, Error> {
    let path = scratch.write("profile.json", json!(events).to_string());
    let timings: Vec<_> = timings.iter().map(|each| scratch.write("timings.json", each.to_string())).collect();
    let case = scratch.onnx(&network(&WIDTHS), &[]);
    let profiles = vec![DeviceProfile { device: device.into(), file: path }];
    calibrate(&case.input, &case.pricing, &Measurements { profiles, timings })
}

/// What each op costs on each device that has it.
fn predicted(scratch: &Scratch, calibration: &Calibration, widths: &[u32]) -> Vec<Vec<f64>> {
    let case = scratch.onnx(&network(widths), &["dim rows 8"]);
    let mut draft = case.model().unwrap().into_draft(&case.pricing).unwrap();
    draft.cost_model = calibration.model.load().unwrap();
    let problem = draft.price().unwrap().problem().clone();
    problem.choices.entries().map(|(_, choices)| choices.iter().map(|choice| choice.cost).collect()).collect()
}

fn is_within(share: f64, a: f64, b: f64) -> bool {
    (a - b).abs() <= share * b
}

#[test]
fn measured_ops_get_their_medians_and_the_rates_carry_over() {
    let scratch = Scratch::new();
    let calibration = calibrated(&scratch, "cpu", &profile(&WIDTHS), &[]).unwrap();
    assert!(calibration.warnings.is_empty());
    let own = predicted(&scratch, &calibration, &WIDTHS).into_iter().zip(truth(&WIDTHS));
    for (costs, op) in own {
        assert!(is_within(1e-3, costs[0], op.3), "{costs:?} for {op:?}");
    }
    let other = [300, 700, 200];
    for (costs, op) in predicted(&scratch, &calibration, &other).into_iter().zip(truth(&other)) {
        assert!(is_within(0.1, costs[0], op.3), "{costs:?} for {op:?}");
    }
}

#[test]
fn a_profile_changes_costs_but_never_support() {
    let scratch = Scratch::new();
    let costs = predicted(&scratch, &calibrated(&scratch, "GPU", &profile(&WIDTHS), &[]).unwrap(), &WIDTHS);
    assert_eq!(costs[..2], [vec![100.0, 262.1], vec![100.0]]);
}

#[test]
fn little_matched_time_is_a_warning_and_another_model_is_refused() {
    let scratch = Scratch::new();
    let mut fused = profile(&WIDTHS);
    for event in
        fused.iter_mut().filter(|event| event["args"]["op_name"] == "Gemm" && event["name"] != "g0_kernel_time")
    {
        event["name"] = "fused_kernel_time".into();
    }
    let warnings = calibrated(&scratch, "CPU", &fused, &[]).unwrap().warnings;
    assert!(warnings[0].message().starts_with("only"), "{}", warnings[0]);
    let others = [
        (&[64, 256, 32, 512, 128][..], "there a `tensor<8x32xf32>`"),
        (&WIDTHS[..3], "it lacks `g2`"),
        (&[9, 9], "in the profile"),
    ];
    for (widths, evidence) in others {
        let error = calibrated(&scratch, "CPU", &profile(widths), &[]).err().unwrap().to_string();
        assert!(error.contains(evidence), "{error}");
    }
}

#[test]
fn times_that_cannot_be_true_are_refused() {
    let scratch = Scratch::new();
    let with_runs = |time: f64| {
        let run = json!({"cat": "Session", "name": "model_run", "dur": time});
        calibrated(&scratch, "GPU", &[profile(&WIDTHS), vec![run; 3]].concat(), &[]).map(drop)
    };
    let of_nodes: f64 = truth(&WIDTHS).iter().map(|op| op.3).sum();
    with_runs(2.0 * of_nodes).unwrap();
    assert!(with_runs(50.0 * of_nodes).unwrap_err().to_string().contains("not the times of their kernels"));

    // The product has 268 MFLOP.
    let wide = [4096, 4096];
    let case = scratch.onnx(&network(&wide), &[]);
    for (time, is_taken) in [(100.0, true), (2.0, false)] {
        let mut events = profile(&wide);
        for event in &mut events {
            event["dur"] = time.into();
        }
        let file = scratch.write("wide.json", json!(events).to_string());
        let measurements =
            Measurements { profiles: vec![DeviceProfile { device: "CPU".into(), file }], timings: Vec::new() };
        let fault = calibrate(&case.input, &case.pricing, &measurements).err().map(|error| error.to_string());
        assert_eq!(fault.map(|text| text.contains("no CPU is that quick")), (!is_taken).then_some(true), "{time}");
    }
}

#[test]
fn a_point_between_thousands_is_not_read_as_a_decimal() {
    let is_read = |times: [&str; 3]| {
        let rows: String = times.iter().map(|time| format!("op;0;0;ADD;{time};9\n")).collect();
        let scratch = Scratch::new();
        Profile::read(&scratch.write("medians.csv", format!("kind;subgraph;node;tag;median_us;samples\n{rows}")))
            .is_ok()
    };
    assert!(!is_read(["55", "474", "41.160"]));
    for times in
        [["55.000", "474.000", "41.160"], ["55", "4.7", "41.165"], ["55", "0.125", "4.125"], ["55", "1474", "4.125"]]
    {
        assert!(is_read(times), "{times:?}");
    }
}

#[test]
fn timings_give_the_scale_the_launch_and_the_links() {
    let scratch = Scratch::new();
    let truth = truth(&WIDTHS);
    let piece = |op: usize| json!({"device": "GPU", "ops": [truth[op].0], "time": 40.0 + 0.5 * truth[op].3});
    let hop = |bytes: f64| json!({"from": "CPU", "to": "GPU", "bytes": bytes, "time": 7.0 + bytes / 2e3});
    let mut timings = json!({"format": 1, "assume": [["dim", "rows", "8"]], "stand_ins": [], "hidden_copies": [],
        "pieces": [piece(0), piece(6), {"device": "GPU", "ops": [], "time": 40}], "transfers": [hop(4.0), hop(1e6)]});
    let fitted = |timings: &Value| calibrated(&scratch, "GPU", &profile(&WIDTHS), std::slice::from_ref(timings));
    let model = fitted(&timings).unwrap().model.load().unwrap();
    let host = model.machine.host;
    let gpu = model.kinds[1].instances[0];
    let there = model.machine.link(host, gpu).unwrap();
    let back = model.machine.link(gpu, host).unwrap();
    let found = [model.kinds[1].scale, model.machine.devices[gpu].launch, there.latency, there.bandwidth, back.latency];
    assert!(found.into_iter().zip([0.5, 40.0, 7.0, 2e3, 2.0]).all(|(a, b)| is_within(2e-3, a, b)), "{found:?}");
    timings["stand_ins"] = json!(["GPU"]);
    let ignored = fitted(&timings).unwrap();
    assert!(ignored.model.devices[0].launch.is_none() && ignored.warnings[0].message().contains("stood in"));
    timings["stand_ins"] = json!([]);
    timings["pieces"][0]["ops"] = json!(["stranger"]);
    assert!(fitted(&timings).err().unwrap().to_string().contains("no op `stranger`"));
}

#[test]
fn litert_profiles_read_the_same_in_every_form() {
    let text = r#"func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = "tfl.sin"(%x) : (tensor<4xf32>) -> tensor<4xf32>
      %1 = "tfl.hard_swish"(%0) : (tensor<4xf32>) -> tensor<4xf32>
      return %1 : tensor<4xf32> }"#;
    let scratch = Scratch::new();
    let file = tflite::write(&mlir::parse(&SourceFile::new("model", text)).unwrap(), None).unwrap().0;
    let case = scratch.case(scratch.write("model.tflite", file), &[]);
    let times = |profile: &str| {
        let calibration = calibrate(
            &case.input,
            &case.pricing,
            &Measurements {
                profiles: vec![DeviceProfile { device: "CPU".into(), file: scratch.write("profile.txt", profile) }],
                timings: Vec::new(),
            },
        )?;
        Ok::<_, Error>(
            calibration.model.devices[0]
                .measured
                .iter()
                .flat_map(|each| &each.ops)
                .map(|op| op.time)
                .collect::<Vec<_>>(),
        )
    };
    let table = "=== Run Order ======\n [node type] [start] [first] [avg ms] [%] [cdf%] [mem KB] [times called] [Name]
        SIN 0.000 9.000 0.250 33.333% 33.333% 0.000 10 [Builtin]:0
        HARD_SWISH 0.100 9.000 0.500 66.667% 100.000% 0.000 10 [Builtin]:1\n\n====== Top by Computation Time ======
        SIN 0.000 9.000 7.000 33.333% 33.333% 0.000 10 [Builtin]:0";
    let forms = [
        table.to_owned(),
        format!("\u{feff}{}", table.replace('\n', "\r\n")),
        "Profiling Info for Benchmark Initialization:\n====== Run Order ======\nnode type, first, avg_ms, %, cdf%, mem KB, times called, name
         AllocateTensors, 0.1, 0.1, 100%, 100%, 0, 1, AllocateTensors/0\n\nOperator-wise Profiling Info for Regular Benchmark Runs:
         ====== Run Order ======\nnode type, first, avg_ms, %, cdf%, mem KB, times called, name
         SIN, 9, 0.25, 33.3%, 33.3%, 0, 1, [a 1, b]:0\nHARD_SWISH, 9, 0.5, 66.7%, 100%, 0, 1, [c]:1".into(),
        "kind\tsubgraph\tnode\ttag\tmedian_us\tsamples\nop\t0\t0\tSIN\t250\t9\nop\t0\t1\tHARD_SWISH\t500\t9\n".into(),
        "Node;Kind;Tag;Subgraph;Samples; Median_us;note\r0;OP;SIN;0.0;9;2.5e2;\r\r1; op;\"HARD_SWISH\";0;9;500;slow".into(),
        table.replace('\n', "\r"),
    ];
    for form in forms.iter() {
        assert_eq!(times(form).unwrap(), [500.0, 250.0], "{form}");
    }
    let refused = [
        (table.replace("HARD_SWISH", "COS"), "is a `COS` there"),
        (table.replace("]:1", "]:2"), "where the model has no op"),
        (table.replace("0.500", "soon"), "profile.txt:4:1"),
        ("hello".into(), "no profile"),
    ];
    for (profile, message) in refused {
        let error = times(&profile).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}
