//! Bounds on forcing each single choice, from the root of the search.

use opplace_arena::Lists;

use super::bounding::Bounding;
use super::context::Context;
use super::node::Restriction;
use super::relaxation::{Multipliers, Relaxation};
use crate::problem::Problem;
use crate::solve::candidates::Candidates;
use crate::solve::progress::Progress;

/// The least that a placement can cost with each candidate.
pub(crate) struct Forced {
    /// By op and label.
    pub least: Lists<usize, f64>,
    /// Whether some placement reaches each of those.
    pub is_exact: bool,
}

/// `None` where the graph is too wide to eliminate, or the search reaches a limit before it has a bound.
pub(crate) fn forced(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> Option<Forced> {
    let context = Context::new(problem, candidates, progress);
    if !progress.has_room_for(Relaxation::bytes(&context, candidates)) {
        return None;
    }
    let multipliers = Multipliers::none(&context.limits);
    let restriction = Restriction::none(&context, candidates.clone());
    let relaxation = Relaxation::new(&context, &restriction);
    if relaxation.is_wide() {
        return None;
    }
    let is_exact = context.limits.is_empty() && !relaxation.is_loose();
    let mut bounding = Bounding::new(&context, relaxation, multipliers, true);
    if !context.limits.is_empty() {
        bounding.run(progress);
    }
    Some(Forced { least: bounding.forced_bounds(progress)?, is_exact })
}
