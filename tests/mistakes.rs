//! Slips in cost models and scenarios are refused with their likely meaning, and what only looks like one is not.

mod common;

use common::Folder;

fn costs(matchers: &str) -> String {
    format!(
        "devices:
  CPU: {{host: true, ops: [{{match: '*', cost: 9}}]}}
  NPU: {{ops: [{{match: {matchers}, cost: 1}}]}}
links: [{{between: [CPU, NPU]}}]"
    )
}

/// A scenario with one op for each of these lists of keys.
fn scenario(cost_model: &str, ops: &[&str]) -> String {
    let op = |(index, keys): (usize, &&str)| format!("{{name: op{index}, inputs: [x], type: tensor<4xf32>, {keys}}}");
    let ops: Vec<String> = ops.iter().enumerate().map(op).collect();
    format!(
        "cost_model: {cost_model}\ngraph: {{inputs: [{{name: x, type: tensor<4xf32>}}], ops: [{}]}}",
        ops.join(", ")
    )
}

/// What `place` says is wrong, if anything.
fn fault(cost_model: &str, matchers: &str, ops: &[&str]) -> Option<String> {
    let folder = Folder::with(&[("costs.yaml", &costs(matchers)), ("scenario.yaml", &scenario(cost_model, ops))]);
    let run = folder.run("place scenario.yaml");
    assert!(matches!(run.status, 0 | 2), "{}", run.stderr);
    (run.status == 2).then_some(run.stderr)
}

#[test]
fn a_rule_that_can_match_no_op_is_refused_with_its_likely_meaning() {
    let cases = [
        ("onnx.Conv", "Conv", "`onnx.Conv`"),
        ("onnx.Conv", "[onnx.Conv, Gemm]", "`onnx.Gemm`"),
        ("tfl.conv_2d", "conv_2d", "`tfl.conv_2d`"),
        ("tfl.conv_2d", "CONV_2D", "`tfl.conv_2d`"),
        ("tfl.conv_2d", "tfl.conv2d", "`tfl.conv_2d`"),
        ("onnx.Conv", "onnx.conv", "`onnx.Conv`"),
        ("onnx.Conv", "onnx.Convolution", "`onnx.Conv`"),
        ("onnx.Conv", "onnx.MatMull", "`onnx.MatMul`"),
        ("onnx.Conv", "onnx.FastGelu", "`onnx.com.microsoft.FastGelu`"),
        ("onnx.Conv", "com.microsoft.FastGelu", "`onnx.com.microsoft.FastGelu`"),
        ("onnx.Conv", "onx.Conv", "`onnx.Conv`"),
        ("onnx.Conv", "ONNX.Conv", "`onnx.Conv`"),
        ("tfl.add", "tflite.add", "`tfl.add`"),
        ("tf.Conv2D", "tf.Conv2d", "`tf.Conv2D`"),
        ("tf.Conv2D", "tf.Sofmax", "`tf.Softmax`"),
        ("tfl.add", "elementwise", "`class:elementwise`"),
        ("tfl.conv_2d", "class.conv", "`class:conv`"),
        ("onnx.Conv", "'Conv*'", "`onnx.Conv*`"),
        ("onnx.Conv", "'onnx.conv*'", "`onnx.Conv`"),
        ("onnx.Conv", "'onx.*'", "`onnx.*`"),
        ("tfl.add", "'tfl.dense*'", "as in `tfl.add`"),
        ("onnx.Conv", "'onnx.Conv, onnx.Gemm'", "as a list"),
        ("onnx.Conv", "Linear", "so NPU runs none"),
        ("encoder", "Encoder", "`encoder`"),
    ];
    for (op, matchers, meaning) in cases {
        let error = fault("costs.yaml", matchers, &[&format!("op: {op}")]).unwrap_or_default();
        assert!(error.contains("matches no op") && error.contains(meaning), "{matchers}: {error}");
    }
}

#[test]
fn a_rule_for_a_real_op_or_for_one_of_the_programs_own_passes() {
    let cases = [
        ("onnx.Conv", "[onnx.LSTM, tfl.skip_gram, tfl.custom, stablehlo.all_reduce, class:fft]"),
        ("onnx.Conv", "[tf.RaggedGather, tf.MatrixDiagV9, tf.Exit, 'tf.Ragged*', onnx.mine.Op, mine.op, 'mine.*']"),
        ("onnx.Conv", "[onnx.ai.onnx.ml.Scaler, 'onnx.*.QLinear*', 'tfl.*pool*']"),
        ("onnx.Conv", "[onnx.Conv, conv, tokenizer]"),
        ("tfl.add", "[conv, softmax, 'tfl.*']"),
        ("onnx.MatMull", "onnx.MatMull"),
        ("conv", "[conv, matmul, softmax]"),
        ("layer_a", "[layer_a, layer_b]"),
        ("layer_a", "'layer_*'"),
    ];
    for (op, matchers) in cases {
        assert_eq!(fault("costs.yaml", matchers, &[&format!("op: {op}")]), None, "{matchers}");
    }
}

#[test]
fn a_scenarios_op_needs_a_rule_or_a_cost() {
    let refused = [
        ("op: Conv", "`onnx.Conv`"),
        ("op: matmul", "`onnx.MatMul`"),
        ("op: tfl.conv2d", "`tfl.conv_2d`"),
        ("op: block, flops: 1 GFLOP", "give it a `cost` or a rule"),
    ];
    for (op, meaning) in refused {
        let error = fault("server", "'*'", &["op: onnx.Add", op]).unwrap_or_default();
        assert!(error.contains("no rule knows") && error.contains(meaning), "{op}: {error}");
    }
    for op in ["op: Conv, cost: {CPU: 1}", "op: custom, flops: 1 GFLOP", "op: tokenize", "op: tf.RaggedGather"] {
        assert_eq!(fault("server", "'*'", &["op: onnx.Add", op]), None, "{op}");
    }
    assert_eq!(fault("costs.yaml", "'*'", &["op: matmul"]), None);
}

#[test]
fn an_accelerator_needs_rules_or_a_cost_that_names_it() {
    let machine = "{extends: server, devices: {BIG: {memory: 22 GiB}}, links: [{between: [CPU, BIG]}]}";
    assert!(fault(machine, "'*'", &["op: tfl.add"]).unwrap().contains("BIG can run nothing"));
    assert_eq!(fault(machine, "'*'", &["op: tfl.add", "cost: {big: 1}"]), None);
}

#[test]
fn what_annotating_writes_passes_though_a_device_is_of_no_use() {
    let folder = Folder::with(&[("scenario.yaml", &scenario("coral", &["op: tfl.add"]))]);
    folder.ok("annotate scenario.yaml -o annotated.yaml");
    assert_eq!(folder.place("annotated.yaml")["ops"][0]["device"], "CPU");
}

#[test]
fn a_copy_of_each_built_in_cost_model_passes() {
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/cost_models")).unwrap() {
        let path = file.unwrap().path();
        if path.is_dir() {
            continue;
        }
        let text = std::fs::read_to_string(path).unwrap();
        let folder = Folder::with(&[("copy.yaml", &text), ("scenario.yaml", &scenario("copy.yaml", &["op: tfl.add"]))]);
        folder.ok("place scenario.yaml");
    }
}

#[test]
fn a_pin_takes_a_set_of_characters_and_a_name_with_brackets() {
    let names = ["layer.0/add", "layer.2/add", "layer.3/add", "Linear[fc]", "Linearf"];
    let op = |name| format!("{{name: '{name}', type: f32, cost: {{CPU: 1, NPU: 2}}}}");
    let text = format!(
        "cost_model: costs.yaml\ngraph: {{ops: [{}]}}\nconstraints: {{pin: {{'layer.[012]/*': NPU, 'Linear[fc]': NPU}}}}",
        names.map(op).join(", ")
    );
    let folder = Folder::with(&[("costs.yaml", &costs("'*'")), ("scenario.yaml", &text)]);
    let placed = folder.place("scenario.yaml -o placed.mlir --time-limit 1h");
    let on_the_npu = placed["ops"].as_array().unwrap().iter().filter(|op| op["device"] == "NPU");
    let pinned: Vec<&str> = on_the_npu.map(|op| op["name"].as_str().unwrap()).collect();
    assert_eq!(pinned, ["layer.0/add", "layer.2/add", "Linear[fc]"]);
    folder.ok("verify placed.mlir -c costs.yaml");
}

#[test]
fn a_setting_that_would_go_unused_is_refused() {
    let cases = [
        ("{extends: server, parameters: {gpu_rat: 1 TFLOP/s}}", "`gpu_rate`"),
        ("{extends: server, devices: {GPU: {measured: [{match: MatMul, cost: 1}]}}}", "`onnx.MatMul`"),
        ("{extends: server, devices: {GPU: {ops: [{match: [], cost: 1}]}}}", "is empty"),
    ];
    for (cost_model, words) in cases {
        let fault = fault(cost_model, "'*'", &["op: onnx.MatMul, flops: 1"]).unwrap_or_default();
        assert!(fault.contains(words), "{cost_model}: {fault}");
    }
}

#[test]
fn a_scenario_as_the_graph_of_another_is_refused_where_it_is_named() {
    let inner = scenario("phone", &["op: tfl.add, flops: 1"]);
    let folder = Folder::with(&[("inner.yaml", &inner), ("outer.yaml", "cost_model: phone\ngraph: inner.yaml")]);
    let stderr = folder.run("place outer.yaml").stderr;
    assert!(stderr.starts_with("outer.yaml:2:8") && stderr.contains("not another scenario"), "{stderr}");
}
