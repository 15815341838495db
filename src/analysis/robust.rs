//! The one placement whose worst regret over several cost models is least.
//!
//! It is branch and bound on the ops' devices. No placement in a node has less regret under a model than that model's
//! own best in the node, and a node splits on the dearest op that those best placements disagree on.

use std::collections::BTreeMap;
use std::time::Instant;

use opplace_graph::source::Text;
use opplace_solver::problem::{Choice, OpIndex, Problem};
use opplace_solver::solve::{Observer, Options as Search, Outcome, Solver, solve};
use ordered_float::OrderedFloat;

use super::is_cancelled;
use crate::device::DeviceName;
use crate::formats::placement::Saved;
use crate::stages::Priced;

const MAX_NODES: usize = 5000;

pub struct Robust {
    /// With its worst regret, as a share of that model's own best cost.
    pub best: Option<(Saved, f64)>,
    /// No placement that is legal under all the models has less.
    pub lower_bound: f64,
}

/// An op by its name, a device, and whether the op must be there or must not.
type Decision = (Text, Text, bool);

/// Each variant is a program with its own best cost.
pub fn least_regret(variants: &[(&Priced, f64)], search: &Search) -> Robust {
    let started = Instant::now();
    let mut floor = f64::INFINITY;
    let mut created = 0;
    let shared: Vec<Problem> = variants.iter().map(|(priced, _)| shared_choices(priced, variants)).collect();
    let regret = |cost: f64, best: f64| if cost <= best * (1.0 + 1e-9) { 0.0 } else { cost / best - 1.0 };
    let worst = |saved: &Saved| {
        variants
            .iter()
            .map(|&(priced, best)| priced.score(saved).map_or(f64::INFINITY, |cost| regret(cost, best)))
            .fold(0.0, f64::max)
    };
    let mut open = BTreeMap::from([((OrderedFloat(0.0), 0i64), Vec::<Decision>::new())]);
    let mut best = None::<(Saved, f64)>;
    for _ in 0..MAX_NODES {
        let time_limit = search.time_limit.saturating_sub(started.elapsed());
        let ceiling = best.as_ref().map_or(f64::INFINITY, |best| best.1);
        let Some(node) = open
            .first_entry()
            .filter(|node| node.key().0.0 < ceiling - search.gap && !time_limit.is_zero() && !is_cancelled(search))
        else {
            break;
        };
        let ((OrderedFloat(mut bound), _), decisions) = node.remove_entry();
        let search = Search {
            solver: Solver::Auto,
            time_limit: time_limit / 4,
            observer: Observer { on_progress: None, ..search.observer.clone() },
            ..search.clone()
        };
        let mut placements = Vec::new();
        for (&(priced, own_best), problem) in variants.iter().zip(&shared) {
            match solve(&decided(priced, problem, &decisions), &search).0 {
                Outcome::Found(found) => {
                    bound = bound.max(regret(found.lower_bound, own_best));
                    placements.push(priced.saved(&found.placement));
                }
                Outcome::Infeasible => bound = f64::INFINITY,
                Outcome::Unknown(_) => {}
            }
        }
        match disputed(variants[0].0, &placements).filter(|_| bound < ceiling) {
            Some((op, device)) => {
                for is_there in [false, true] {
                    created -= 1;
                    open.insert(
                        (bound.into(), created),
                        decisions.iter().cloned().chain([(op.clone(), device.clone(), is_there)]).collect(),
                    );
                }
            }
            None => floor = floor.min(bound),
        }
        let scored = placements.into_iter().map(|saved| (worst(&saved), saved)).filter(|(regret, _)| *regret < ceiling);
        best = scored.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(regret, saved)| (saved, regret)).or(best);
    }
    let lower_bound = open.keys().map(|key| key.0.0).chain(best.as_ref().map(|best| best.1)).fold(floor, f64::min);
    Robust { best, lower_bound }
}

fn is_same(a: &str, b: &str) -> bool {
    DeviceName::parse(a).is(DeviceName::parse(b))
}

fn name(priced: &Priced, op: OpIndex) -> &Text {
    priced.op(op).name()
}

fn keeping(problem: &Problem, keep: impl Fn(OpIndex, &Text, &Choice) -> bool) -> Problem {
    let kept = |(op, choices): (OpIndex, &[Choice])| {
        choices
            .iter()
            .copied()
            .filter(|choice| keep(op, &problem.machine.devices[choice.device].name, choice))
            .collect::<Vec<_>>()
    };
    Problem { choices: problem.choices.entries().map(kept).collect(), given: None, ..problem.clone() }
}

/// The variants are of one input, so they have the same ops in the same order.
fn shared_choices(priced: &Priced, variants: &[(&Priced, f64)]) -> Problem {
    keeping(priced.problem(), |op, device, choice| {
        variants.iter().map(|(other, _)| &other.annotation.problem).all(|other| {
            other.choices[op].iter().any(|theirs| {
                theirs.inference_type == choice.inference_type
                    && is_same(&other.machine.devices[theirs.device].name, device)
            })
        })
    })
}

fn decided(priced: &Priced, problem: &Problem, decisions: &[Decision]) -> Problem {
    keeping(problem, |op, own, _| {
        decisions
            .iter()
            .all(|(decided, device, is_there)| decided != name(priced, op) || is_same(own, device) == *is_there)
    })
}

/// An op to split on, with one of its devices. Where the plans agree and still differ in cost, none is left.
fn disputed(priced: &Priced, placements: &[Saved]) -> Option<(Text, Text)> {
    let problem = priced.problem();
    let device = |saved: &'_ Saved, op| saved.ops[name(priced, op)].device.clone();
    let differs =
        |&op: &OpIndex| placements.iter().any(|saved| !is_same(&device(saved, op), &device(&placements[0], op)));
    let op = problem
        .ops()
        .filter(differs)
        .max_by_key(|&op| OrderedFloat(problem.choices[op].iter().fold(0.0, |most, choice| choice.cost.max(most))))?;
    Some((name(priced, op).clone(), device(&placements[0], op)))
}
