//! Puts into words why no placement exists.

use opplace_graph::source::{Diagnostic, Diagnostics, Error, ErrorKind, plural};
use opplace_solver::problem::{Goal, OpIndex, Problem};
use opplace_solver::solve::{Fact, Outcome, SearchOptions, Solver, conflict, solve};

use super::Priced;
use crate::cost::show_time;

/// Of the facts that are about single ops.
const MAX_SHOWN: usize = 12;

/// Gives the simplest reason that holds: an op that nothing runs, a condition of the goal, or facts that conflict.
pub fn explain(priced: &Priced, search: &SearchOptions) -> Error {
    let problem = priced.problem();
    let stranded = problem.ops().filter(|&op| problem.choices[op].is_empty()).take(Diagnostics::LIMIT);
    let mut errors: Vec<Diagnostic> = stranded.map(|op| no_device(priced, op)).collect();
    if errors.is_empty() {
        errors.push(unreachable_goal(problem, search).unwrap_or_else(|| conflicting(priced, search)));
    }
    Error::new(ErrorKind::Illegal, errors)
}

fn no_device(priced: &Priced, op: OpIndex) -> Diagnostic {
    let mut error = priced.span(op).error(format!("no device can run {}", priced.op(op).describe()));
    for kind in &priced.cost_model.kinds {
        let refusal = priced.refusal(op, kind.instances[0]);
        error = error.note(refusal.span, format!("on {}: {}", kind.name, refusal.text));
    }
    error
}

/// `None` unless there is a placement once the goal's own conditions are dropped.
fn unreachable_goal(problem: &Problem, search: &SearchOptions) -> Option<Diagnostic> {
    if problem.goal == Goal::Latency {
        return None;
    }
    let plain = Problem { goal: Goal::Latency, ..problem.clone() };
    let (Outcome::Found(fastest), _) = solve(&plain, &SearchOptions { solver: Solver::Auto, ..search.clone() }) else {
        return None;
    };
    Some(if let Some(limit) = problem.goal.max_latency() {
        // Rounded up, so that the figure can be given back as a limit.
        let needed = (fastest.cost * 1e3).ceil() / 1e3;
        Diagnostic::new(format!("no legal placement runs within the limit of {}", show_time(limit)))
            .help(format!("the fastest that was found takes {needed} us"))
    } else if problem.goal.is_contiguous() {
        Diagnostic::new("no legal placement has its devices in a line of stages")
            .help("there is one without `contiguous`")
    } else {
        Diagnostic::new("in every legal placement, the accelerators' calls wait for each other")
    })
}

fn conflicting(priced: &Priced, search: &SearchOptions) -> Diagnostic {
    let conflict = conflict(priced.problem(), search);
    let is_about_one_op = |fact: &Fact| matches!(fact, Fact::Pin(_) | Fact::Unsupported(..));
    let (per_op, general): (Vec<Fact>, Vec<Fact>) = conflict.facts.iter().copied().partition(is_about_one_op);
    let mut error = Diagnostic::new("no legal placement exists, because these cannot all hold");
    for &fact in per_op.iter().take(MAX_SHOWN).chain(&general) {
        let cause = priced.cause(fact, &conflict.facts);
        error = error.note(cause.span, cause.text);
    }
    if per_op.len() > MAX_SHOWN {
        error = error.note(None, format!("and {} of pins and support", plural(per_op.len() - MAX_SHOWN, "more fact")));
    }
    error.help(if conflict.is_minimal {
        "lifting any one of them ends this conflict"
    } else {
        "time ran out before this list was cut down to what is needed"
    })
}
