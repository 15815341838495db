//! Anneals the best answer on twins that are short of memory. Where each is nearly full, most gains take a trade of ops
//! between several of them, which branching is slow to find.

use std::ops::Range;

use crate::problem::Problem;
use crate::solve::candidates::Candidates;
use crate::solve::progress::Progress;
use crate::solve::sequence::sequence;
use crate::solve::spread::{Appraiser, Heat, Ledger, Score, Scorer, Units, anneal};

/// The share of the time limit, and the most work for each op, past which a small graph gains nothing.
const SHARE: f64 = 0.5;
const MAX_WORK_PER_OP: u64 = 1_000_000;

pub(crate) fn polish(problem: &Problem, candidates: &Candidates, progress: &mut Progress) {
    let units = Units::tied(problem, candidates);
    let Some(best) = progress.best() else { return };
    let starts = vec![units.assignment(&best.choices)];
    let work = progress.allowance(SHARE).min(MAX_WORK_PER_OP * units.len() as u64);
    anneal(&units, &Latency(Appraiser::new(&units)), starts, work, progress);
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
            let sequenced = sequence(ledger.units.problem, choices, f64::INFINITY);
            progress.work += sequenced.work;
            progress.offer(sequenced.placement);
        }
    }
}
