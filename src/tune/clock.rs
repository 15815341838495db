//! The budget, and the caller's view of how it is spent.

use std::cell::RefCell;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::TuneOptions;

/// This share of the budget is kept for the last heat, and for writing the winner.
const RESERVE: f64 = 0.2;
/// Whatever the budget, a worker gets so many seconds for a step before it counts as hung.
const LEAST_PATIENCE: f64 = 5.0;

/// Times are seconds.
pub struct Clock<'a> {
    options: &'a TuneOptions,
    started: Instant,
    budget: f64,
    step: RefCell<String>,
}

impl<'a> Clock<'a> {
    pub fn start(options: &'a TuneOptions, budget: Duration) -> Self {
        // No tuning takes a year, and more would not fit an `Instant`.
        let budget = budget.as_secs_f64().min(3e7);
        Self { options, started: Instant::now(), budget, step: RefCell::default() }
    }

    pub fn budget(&self) -> f64 {
        self.budget
    }

    pub fn spent(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    pub fn left(&self) -> f64 {
        (self.budget - self.spent()).max(0.0)
    }

    /// What is left before the reserve.
    pub fn spare(&self) -> f64 {
        if self.is_interrupted() { 0.0 } else { (self.left() - RESERVE * self.budget).max(0.0) }
    }

    /// Whether something that takes about so long can be done before the reserve.
    pub fn allows(&self, seconds: f64) -> bool {
        seconds < self.spare()
    }

    /// How long to wait for a step of unknown length. If it hangs, half of the time is left for the others.
    pub fn patience(&self) -> f64 {
        (self.left() / 2.0).max(LEAST_PATIENCE)
    }

    /// How long to wait for a step that has taken so long before.
    pub fn patience_for(&self, usual: f64) -> f64 {
        (10.0 * usual).max(LEAST_PATIENCE)
    }

    pub fn is_interrupted(&self) -> bool {
        self.options.interrupt.load(Ordering::Relaxed)
    }

    pub fn begin(&self, step: impl Into<String>) {
        self.step.replace(step.into());
        self.show();
    }

    pub fn show(&self) {
        if let Some(tell) = &self.options.on_step {
            tell((self.spent() / self.budget.max(f64::MIN_POSITIVE)).min(1.0), &self.step.borrow());
        }
    }
}
