//! The penalty for forcing an op onto a device: how much more the best placement then costs. Reports call it the price.

use opplace_arena::{Id, IdVec, Lists};
use opplace_solver::problem::{Choices, DeviceId, OpIndex, Pin, Placement, Problem};
use opplace_solver::solve::{Outcome, Solution, forcing};
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::{Again, ROUNDING};

/// Costing each move alone is quadratic. This many ops times questions take a few seconds.
const MAX_ALONE: usize = 30_000_000;

/// What the best such placement costs more than the answer lies between these two.
#[derive(Clone, Copy, Debug)]
pub struct Penalty {
    pub least: f64,
    /// Infinite while no such placement has been found.
    pub most: f64,
}

impl Penalty {
    /// For a forced placement whose whole cost lies between two bounds. `None` if it is proved that there is none.
    fn between(least: f64, most: f64, answer: &Solution) -> Option<Self> {
        if !least.is_finite() {
            return None;
        }
        let excess =
            |cost: f64| if (cost - answer.cost).abs() > ROUNDING * answer.cost { cost - answer.cost } else { 0.0 };
        Some(Self { least: excess(least.max(answer.lower_bound).min(most)), most: excess(most) })
    }

    pub fn exact(self) -> Option<f64> {
        (self.least == self.most).then_some(self.most)
    }
}

/// For each of `ops`, each other device. It has no penalty where no legal placement has the op there.
///
/// Without limits, one pass of the solver gives them all. Otherwise that pass gives only lower bounds, and each is a
/// search of its own.
pub fn of(
    problem: &Problem,
    solution: &Solution,
    ops: &[OpIndex],
    again: &Again,
) -> Lists<OpIndex, (DeviceId, Option<Penalty>)> {
    let known = forcing(problem);
    let choices = &solution.placement.choices;
    let mut is_asked = IdVec::<OpIndex, bool>::filled(false, problem.op_count());
    for &op in ops {
        is_asked[op] = true;
    }
    let mut penalties = Lists::<OpIndex, (DeviceId, Option<Penalty>)>::default();
    // Twins have the same penalty, so only the first of them is asked about.
    let mut questions = Vec::new();
    for op in problem.ops() {
        let mut own = Vec::new();
        for device in problem.machine.devices.ids() {
            if !is_asked[op] || device == choices[op].device {
                continue;
            }
            let least = known.least[op][device.index()];
            let penalty = Penalty::between(least, if known.is_exact { least } else { f64::INFINITY }, solution);
            if penalty.is_some() && !known.is_exact {
                questions.push((op, known.first_twins[device]));
            }
            own.push((device, penalty));
        }
        penalties.push(own);
    }
    // If time runs out, the ops that matter most have had theirs.
    questions.sort_by(|a, b| choices[b.0].cost.total_cmp(&choices[a.0].cost).then(a.cmp(b)));
    questions.dedup();

    let is_loose = loose_ops(problem);
    let has_time_for_all = questions.len() * problem.op_count() <= MAX_ALONE;
    // `None` where nothing more was learnt.
    let answer = |(op, device): (OpIndex, DeviceId)| {
        let least = known.least[op][device.index()];
        if known.first_twins[choices[op].device] == device {
            return Some((op, device, Penalty::between(least, solution.cost, solution)));
        }
        let pinned = || {
            let mut problem = problem.clone();
            problem.pins.push(Pin { op, devices: vec![device] });
            problem
        };
        let penalty = match again.solve(pinned) {
            Some(Outcome::Found(forced)) => Penalty::between(forced.lower_bound.max(least), forced.cost, solution),
            Some(Outcome::Infeasible) => None,
            _ if is_loose[op] && has_time_for_all => {
                Penalty::between(least, moved_alone(problem, choices, op, device)?, solution)
            }
            _ => return None,
        };
        Some((op, device, penalty))
    };
    let answers: Vec<_> = questions.into_iter().par_bridge().filter_map(answer).collect();
    for (op, asked, answer) in answers {
        for (device, penalty) in penalties[op].iter_mut() {
            if known.first_twins[*device] == asked {
                *penalty = answer;
            }
        }
    }
    penalties
}

/// The ops that can move without any other.
fn loose_ops(problem: &Problem) -> IdVec<OpIndex, bool> {
    let mut is_loose = IdVec::filled(!problem.goal.counts_calls() && problem.offload.is_none(), problem.op_count());
    let nested = problem.ops().filter_map(|op| Some([op, problem.parent(op)?])).flatten();
    for op in nested.chain(problem.colocations.iter().flatten().copied()) {
        is_loose[op] = false;
    }
    is_loose
}

/// What it costs to move one op and leave the rest. The best placement with the op there costs no more than that.
fn moved_alone(problem: &Problem, choices: &Choices, op: OpIndex, device: DeviceId) -> Option<f64> {
    let mut moved = choices.clone();
    moved[op] = *problem.cheapest_choices(op).find(|choice| choice.device == device)?;
    Some(problem.cost_of(&Placement::grouped(problem, moved)))
}
