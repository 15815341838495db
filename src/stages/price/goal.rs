//! Refuses what a goal cannot honour, and adds to a problem what the goal asks of it.

use std::collections::BTreeSet;

use opplace_graph::ir::Module;
use opplace_graph::source::{Diagnostic, Diagnostics, Error, ErrorKind, Fallible, setting, setting_to};
use opplace_solver::problem::Goal;
use opplace_solver::solve::Solver;

use crate::cost::{Annotation, CostModel, Tie, checked};
use crate::formats::workload;
use crate::goal::{Objective, StatedGoal};

pub fn check_goal(stated: StatedGoal, module: &Module, model: &CostModel) -> Result<(), Error> {
    let goal = stated.goal();
    let name = stated.objective.name();
    let mut faults = Diagnostics::default();
    if stated.contiguous && !goal.is_contiguous() {
        let message = format!("`contiguous` asks for the stages of a pipeline, which {name} does not have");
        let help = format!(
            "use it with `{}`; for one piece on a device, set its `max_subgraphs` to 1",
            setting_to("objective", Objective::Throughput.name())
        );
        faults.push(module.source.error(message).help(help));
    }
    if let Some(limit) = stated.max_latency {
        if goal.max_latency().is_none() {
            let message = format!("a limit on latency goes with energy, not with {name}");
            let help = format!("add `{}`", setting_to("objective", Objective::Energy.name()));
            faults.push(module.source.error(message).help(help));
        } else if let Err(error) = checked(limit) {
            faults.push(Diagnostic::new(format!(
                "`{}` cannot be {limit:e}: {}",
                setting("max_latency"),
                error.message()
            )));
        }
    }
    match goal {
        Goal::Energy { .. } => check_powers(model, &mut faults),
        Goal::Calls { .. } => _ = faults.keep(workload::rules::check_latency(module, model)),
        _ => {}
    }
    faults.check(ErrorKind::BadInput)
}

fn check_powers(model: &CostModel, faults: &mut Diagnostics) {
    let machine = &model.machine;
    for kind in &model.kinds {
        if machine.devices[kind.instances[0]].power.is_none() {
            let message = format!("energy needs the `power` of {}, which the cost model lacks", kind.name);
            let example = setting_to("set", format!("devices.{}.power=2W", kind.name));
            faults.push(kind.span.error(message).help(format!("add it, or pass `{example}`")));
        }
    }
    let mut lacking = BTreeSet::new();
    for (from, to, link) in machine.links() {
        // A link that takes no time takes no energy either.
        if link.power.is_none() && link.time(1.0) > 0.0 {
            let from = model.instances[from].kind;
            let to = model.instances[to].kind;
            lacking.insert((from.min(to), from.max(to)));
        }
    }
    for (first, second) in lacking {
        let first = &model.kinds[first];
        let second = &model.kinds[second];
        let error = second.span.error(format!(
            "energy needs the `power` of the link between {} and {}, which the cost model lacks",
            first.name, second.name
        ));
        faults.push(error.help("add it to the link's entry in `links`; `power: 0` counts its transfers as free"));
    }
}

pub fn check_solver(solver: Solver, stated: StatedGoal) -> Fallible<()> {
    let goal = stated.goal();
    if solver.suits(goal) {
        return Ok(());
    }
    let suitable: Vec<_> = Solver::ALL.into_iter().filter(|each| each.suits(goal)).map(Solver::name).collect();
    let whose = if goal.counts_calls() { "a workload's " } else { "" };
    let message = format!("the solver `{}` cannot minimise {whose}{}", solver.name(), stated.objective.name());
    Err(Diagnostic::new(message).help(format!("those that can are {}", suitable.join(", "))))
}

/// Gives the problem its goal, and notes on what that means for this program.
pub fn apply(stated: StatedGoal, module: &Module, annotation: &mut Annotation) -> Vec<String> {
    let goal = stated.goal();
    let mut notes = Vec::new();
    annotation.problem.goal = goal;
    annotation.problem.is_workload = stated.is_workload;
    if stated.is_workload {
        annotation.problem.backward = workload::rules::backward_ops(module, annotation);
        notes.extend(workload::rules::note_on_bound(&annotation.problem).map(String::from));
    }
    if goal.has_schedule() && !annotation.problem.kernels.is_empty() {
        annotation.problem.unfuse(|_| true);
        notes.push("under makespan each op starts by itself, so `fuses` does not apply".into());
    }
    if goal.keeps_bodies_whole() && annotation.problem.has_bodies() {
        for (_, ops) in annotation.problem.within().entries() {
            if ops.len() > 1 {
                annotation.add_tie(ops.to_vec(), Tie::Whole);
            }
        }
        let cause = if goal.is_contiguous() { "`contiguous`" } else { "makespan" };
        notes.push(format!("under {cause}, a loop or branch stays on one device with all of its bodies"));
    }
    notes
}
