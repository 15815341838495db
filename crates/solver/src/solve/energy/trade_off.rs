//! The curve of energy against latency.

use ordered_float::OrderedFloat;

use super::{Blend, Point, Probe, multiplier_between, probe};
use crate::problem::Problem;
use crate::solve::candidates::Candidates;
use crate::solve::progress::Progress;
use crate::solve::{SearchOptions, TOLERANCE};

/// More points than this would not show in a plot, and each takes two solves.
const MAX_POINTS: usize = 64;

/// A piece of the curve that may hide more points, by the places of its two ends among the points.
struct Stretch {
    fast: usize,
    frugal: usize,
}

/// The placements that are best for some exchange rate between time and energy, fastest first. Also says whether those
/// are all of them.
///
/// A placement that lies just above the line between two of them is left out, though it may be the best one under some
/// limit on latency.
pub fn trade_off(problem: &Problem, options: &SearchOptions) -> (Vec<Point>, bool) {
    let Some(candidates) = Candidates::of(problem) else { return (Vec::new(), true) };
    let mut progress = Progress::new(problem, options);
    let mut is_proved = true;
    let mut best_at = |blend: Blend, progress: &mut Progress| {
        let Probe { point, bound } = probe(problem, &candidates, blend, progress);
        is_proved &= point.as_ref().is_some_and(|point| {
            bound >= (blend.energy * point.energy + blend.time * point.latency) * (1.0 - options.gap - TOLERANCE)
        });
        point
    };

    let mut points = Vec::new();
    for blend in [Blend::ONLY_TIME, Blend::ONLY_ENERGY] {
        if let Some(point) = best_at(blend, &mut progress) {
            points.push(point);
        }
    }
    let mut stretches = Vec::new();
    if points.len() == 2 {
        stretches.push(Stretch { fast: 0, frugal: 1 });
    }
    while points.len() < MAX_POINTS
        && progress.limit().is_none()
        && let Some(Stretch { fast, frugal }) = stretches.pop()
    {
        let multiplier = multiplier_between(&points[fast], &points[frugal]);
        if multiplier > 0.0
            && multiplier.is_finite()
            && let Some(point) = best_at(Blend::with_multiplier(multiplier), &mut progress)
            && point.is_below(&points[fast], multiplier)
        {
            stretches.push(Stretch { fast, frugal: points.len() });
            stretches.push(Stretch { fast: points.len(), frugal });
            points.push(point);
            // The widest stretch is taken next, so that a curve that is cut short is still even.
            stretches.sort_by_key(|stretch| OrderedFloat(area(&points[stretch.fast], &points[stretch.frugal])));
        }
    }
    points.sort_by_key(|point| (OrderedFloat(point.latency), OrderedFloat(point.energy)));
    points.dedup_by(|slower, faster| !slower.is_below(faster, 0.0));
    (points, is_proved && stretches.is_empty())
}

/// The area of the box that has two points at its corners.
fn area(fast: &Point, frugal: &Point) -> f64 {
    (frugal.latency - fast.latency) * (fast.energy - frugal.energy)
}
