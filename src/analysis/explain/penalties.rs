//! The penalty for forcing an op onto a device: how much more the best placement then costs. Reports call it the price.

use opplace_arena::{IdVec, Lists};
use opplace_solver::problem::{OpIndex, Pin, Problem};
use opplace_solver::solve::{Forcing, Outcome, Solution, TOLERANCE};
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::Again;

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
        let is_same = |a: f64, b: f64| (a - b).abs() <= TOLERANCE * answer.cost;
        let excess = |cost: f64| if is_same(cost, answer.cost) { 0.0 } else { cost - answer.cost };
        let least = least.max(answer.lower_bound).min(most);
        Some(Self { least: excess(if is_same(least, most) { most } else { least }), most: excess(most) })
    }

    pub fn exact(self) -> Option<f64> {
        (self.least == self.most).then_some(self.most)
    }
}

/// For each of `ops`, each set of twins, by its place. It has no penalty where no legal placement has the op there.
///
/// Without limits, what is `known` settles them all. Otherwise it settles some, and the rest are searches of their own,
/// for as many as `again` allows.
pub fn of(
    problem: &Problem,
    solution: &Solution,
    known: &Forcing,
    ops: &[OpIndex],
    again: &Again,
) -> Lists<OpIndex, Option<Penalty>> {
    let choices = &solution.placement.choices;
    let mut is_asked = IdVec::<OpIndex, bool>::filled(false, problem.op_count());
    for &op in ops {
        is_asked[op] = true;
    }
    let mut penalties = Lists::<OpIndex, Option<Penalty>>::default();
    let mut questions = Vec::new();
    for op in problem.ops() {
        if !is_asked[op] {
            penalties.push([]);
            continue;
        }
        let mut own = Vec::new();
        for set in 0..known.twins.len() {
            let mut penalty = Penalty::between(known.least[op][set], known.most[op][set], solution);
            if set == known.set_of[choices[op].device] {
                // Two twins could trade all their ops, which changes nothing.
                penalty = Some(Penalty { least: 0.0, most: 0.0 });
            } else if penalty.is_some_and(|penalty| penalty.exact().is_none()) {
                questions.push((op, set));
            }
            own.push(penalty);
        }
        penalties.push(own);
    }
    // If not all are answered, the ops that matter most have had theirs.
    questions.sort_by(|a, b| choices[b.0].cost.total_cmp(&choices[a.0].cost).then(a.cmp(b)));
    again.leave_out_some(problem, &mut questions);

    // `None` where nothing more was learnt.
    let answer = |(op, set): (OpIndex, usize)| {
        let device = known.twins[set][0];
        let least = known.least[op][set];
        let most = known.most[op][set];
        let pinned = || {
            let mut pinned = problem.clone();
            pinned.pins.push(Pin { op, devices: vec![device] });
            // A search starts from the given choices, if they are legal.
            if let Some(&there) = problem.cheapest_choices(op).find(|choice| choice.device == device) {
                pinned.given.insert(choices.clone())[op] = there;
            }
            pinned
        };
        let penalty = match again.solve(pinned)? {
            Outcome::Found(forced) => Penalty::between(forced.lower_bound.max(least), forced.cost.min(most), solution),
            Outcome::Infeasible => None,
            Outcome::Unknown(_) => return None,
        };
        Some((op, set, penalty))
    };
    let answers: Vec<_> = questions.into_iter().par_bridge().filter_map(answer).collect();
    for (op, set, answer) in answers {
        penalties[op][set] = answer;
    }
    penalties
}
