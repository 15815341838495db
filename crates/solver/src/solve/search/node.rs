//! One node of the search: some candidates, whose bound is raised by pricing before they are split in two.

use std::sync::Arc;

use super::Context;
use super::branching::{Decision, branch};
use super::paths::Flow;
use super::pricing::Pricing;
use super::relaxation::{Prices, Relaxation};
use crate::solve::candidates::Candidates;
use crate::solve::progress::Progress;

/// What a node has narrowed the problem to.
#[derive(Clone)]
pub struct Part {
    pub candidates: Candidates,
    /// For each budget, the bytes of activations that are sure to be alive at some time.
    pub reserved: Vec<f64>,
}

pub struct Node {
    /// Nothing within the node costs less.
    pub bound: f64,
    /// The parent's part, and its best prices.
    inherited: Arc<(Part, Prices)>,
    decision: Option<Decision>,
    is_root: bool,
}

pub struct Explored {
    pub children: Vec<Node>,
    /// A bound on all of the node that the children do not cover.
    pub floor: f64,
    pub is_wide: bool,
}

impl Node {
    pub fn root(context: &Context, candidates: Candidates) -> Self {
        let limits = &context.limits;
        let zeros = vec![0.0; context.limits.budgets.len()];
        let prices = Prices {
            budgets: zeros.clone(),
            flows: limits.counted.iter().map(|_| Flow::even(&limits.paths)).collect(),
        };
        Self {
            bound: 0.0,
            inherited: Arc::new((Part { candidates, reserved: zeros }, prices)),
            decision: None,
            is_root: true,
        }
    }

    pub fn explore(self, context: &Context, progress: &mut Progress) -> Explored {
        let closed = |floor: f64, is_wide| Explored { children: Vec::new(), floor: floor.max(self.bound), is_wide };
        let (inherited, prices) = &*self.inherited;
        let narrowed = self.decision.as_ref().map(|decision| decision.apply(context, inherited));
        let Some(part) = narrowed.as_ref().map_or(Some(inherited), Option::as_ref) else {
            return closed(f64::INFINITY, false);
        };
        let candidates = &part.candidates;
        if candidates.0.items().len() == candidates.0.len() {
            return closed(context.try_choices(&candidates.0.items().iter().copied().collect(), progress), false);
        }
        let relaxation = Relaxation::new(context, part);
        let is_wide = relaxation.is_wide();
        let mut pricing = Pricing::new(context, relaxation, prices.clone(), self.is_root);
        pricing.run(progress);
        let bound = pricing.bound.max(self.bound);
        if bound >= context.cutoff(progress) || progress.limit().is_some() {
            return closed(bound, is_wide);
        }
        let (kept, floor) = pricing.promising(candidates, progress);
        let Some(candidates) = kept.consistent(context.problem, &context.ties) else {
            return closed(floor.max(bound), is_wide);
        };
        let part = Part { candidates, reserved: part.reserved.clone() };
        let decisions = branch(context, &part, &pricing.prices.budgets, &pricing.iterates);
        let inherited = Arc::new((part, pricing.prices));
        let child = |decision| Node { bound, inherited: Arc::clone(&inherited), decision, is_root: false };
        let children = decisions.map_or_else(|| vec![child(None)], |both| both.map(Some).map(child).into());
        Explored { children, floor: floor.max(bound), is_wide }
    }
}
