//! What `explain` says where devices are alike or time is short, and the limits that hold for a whole command.

mod common;
#[path = "common/output.rs"]
mod output;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use common::Folder;
use opplace::{Family, Generated, Job, Model, Pricing, SearchOptions, Solver, Stop};
use output::{column, printed};
use serde_json::json;

#[test]
fn like_devices_share_a_row_but_each_has_its_entry_in_the_json() {
    let folder = Folder::with(&[]);
    let arguments = "@mobilenet_v2 -c server --op top5 --op stem";
    let text = folder.ok(&format!("explain {arguments}"));
    assert!(text.contains("any GPU") && text.contains("another GPU") && !text.contains("GPU:2"), "{text}");
    let stem = &printed(&folder, "explain", arguments)["ops"][0];
    assert_eq!(column(&stem["elsewhere"], "device"), json!(["CPU", "GPU:1", "GPU:2", "GPU:3"]));
    assert_eq!(column(&stem["elsewhere"], "reason"), json!(["slower", "as good", "as good", "as good"]));
}

#[test]
fn a_blocker_that_there_was_no_time_for_is_not_said_to_save_nothing() {
    let plan = Job::new("scenarios/one_partition.yaml").place().unwrap();
    let explain = |search: &SearchOptions| plan.explain(&[], search).unwrap();
    let in_time = explain(&SearchOptions::default()).to_json();
    assert!(in_time.contains("\"saving\":") && !in_time.contains("\"saving\":null"));
    let too_late = explain(&SearchOptions::default().within(Duration::ZERO));
    assert!(too_late.to_json().contains("\"saving\":null") && too_late.to_string().contains("not worked out"));
}

#[test]
fn a_deadline_holds_for_every_search_whatever_its_own_limit() {
    let priced = Model::open("scenarios/bert_encoder.yaml").unwrap().price(&Pricing::default()).unwrap();
    let search =
        SearchOptions { time_limit: Duration::from_secs(600), ..SearchOptions::default().within(Duration::ZERO) };
    assert_eq!(priced.place(&search).unwrap().stop(), Stop::TimeLimit);

    let text = Folder::with(&[]).ok("compare @mobilenet_v2 --sweep links.0.latency=0..5ms --time-limit 0");
    assert!(text.contains("the sweep is unfinished: time ran out at 0 ms") && !text.contains("flat"), "{text}");
}

/// The program takes hours, so the test would not end if the interrupt went unheard.
#[test]
fn an_interrupt_ends_the_integer_program_with_the_best_so_far() {
    let scenario = Generated { family: Family::Tangle, ops: 400, seed: 1, set: Vec::new() }
        .to_scenario(opplace::Syntax::Json)
        .unwrap();
    let set = vec![opplace::Override::new("devices.TPU", "{count: 3, memory: 20 MB, launch: 300 us}")];
    let priced = Model::from_bytes("s.json", scenario).unwrap().price(&Pricing { set, ..Pricing::default() }).unwrap();
    let search =
        SearchOptions { solver: Solver::Milp, time_limit: Duration::MAX, gap: 0.0, ..SearchOptions::default() };
    let interrupt = Arc::clone(&search.observer.interrupt);
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(500));
        interrupt.store(true, Ordering::Relaxed);
    });
    assert_eq!(priced.place(&search).unwrap().stop(), Stop::Interrupted);
}

#[test]
fn a_search_says_when_it_was_short_of_memory() {
    let folder = Folder::with(&[]);
    folder.ok("generate transformer --ops 60 --set devices.TPU.count=12 --set devices.TPU.memory=4MB -o s.json");
    let arguments = "s.json --set devices.TPU.launch=50us --work-limit 2e7 --memory-limit 200kB";
    assert_eq!(folder.place(arguments)["solver"]["stop"], "memory_limit");
    assert!(folder.ok(&format!("place {arguments}")).contains("at the memory limit"));
}

#[test]
fn a_kind_of_machine_is_answered_with_its_chips() {
    let run = Folder::with(&[]).run("place @mobilenet_v2 -c mac");
    assert!(run.status == 2 && run.stderr.contains("`m1`") && !run.stderr.contains("tac"), "{}", run.stderr);
}
