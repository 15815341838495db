//! The three stages, as values that do not change once they are made.
//!
//! ```text
//! input ─ import ─▶ Model ─ price ─▶ Priced ─ solve, outline, verify ─▶ Plan
//! ```
//!
//! Each shares its large parts with its clones and with the stage after it. A step that has to edit a program works on
//! a copy, unless it holds the only handle.

mod cause;
mod check;
mod infeasible;
mod kernels;
mod language;
mod model;
mod plan;
mod price;
mod priced;
mod resolve;
mod score;
mod sizes;
#[cfg(test)]
mod tests;
mod unknown;

use std::time::Instant;

pub use self::cause::Cause;
pub use self::check::{Checked, Checks, check};
pub use self::language::Speeds;
pub use self::model::Model;
#[cfg(any(test, feature = "fuzzing"))]
pub use self::plan::FAILED_CHECK;
pub use self::plan::{Plan, RuntimeSetting, checked_search, refuse_findings};
pub use self::price::{Draft, check_solver};
pub use self::priced::Priced;
pub use self::score::Move;
pub use self::sizes::placement_at;

/// How long each step has taken so far.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Seconds {
    pub load: f64,
    pub annotate: f64,
    pub solve: f64,
    #[serde(rename = "split")]
    pub outline: f64,
    pub verify: f64,
}

/// Runs a step, and adds the time that it took to `seconds`.
fn timed<T>(seconds: &mut f64, step: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let result = step();
    *seconds += started.elapsed().as_secs_f64();
    result
}
