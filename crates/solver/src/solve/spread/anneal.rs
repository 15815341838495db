//! Simulated annealing over the units' devices.
//!
//! One unit can seldom move alone, since it would cut the tensors on both of its sides. So a move takes a cluster that
//! is grown along the dearer tensors, and often sends another back in exchange.

use fastrand::Rng;
use opplace_arena::{Id, IdVec};
use rayon::prelude::*;

use super::{Devices, Ledger, NetId, Undo, Unit, Units};
use crate::problem::DeviceId;
use crate::solve::progress::Progress;

/// It is fixed, so that the result does not depend on the threads at hand.
const WORKERS: usize = 2;
const TEMPERATURES: u64 = 60;
/// Where each run ends, as a share of the cost.
const COLD: f64 = 1e-5;

pub struct Heat {
    pub temperature: f64,
    /// The least cost that this run has met.
    pub best: f64,
    /// An energy above this is refused, and need not be exact.
    pub limit: f64,
}

pub struct Score {
    /// What the search goes down.
    pub energy: f64,
    pub cost: f64,
    pub work: u64,
}

pub trait Scorer: Clone + Sync {
    /// The range of temperatures in which runs start, as shares of the cost.
    const HOT: [f64; 2];

    /// It need not mind an overflow.
    fn score(&mut self, ledger: &Ledger, heat: &Heat) -> Score;

    fn offer(&mut self, ledger: &Ledger, progress: &mut Progress);
}

/// Runs the workers, each with a copy of `progress`. The clock is charged for one of them.
pub fn side_by_side<T: Send>(progress: &mut Progress, run: impl Fn(usize, &mut Progress) -> T + Sync) -> Vec<T> {
    let before = &*progress;
    let worker = |number| {
        let mut copy = before.clone();
        (run(number, &mut copy), copy)
    };
    let (results, copies): (Vec<T>, Vec<Progress>) = (0..WORKERS).into_par_iter().map(worker).unzip();
    let work = copies.iter().map(|copy| copy.work).max().unwrap_or_default();
    for copy in copies {
        progress.absorb(copy, 0);
    }
    progress.work = work;
    results
}

/// Spends about `work` on runs that start from `starts` and from the best so far.
pub fn anneal<S: Scorer>(units: &Units, scorer: &S, starts: Vec<Devices>, work: u64, progress: &mut Progress) {
    let end = progress.work + work;
    let mover = Mover::new(units);
    // In a large graph, one move is a smaller share of the cost, and there is time for fewer runs.
    let size = units.len() as u64;
    let coolness = (500.0 / units.len() as f64).min(1.0);
    let length = (work / 8).clamp(work.min(20_000 * size), 300_000 * size.max(1));
    let mut latest = starts;
    let mut round = 0;
    while progress.work < end && !progress.is_settled() && !latest.is_empty() {
        round += 1;
        latest = side_by_side(progress, |worker, progress| {
            let mut rng = Rng::with_seed((round * WORKERS + worker) as u64);
            let best = progress.best().filter(|_| worker == 0 && rng.bool()).map(|best| units.devices(&best.choices));
            let start = best.as_ref().unwrap_or(&latest[worker % latest.len()]);
            let hot = S::HOT[0] * (S::HOT[1] / S::HOT[0]).powf(rng.f64());
            let mut run = Run { ledger: Ledger::of(units, start), mover: mover.clone(), scorer: scorer.clone(), rng };
            run.cool([hot * coolness * coolness.sqrt(), COLD * coolness], length, progress)
        });
    }
}

struct Run<'a, S> {
    ledger: Ledger<'a>,
    mover: Mover,
    scorer: S,
    rng: Rng,
}

impl<S: Scorer> Run<'_, S> {
    /// Offers the best split that it meets, and gives the last.
    fn cool(&mut self, [hot, cold]: [f64; 2], work: u64, progress: &mut Progress) -> Devices {
        let mut heat = Heat { temperature: 0.0, best: f64::INFINITY, limit: f64::INFINITY };
        let first = self.scorer.score(&self.ledger, &heat).cost;
        let scale = [first.min(progress.cost()), self.ledger.greatest_load()]
            .into_iter()
            .find(|cost| cost.is_finite())
            .unwrap_or(1.0);
        let mut best = None;
        let mut undo = Undo::default();
        let mut least = f64::INFINITY;
        heat.best = scale;
        // Passing through a split that overflows is often the only way to trade two large units.
        let penalty = |ledger: &Ledger| {
            Some(ledger.overflow()).filter(|&share| share > 0.0).map_or(0.0, |share| scale * (1e-3 + share))
        };
        for step in 0..TEMPERATURES {
            heat = Heat {
                temperature: scale * hot * (cold / hot).powf(step as f64 / TEMPERATURES as f64),
                limit: f64::INFINITY,
                ..heat
            };
            let mut energy = self.scorer.score(&self.ledger, &heat).energy + penalty(&self.ledger);
            let end = progress.work + work / TEMPERATURES + 1;
            let best_before = heat.best;
            while progress.work < end {
                self.mover.propose(&self.ledger, &mut self.rng);
                self.ledger.apply(&self.mover.moves, &mut undo);
                progress.work += self.mover.work(self.ledger.units);
                let penalty = penalty(&self.ledger);
                let limit = energy - heat.temperature * self.rng.f64().ln() - penalty;
                let score =
                    (limit >= 0.0).then(|| self.scorer.score(&self.ledger, &Heat { limit, best: best_before, ..heat }));
                progress.work += score.as_ref().map_or(0, |score| score.work);
                match score.filter(|score| score.energy <= limit) {
                    None => self.ledger.revert(&undo),
                    Some(score) => {
                        energy = score.energy + penalty;
                        if score.cost < least * (1.0 - 1e-12) && penalty == 0.0 {
                            least = score.cost;
                            heat.best = heat.best.min(score.cost);
                            best.get_or_insert_with(Devices::default).clone_from(&self.ledger.devices);
                        }
                    }
                }
            }
            if progress.limit().is_some() {
                break;
            }
        }

        for best in best.iter() {
            self.scorer.offer(&Ledger::of(self.ledger.units, best), progress);
        }
        best.unwrap_or_else(|| self.ledger.devices.clone())
    }
}

#[derive(Clone)]
struct Mover {
    moves: Vec<(Unit, DeviceId)>,
    /// What it costs to cut each net, and all the nets of each unit.
    strengths: IdVec<NetId, f64>,
    totals: IdVec<Unit, f64>,
    is_moving: IdVec<Unit, bool>,
}

impl Mover {
    /// A tensor that is read all over the graph says nothing about which units belong together.
    const MAX_ENDS: usize = 8;

    fn new(units: &Units) -> Self {
        let machine = &units.problem.machine;
        let strength =
            |net| machine.devices.ids().filter_map(|id| units.hop(net, machine.host, id)).fold(0.0, f64::max);
        let strengths: IdVec<NetId, f64> = units.nets.ids().map(strength).collect();
        let totals = units.nets_of.entries().map(|(_, nets)| nets.iter().map(|&net| strengths[net]).sum()).collect();
        Self { moves: Vec::new(), strengths, totals, is_moving: IdVec::filled(false, units.len()) }
    }

    /// Of the latest proposal. Only a unit with very many nets takes longer than the others.
    fn work(&self, units: &Units) -> u64 {
        self.moves.iter().fold(40, |work, &(unit, _)| work + 10 + units.nets_of[unit].len().saturating_sub(64) as u64)
    }

    fn propose(&mut self, ledger: &Ledger, rng: &mut Rng) {
        for (unit, _) in self.moves.drain(..) {
            self.is_moving[unit] = false;
        }
        let units = ledger.units;
        let device = |unit: Unit| ledger.devices[unit].expect("every unit has a device");
        let any_unit = |rng: &mut Rng| Unit::new(rng.usize(..units.len()));
        let neighbour = |unit: Unit, rng: &mut Rng| {
            let net = *rng.choice(&units.nets_of[unit])?;
            rng.choice(&units.ends[net]).copied()
        };
        // Most good moves shift a border.
        let tries = if rng.bool() { 12 } else { 0 };
        let border = (0..tries).find_map(|_| {
            let unit = any_unit(rng);
            neighbour(unit, rng).map(|other| (unit, device(other))).filter(|&(unit, to)| to != device(unit))
        });
        let (seed, to) =
            border.unwrap_or_else(|| (any_unit(rng), DeviceId::new(rng.usize(..units.problem.machine.devices.len()))));
        let from = device(seed);
        let mut full = to;
        self.grow(ledger, seed, to, rng);
        while !self.moves.is_empty() && full != from && rng.bool() {
            let Some(seed) = (0..24).map(|_| any_unit(rng)).find(|&unit| device(unit) == full) else { break };
            full = neighbour(seed, rng).map(device).filter(|&next| next != full && rng.bool()).unwrap_or(from);
            self.grow(ledger, seed, full, rng);
        }
    }

    fn grow(&mut self, ledger: &Ledger, seed: Unit, to: DeviceId, rng: &mut Rng) {
        let units = ledger.units;
        let from = ledger.devices[seed];
        let first = self.moves.len();
        let most = first + (units.len().min(400) as f64 / 3.0).powf(rng.f64() * rng.f64()) as usize + rng.usize(..2);
        let least_strength =
            rng.choice(self.strengths.iter()).filter(|_| rng.u8(..4) > 0).map_or(0.0, |strength| *strength);
        let join = |mover: &mut Self, unit: Unit| {
            if ledger.devices[unit] == from
                && from != Some(to)
                && !mover.is_moving[unit]
                && units.time(unit, to).is_finite()
            {
                mover.is_moving[unit] = true;
                mover.moves.push((unit, to));
            }
        };
        join(self, seed);
        for next in first.. {
            let Some(&(unit, _)) = self.moves.get(next) else { break };
            let nets = &units.nets_of[unit];
            let (before, after) = nets.split_at(rng.usize(..=nets.len()));
            for &net in after.iter().chain(before).filter(|&&net| units.ends[net].len() <= Self::MAX_ENDS) {
                for &other in &units.ends[net] {
                    // A unit that hangs mostly on this net would only be left behind.
                    let strength = self.strengths[net];
                    let room = if 2.0 * self.strengths[net] > self.totals[other] && most > first + 1 {
                        2 * most + 4
                    } else {
                        0
                    };
                    if strength >= least_strength && self.moves.len() < most || self.moves.len() < room {
                        join(self, other);
                    }
                }
            }
        }
    }
}
