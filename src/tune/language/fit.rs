//! Finds the figures under which the cost model gives the times that were measured.

use opplace_graph::source::Error;
use rayon::prelude::*;

use super::machine::{Machine, Unknown};
use crate::language::{Layout, Setup};
use crate::settings::{Costs, Pricing, Request};
use crate::stages::Model;

/// How much a figure's distance from its guess counts, beside that of a time from its measurement. Both are logarithms.
/// It is just enough to settle what the measurements leave open.
const GUESS_WEIGHT: f64 = 2e-3;
/// The search ends once it moves no figure by this share.
const FINEST_STEP: f64 = 1e-4;
const MAX_SWEEPS: usize = 3000;

/// A request to a model in one layout.
#[derive(Clone)]
pub struct Run {
    pub model: Model,
    pub request: Request,
    pub setup: Setup,
    pub layout: Layout,
    /// Whether the prompt is left out of its time, and only fills the cache.
    pub skips_prompt: bool,
}

impl Run {
    /// In microseconds. `None` if the layout is not one of its setup's under this cost model.
    pub fn predicted(&self, cost_model: &str) -> Result<Option<f64>, Error> {
        let request = Request { micro_batch: Some(self.setup.micro_batch), ..self.request.clone() };
        let priced = self.model.price(&Pricing {
            cost_model: Some(Costs::Text(cost_model.into())),
            request,
            ..Pricing::default()
        })?;
        let speeds = priced.laid_out(self.setup, &self.layout).map(|(priced, placement)| priced.speeds(&placement));
        Ok(speeds.map(|speeds| speeds.generate + if self.skips_prompt { 0.0 } else { speeds.prompt }))
    }
}

struct Observation {
    /// What each unknown adds to the time, at its guess.
    terms: Vec<f64>,
    time: f64,
    weight: f64,
}

impl Observation {
    /// The logarithm of the predicted time over the measured one.
    fn error(&self, slowness: &[f64]) -> f64 {
        (self.terms.iter().zip(slowness).map(|(term, slowness)| term * slowness).sum::<f64>() / self.time).ln()
    }
}

pub struct Fit {
    unknowns: Vec<Unknown>,
    observations: Vec<Observation>,
    pub slowness: Vec<f64>,
}

impl Fit {
    pub fn new(machine: &Machine) -> Self {
        let unknowns = machine.unknowns();
        Self { slowness: vec![1.0; unknowns.len()], unknowns, observations: Vec::new() }
    }

    /// Times are linear in the unknowns, so doubling each in turn shows its term.
    pub fn add(&mut self, machine: &Machine, run: &Run, time: f64, weight: f64) -> Result<(), Error> {
        let with_doubled = |doubled: Option<usize>| {
            let slowness: Vec<f64> =
                (0..self.unknowns.len()).map(|each| if Some(each) == doubled { 2.0 } else { 1.0 }).collect();
            run.predicted(&machine.to_yaml(&slowness))
        };
        let Some(plain) = with_doubled(None)? else { return Ok(()) };
        let term = |unknown: usize| Ok((with_doubled(Some(unknown))?.unwrap_or(plain) - plain).max(0.0));
        let terms = (0..self.unknowns.len()).into_par_iter().map(term).collect::<Result<_, Error>>()?;
        self.observations.push(Observation { terms, time, weight });
        Ok(())
    }

    /// The share by which a prediction is typically off from its measurement.
    pub fn typical_error(&self) -> f64 {
        let squares: f64 = self.observations.iter().map(|each| each.error(&self.slowness).powi(2)).sum();
        (squares / self.observations.len().max(1) as f64).sqrt()
    }

    fn loss(&self, slowness: &[f64]) -> f64 {
        let mut loss: f64 = self.observations.iter().map(|each| each.weight * each.error(slowness).powi(2)).sum();
        let mut start = 0;
        for of_device in self.unknowns.chunk_by(|a, b| a.device == b.device) {
            let logarithms = || {
                of_device.iter().zip(&slowness[start..]).map(|(unknown, slowness)| (unknown.is_rate(), slowness.ln()))
            };
            let rates = || logarithms().filter(|&(is_rate, _)| is_rate).map(|(_, logarithm)| logarithm);
            // A device may be far slower than its guess, as long as all of its rates are.
            let common = rates().sum::<f64>() / rates().count() as f64;
            let distance = |(is_rate, logarithm): (bool, f64)| (logarithm - if is_rate { common } else { 0.0 }).powi(2);
            loss += GUESS_WEIGHT * (logarithms().map(distance).sum::<f64>() + 0.01 * common.powi(2));
            start += of_device.len();
        }
        loss
    }

    /// Moves one figure, or all the rates of one device, for as long as that helps, in ever smaller steps.
    pub fn solve(&mut self) {
        let count = self.unknowns.len();
        let rates_of = |device: usize| {
            (0..count).filter(|&each| self.unknowns[each].device == device && self.unknowns[each].is_rate()).collect()
        };
        let mut moves: Vec<Vec<usize>> = (0..=self.unknowns[count - 1].device).map(rates_of).collect();
        moves.extend((0..count).map(|each| vec![each]));
        let mut loss = self.loss(&self.slowness);
        let mut step: f64 = 1.0;
        for _ in 0..MAX_SWEEPS {
            let before = loss;
            for (moved, factor) in moves.iter().flat_map(|moved| [(moved, 1.0 + step), (moved, 1.0 / (1.0 + step))]) {
                let mut tried = self.slowness.clone();
                for &each in moved {
                    tried[each] *= factor;
                }
                let own = self.loss(&tried);
                if own < loss {
                    (loss, self.slowness) = (own, tried);
                }
            }
            if loss == before {
                step /= 2.0;
            }
            if step < FINEST_STEP {
                break;
            }
        }
    }
}
