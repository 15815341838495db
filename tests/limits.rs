//! Input past each limit of `docs/reference/files.md` is refused within 2 GiB of address space.
//!
//! With `--nocapture` it prints how long each refusal takes.
#![cfg(target_os = "linux")]

#[expect(dead_code, reason = "nothing succeeds here")]
mod common;
#[path = "common/shell.rs"]
mod shell;

use std::time::Instant;

use common::Folder;

fn many(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

#[track_caller]
fn assert_refused(folder: &Folder, name: &str, cause: &str) {
    let started = Instant::now();
    let cost_model = if name.ends_with(".yaml") || name.ends_with(".json") { "" } else { " -c phone" };
    let run = shell::run_in(folder, r#"ulimit -v 2097152; exec "$@""#, &format!("place {name}{cost_model}"));
    println!("{:6.2} s  {name}: {cause}", started.elapsed().as_secs_f64());
    let first = run.stderr.lines().next().unwrap_or_default();
    assert!(run.status == 2 && first.contains(name) && first.contains(cause), "{}: {:.400}", run.status, run.stderr);
}

fn assert_all_refused<const N: usize>(cases: [(&str, String, &str); N]) {
    for (name, text, cause) in cases.iter() {
        assert_refused(&Folder::with(&[(name, text)]), name, cause);
    }
}

fn with_costs(cost_model: String) -> String {
    format!("graph: {{ops: []}}\ncost_model:\n  extends: phone\n  {cost_model}")
}

fn function(body: &str) -> String {
    format!("func.func @main() {{\n{body}\nreturn }}\n")
}

#[test]
fn size() {
    for (name, bytes) in
        [("text.yaml", 1 << 30), ("text.mlir", 1 << 30), ("model.onnx", 1 << 36), ("model.tflite", 1 << 36)]
    {
        let folder = Folder::with(&[]);
        std::fs::File::create(folder.path(name)).unwrap().set_len(1u64 + bytes).unwrap();
        assert_refused(&folder, name, "over the limit");
    }
}

#[test]
fn nesting() {
    let deep = |opening: &str| opening.repeat(3_000_000);
    let calls = many(100, |k| format!("func.func private @f{k}() {{ call @f{}() : () -> ()\nreturn }}\n", k + 1));
    assert_all_refused([
        ("flow.yaml", format!("graph: {}", deep("[")), "limit of 100"),
        ("block.yaml", deep("- "), "limit of 100"),
        ("lists.json", deep("["), "limit of 128"),
        ("regions.mlir", deep("\"a.b\"() ({"), "limit of 128"),
        ("types.mlir", format!("!a = {}", deep("tuple<")), "limit of 128"),
        ("attributes.mlir", format!("#a = {}", deep("[")), "limit of 128"),
        ("calls.mlir", function("call @f0() : () -> ()") + &calls + "func.func private @f100() { return }", "64"),
        ("formula.yaml", with_costs(format!("parameters: {{p: {}}}", deep("("))), "limit"),
    ]);
}

#[test]
fn aliases_and_calls() {
    let doubling = |first: &str, next: fn(usize) -> String| first.to_owned() + &many(60, next);
    let calls = doubling("func.func private @f0() { \"a.b\"() : () -> ()\nreturn }\n", |k| {
        format!("func.func private @f{}() {{ call @f{k}() : () -> ()\ncall @f{k}() : () -> ()\nreturn }}\n", k + 1)
    });
    let parameters = doubling("p0: flops", |k| format!(", p{}: p{k} + p{k}", k + 1));
    assert_all_refused([
        ("nested.yaml", doubling("a0: &a0 x\n", |k| format!("a{0}: &a{0} [*a{k}, *a{k}]\n", k + 1)), "aliases"),
        ("flat.yaml", format!("a: &a [{}]\nb: [{}]", "x,".repeat(10_000), "*a,".repeat(10_000)), "aliases"),
        ("long.yaml", format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(10_000)), "aliases"),
        ("aliases.mlir", doubling("#a0 = 1\n", |k| format!("#a{} = [#a{k}, #a{k}]\n", k + 1)), "aliases"),
        ("calls.mlir", function("call @f60() : () -> ()") + &calls, "limit"),
        ("parameters.yaml", with_costs(format!("parameters: {{{parameters}}}")), "limit"),
    ]);
}

#[test]
fn cost_models() {
    assert_all_refused([
        (
            "devices.yaml",
            with_costs(format!("devices: {{{}}}", many(100_000, |k| format!("D{k}: {{}},")))),
            "64 devices",
        ),
        ("count.yaml", with_costs("devices: {GPU: {count: 1e9}}".into()), "1 to 64"),
        ("links.yaml", with_costs(format!("links: [{}]", "{between: [CPU, GPU]},".repeat(50_000))), "10000 links"),
        (
            "many.yaml",
            with_costs(format!("parameters: {{{}}}", many(100_000, |k| format!("p{k}: 1,")))),
            "1000 parameters",
        ),
        ("quantity.yaml", with_costs("devices: {GPU: {launch: 1e30}}".into()), "limit of 1e24"),
    ]);
}

#[test]
fn tensors() {
    let with_type = |ty: &str| function(&format!("%0 = \"a.b\"() : () -> {ty}"));
    assert_all_refused([
        ("elements.mlir", with_type("tensor<1000000x1000000x1000000xf32>"), "1e15 elements"),
        ("rank.mlir", with_type(&format!("tensor<{}f32>", "1x".repeat(1_000_000))), "256 dimensions"),
        (
            "weights.yaml",
            "{cost_model: phone, graph: {ops: [], constants: [{name: w, weights: 1e20}]}}".into(),
            "1e15 elements",
        ),
    ]);
}
