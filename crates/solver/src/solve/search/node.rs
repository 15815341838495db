//! One node of the search: some candidates, whose bound is raised by pricing before they are split in two.

use std::sync::Arc;

use super::Context;
use super::branching::{Decision, branch};
use super::paths::Flow;
use super::pricing::Pricing;
use super::relaxation::{Prices, Relaxation};
use crate::solve::candidates::Candidates;
use crate::solve::frontier::{Explored, OpenNode};
use crate::solve::progress::Progress;

/// What a node has narrowed the problem to.
#[derive(Clone)]
pub struct Part {
    pub candidates: Candidates,
    /// For each budget, the bytes of activations that are sure to be alive at some time.
    pub reserved: Vec<f64>,
}

pub struct Node {
    bound: f64,
    /// The parent's part, and its best prices.
    inherited: Arc<(Part, Prices)>,
    decision: Option<Decision>,
    is_root: bool,
}

impl OpenNode for Node {
    fn bound(&self) -> f64 {
        self.bound
    }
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

    /// Raises the node's bound, and splits it unless that closes it. Also says whether its graph was too wide to
    /// eliminate.
    pub fn explore(self, context: &Context, progress: &mut Progress) -> (Explored<Self>, bool) {
        let (inherited, _) = &*self.inherited;
        let narrowed;
        let part = match &self.decision {
            None => inherited,
            Some(decision) => {
                let Some(applied) = decision.apply(context, inherited) else {
                    return (Explored::closed(f64::INFINITY), false);
                };
                narrowed = applied;
                &narrowed
            }
        };
        let choices = part.candidates.0.items();
        if choices.len() == context.problem.op_count() {
            // Each op has one candidate left.
            let least = context.try_choices(&choices.iter().copied().collect(), progress);
            return (Explored::closed(least.max(self.bound)), false);
        }
        let relaxation = Relaxation::new(context, part);
        let is_wide = relaxation.is_wide();
        (self.bound_and_split(context, part, relaxation, progress), is_wide)
    }

    fn bound_and_split(
        &self,
        context: &Context,
        part: &Part,
        relaxation: Relaxation,
        progress: &mut Progress,
    ) -> Explored<Self> {
        let (_, prices) = &*self.inherited;
        let mut pricing = Pricing::new(context, relaxation, prices.clone(), self.is_root);
        pricing.run(progress);
        let bound = pricing.bound.max(self.bound);
        if bound >= context.cutoff(progress) || progress.limit().is_some() {
            return Explored::closed(bound);
        }

        let (kept, least_dropped) = pricing.promising(&part.candidates, progress);
        let floor = least_dropped.max(bound);
        let Some(candidates) = kept.consistent(context.problem, &context.ties) else {
            return Explored::closed(floor);
        };
        let part = Part { candidates, reserved: part.reserved.clone() };
        let decisions = branch(context, &part, &pricing.prices.budgets, &pricing.iterates);
        let inherited = Arc::new((part, pricing.prices));
        let child = |decision| Node { bound, inherited: Arc::clone(&inherited), decision, is_root: false };
        let children = match decisions {
            Some([first, second]) => vec![child(Some(first)), child(Some(second))],
            None => vec![child(None)],
        };
        Explored { children, floor }
    }
}
