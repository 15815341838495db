//! The ways to run a model that are raced, and the plan that each stands for.

use opplace_arena::IdVec;
use opplace_graph::source::Error;
use opplace_solver::problem::{DeviceId, Link, OpIndex, Placement, Problem};
use opplace_solver::solve::{Outcome, SearchOptions, Solver, solve};
use serde::Serialize;

use crate::pieces::{Arranged, Splitter};
use crate::stages::{Plan, Priced};

/// One line of the race. Times are microseconds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// Such as `GPU alone`, or `CPU + GPU in 3 pieces`.
    pub name: String,
    /// What runs each of its devices, as `DEVICE=BACKEND`.
    pub backends: Vec<String>,
    /// For a `.gguf` model, llama.cpp's flags.
    pub args: Vec<String>,
    /// By the cost model that was written.
    pub predicted: Option<f64>,
    /// The lower quartile of its turns in its last heat. For a `.gguf` model, its quickest turn, scaled to the whole
    /// request.
    pub measured: Option<f64>,
    /// Half the distance between the quartiles of those turns, as a share of that. For a `.gguf` model, the share by
    /// which its second quickest turn was slower.
    pub spread: Option<f64>,
    /// By what share of their size its outputs differ from the original's, if they can be compared.
    pub difference: Option<f64>,
    /// Whether it is the one that was kept.
    pub winner: bool,
    /// Why it has no time.
    pub failure: Option<String>,
}

/// A device for each op.
pub type Devices = IdVec<OpIndex, DeviceId>;

/// Makes every cut so many times dearer, which leaves those that gain most.
pub fn shun_cuts(problem: &mut Problem, factor: f64) {
    for device in problem.machine.devices.iter_mut() {
        device.launch *= factor;
    }
    for (from, to, link) in problem.machine.clone().links() {
        problem.machine.connect(
            from,
            to,
            Link { latency: link.latency * factor, bandwidth: link.bandwidth / factor, ..*link },
        );
    }
}

/// What a runtime makes of the whole model on a device: all that it can run is there, and the rest on the host. Fails
/// with the reason if the caller's limits, pins or rules forbid that. `before` is the model under those alone.
pub fn unsplit_plan(
    splitter: &Splitter,
    before: &Priced,
    best: &Plan,
    device: DeviceId,
    search: &SearchOptions,
) -> Result<Arranged, String> {
    let problem = before.problem();
    let name = &problem.machine.devices[device].name;
    let is_sized = |op: OpIndex| before.program.types(before.annotation.ops[op]).all(|ty| ty.elements().is_some());
    if let Some(op) = problem.ops().find(|&op| !problem.can_run(op, device) && is_sized(op)) {
        return Err(before.cannot_run(op, device, name).to_string());
    } else if let Some(pin) = problem.pins.iter().find(|pin| !pin.devices.contains(&device)) {
        return Err(format!("{} is pinned elsewhere", before.op(pin.op).describe()));
    }
    let without_limits = |problem: &mut Problem| {
        let host = problem.machine.host;
        problem.keep_choices(|_, choice| choice.device == device || choice.device == host);
        for each in problem.machine.devices.iter_mut() {
            each.memory = None;
            each.counts_activations = false;
            each.max_subgraphs = None;
            each.default_subgraphs = None;
        }
    };
    let greedy = SearchOptions { solver: Solver::Greedy, ..search.clone() };
    let placement = solved(best, without_limits, &greedy).ok_or("no placement with just it and the host is legal")?;
    best.problem().check(&placement).map_err(|rule| best.priced.word(rule).text)?;
    plan_for(splitter, best, &placement.layout(), search).map_err(first_line)
}

/// The answer to the problem of `best` once that is changed. It need not be legal in the real one.
pub fn solved(best: &Plan, change: impl FnOnce(&mut Problem), search: &SearchOptions) -> Option<Placement> {
    let mut problem = best.problem().clone();
    change(&mut problem);
    if let Outcome::Found(found) = solve(&problem, search).0 { Some(found.placement) } else { None }
}

/// The plan that has each op on this device.
pub fn with_devices(priced: &Priced, devices: &Devices, search: &SearchOptions) -> Result<Plan, Error> {
    priced.narrowed(|problem| problem.keep_choices(|op, choice| devices[op] == choice.device)).place(search)
}

/// The same, ready to be written, and with the bound of `best`.
pub fn plan_for(
    splitter: &Splitter,
    best: &Plan,
    devices: &Devices,
    search: &SearchOptions,
) -> Result<Arranged, Error> {
    splitter.arranged(best, with_devices(&best.priced, devices, search)?, search)
}

pub fn first_line(error: Error) -> String {
    error.into_diagnostics().first().map(|first| first.message().to_owned()).unwrap_or_default()
}
