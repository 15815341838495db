//! The scaling benchmark: solvers by families of graphs by sizes.

use std::path::Path;

use opplace_graph::source::{Diagnostic, Error, ErrorKind};
use opplace_solver::problem::generate::Family;
use opplace_solver::solve::{SearchOptions, Solver};
use serde::{Deserialize, Serialize};

use crate::formats::{Syntax, scenario};
use crate::input::Input;
use crate::settings::{Override, Pricing};
use crate::stages::Model;

/// What placing one scenario took and gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timing {
    /// From reading the file to the verified program.
    pub seconds: f64,
    /// The part of that spent in the solver.
    pub solve_seconds: Option<f64>,
    /// The process's peak resident bytes, where the system tells.
    pub peak_memory: Option<u64>,
    /// Absent where no placement was found.
    pub cost: Option<f64>,
    /// The share of the cost that a better placement could at most save.
    pub gap: Option<f64>,
    /// Why the search ended, or `infeasible` or `no_verdict`.
    pub stop: String,
}

#[derive(Debug, Serialize)]
pub struct Point {
    pub ops: usize,
    #[serde(flatten)]
    pub timing: Timing,
}

/// One solver on one family, by rising size.
#[derive(Debug, Serialize)]
pub struct Series {
    pub solver: &'static str,
    pub family: &'static str,
    /// Time grows as the size to this power. It needs two sizes that finished within the limits.
    pub exponent: Option<f64>,
    pub points: Vec<Point>,
}

/// The scaling benchmark: each solver on generated graphs of each family and size.
#[derive(Clone, Debug, Default)]
pub struct Benchmark {
    /// The solvers to time.
    pub solvers: Vec<Solver>,
    /// The families of graphs.
    pub families: Vec<Family>,
    /// Numbers of ops.
    pub sizes: Vec<usize>,
    /// The same seed gives the same graphs.
    pub seed: u64,
    /// Changes to the generated cost model.
    pub set: Vec<Override>,
}

/// How time and memory grew with size in a [`Benchmark`].
#[derive(Debug)]
pub struct Growth {
    pub(crate) series: Vec<Series>,
}

impl Timing {
    /// Places a scenario. The peak memory is the whole process's, so each case wants a process of its own.
    pub fn take(scenario: &Path, pricing: &Pricing, search: &SearchOptions) -> Result<Self, Error> {
        let started = std::time::Instant::now();
        let priced = Model::read(&Input::file(scenario), Some(pricing))?.into_priced(pricing)?;
        let placed = match priced.place(search) {
            Err(error) if error.kind() == ErrorKind::BadInput => return Err(error),
            placed => placed,
        };
        let seconds = started.elapsed().as_secs_f64();
        let peak_memory = peak_memory();
        let Ok(placed) = &placed else {
            let stop =
                if placed.is_err_and(|error| error.kind() == ErrorKind::Illegal) { "infeasible" } else { "no_verdict" };
            return Ok(Self { seconds, solve_seconds: None, peak_memory, cost: None, gap: None, stop: stop.into() });
        };
        let solution = &placed.solution;
        let solve_seconds = Some(placed.seconds.solve);
        Ok(Self {
            seconds,
            solve_seconds,
            peak_memory,
            cost: Some(solution.cost),
            gap: Some(solution.gap()),
            stop: solution.stop.name().into(),
        })
    }

    /// A time that a limit decided says nothing about growth.
    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.stop.as_str(), "optimal" | "gap" | "finished" | "infeasible")
    }
}

fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

impl Benchmark {
    /// Writes each scenario to a scratch file, and has `measure` take its [`Timing`] with each solver.
    ///
    /// A solver that has not finished one size is not given the next.
    pub fn run(&self, mut measure: impl FnMut(&Path, Solver) -> Result<Timing, Error>) -> Result<Growth, Error> {
        let cannot_write = |cause: std::io::Error| Diagnostic::new(format!("cannot write a scratch file: {cause}"));
        let file = tempfile::Builder::new().suffix(".json").tempfile().map_err(cannot_write)?;
        let mut sizes = self.sizes.clone();
        let mut all = Vec::new();
        sizes.sort_unstable();
        sizes.dedup();
        for &family in &self.families {
            let empty = |solver: &Solver| Series {
                solver: solver.name(),
                family: family.name(),
                exponent: None,
                points: Vec::new(),
            };
            let mut series: Vec<Series> = self.solvers.iter().map(empty).collect();
            for &ops in &sizes {
                let text = scenario::write_generated(family, ops, self.seed, &self.set, Syntax::Json, "")?;
                std::fs::write(file.path(), text).map_err(cannot_write)?;
                for (series, &solver) in series.iter_mut().zip(&self.solvers) {
                    if series.points.iter().all(|point| point.timing.is_finished()) {
                        series.points.push(Point { ops, timing: measure(file.path(), solver)? });
                    }
                }
            }
            all.extend(series.into_iter().map(|series| Series { exponent: exponent(&series.points), ..series }));
        }
        Ok(Growth { series: all })
    }
}

/// The slope of the least-squares line through the logarithms.
fn exponent(points: &[Point]) -> Option<f64> {
    let finished = points.iter().filter(|point| point.timing.is_finished());
    let logs: Vec<(f64, f64)> = finished.map(|point| ((point.ops as f64).ln(), point.timing.seconds.ln())).collect();
    let mean = logs.iter().map(|(size, _)| size).sum::<f64>() / logs.len() as f64;
    let spread: f64 = logs.iter().map(|(size, _)| (size - mean).powi(2)).sum();
    (logs.len() > 1).then(|| logs.iter().map(|(size, time)| (size - mean) * time).sum::<f64>() / spread)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponent_fits_the_sizes_that_finished_and_larger_ones_are_skipped() {
        let benchmark = Benchmark {
            solvers: vec![Solver::Auto],
            families: vec![Family::Chain],
            sizes: vec![8, 2, 16, 4, 32],
            ..Benchmark::default()
        };
        let mut runs = [(4.0, "optimal"), (16.0, "gap"), (64.0, "optimal"), (70.0, "time_limit")].into_iter();
        let series = benchmark.run(|_, _| {
            let (seconds, stop) = runs.next().unwrap();
            Ok(Timing { seconds, solve_seconds: None, peak_memory: None, cost: None, gap: None, stop: stop.into() })
        });
        let [series] = &series.unwrap().series[..] else { panic!("one solver on one family") };
        assert!(series.points.len() == 4 && (series.exponent.unwrap() - 2.0).abs() < 1e-12);
    }
}
