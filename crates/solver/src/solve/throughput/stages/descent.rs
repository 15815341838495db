//! Reads pipelines off the table, the most promising first, and costs each in full.
//!
//! Where the table's loads are exact, the first is the optimum. Elsewhere each teaches what its stages really cost, and
//! the descent goes on until no pipeline is left that could win. It builds one pipeline in place and undoes its steps,
//! so it keeps no open nodes.

use foldhash::HashMap;

use super::Table;
use super::fleet::Pick;
use crate::problem::{DeviceId, Placement};
use crate::solve::TOLERANCE;
use crate::solve::progress::Progress;
use crate::solve::spread::{Ledger, Undo};
use crate::solve::throughput::{COSTING_WORK_PER_OP, quick_placement, searched_placement};

/// The work of looking at one entry of the table, and of adding a stage: so much in any case, and so much for each
/// unit.
const WORK_PER_ENTRY: u64 = 5;
const WORK_PER_STAGE: u64 = 50;
const WORK_PER_UNIT: u64 = 6;

/// The units between two ideals, on one of a set of twins.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stage {
    from: usize,
    to: usize,
    set: usize,
}

/// A way to go on with a pipeline.
struct Continuation {
    stage: Stage,
    /// The state of the fleet after that stage.
    state: usize,
    /// The least bottleneck of the stage and all after it.
    bottleneck: f64,
}

/// Offers the pipelines that could win until the work reaches `end`. Gives a bound on all that the table has.
pub(crate) fn run(table: &Table, end: u64, progress: &mut Progress) -> f64 {
    let Some(least) = table.least_bottleneck() else { return progress.cutoff() };
    let mut descent = Descent {
        table,
        ledger: Ledger::empty(table.ideals.units),
        path: Vec::new(),
        learnt: HashMap::default(),
        floor: f64::INFINITY,
        guesses_from: progress.work.midpoint(end),
        end,
        progress,
    };
    let is_done = descent.descend(0, table.fleet.len() - 1);
    if is_done { descent.floor.min(progress.cutoff()).max(least) } else { least }
}

struct Descent<'a, 'p> {
    table: &'a Table<'a>,
    /// The stages so far, as an assignment and as a list.
    ledger: Ledger<'a>,
    path: Vec<(Stage, DeviceId)>,
    /// The loads of stages, with their conversions and launches.
    learnt: HashMap<Stage, f64>,
    /// The least that a pipeline could cost which was given up without a proof.
    floor: f64,
    /// Until this much work is done, an illegal pipeline is only passed over, which keeps the proof. From then on, its
    /// stages are blamed by a guess.
    guesses_from: u64,
    end: u64,
    progress: &'a mut Progress<'p>,
}

impl Descent<'_, '_> {
    fn load(&self, stage: Stage) -> f64 {
        let ideals = self.table.ideals;
        match self.learnt.get(&stage) {
            Some(&load) => load,
            None => ideals.load(&ideals.all[stage.from], &ideals.all[stage.to], stage.set),
        }
    }

    /// Whether the stages so far already lose.
    fn is_beaten(&self) -> bool {
        let loads = self.path.iter().map(|&(stage, _)| self.load(stage));
        loads.fold(self.ledger.greatest_load(), f64::max) >= self.progress.cutoff()
    }

    /// Tries the ways to place the rest of the ideal `from` in a state. Says whether it came to the end.
    fn descend(&mut self, from: usize, state: usize) -> bool {
        let ideals = self.table.ideals;
        if from == ideals.all.len() - 1 {
            self.visit();
            return true;
        }
        // Without any answer, the descent goes on past its share of the work.
        let is_out_of_work = self.progress.work > self.end && self.progress.cost().is_finite();
        if is_out_of_work || self.progress.limit().is_some() {
            return false;
        }
        let mut undo = Undo::default();
        for Continuation { stage, state, bottleneck } in self.continuations(from, state) {
            if bottleneck >= self.progress.cutoff() || self.is_beaten() {
                break;
            }
            let mut twins = ideals.units.twins[stage.set].iter().copied();
            let device = twins.find(|&id| !self.ledger.is_used(id)).expect("the state has one free");
            let units = ideals.between(&ideals.all[from], &ideals.all[stage.to]);
            let moves: Vec<_> = units.map(|unit| (unit, device)).collect();
            self.progress.work += WORK_PER_STAGE + WORK_PER_UNIT * moves.len() as u64;
            self.ledger.apply(&moves, &mut undo);
            self.path.push((stage, device));
            let is_done = self.is_beaten() || self.descend(stage.to, state);
            self.path.pop();
            self.ledger.revert(&undo);
            if !is_done {
                return false;
            }
        }
        true
    }

    /// The next stages that could still win, the most promising first.
    fn continuations(&mut self, from: usize, state: usize) -> Vec<Continuation> {
        let Table { ideals, fleet, entries } = self.table;
        let mut continuations = Vec::new();
        for &Pick { set, next } in &fleet.picks[state] {
            for entry in &entries[next] {
                if entry.ideal > from && ideals.all[from].set.is_within(&ideals.all[entry.ideal].set) {
                    let stage = Stage { from, to: entry.ideal, set };
                    let bottleneck = self.load(stage).max(entry.bottleneck);
                    if bottleneck < self.progress.cutoff() {
                        continuations.push(Continuation { stage, state: next, bottleneck });
                    }
                }
            }
            self.progress.work += WORK_PER_ENTRY * entries[next].len() as u64;
        }
        continuations.sort_by(|a, b| a.bottleneck.total_cmp(&b.bottleneck));
        continuations
    }

    /// Costs a whole pipeline, and learns from it.
    fn visit(&mut self) {
        let problem = self.ledger.units.problem;
        let relaxed = self.ledger.greatest_load();
        let quick = quick_placement(&self.ledger);
        self.progress.work += COSTING_WORK_PER_OP * problem.op_count() as u64;
        if let Some(placement) = &quick {
            self.progress.offer(placement.clone());
        }
        if relaxed >= self.progress.cutoff() {
            return;
        }
        // No choice in one stage changes another, so the least sum of the loads has the least of each.
        let part = searched_placement(&self.ledger, self.progress);
        if let Some(placement) = part.placement {
            let is_proved = part.bound >= placement.breakdown(problem).total() * (1.0 - TOLERANCE);
            self.learn(&placement, is_proved);
            self.progress.offer(placement);
        } else if part.bound.is_finite() || self.progress.work >= self.guesses_from {
            // Which stage breaks a limit is a guess, but without one the same stage would come up again and again.
            self.floor = self.floor.min(relaxed);
            if let Some(placement) = &quick {
                self.learn(placement, false);
            }
        }
    }

    /// Takes the loads of the path's stages from a placement. Unless those are proved to be the least, a stage that
    /// comes out dearer than was thought leaves its old load as a floor.
    fn learn(&mut self, placement: &Placement, is_proved: bool) {
        let ideals = self.table.ideals;
        let loads = placement.loads(self.ledger.units.problem);
        for &(stage, device) in &self.path {
            let old = self.load(stage);
            // The true hops depend on the other stages, so the least that they could be is kept in their place.
            let hops = ideals.overhead(&ideals.all[stage.from], &ideals.all[stage.to], stage.set).hops;
            let load = loads[device].total() - loads[device].transfer + hops;
            if !is_proved && load > old * (1.0 + TOLERANCE) {
                self.floor = self.floor.min(old);
            }
            self.learnt.insert(stage, load);
        }
    }
}
