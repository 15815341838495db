//! A balanced start for annealing.
//!
//! Each assignment that the bound met loads the devices unevenly, but is the best at its weights in every part of the
//! graph. So each stretch of the graph takes its devices from one of them, in the mix that evens the loads. Twins are
//! pooled for that, and their ops are then dealt out in order.

use fastrand::Rng;

use super::dealer::Dealer;
use crate::solve::annealing::{Cooling, Walk, walk_at};
use crate::solve::progress::Progress;
use crate::solve::spread::{Assignment, Ledger, Undo, Unit, Units};

/// The graph is cut into this many stretches, of at least so many units. More would even the loads better, but each
/// seam cuts tensors.
const STRETCHES: usize = 128;
const MIN_STRETCH: usize = 16;
/// Dealing wastes some of each twin's time and memory. These factors for that are tried in turn.
const SLACKS: [f64; 11] = [1.0, 1.005, 1.01, 1.02, 1.04, 1.07, 1.1, 1.14, 1.2, 1.3, 1.6];
/// The mix is annealed, between these shares of the greatest load.
const HOT: f64 = 2e-3;
const COLD: f64 = 2e-5;
const TEMPERATURES: usize = 20;
const MOVES_PER_STRETCH: usize = 30;
/// What it costs to overflow a memory by some share, as a multiple of that share of the greatest load.
const OVERFLOW_PENALTY: f64 = 5.0;
const WORK_PER_UNIT: u64 = 10;

/// The best of the assignments that it tries. `None` if there are no `donors`.
pub(crate) fn splice<'a>(units: &'a Units, donors: &[Assignment], progress: &mut Progress) -> Option<Ledger<'a>> {
    let order: Vec<Unit> = units.ids().collect();
    let stretches: Vec<&[Unit]> = order.chunks(order.len().div_ceil(STRETCHES).max(MIN_STRETCH)).collect();
    let mut mix = Mix::new(units, donors, &stretches, progress)?;
    let mut best: Option<Dealer> = None;
    for slack in SLACKS {
        if progress.limit().is_some() && best.is_some() {
            break;
        }
        mix.anneal(slack, progress);
        let mut assignment = Assignment::default();
        for (stretch, &donor) in stretches.iter().zip(&mix.donor_of) {
            for &unit in *stretch {
                assignment.push(donors[donor][unit]);
            }
        }
        let pooled = Ledger::of(units, &assignment);
        // The seams add to the loads, and the next mix knows by how much.
        mix.totals = Usage::of(&pooled);
        let mut dealer = Dealer::new(&pooled, slack * mix.totals.greatest_load());
        let mut is_even = true;
        for twins in &units.twins {
            is_even &= dealer.deal(twins);
        }
        progress.work += 20 * WORK_PER_UNIT * units.len() as u64;
        let is_better =
            |known: &Dealer| !known.fits || dealer.fits && dealer.ledger.greatest_load() < known.ledger.greatest_load();
        if best.as_ref().is_none_or(is_better) {
            best = Some(dealer);
        }
        if is_even {
            break;
        }
    }
    best.map(|dealer| dealer.ledger)
}

/// What the sets of twins have been given, where the first of each has the units of all.
#[derive(Clone)]
struct Usage {
    /// For each twin, on average.
    loads: Vec<f64>,
    /// The share of each set's memory.
    fills: Vec<f64>,
}

impl Usage {
    fn of(pooled: &Ledger) -> Self {
        let units = pooled.units;
        let mut usage = Self { loads: Vec::new(), fills: Vec::new() };
        for twins in &units.twins {
            let memory = units.problem.machine.devices[twins[0]].hard_memory().unwrap_or(f64::INFINITY);
            usage.loads.push(pooled.load(twins[0]) / twins.len() as f64);
            usage.fills.push(pooled.held(twins[0]) / (memory.max(1.0) * twins.len() as f64));
        }
        usage
    }

    /// Takes off one usage, and adds another.
    fn trade(&mut self, old: &Self, new: &Self) {
        for set in 0..self.loads.len() {
            self.loads[set] += new.loads[set] - old.loads[set];
            self.fills[set] += new.fills[set] - old.fills[set];
        }
    }

    fn greatest_load(&self) -> f64 {
        self.loads.iter().copied().fold(f64::MIN_POSITIVE, f64::max)
    }
}

/// A donor for each stretch.
struct Mix {
    /// What each stretch adds, for each donor.
    parts: Vec<Vec<Usage>>,
    donor_of: Vec<usize>,
    totals: Usage,
    slack: f64,
    /// The stretch that the latest move changed, and the donor that it had.
    latest: (usize, usize),
    moves_left: usize,
}

impl Mix {
    fn new(units: &Units, donors: &[Assignment], stretches: &[&[Unit]], progress: &mut Progress) -> Option<Self> {
        let mut parts = vec![Vec::new(); stretches.len()];
        let mut totals = None;
        for donor in donors {
            let mut ledger = Ledger::empty(units);
            let nothing = Usage::of(&ledger);
            for (stretch, parts) in stretches.iter().zip(&mut parts) {
                let before = Usage::of(&ledger);
                let moves: Vec<_> = stretch.iter().filter_map(|&unit| Some((unit, donor[unit]?))).collect();
                ledger.apply(&moves, &mut Undo::default());
                let mut part = nothing.clone();
                part.trade(&before, &Usage::of(&ledger));
                parts.push(part);
            }
            totals = Some(Usage::of(&ledger));
            progress.work += WORK_PER_UNIT * units.len() as u64;
        }
        let donor_of = vec![donors.len().checked_sub(1)?; stretches.len()];
        Some(Self { parts, donor_of, totals: totals?, slack: 1.0, latest: (0, 0), moves_left: 0 })
    }

    fn anneal(&mut self, slack: f64, progress: &mut Progress) {
        self.slack = slack;
        let mut rng = Rng::with_seed(0);
        for step in 0..TEMPERATURES {
            self.moves_left = MOVES_PER_STRETCH * self.parts.len();
            progress.work += 2 * self.moves_left as u64;
            let cooling = Cooling::new(HOT, COLD).scaled(self.totals.greatest_load());
            walk_at(cooling.at(step as f64 / TEMPERATURES as f64), self, self.height(), &mut rng);
        }
    }

    fn height(&self) -> f64 {
        let overflow: f64 = self.totals.fills.iter().map(|fill| (fill * self.slack - 1.0).max(0.0)).sum();
        self.totals.greatest_load() * (1.0 + OVERFLOW_PENALTY * overflow)
    }

    fn give(&mut self, stretch: usize, donor: usize) {
        let old = std::mem::replace(&mut self.donor_of[stretch], donor);
        self.totals.trade(&self.parts[stretch][old], &self.parts[stretch][donor]);
        self.latest = (stretch, old);
    }
}

impl Walk for Mix {
    fn make_move(&mut self, rng: &mut Rng) -> bool {
        if self.moves_left == 0 {
            return false;
        }
        self.moves_left -= 1;
        let stretch = rng.usize(..self.parts.len());
        // Half of the moves take the donor of the stretch before, which saves a seam.
        let donor =
            if stretch > 0 && rng.bool() { self.donor_of[stretch - 1] } else { rng.usize(..self.parts[0].len()) };
        self.give(stretch, donor);
        true
    }

    fn height_within(&mut self, limit: f64) -> Option<f64> {
        Some(self.height()).filter(|&height| height <= limit)
    }

    fn undo(&mut self) {
        let (stretch, donor) = self.latest;
        self.give(stretch, donor);
    }
}
