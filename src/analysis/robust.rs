//! The one placement whose worst regret over several cost models is least.
//!
//! It is branch and bound on the ops' devices. No placement in a node has less regret under a model than that model's
//! own best in the node, and a node splits on the dearest op that those best placements disagree on.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Instant;

use opplace_graph::source::Text;
use opplace_solver::problem::{Choice, OpIndex, Problem};
use opplace_solver::solve::{Observer, Outcome, SearchOptions, Solver, TOLERANCE, solve};
use ordered_float::OrderedFloat;

use crate::device::DeviceName;
use crate::formats::placement::Saved;
use crate::stages::Priced;

/// It ends unproved after so many nodes, however much time is left.
const MAX_NODES: usize = 5000;
/// One solve may take the time that is left divided by this, so that a hard node leaves some for the others.
const SOLVES_IN_TIME_LEFT: u32 = 4;

pub struct Robust {
    /// With its worst regret, as a share of that model's own best cost.
    pub best: Option<(Saved, f64)>,
    /// No placement that is legal under all the models has less.
    pub lower_bound: f64,
}

/// That an op must be on a device, or must not. They go by name, since each cost model numbers its devices.
#[derive(Clone)]
struct Decision {
    op: Text,
    device: Text,
    is_there: bool,
}

/// One input under one cost model.
pub struct Contender<'a> {
    pub priced: &'a Priced,
    /// The cost of its own best placement.
    pub best: f64,
}

impl Contender<'_> {
    /// As a share of its own best.
    fn regret(&self, cost: f64) -> f64 {
        if cost <= self.best * (1.0 + TOLERANCE) { 0.0 } else { cost / self.best - 1.0 }
    }
}

fn worst_regret(contenders: &[Contender], placement: &Saved) -> f64 {
    let regret = |each: &Contender| each.priced.score(placement).map_or(f64::INFINITY, |cost| each.regret(cost));
    contenders.iter().map(regret).fold(0.0, f64::max)
}

pub fn least_regret(contenders: &[Contender], search: &SearchOptions) -> Robust {
    let started = Instant::now();
    let shared: Vec<Problem> = contenders.iter().map(|each| shared_choices(each.priced, contenders)).collect();
    // By bound, and among equals the newest first.
    let mut open = BTreeMap::from([((OrderedFloat(0.0), Reverse(0)), Vec::<Decision>::new())]);
    let mut nodes_made = 0;
    // The least bound of the nodes that were not split.
    let mut floor = f64::INFINITY;
    let mut best = None;
    let mut best_regret = f64::INFINITY;
    for _ in 0..MAX_NODES {
        let time_left = search.time_limit.saturating_sub(started.elapsed()).min(search.time_to_deadline());
        let Some(node) = open.first_entry() else { break };
        let (OrderedFloat(mut bound), _) = *node.key();
        if bound >= best_regret - search.gap || time_left.is_zero() || search.is_over() {
            break;
        }
        let decisions = node.remove();
        let search = SearchOptions {
            solver: Solver::Auto,
            time_limit: time_left / SOLVES_IN_TIME_LEFT,
            observer: Observer { on_progress: None, ..search.observer.clone() },
            ..search.clone()
        };
        let mut placements = Vec::new();
        for (contender, problem) in contenders.iter().zip(&shared) {
            match solve(&decided(contender.priced, problem, &decisions), &search).0 {
                Outcome::Found(found) => {
                    bound = bound.max(contender.regret(found.lower_bound));
                    placements.push(contender.priced.saved(&found.placement));
                }
                Outcome::Infeasible => bound = f64::INFINITY,
                Outcome::Unknown(_) => {}
            }
        }
        if bound < best_regret
            && let Some((op, device)) = disputed(contenders[0].priced, &placements)
        {
            for is_there in [false, true] {
                let mut decisions = decisions.clone();
                decisions.push(Decision { op: op.clone(), device: device.clone(), is_there });
                nodes_made += 1;
                open.insert((bound.into(), Reverse(nodes_made)), decisions);
            }
        } else {
            floor = floor.min(bound);
        }
        for placement in placements {
            let regret = worst_regret(contenders, &placement);
            if regret < best_regret {
                best_regret = regret;
                best = Some(placement);
            }
        }
    }
    let lower_bound = open.keys().map(|(bound, _)| bound.0).fold(floor.min(best_regret), f64::min);
    Robust { best: best.map(|placement| (placement, best_regret)), lower_bound }
}

fn keeping(problem: &Problem, keep: impl Fn(OpIndex, &Text, &Choice) -> bool) -> Problem {
    let mut kept = Problem { given: None, ..problem.clone() };
    kept.keep_choices(|op, choice| keep(op, &problem.machine.devices[choice.device].name, choice));
    kept
}

/// A contender's problem, with only the choices that all the others have too. They are of one input, so they have the
/// same ops in the same order.
fn shared_choices(priced: &Priced, contenders: &[Contender]) -> Problem {
    keeping(priced.problem(), |op, device, choice| {
        contenders.iter().map(|other| other.priced.problem()).all(|other| {
            other.choices[op].iter().any(|theirs| {
                theirs.inference_type == choice.inference_type
                    && DeviceName::are_same(&other.machine.devices[theirs.device].name, device)
            })
        })
    })
}

fn decided(priced: &Priced, problem: &Problem, decisions: &[Decision]) -> Problem {
    keeping(problem, |op, own, _| {
        decisions.iter().all(|decision| {
            decision.op != *priced.op(op).name() || DeviceName::are_same(own, &decision.device) == decision.is_there
        })
    })
}

/// An op to split on, with one of its devices. There is none where the placements agree on every device.
fn disputed(priced: &Priced, placements: &[Saved]) -> Option<(Text, Text)> {
    let problem = priced.problem();
    let device = |saved: &'_ Saved, op| saved.ops[priced.op(op).name()].device.clone();
    let differs = |&op: &OpIndex| {
        placements.iter().any(|saved| !DeviceName::are_same(&device(saved, op), &device(&placements[0], op)))
    };
    let op = problem
        .ops()
        .filter(differs)
        .max_by_key(|&op| OrderedFloat(problem.choices[op].iter().fold(0.0, |most, choice| choice.cost.max(most))))?;
    Some((priced.op(op).name().clone(), device(&placements[0], op)))
}
