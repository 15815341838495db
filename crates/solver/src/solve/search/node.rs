//! One node of the search: some candidates, whose bound is raised before they are split in two.

use std::sync::Arc;

use super::Context;
use super::bounding::Bounding;
use super::branching::{Decision, branch};
use super::relaxation::{Multipliers, Relaxation};
use crate::solve::candidates::Candidates;
use crate::solve::frontier::{Explored, OpenNode};
use crate::solve::progress::Progress;

/// What a node has narrowed the problem to.
#[derive(Clone)]
pub(crate) struct Restriction {
    pub candidates: Candidates,
    /// For each budget, the bytes of activations that are sure to be alive at some time.
    pub reserved: Vec<f64>,
}

impl Restriction {
    /// That of the root, which has all the candidates and reserves nothing.
    pub(crate) fn none(context: &Context, candidates: Candidates) -> Self {
        Self { candidates, reserved: vec![0.0; context.limits.budgets.len()] }
    }
}

/// What a node leaves to its children, which share it.
struct Inheritance {
    restriction: Restriction,
    /// Those that gave the node its best bound.
    multipliers: Multipliers,
}

pub(crate) struct Node {
    bound: f64,
    inherited: Arc<Inheritance>,
    /// How the node narrows what it inherits. It is applied only once the node is explored, which saves memory.
    decision: Option<Decision>,
    is_root: bool,
}

impl OpenNode for Node {
    fn bound(&self) -> f64 {
        self.bound
    }
}

impl Node {
    pub(crate) fn root(context: &Context, candidates: Candidates) -> Self {
        let multipliers = Multipliers::none(&context.limits);
        let restriction = Restriction::none(context, candidates);
        Self {
            bound: 0.0,
            inherited: Arc::new(Inheritance { restriction, multipliers }),
            decision: None,
            is_root: true,
        }
    }

    /// The most that an open node takes. It may be the last to hold what it has inherited.
    pub(crate) fn bytes(context: &Context, candidates: &Candidates) -> usize {
        size_of::<Self>() + size_of_val(candidates.0.items()) + Multipliers::bytes(&context.limits)
    }

    /// Raises the node's bound, and splits it unless that closes it. Also says whether its graph was too wide to
    /// eliminate.
    pub(crate) fn explore(self, context: &Context, progress: &mut Progress) -> (Explored<Self>, bool) {
        let inherited = &self.inherited.restriction;
        let narrowed;
        let restriction = match &self.decision {
            None => inherited,
            Some(decision) => {
                let Some(applied) = decision.apply(context, inherited) else {
                    return (Explored::closed(f64::INFINITY), false);
                };
                narrowed = applied;
                &narrowed
            }
        };
        let choices = restriction.candidates.0.items();
        if choices.len() == context.problem.op_count() {
            // Each op has one candidate left.
            let least = context.try_choices(&choices.iter().copied().collect(), progress);
            return (Explored::closed(least.max(self.bound)), false);
        }
        let relaxation = Relaxation::new(context, restriction);
        let is_wide = relaxation.is_wide();
        (self.bound_and_split(context, restriction, relaxation, progress), is_wide)
    }

    fn bound_and_split(
        &self,
        context: &Context,
        restriction: &Restriction,
        relaxation: Relaxation,
        progress: &mut Progress,
    ) -> Explored<Self> {
        let multipliers = self.inherited.multipliers.clone();
        let mut bounding = Bounding::new(context, relaxation, multipliers, self.is_root);
        bounding.run(progress);
        let bound = bounding.bound.max(self.bound);
        if bound >= context.cutoff(progress) || progress.limit().is_some() {
            return Explored::closed(bound);
        }

        let (kept, least_dropped) = bounding.promising(&restriction.candidates, progress);
        let floor = least_dropped.max(bound);
        let Some(candidates) = kept.consistent(context.problem, &context.ties) else {
            return Explored::closed(floor);
        };
        let restriction = Restriction { candidates, reserved: restriction.reserved.clone() };
        let decisions = branch(context, &restriction, &bounding.multipliers.budgets, &bounding.iterates);
        let inherited = Arc::new(Inheritance { restriction, multipliers: bounding.multipliers });
        let child = |decision| Node { bound, inherited: Arc::clone(&inherited), decision, is_root: false };
        let children = match decisions {
            Some([first, second]) => vec![child(Some(first)), child(Some(second))],
            None => vec![child(None)],
        };
        Explored { children, floor }
    }
}
