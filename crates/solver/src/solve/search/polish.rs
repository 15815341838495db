//! Anneals the best answer on twins that are short of memory. Where each is nearly full, most gains take a trade of ops
//! between several of them, which branching is slow to find.

use std::ops::Range;

use crate::problem::{DeviceId, Problem};
use crate::solve::candidates::Candidates;
use crate::solve::progress::Progress;
use crate::solve::sequence::offer_in_sequence;
use crate::solve::spread::{Appraiser, Assignment, Heat, Ledger, Score, Scorer, Unit, Units, anneal};
use crate::solve::stints::ALIKE;

/// The share of the time limit, and the most work for each op, past which a small graph gains nothing.
const SHARE: f64 = 0.5;
const MAX_WORK_PER_OP: u64 = 1_000_000;

pub(crate) fn polish(problem: &Problem, candidates: &Candidates, progress: &mut Progress) {
    let Some(best) = progress.best() else { return };
    let units = Units::tied(problem, candidates);
    let mut starts = vec![units.assignment(&best.choices)];
    for twins in units.twins.iter().filter(|twins| twins.len() > 1) {
        starts.extend(with_more_large_units(&units, twins, &starts[0]));
    }
    let work = progress.allowance(SHARE).min(MAX_WORK_PER_OP * units.len() as u64);
    anneal(&units, &Latency(Appraiser::new(&units)), starts, work, progress);
}

/// Deals the large units out again, the lightest first, if the twins then hold more of them. One more may fit only where
/// all the lightest share a twin, and annealing would never bring those together from all over the graph.
fn with_more_large_units(units: &Units, twins: &[DeviceId], before: &Assignment) -> Option<Assignment> {
    let machine = &units.problem.machine;
    let is_on_twins = |assignment: &Assignment, unit: Unit| assignment[unit].is_some_and(|id| twins.contains(&id));
    let can_move = |&unit: &Unit| [twins[0], machine.host].iter().all(|&id| units.time(unit, id).is_finite());
    let mut movable: Vec<Unit> = units.ids().filter(can_move).collect();
    movable.sort_by(|&a, &b| units.weights[a].total_cmp(&units.weights[b]));
    let heaviest = units.weights[*movable.last()?];
    let (small, large) = movable.split_at(movable.partition_point(|&unit| units.weights[unit] < ALIKE * heaviest));

    let mut rooms = vec![machine.devices[twins[0]].hard_memory()?; twins.len()];
    let mut after = before.clone();
    for &unit in large.iter().chain(small.iter().filter(|&&unit| is_on_twins(before, unit))) {
        after[unit] = Some(machine.host);
        if let Some(twin) = rooms.iter().position(|&room| room >= units.weights[unit]) {
            rooms[twin] -= units.weights[unit];
            after[unit] = Some(twins[twin]);
        }
    }
    let held = |assignment: &Assignment| large.iter().filter(|&&unit| is_on_twins(assignment, unit)).count();
    (held(&after) > held(before)).then_some(after)
}

#[derive(Clone)]
struct Latency(Appraiser);

impl Scorer for Latency {
    const HOT: Range<f64> = 5e-4..8e-3;
    const COLD: f64 = 2e-4;

    fn score(&mut self, ledger: &Ledger, heat: &Heat) -> Score {
        let latency = ledger.latency();
        self.0.appraise(ledger, heat.limit, |extra| Score::of(latency + extra.iter().sum::<f64>()))
    }

    fn offer(&mut self, ledger: &Ledger, progress: &mut Progress) {
        if let Some(choices) = ledger.choices() {
            offer_in_sequence(ledger.units.problem, choices, progress);
        }
    }
}
