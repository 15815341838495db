//! The placements that people have without a solver. Every search starts from them, and is measured against them.

mod greedy;

use self::greedy::greedy;
pub(crate) use self::greedy::made_to_fit;
use super::candidates::Candidates;
use super::progress::Progress;
use super::{Solver, makespan};
use crate::problem::{Choice, Choices, OpIndex, Placement, Problem};

/// What the simple strategies cost, where they give a legal placement.
#[derive(Clone, Copy, Debug, Default)]
pub struct Baselines {
    /// Every op on the host.
    pub host: Option<f64>,
    /// What runtimes do: each op on the first accelerator that supports it.
    pub greedy: Option<f64>,
    /// The placement that the input came with.
    pub given: Option<f64>,
    /// The classic list schedule, under makespan.
    pub heft: Option<f64>,
}

/// The placements behind the [`Baselines`].
pub(crate) struct BaselinePlacements {
    host: Option<Costed>,
    greedy: Option<Costed>,
    given: Option<Costed>,
    heft: Option<Costed>,
}

struct Costed {
    placement: Placement,
    cost: f64,
}

impl Costed {
    /// `None` if the placement breaks a limit.
    fn new(problem: &Problem, placement: Placement) -> Option<Self> {
        let mut placement = problem.regrouped(placement)?;
        if problem.machine.counts_activations() && problem.check_devices(&placement).is_err() {
            placement = Placement::grouped_in_order(problem, placement.choices);
        }
        let cost = problem.cost_of(&placement);
        if cost.is_finite() { Some(Self { placement, cost }) } else { None }
    }
}

impl BaselinePlacements {
    pub(crate) fn of(problem: &Problem, candidates: &Candidates) -> Self {
        let costed = |placement: Option<Placement>| Costed::new(problem, placement?);
        let heft = if Solver::Heft.suits(problem.goal) { costed(makespan::heft(problem, candidates)) } else { None };

        // A runtime rewrites nothing, so these two get only the ops as they are written.
        let as_written;
        let plain = if problem.choices.items().iter().any(|choice| choice.rewritten) {
            as_written = Candidates::as_written(problem);
            as_written.as_ref()
        } else {
            Some(candidates)
        };
        let usual = |plain| match &problem.offload {
            Some(offload) => if_legal(problem, offload.usual.as_ref()?),
            None => greedy(problem, plain),
        };
        let (greedy, host) = match plain {
            Some(plain) => rayon::join(|| costed(usual(plain)), || costed(host_only(problem, plain))),
            None => (None, None),
        };
        let given = problem.given.as_ref().and_then(|choices| if_legal(problem, choices));
        Self { host, greedy, given: costed(given), heft }
    }

    /// Offers those that `solver` may answer with, and gives the costs of all.
    pub(crate) fn offer(self, solver: Solver, progress: &mut Progress) -> Baselines {
        let cost = |baseline: &Option<Costed>| baseline.as_ref().map(|costed| costed.cost);
        let costs = Baselines {
            host: cost(&self.host),
            greedy: cost(&self.greedy),
            given: cost(&self.given),
            heft: cost(&self.heft),
        };
        // The earlier ones win a tie.
        let offered = match solver {
            Solver::Greedy => vec![self.greedy],
            Solver::Heft => vec![self.heft],
            Solver::Auto | Solver::Milp => vec![self.given, self.host, self.greedy, self.heft],
        };
        for Costed { placement, cost } in offered.into_iter().flatten() {
            progress.offer_costed(placement, cost);
        }
        costs
    }
}

/// An op's choice on the host, in its own inference type where the host has that.
fn host_choice(problem: &Problem, candidates: &Candidates, op: OpIndex) -> Option<Choice> {
    let first = candidates[op][0];
    if first.device == problem.machine.host { Some(first) } else { None }
}

/// Every op on the host. It may still break the host's limits.
fn host_only(problem: &Problem, candidates: &Candidates) -> Option<Placement> {
    let choices: Option<Choices> = problem.ops().map(|op| host_choice(problem, candidates, op)).collect();
    Some(Placement::grouped(problem, choices?))
}

/// The placement of choices that were made elsewhere, unless they are illegal. It may still break a device's limits.
fn if_legal(problem: &Problem, choices: &Choices) -> Option<Placement> {
    problem.check_choices(choices).ok()?;
    Some(Placement::grouped(problem, choices.clone()))
}
