//! Load, annotate, solve, split and verify, in that order.

mod annotated;
mod calibrate;
mod check;
mod given;
mod goal;
mod infeasible;
mod load;
mod pieces;
mod place;
mod prepare;
mod score;
#[cfg(test)]
mod tests;
mod wishes;

use std::time::Instant;

pub use self::annotated::Annotated;
pub use self::calibrate::{Calibration, Matched, calibrate};
pub use self::check::check;
pub use self::load::{Loaded, Request, parse_settings};
pub use self::pieces::{PieceOptions, Pieces, write_pieces};
#[cfg(any(test, feature = "fuzzing"))]
pub use self::place::FAILED_CHECK;
pub use self::place::{Emit, Placed};

/// Runs a stage, and notes how long it took.
fn timed<T>(seconds: &mut Vec<(&'static str, f64)>, stage: &'static str, run: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let result = run();
    seconds.push((stage, started.elapsed().as_secs_f64()));
    result
}
