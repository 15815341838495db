//! The cost over a range of one figure of the cost model, and the values at which the best placement changes.

use std::sync::Arc;

use opplace_graph::source::{Diagnostic, Error, ErrorKind, Fallible};
use opplace_solver::solve::Options;

use crate::cost::{Dimension, parse_quantity, scan_literal, scan_number};
use crate::formats::placement::Saved;
use crate::pipeline::{Annotated, Request};

const STEPS: usize = 16;
/// Of a break point, as a share of its value.
const PRECISION: f64 = 1e-5;
/// How often the figure is halved in on, which bounds the number of break points.
const MAX_SEARCHES: usize = 100;

#[derive(Clone)]
pub struct Range {
    pub path: String,
    /// The ends are in this unit, which may be empty.
    pub unit: String,
    ends: [f64; 2],
    is_whole: bool,
}

impl Range {
    /// An end without a unit has that of the other.
    pub fn parse(path: &str, text: &str) -> Fallible<Self> {
        let (from, to) = text
            .split_once("..")
            .ok_or_else(|| Diagnostic::new("expected PATH=FROM..TO, as in links.CPU.GPU.bandwidth=1GB/s..16GB/s"))?;
        let split = |end| scan_number(end).map(|(number, unit)| (number, unit.trim().to_owned()));
        let ends = [split(from.trim())?, split(to.trim())?];
        let unit = ends.iter().map(|(_, unit)| unit).find(|unit| !unit.is_empty()).cloned().unwrap_or_default();
        let (scale, dimension): (f64, Dimension) =
            scan_literal(&format!("1 {unit}")).map(|one| (one.value, one.dimension))?;
        let value = |(number, own): &(f64, String)| {
            parse_quantity(&format!("{number} {}", if own.is_empty() { &unit } else { own }), dimension)
                .map(|value| value / scale)
        };
        let from = value(&ends[0])?;
        let to = value(&ends[1])?;
        if from == to {
            return Err(Diagnostic::new("the two ends of the range are the same"));
        }
        let is_whole = [".count", ".max_subgraphs"].iter().any(|key| path.ends_with(key));
        Ok(Self { path: path.to_owned(), unit, ends: [from.min(to), from.max(to)], is_whole })
    }

    pub fn is_logarithmic(&self) -> bool {
        self.ends[0] > 0.0 && self.ends[1] > 16.0 * self.ends[0]
    }

    fn between(&self, [low, high]: [f64; 2], share: f64) -> f64 {
        let value = if self.is_logarithmic() { low * (high / low).powf(share) } else { low + (high - low) * share };
        if self.is_whole { value.round() } else { value }
    }

    /// `None` where the two are as close as is worth telling.
    fn middle(&self, ends @ [low, high]: [f64; 2]) -> Option<f64> {
        let least = if self.is_whole { 1.0 } else { PRECISION * high.max(PRECISION * self.ends[1]) };
        (high - low > least).then(|| self.between(ends, 0.5))
    }

    pub fn request(&self, base: &Request, value: f64) -> Request {
        let mut request = base.clone();
        request.settings.push([self.path.clone(), format!("{value} {}", self.unit)]);
        request
    }
}

#[derive(Clone)]
pub struct Sample {
    pub value: f64,
    /// Infinite where no placement was found.
    pub cost: f64,
    pub host: Option<f64>,
    pub plan: Option<Arc<Saved>>,
}

impl Sample {
    fn has_plan_of(&self, other: &Self) -> bool {
        self.plan.as_ref().map(Arc::as_ptr) == other.plan.as_ref().map(Arc::as_ptr)
    }
}

pub struct Sweep {
    pub range: Range,
    /// By rising value.
    pub curve: Vec<Sample>,
    /// The samples just below and just above each change.
    pub breaks: Vec<[Sample; 2]>,
    /// Whether there were more changes than were looked for.
    pub is_cut_short: bool,
}

impl Sweep {
    pub fn run(range: &Range, base: &Request, options: &Options) -> Result<Self, Error> {
        let sweep = Self { range: range.clone(), curve: Vec::new(), breaks: Vec::new(), is_cut_short: false };
        let mut search = Search { sweep, base, options, searches: 0 };
        let mut values: Vec<f64> =
            (1..STEPS).map(|step| range.between(range.ends, step as f64 / STEPS as f64)).chain(range.ends).collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        let mut low = search.sample(values[0], None)?;
        for &value in &values[1..] {
            let high = search.sample(value, Some(&low))?;
            search.refine(&low, &high)?;
            low = high;
        }
        search.sweep.curve.sort_by(|a, b| a.value.total_cmp(&b.value));
        search.sweep.curve.dedup_by_key(|sample| sample.value);
        Ok(search.sweep)
    }
}

struct Search<'a> {
    sweep: Sweep,
    base: &'a Request,
    options: &'a Options,
    searches: usize,
}

fn score(program: &Annotated, sample: &Sample) -> f64 {
    sample.plan.as_ref().and_then(|plan| program.score(plan).ok()).unwrap_or(f64::INFINITY)
}

impl Search<'_> {
    /// A neighbour's plan stays while it is within the gap, so that a tie is no change.
    fn sample(&mut self, value: f64, neighbour: Option<&Sample>) -> Result<Sample, Error> {
        let program = Annotated::load(&self.sweep.range.request(self.base, value))?;
        let kept = neighbour.map(|neighbour| (score(&program, neighbour), neighbour));
        let mut sample = match program.place(self.options) {
            Ok(placed) => Sample {
                value,
                cost: placed.solution.cost,
                host: placed.baselines.host,
                plan: Some(Arc::new(placed.saved())),
            },
            Err(error) if error.kind() == ErrorKind::BadInput => return Err(error),
            Err(_) => Sample { value, cost: f64::INFINITY, host: None, plan: None },
        };
        if let Some((cost, neighbour)) =
            kept.filter(|(cost, _)| cost.is_finite() && *cost <= sample.cost * (1.0 + self.options.gap + 1e-9))
        {
            sample.cost = cost;
            sample.plan = neighbour.plan.clone();
        }
        Ok(self.sweep.curve.push_mut(sample).clone())
    }

    /// Finds where the two plans cost the same, which needs no solver, and then looks there for one that beats both.
    fn refine(&mut self, low: &Sample, high: &Sample) -> Result<(), Error> {
        if low.has_plan_of(high) {
            return Ok(());
        } else if self.searches == MAX_SEARCHES {
            self.sweep.is_cut_short = true;
            return Ok(());
        }
        self.searches += 1;
        let mut ends = [low.value, high.value];
        while let Some(middle) = self.sweep.range.middle(ends) {
            let program = Annotated::load(&self.sweep.range.request(self.base, middle))?;
            let old = score(&program, low);
            let new = score(&program, high);
            ends[usize::from(new < old || old.is_infinite() && low.plan.is_some())] = middle;
        }
        let [below, above] = [(ends[0], low), (ends[1], high)]
            .map(|(value, side)| if value == side.value { Ok(side.clone()) } else { self.sample(value, Some(side)) });
        let below = below?;
        let above = above?;
        let third = [&below, &above].into_iter().zip([low, high]).find(|(near, far)| !near.has_plan_of(far));
        match third {
            Some((third, _)) => self.refine(low, third).and_then(|()| self.refine(third, high)),
            None => {
                self.sweep.breaks.push([below, above]);
                Ok(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;
    use crate::testing::{Scratch, brute_force, exactly, is_close, random_scenario, seeds};

    #[test]
    fn each_break_point_is_confirmed_on_both_sides() {
        let ranges = [
            ["links.CPU.GPU.bandwidth", "1..5000MB/s"],
            ["devices.TPU.launch", "0..0.3ms"],
            ["devices.GPU.memory", "0..2kB"],
            ["devices.TPU.max_subgraphs", "0..3"],
        ];
        let check = |seed: u64| {
            let scratch = Scratch::new();
            let [path, text] = ranges[seed as usize % 4];
            let range = Range::parse(path, text).unwrap();
            let base =
                Request { input: scratch.write("s.json", random_scenario(seed, 5).to_string()), ..Request::default() };
            let sweep = Sweep::run(&range, &base, &exactly()).unwrap();
            for sides @ [below, above] in &sweep.breaks {
                assert!(below.value < above.value && range.middle([below.value, above.value]).is_none(), "seed {seed}");
                let [left, right] =
                    sides.each_ref().map(|side| Annotated::load(&range.request(&base, side.value)).unwrap());
                for (program, own, other) in [(&left, below, above), (&right, above, below)] {
                    let best = brute_force(&program.annotation.problem);
                    assert!(
                        is_close(score(program, own), best) && score(program, other) >= best * (1.0 - 1e-9),
                        "seed {seed}"
                    );
                }
                assert!(
                    score(&left, above) != below.cost || score(&right, below) != above.cost,
                    "seed {seed}: nothing changes"
                );
            }
            sweep.breaks.len()
        };
        assert!(seeds(60).into_par_iter().map(check).sum::<usize>() >= 30);
    }
}
