//! The cost over a range of one figure of the cost model, and the values at which the best placement changes.

use std::sync::Arc;

use opplace_graph::source::{Diagnostic, Error, ErrorKind};
use opplace_solver::solve::{SearchOptions, TOLERANCE};

use crate::cost::{parse_quantity, scan_literal, scan_number};
use crate::formats::placement::Saved;
use crate::settings::{Override, Pricing};
use crate::stages::{Model, Priced};

/// The range is first sampled at the ends of this many equal steps.
const STEPS: usize = 16;
/// Of a break point, as a share of its value.
const PRECISION: f64 = 1e-5;
/// The most intervals that are searched for a break point.
const MAX_INTERVALS: usize = 100;
/// However many samples have been taken, one more leaves time for this many.
const LEAST_SAMPLES_LEFT: usize = 6;
/// Steps are by ratio once the range's ends are further apart than this ratio.
const LOGARITHMIC_RATIO: f64 = 16.0;

/// One figure of a cost model, and the range over which a comparison varies it.
#[derive(Clone, Debug)]
pub struct SweepRange {
    pub(crate) path: String,
    /// The ends are in this unit, which may be empty.
    pub(crate) unit: String,
    low: f64,
    pub(crate) high: f64,
    is_whole: bool,
}

impl SweepRange {
    /// Takes a key's path, as an [`Override`] has it, and two ends such as `1` and `16 GB/s`. An end without a unit has
    /// that of the other.
    pub fn new(path: &str, from: &str, to: &str) -> Result<Self, Error> {
        let (from, from_unit) = scan_number(from.trim())?;
        let (to, to_unit) = scan_number(to.trim())?;
        let unit = if from_unit.trim().is_empty() { to_unit.trim() } else { from_unit.trim() };
        let one_unit = format!("1 {unit}");
        let one = scan_literal(&one_unit)?;
        let in_unit = |number: f64, own_unit: &str| {
            let own_unit = if own_unit.is_empty() { unit } else { own_unit };
            parse_quantity(&format!("{number} {own_unit}"), one.dimension).map(|value| value / one.value)
        };
        let from = in_unit(from, from_unit.trim())?;
        let to = in_unit(to, to_unit.trim())?;
        if from == to {
            return Err(Diagnostic::new("the two ends of the range are the same").into());
        }
        let is_whole = [".count", ".max_subgraphs"].iter().any(|key| path.ends_with(key));
        Ok(Self { path: path.to_owned(), unit: unit.to_owned(), low: from.min(to), high: from.max(to), is_whole })
    }

    pub(crate) fn is_logarithmic(&self) -> bool {
        self.low > 0.0 && self.high > LOGARITHMIC_RATIO * self.low
    }

    /// The value that lies `share` of the way from `low` to `high`.
    fn between(&self, low: f64, high: f64, share: f64) -> f64 {
        let value = if self.is_logarithmic() { low * (high / low).powf(share) } else { low + (high - low) * share };
        if self.is_whole { value.round() } else { value }
    }

    /// The value that lies so far along the whole range, as a chart has it.
    pub(crate) fn at_share(&self, share: f64) -> f64 {
        Self { is_whole: false, ..self.clone() }.between(self.low, self.high, share)
    }

    /// How far along the whole range a value lies.
    pub(crate) fn share_of(&self, value: f64) -> f64 {
        let along = |value: f64| if self.is_logarithmic() { value.ln() } else { value };
        (along(value) - along(self.low)) / (along(self.high) - along(self.low))
    }

    /// `None` where the two are as close as is worth telling.
    fn middle(&self, low: f64, high: f64) -> Option<f64> {
        let least = if self.is_whole { 1.0 } else { PRECISION * high.max(PRECISION * self.high) };
        (high - low > least).then(|| self.between(low, high, 0.5))
    }

    fn price_at(&self, value: f64, model: &Model, base: &Pricing) -> Result<Priced, Error> {
        let mut pricing = base.clone();
        pricing.set.push(Override::new(&self.path, format!("{value} {}", self.unit)));
        model.price(&pricing)
    }
}

/// The best that was found at one value.
#[derive(Clone)]
pub struct Sample {
    pub value: f64,
    /// Infinite where no placement was found.
    pub cost: f64,
    pub host: Option<f64>,
    /// Neighbours that have the same placement share it.
    pub placement: Option<Arc<Saved>>,
    /// Whether it is proved that there is none.
    pub is_impossible: bool,
}

impl Sample {
    fn has_placement_of(&self, other: &Self) -> bool {
        self.placement.as_ref().map(Arc::as_ptr) == other.placement.as_ref().map(Arc::as_ptr)
    }

    /// What its placement costs at another value. Infinite if it has none, or that is illegal there.
    fn cost_under(&self, priced: &Priced) -> f64 {
        self.placement.as_ref().and_then(|placement| priced.score(placement).ok()).unwrap_or(f64::INFINITY)
    }
}

/// The samples just below and just above a change of the best placement.
pub struct BreakPoint {
    pub below: Sample,
    pub above: Sample,
}

pub struct Sweep {
    pub range: SweepRange,
    /// By rising value.
    pub curve: Vec<Sample>,
    pub breaks: Vec<BreakPoint>,
    /// Whether some changes were not looked for.
    pub is_cut_short: bool,
    /// Whether no break point was looked for. A language model's layout changes at nearly every value.
    pub is_sampled: bool,
}

impl Sweep {
    pub fn run(range: &SweepRange, model: &Model, base: &Pricing, search: &SearchOptions) -> Result<Self, Error> {
        let mut values = vec![range.low, range.high];
        values.extend((1..STEPS).map(|step| range.between(range.low, range.high, step as f64 / STEPS as f64)));
        values.sort_by(f64::total_cmp);
        values.dedup();
        let is_sampled = model.language_model.is_some() && !range.is_whole;
        let sweep =
            Self { range: range.clone(), curve: Vec::new(), breaks: Vec::new(), is_cut_short: false, is_sampled };
        let mut sweeper = Sweeper { sweep, model, base, search, intervals: 0, samples_left: 2 * values.len() };
        // The whole range comes before any break point, in case that time runs out.
        let mut samples: Vec<Sample> = Vec::new();
        for &value in &values {
            if !samples.is_empty() && search.is_over() {
                sweeper.sweep.is_cut_short = true;
                break;
            }
            samples.push(sweeper.sample(value, samples.last())?);
        }
        for [low, high] in samples.array_windows() {
            sweeper.find_breaks(low, high)?;
        }
        let mut sweep = sweeper.sweep;
        sweep.curve.sort_by(|a, b| a.value.total_cmp(&b.value));
        sweep.curve.dedup_by_key(|sample| sample.value);
        Ok(sweep)
    }
}

struct Sweeper<'a> {
    sweep: Sweep,
    model: &'a Model,
    base: &'a Pricing,
    search: &'a SearchOptions,
    intervals: usize,
    /// How many more samples the time to a deadline is divided among. As many are reckoned for the break points as for
    /// the range.
    samples_left: usize,
}

impl Sweeper<'_> {
    /// A neighbour's placement stays while it is within the gap, so that a tie is no change.
    fn sample(&mut self, value: f64, neighbour: Option<&Sample>) -> Result<Sample, Error> {
        let priced = self.sweep.range.price_at(value, self.model, self.base)?;
        let search = self.search.for_share(1.0 / self.samples_left as f64);
        self.samples_left = (self.samples_left - 1).max(LEAST_SAMPLES_LEFT);
        let mut sample = match priced.place(&search) {
            Ok(plan) => Sample {
                value,
                cost: plan.solution.cost,
                host: plan.baselines.host,
                placement: Some(Arc::new(plan.saved())),
                is_impossible: false,
            },
            Err(error) if error.kind() == ErrorKind::BadInput => return Err(error),
            Err(error) => Sample {
                value,
                cost: f64::INFINITY,
                host: None,
                placement: None,
                is_impossible: error.kind() == ErrorKind::Illegal,
            },
        };
        if let Some(neighbour) = neighbour {
            let cost = neighbour.cost_under(&priced);
            if cost.is_finite() && cost <= sample.cost * (1.0 + self.search.gap + TOLERANCE) {
                sample.cost = cost;
                sample.placement = neighbour.placement.clone();
            }
        }
        self.sweep.curve.push(sample.clone());
        Ok(sample)
    }

    /// Finds where the two placements cost the same, which needs no solver, and then looks there for one that beats
    /// both.
    fn find_breaks(&mut self, low: &Sample, high: &Sample) -> Result<(), Error> {
        if low.has_placement_of(high) || self.sweep.is_sampled {
            return Ok(());
        }
        if self.intervals == MAX_INTERVALS || self.search.is_over() {
            self.sweep.is_cut_short = true;
            return Ok(());
        }
        self.intervals += 1;
        let mut below = low.value;
        let mut above = high.value;
        while let Some(middle) = self.sweep.range.middle(below, above) {
            if self.search.is_over() {
                self.sweep.is_cut_short = true;
                return Ok(());
            }
            let priced = self.sweep.range.price_at(middle, self.model, self.base)?;
            let old = low.cost_under(&priced);
            let old_has_become_illegal = old.is_infinite() && low.placement.is_some();
            if high.cost_under(&priced) < old || old_has_become_illegal {
                above = middle;
            } else {
                below = middle;
            }
        }
        let below = if below == low.value { low.clone() } else { self.sample(below, Some(low))? };
        let above = if above == high.value { high.clone() } else { self.sample(above, Some(high))? };
        let third = if !below.has_placement_of(low) {
            below
        } else if !above.has_placement_of(high) {
            above
        } else {
            self.sweep.breaks.push(BreakPoint { below, above });
            return Ok(());
        };
        self.find_breaks(low, &third)?;
        self.find_breaks(&third, high)
    }
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;
    use crate::testing::{brute_force, exactly, is_close, random_scenario, seeds};

    #[test]
    fn each_break_point_is_confirmed_on_both_sides() {
        let ranges = [
            ("links.CPU.GPU.bandwidth", "1", "5000MB/s"),
            ("devices.TPU.launch", "0", "0.3ms"),
            ("devices.GPU.memory", "0.5", "4kB"),
            ("devices.TPU.max_subgraphs", "0", "3"),
        ];
        let check = |seed: u64| {
            let (path, from, to) = ranges[seed as usize % 4];
            let range = SweepRange::new(path, from, to).unwrap();
            let model = Model::from_bytes("s.json", random_scenario(seed, 5).to_string()).unwrap();
            let base = Pricing::default();
            let sweep = Sweep::run(&range, &model, &base, &exactly()).unwrap();
            for BreakPoint { below, above } in &sweep.breaks {
                assert!(below.value < above.value && range.middle(below.value, above.value).is_none(), "seed {seed}");
                let left = range.price_at(below.value, &model, &base).unwrap();
                let right = range.price_at(above.value, &model, &base).unwrap();
                for (priced, own, other) in [(&left, below, above), (&right, above, below)] {
                    let best = brute_force(priced.problem());
                    assert!(is_close(own.cost_under(priced), best), "seed {seed}");
                    assert!(other.cost_under(priced) >= best * (1.0 - 1e-9), "seed {seed}");
                }
                let changes = above.cost_under(&left) != below.cost || below.cost_under(&right) != above.cost;
                assert!(changes, "seed {seed}: nothing changes");
            }
            sweep.breaks.len()
        };
        assert!(seeds(60).into_par_iter().map(check).sum::<usize>() >= 30);
    }
}
