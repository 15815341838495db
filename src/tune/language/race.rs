//! Times whole requests to the whole model, in turns.

use std::path::Path;

use opplace_graph::source::Error;

use super::fit::Run;
use super::tools::Tools;
use crate::language::LENDING_BATCH;
use crate::settings::Request;

const MAX_ROUNDS: usize = 5;
/// The request is shortened until so many rounds fit the time that is left.
const WANTED_ROUNDS: f64 = 3.0;
const SHORTEST_ANSWER: u64 = 4;

/// One way to serve the request.
pub struct Entrant {
    pub name: &'static str,
    pub flags: Vec<String>,
    /// Its layout as opplace knows it, with the full request.
    pub run: Option<Run>,
    /// The microseconds of each turn, for the prompt alone and for the whole request.
    pub prompts: Vec<f64>,
    pub requests: Vec<f64>,
    pub failure: Option<String>,
}

pub fn quickest(times: &[f64]) -> Option<f64> {
    times.iter().copied().reduce(f64::min)
}

impl Entrant {
    pub fn new(name: &'static str, flags: Vec<String>, run: Option<Run>) -> Self {
        Self { name, flags, run, prompts: Vec::new(), requests: Vec::new(), failure: None }
    }

    /// By what share its second quickest turn was slower than its quickest. One turn shows none.
    pub fn spread(&self) -> Option<f64> {
        let mut times = self.requests.clone();
        times.sort_by(f64::total_cmp);
        Some(times.get(1)? / times[0] - 1.0)
    }

    /// Its run, for another length of prompt and answer.
    pub fn run_of(&self, lengths: Lengths) -> Option<Run> {
        let run = self.run.clone()?;
        let request = Request { prompt: Some(lengths.prompt), generate: Some(lengths.generate), ..run.request };
        Some(Run { request, ..run })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Lengths {
    pub prompt: u64,
    pub generate: u64,
}

impl Lengths {
    /// As much of the request as leaves time for some rounds.
    pub fn affordable(self, entrants: &[Entrant], cost_model: &str, seconds: f64) -> Result<Self, Error> {
        let mut round = 0.0;
        for entrant in entrants {
            for lengths in [self, Self { generate: 0, ..self }] {
                if let Some(run) = entrant.run_of(lengths).filter(|_| lengths.prompt + lengths.generate > 0) {
                    round += run.predicted(cost_model)?.unwrap_or(0.0) / 1e6;
                }
            }
        }
        let share = (seconds / WANTED_ROUNDS / round).min(1.0);
        let shortened = |count: u64, least: u64| ((share * count as f64) as u64).max(count.min(least));
        Ok(Self { prompt: shortened(self.prompt, LENDING_BATCH), generate: shortened(self.generate, SHORTEST_ANSWER) })
    }
}

/// Every entrant gets one turn, and more while there is time for all to have one.
pub fn race(tools: &Tools, model: &Path, entrants: &mut [Entrant], lengths: Lengths) {
    let Lengths { prompt, generate } = lengths;
    // A short test comes first, which brings the weights in from the disk.
    let alone = if generate > 0 { prompt } else { 0 };
    let tests = format!("-p {},{alone} -n 0 -pg {prompt},{generate} -r 1 --no-warmup", LENDING_BATCH / 4);
    let mut last_round = 0.0;
    for round in 0..MAX_ROUNDS {
        if round > 0 && last_round > tools.clock.left() {
            break;
        }
        let started = tools.clock.spent();
        for turn in 0..entrants.len() {
            // Each goes first in its turn.
            let count = entrants.len();
            let entrant = &mut entrants[(round + turn) % count];
            if entrant.failure.is_some() || tools.clock.is_interrupted() {
                continue;
            }
            tools.clock.begin(format!("racing {}", entrant.name));
            match tools.bench(model, &entrant.flags, &tests, tools.clock.budget()) {
                Ok(timed) => {
                    entrant.requests.extend(timed.last().map(|last| last.time()));
                    entrant.prompts.extend(timed.iter().rev().nth(1).filter(|_| alone > 0).map(|each| each.time()));
                }
                Err(_) if tools.clock.is_interrupted() => {}
                Err(error) => entrant.failure = Some(error.in_one_line()),
            }
        }
        last_round = tools.clock.spent() - started;
    }
}
