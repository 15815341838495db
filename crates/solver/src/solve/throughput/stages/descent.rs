//! Reads pipelines off the table, best first, and costs each in full.
//!
//! Where the table's loads are exact, the first is the optimum. Elsewhere each teaches what its stages really cost, and
//! the descent goes on until no pipeline is left that could win.

use foldhash::HashMap;

use super::Table;
use crate::problem::{DeviceId, Placement};
use crate::solve::TOLERANCE;
use crate::solve::progress::Progress;
use crate::solve::spread::{Ledger, Undo};
use crate::solve::throughput::{typed, untyped};

/// Two ideals, and a set of twins.
type Stage = (usize, usize, usize);

/// Gives a bound on the pipelines that the table has.
pub fn run(table: &Table, end: u64, progress: &mut Progress) -> f64 {
    let Some(least) = table.least_bottleneck() else { return progress.cutoff() };
    let ledger = Ledger::empty(table.ideals.units);
    let mut descent = Descent {
        table,
        ledger,
        path: Vec::new(),
        learnt: HashMap::default(),
        floor: f64::INFINITY,
        patience: progress.work.midpoint(end),
        end,
        progress,
    };
    let is_done = descent.descend(0, table.fleet.len() - 1);
    if is_done { descent.floor.min(progress.cutoff()).max(least) } else { least }
}

struct Descent<'a, 'p> {
    table: &'a Table<'a>,
    ledger: Ledger<'a>,
    path: Vec<(Stage, DeviceId)>,
    /// The loads of stages, with their conversions and launches.
    learnt: HashMap<Stage, f64>,
    /// The least that a pipeline could cost which was given up without a proof.
    floor: f64,
    /// Until this much work is done, nothing is.
    patience: u64,
    end: u64,
    progress: &'a mut Progress<'p>,
}

impl Descent<'_, '_> {
    fn load(&self, stage @ (from, to, set): Stage) -> f64 {
        let ideals = self.table.ideals;
        self.learnt.get(&stage).copied().unwrap_or_else(|| ideals.load(&ideals.all[from], &ideals.all[to], set))
    }

    fn is_beaten(&self) -> bool {
        let loads = self.path.iter().map(|&(stage, _)| self.load(stage));
        loads.fold(self.ledger.greatest_load(), f64::max) >= self.progress.cutoff()
    }

    /// Says whether it came to the end.
    fn descend(&mut self, from: usize, state: usize) -> bool {
        let Table { ideals, fleet, entries } = self.table;
        let mut undo = Undo::default();
        if from == ideals.all.len() - 1 {
            self.visit();
            return true;
        } else if self.progress.limit().is_some() || self.progress.work > self.end && self.progress.cost().is_finite() {
            return false;
        }
        let mut steps = Vec::new();
        for &(set, next) in &fleet.moves[state] {
            let ahead = entries[next]
                .iter()
                .filter(|entry| entry.ideal > from && ideals.all[from].set.is_within(&ideals.all[entry.ideal].set));
            let step = |entry: &super::table::Entry| {
                (self.load((from, entry.ideal, set)).max(entry.bottleneck), (from, entry.ideal, set), next)
            };
            steps.extend(ahead.map(step).filter(|step| step.0 < self.progress.cutoff()));
            self.progress.work += 5 * entries[next].len() as u64;
        }
        steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (bottleneck, stage @ (_, to, set), next) in steps {
            if bottleneck >= self.progress.cutoff() || self.is_beaten() {
                break;
            }
            let device =
                *ideals.units.twins[set].iter().find(|&&id| !self.ledger.is_used(id)).expect("the state has one free");
            let moves: Vec<_> = ideals.between(&ideals.all[from], &ideals.all[to]).map(|unit| (unit, device)).collect();
            self.progress.work += 50 + 6 * moves.len() as u64;
            self.ledger.apply(&moves, &mut undo);
            self.path.push((stage, device));
            let is_done = self.is_beaten() || self.descend(to, next);
            self.path.pop();
            self.ledger.revert(&undo);
            if !is_done {
                return false;
            }
        }
        true
    }

    fn visit(&mut self) {
        let problem = self.ledger.units.problem;
        let relaxed = self.ledger.greatest_load();
        let quick = untyped(&self.ledger);
        self.progress.work += 20 * problem.op_count() as u64;
        for placement in quick.iter() {
            self.progress.offer(placement.clone());
        }
        if relaxed >= self.progress.cutoff() {
            return;
        }
        // No choice in one stage changes another, so the least sum of the loads has the least of each.
        let part = typed(&self.ledger, self.progress);
        match part.placement {
            Some(placement) => {
                self.learn(&placement, part.bound >= placement.breakdown(problem).total() * (1.0 - TOLERANCE));
                self.progress.offer(placement);
            }
            None if part.bound.is_infinite() && self.progress.work < self.patience => {}
            None => {
                // Which stage breaks a limit is a guess, but without one the same stage would come up again and again.
                self.floor = self.floor.min(relaxed);
                for placement in quick.iter() {
                    self.learn(placement, false);
                }
            }
        }
    }

    fn learn(&mut self, placement: &Placement, is_proved: bool) {
        let ideals = self.table.ideals;
        let loads = placement.loads(self.ledger.units.problem);
        for &(stage @ (from, to, set), device) in &self.path {
            let old = self.load(stage);
            let [hops, _] = ideals.overhead(&ideals.all[from], &ideals.all[to], set);
            let load = loads[device].total() - loads[device].transfer + hops;
            if !is_proved && load > old * (1.0 + TOLERANCE) {
                self.floor = self.floor.min(old);
            }
            self.learnt.insert(stage, load);
        }
    }
}
