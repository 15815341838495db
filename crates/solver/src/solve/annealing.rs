//! Simulated annealing, apart from what is annealed: the rule that accepts a move, the cooling, and the workers.
//!
//! Annealing walks downhill on some *height*, such as the length of a schedule. It also accepts a move uphill, the
//! more often the smaller the rise and the higher the temperature. `spread/moves.rs` has the moves that give units
//! other devices, and `makespan/windows.rs` those that change a schedule.

use fastrand::Rng;
use rayon::prelude::*;

use super::progress::Progress;

/// How many runs are made side by side. It is fixed, so that the result does not depend on the threads at hand.
const WORKERS: usize = 2;

/// Something that can be changed by random moves, each of which can be taken back.
pub(crate) trait Walk {
    /// Makes a random move. Gives false, and makes none, once it is time to stop at this temperature.
    fn make_move(&mut self, rng: &mut Rng) -> bool;

    /// The height after the move, if that is at most `limit`, in which case the move stands. Knowing the limit lets a
    /// walk give up on a bad move before it has worked out the height in full.
    fn height_within(&mut self, limit: f64) -> Option<f64>;

    /// Takes the latest move back.
    fn undo(&mut self);
}

/// Makes moves at one temperature for as long as `walk` offers any, and keeps those that Metropolis's rule accepts.
pub(crate) fn walk_at(temperature: f64, walk: &mut impl Walk, mut height: f64, rng: &mut Rng) {
    while walk.make_move(rng) {
        // Drawing the limit first is the same as accepting a rise with the probability `exp(-rise / temperature)`.
        let limit = height - temperature * rng.f64().ln();
        match walk.height_within(limit) {
            Some(new) => height = new,
            None => walk.undo(),
        }
    }
}

/// A temperature that falls by the same factor in each equal part of a run.
#[derive(Clone, Copy)]
pub(crate) struct Cooling {
    start: f64,
    /// The last temperature over the first.
    ratio: f64,
}

impl Cooling {
    pub(crate) fn new(hot: f64, cold: f64) -> Self {
        Self { start: hot, ratio: cold / hot }
    }

    /// The same cooling with every temperature multiplied by `scale`.
    pub(crate) fn scaled(self, scale: f64) -> Self {
        Self { start: scale * self.start, ..self }
    }

    /// The temperature once this share of the run is done.
    pub(crate) fn at(self, share: f64) -> f64 {
        self.start * self.ratio.powf(share)
    }
}

/// Does one round of runs side by side. Each worker gets its number, random numbers that depend only on that and on
/// `round`, and a copy of `progress`. The work of the busiest is counted, since that is what takes the time.
pub(crate) fn side_by_side<T: Send>(
    round: usize,
    progress: &mut Progress,
    run: impl Fn(usize, &mut Rng, &mut Progress) -> T + Sync,
) -> Vec<T> {
    let run_apart = |worker: usize| {
        let mut rng = Rng::with_seed((round * WORKERS + worker) as u64);
        let mut copy = progress.clone();
        (run(worker, &mut rng, &mut copy), copy)
    };
    let (results, copies): (Vec<T>, Vec<Progress>) = (0..WORKERS).into_par_iter().map(run_apart).unzip();
    for copy in copies {
        progress.work = progress.work.max(copy.work);
        progress.absorb(copy);
    }
    results
}
