//! Energy is latency at other rates, so the solvers for latency prove it.
//!
//! A limit on latency is dropped in exchange for a *multiplier*: so many microjoules are charged for each microsecond
//! over the limit, and refunded for each under it. The least such cost is a lower bound whatever the multiplier is, and
//! branch and bound closes what that leaves open.

mod limited;
mod trade_off;

pub use self::trade_off::trade_off;
use super::TOLERANCE;
use super::candidates::Candidates;
use super::part::cheapest;
use super::progress::Progress;
use crate::problem::{Placement, Problem, Rates};

/// The share of the time limit that one solve at some blend of energy and time may take.
const SHARE_PER_SOLVE: f64 = 0.1;

/// Gives the names of the methods that it used.
pub(crate) fn run(
    problem: &Problem,
    candidates: &Candidates,
    max_latency: Option<f64>,
    progress: &mut Progress,
) -> String {
    if let Some(limit) = max_latency {
        return limited::run(problem, candidates, limit, progress);
    }
    let part = cheapest(problem, candidates, &Rates::power(&problem.machine), progress.options(), progress);
    if let Some(placement) = part.placement {
        progress.offer(placement);
    }
    progress.raise_bound(part.bound);
    part.method
}

/// A placement, with the time and the energy that it takes.
#[derive(Clone)]
pub struct Point {
    /// In microseconds.
    pub latency: f64,
    /// In microjoules.
    pub energy: f64,
    /// The placement that takes them.
    pub placement: Placement,
}

impl Point {
    /// Whether this costs clearly less than `other`, if a microsecond is worth `multiplier` microjoules.
    fn is_below(&self, other: &Self, multiplier: f64) -> bool {
        self.energy + multiplier * self.latency < (other.energy + multiplier * other.latency) * (1.0 - TOLERANCE)
    }
}

/// The multiplier at which two points cost the same.
fn multiplier_between(fast: &Point, frugal: &Point) -> f64 {
    ((fast.energy - frugal.energy) / (frugal.latency - fast.latency)).max(0.0)
}

/// What a microjoule and a microsecond each count for.
#[derive(Clone, Copy)]
struct Blend {
    energy: f64,
    time: f64,
}

impl Blend {
    const ONLY_ENERGY: Self = Self { energy: 1.0, time: 0.0 };
    const ONLY_TIME: Self = Self { energy: 0.0, time: 1.0 };

    fn with_multiplier(multiplier: f64) -> Self {
        Self { energy: 1.0, time: multiplier }
    }
}

/// The answer to one solve at some blend.
struct Probe {
    point: Option<Point>,
    /// No placement among the candidates costs less at that blend.
    bound: f64,
}

fn probe(problem: &Problem, candidates: &Candidates, blend: Blend, progress: &mut Progress) -> Probe {
    let options = progress.options_for_part(progress.allowance(SHARE_PER_SOLVE));
    let rates = Rates::blend(&problem.machine, blend.energy, blend.time);
    let part = cheapest(problem, candidates, &rates, &options, progress);
    let point = part.placement.map(|placement| Point {
        latency: placement.breakdown(problem).total(),
        energy: Rates::power(&problem.machine).breakdown(problem, &placement).total(),
        placement,
    });
    Probe { point, bound: part.bound }
}
