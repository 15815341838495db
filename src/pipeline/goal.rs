//! Refuses what a goal cannot honour, and adds to a problem what the goal asks of it.

use opplace_graph::ir::{Module, keys};
use opplace_graph::source::{Diagnostic, Diagnostics, Error, ErrorKind, Fallible};
use opplace_solver::solve::Solver;

use crate::cost::{Annotation, CostModel, Tie};
use crate::goal::{Objective, StatedGoal};

pub fn check(goal: &StatedGoal, module: &Module, model: &CostModel) -> Result<(), Error> {
    let name = goal.objective.name();
    let mut faults = Diagnostics::default();
    if goal.contiguous && goal.objective != Objective::Throughput && !goal.goal().counts_calls() {
        let error =
            module.source.error(format!("`contiguous` asks for the stages of a pipeline, which {name} does not have"));
        faults.push(
            error.help("use it with `--objective throughput`; for one piece on a device, set its `max_subgraphs` to 1"),
        );
    }
    if goal.max_latency.is_some() && goal.objective != Objective::Energy {
        faults.push(
            module
                .source
                .error(format!("a limit on latency goes with energy, not with {name}"))
                .help("add `--objective energy`"),
        );
    }
    if goal.objective == Objective::Energy {
        for fault in missing_powers(model) {
            faults.push(fault);
        }
    }
    if goal.goal().counts_calls() {
        faults.keep(check_calls(module, model));
    }
    faults.check(ErrorKind::BadInput)
}

fn missing_powers(model: &CostModel) -> impl Iterator<Item = Diagnostic> {
    let machine = &model.machine;
    let devices = model.kinds.iter().filter(|kind| machine.devices[kind.instances[0]].power.is_none()).map(|kind| {
        let error = kind.span.error(format!("energy needs the `power` of {}, which the cost model lacks", kind.name));
        error.help(format!("add it, or pass `--set devices.{}.power=2W`", kind.name))
    });
    // A link that takes no time takes no energy either.
    let lacking = machine.links().filter(|(_, _, link)| link.power.is_none() && link.time(1.0) > 0.0);
    let mut ends: Vec<_> = lacking
        .map(|(from, to, _)| [model.kind_of[from].min(model.kind_of[to]), model.kind_of[from].max(model.kind_of[to])])
        .collect();
    ends.sort_unstable();
    ends.dedup();
    devices.chain(ends.into_iter().map(|ends| {
        let [first, second] = ends.map(|kind| &model.kinds[kind]);
        let error = second.span.error(format!(
            "energy needs the `power` of the link between {} and {}, which the cost model lacks",
            first.name, second.name
        ));
        error.help("add it to the link's entry in `links`; `power: 0` counts its transfers as free")
    }))
}

fn check_calls(module: &Module, model: &CostModel) -> Fallible<()> {
    let machine = &model.machine;
    if let Some(op) = module.nested_ops(module.root).into_iter().find(|&op| module[op].has(&keys::BACKWARD)) {
        let error = module.error(op, "a workload's latency is for inference, and this is a backward node");
        return Err(error.help("use `--objective throughput` for a training graph"));
    }
    let has_more = machine.devices.iter().any(|device| {
        device.launch > 0.0 || device.spill.is_some() || device.counts_activations || device.max_subgraphs > Some(0)
    });
    let is_star = machine
        .links()
        .all(|(from, to, link)| [from, to].contains(&machine.host) && machine.link(to, from) == Some(link));
    if has_more || !is_star || model.kind(machine.host).instances.len() > 1 {
        return Err(module.source.error(
            "a workload's latency has no place for `launch`, `spill`, `max_subgraphs`, \
            `count_activations`, a count of cores, or links other than both ways to the host",
        ));
    }
    Ok(())
}

pub fn check_solver(solver: Solver, goal: &StatedGoal) -> Fallible<()> {
    let suitable: Vec<_> = Solver::ALL.into_iter().filter(|each| each.suits(goal.goal())).map(Solver::name).collect();
    let whose = if goal.goal().counts_calls() { "a workload's " } else { "" };
    let error =
        || Diagnostic::new(format!("the solver `{}` cannot minimise {whose}{}", solver.name(), goal.objective.name()));
    if solver.suits(goal.goal()) {
        Ok(())
    } else {
        Err(error().help(format!("those that can are {}", suitable.join(", "))))
    }
}

/// Gives notes on what that means for this program.
pub fn apply(goal: StatedGoal, module: &Module, annotation: &mut Annotation) -> Vec<String> {
    let problem = &mut annotation.problem;
    let mut notes = Vec::new();
    problem.goal = goal.goal();
    if goal.is_workload {
        problem.backward = annotation
            .ops
            .entries()
            .filter(|(_, op)| module[**op].has(&keys::BACKWARD))
            .map(|(index, _)| index)
            .collect();
    }
    if goal.contiguous && !problem.unpaired_backward().is_empty() {
        notes.push(
            "the bound is for the pipelines in which backward nodes without a forward partner follow their \
            edges in reverse"
                .into(),
        );
    }
    if goal.goal().keeps_bodies_whole() && problem.has_bodies() {
        for (_, ops) in problem.within().entries().filter(|(_, ops)| ops.len() > 1) {
            problem.colocations.push(ops.to_vec());
            annotation.ties.push(Tie::Whole);
        }
        notes.push(format!(
            "under {}, a loop or branch stays on one device with all of its bodies",
            if goal.contiguous { "`contiguous`" } else { "makespan" }
        ));
    }
    notes
}
