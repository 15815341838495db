//! The library as a program that embeds it sees it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use opplace::{
    Assumption, AssumptionKind, Costs, Error, ErrorKind, ExportOptions, Family, Form, Generated, Input, Job, Keyword,
    Model, Objective, Override, Plan, Priced, Pricing, SearchOptions, Stop, SweepRange, Syntax, Variants,
};

const MOBILENET: &str = "scenarios/mobilenet_v2.yaml";
const ONNX: &str = "tests/format-1/model.onnx";

fn on(cost_model: &str) -> Pricing {
    Pricing { cost_model: Some(cost_model.into()), ..Pricing::default() }
}

fn with_rows(rows: u64) -> Pricing {
    Pricing { assume: vec![Assumption::new(AssumptionKind::Dim, "n", rows)], ..on("server") }
}

fn place(model: &Model, pricing: &Pricing) -> Result<Plan, Error> {
    model.price(pricing)?.place(&SearchOptions::default())
}

#[test]
fn a_model_priced_many_times_gives_what_a_fresh_one_does() {
    for (path, pricings) in [
        (MOBILENET, [on("phone"), on("coral"), on("phone")]),
        (ONNX, [with_rows(1), with_rows(1_000_000), with_rows(1)]),
    ] {
        let model = Model::open(path).unwrap();
        let again: Vec<String> = pricings.iter().map(|pricing| place(&model, pricing).unwrap().to_mlir()).collect();
        for (pricing, again) in pricings.iter().zip(&again) {
            assert_eq!(place(&Model::open(path).unwrap(), pricing).unwrap().to_mlir(), *again);
        }
        assert_ne!(again[0], again[1]);
    }
}

#[test]
fn placing_and_exporting_leave_their_stages_as_they_were() {
    let priced = Model::open(MOBILENET).unwrap().price(&Pricing::default()).unwrap();
    let before = priced.to_mlir();
    let plan = priced.place(&SearchOptions::default()).unwrap();
    let placed = plan.to_mlir();
    plan.export(Form::parse("transfers").unwrap(), ExportOptions::default()).unwrap();
    plan.explain(&[], &SearchOptions::default()).unwrap();
    assert_eq!((priced.to_mlir(), plan.to_mlir()), (before, placed));
}

#[test]
fn bytes_and_text_stand_for_their_files() {
    let from_file = place(&Model::open(ONNX).unwrap(), &with_rows(64)).unwrap();
    let model = Model::from_bytes("anything.onnx", std::fs::read(ONNX).unwrap()).unwrap();
    let text = Costs::Text(opplace::built_in_cost_model("server").unwrap().into());
    assert_eq!(
        place(&model, &Pricing { cost_model: Some(text), ..with_rows(64) }).unwrap().to_mlir(),
        from_file.to_mlir()
    );
}

#[test]
fn an_ops_own_costs_are_checked_against_each_cost_model() {
    let scenario = "graph: {ops: [{name: a, type: f32, cost: {cpu: 9, Tpu: 1}}]}";
    let model = Model::from_bytes("a.yaml", scenario).unwrap();
    assert!(model.price(&on("coral")).unwrap().to_scenario(Syntax::Yaml).unwrap().contains("{CPU: 9, TPU: 1}"));
    let error = model.price(&on("server")).unwrap_err().to_string();
    assert!(error.starts_with("a.yaml:1:51: error: unknown device `Tpu`"), "{error}");
    let twice = Model::from_bytes("a.yaml", scenario.replace("Tpu", "'CPU:0'")).unwrap();
    assert!(twice.price(&on("coral")).unwrap_err().to_string().contains("duplicate key"));
}

#[test]
fn errors_name_settings_and_never_flags() {
    let mobilenet = Model::open(MOBILENET).unwrap();
    let onnx = Model::open(ONNX).unwrap();
    let bad_memory = vec![Override::new("devices.TPU.memory", "8 ms")];
    for (error, setting) in [
        (place(&onnx, &Pricing::default()), "`cost_model`"),
        (place(&onnx, &on("server")), "`dim: n=N`"),
        (place(&onnx, &with_rows(0)), "dim: n=0"),
        (place(&mobilenet, &Pricing { contiguous: true, ..Pricing::default() }), "`objective: throughput`"),
        (place(&mobilenet, &Pricing { pin_given: true, ..Pricing::default() }), "`pin_given`"),
        (place(&mobilenet, &Pricing { set: bad_memory, ..Pricing::default() }), "set: devices.TPU.memory"),
    ] {
        let error = error.unwrap_err();
        let text = error.to_string();
        assert!(error.kind() == ErrorKind::BadInput && text.contains(setting) && !text.contains("--"), "{text}");
    }
}

#[test]
fn settings_that_no_flag_could_give_are_refused() {
    let priced = Model::open(MOBILENET).unwrap().price(&Pricing::default()).unwrap();
    assert_eq!(
        priced.place(&SearchOptions { gap: f64::NAN, ..SearchOptions::default() }).unwrap_err().kind(),
        ErrorKind::BadInput
    );
    for limit in [f64::NAN, f64::INFINITY, 1e308, -1.0] {
        let pricing = Pricing { objective: Some(Objective::Energy), max_latency: Some(limit), ..Pricing::default() };
        assert_eq!(Model::open(MOBILENET).unwrap().price(&pricing).unwrap_err().kind(), ErrorKind::BadInput);
    }
    let plan = priced.place(&SearchOptions::default()).unwrap();
    assert!(plan.explain(&[], &SearchOptions { gap: -1.0, ..SearchOptions::default() }).is_err());
    assert!(opplace::compare(&[], &Variants::default(), &SearchOptions::default()).is_err());
    assert!(opplace::calibrate(&Input::file(ONNX), &with_rows(1), &opplace::Measurements::default()).is_err());
    assert!(Generated { family: Family::Chain, ops: 0, seed: 0, set: Vec::new() }.to_scenario(Syntax::Json).is_err());
}

#[test]
fn the_longest_limits_stand_for_none() {
    let model = Model::open("tests/format-1/scenario.yaml").unwrap();
    let endless = SearchOptions { time_limit: Duration::MAX, work_limit: Some(u64::MAX), ..SearchOptions::default() };
    for objective in Objective::all() {
        let priced = model.price(&Pricing { objective: Some(objective), ..Pricing::default() }).unwrap();
        let plan = priced.place(&endless).unwrap();
        assert!(plan.cost() > 0.0 && plan.subgraphs().count() > 0);
    }
    let priced = Model::open("tests/format-1/generated.json").unwrap().price(&Pricing::default()).unwrap();
    assert!(priced.place(&SearchOptions { solver: opplace::Solver::Milp, gap: 0.0, ..endless }).unwrap().is_optimal());
}

#[test]
fn a_search_tells_its_progress_and_ends_when_it_is_cancelled() {
    let text = Generated { family: Family::Nas, ops: 400, seed: 1, set: Vec::new() }.to_scenario(Syntax::Json).unwrap();
    let pricing = Pricing { objective: Some(Objective::Makespan), ..Pricing::default() };
    let priced = Model::from_bytes("nas.json", text).unwrap().price(&pricing).unwrap();
    let mut search = SearchOptions { gap: 0.0, time_limit: Duration::from_secs(3600), ..SearchOptions::default() };
    let calls = Arc::new(AtomicUsize::new(0));
    let interrupt = Arc::clone(&search.observer.interrupt);
    let counted = Arc::clone(&calls);
    search.observer.on_progress = Some(Arc::new(move |_, _| {
        counted.fetch_add(1, Ordering::Relaxed);
        interrupt.store(true, Ordering::Relaxed);
    }));
    let plan = priced.place(&search).unwrap();
    assert!(plan.stop() == Stop::Interrupted && calls.load(Ordering::Relaxed) > 0);
    assert!(plan.explain(&[], &search).unwrap().to_string().contains("only bounds"));
}

#[test]
fn a_cancelled_sweep_says_that_it_is_not_complete() {
    let sweep = Some(SweepRange::new("devices.TPU.launch", "0", "20ms").unwrap());
    let search = SearchOptions::default();
    search.observer.interrupt.store(true, Ordering::Relaxed);
    let comparison = opplace::compare(&[Input::file(MOBILENET)], &Variants { sweep, ..Variants::default() }, &search);
    let comparison = comparison.unwrap();
    assert!(comparison.to_json().contains("\"complete\":false"));
    let text = comparison.to_string();
    assert!(text.contains("was cancelled") && !text.contains("makes no difference"), "{text}");
}

#[test]
fn stages_can_be_shared_between_threads() {
    let priced: Priced = Model::open(MOBILENET).unwrap().price(&Pricing::default()).unwrap();
    let plans: Vec<Plan> = std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..3).map(|_| scope.spawn(|| priced.place(&SearchOptions::default()).unwrap())).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let alone = Job::new(MOBILENET).place().unwrap();
    assert!(plans.iter().all(|plan| plan.to_mlir() == alone.to_mlir()));
}

#[test]
fn a_panic_in_a_search_reaches_the_caller_and_spoils_nothing() {
    let priced = Model::open(MOBILENET).unwrap().price(&Pricing::default()).unwrap();
    let mut search = SearchOptions::default();
    search.observer.on_progress = Some(Arc::new(|_, _| panic!("from the observer")));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| priced.place(&search))).is_err());
    assert!(priced.place(&SearchOptions::default()).unwrap().is_optimal());
}
