//! The least energy under a limit on latency, by branch and bound.
//!
//! Each node keeps one placement on either side of the limit. The multiplier at which those two cost the same gives a
//! bound, and perhaps a better placement for one side. When it gives none, the node is split on an op where they
//! differ.

use super::{Blend, Point, Probe, multiplier_between, probe};
use crate::problem::{Choice, OpIndex, Problem, ties};
use crate::solve::TOLERANCE;
use crate::solve::candidates::Candidates;
use crate::solve::frontier::{Explored, Footprint, Frontier, OpenNode};
use crate::solve::progress::Progress;
use crate::solve::sequence::each_grouping;

/// On a graph of up to this many ops, this share of the time limit goes on the exact optimum, whatever the gap.
const SMALL_GRAPH: usize = 100;
const EXACT_SHARE: f64 = 0.03;
/// The bytes for each op of an open node, which has its candidates and two placements, and of the solves within one.
const OPEN_BYTES_PER_OP: usize = 100;
const SOLVING_BYTES_PER_OP: usize = 1_000;
/// Nodes are explored one at a time, since the solves within one use the threads themselves.
const BATCH: usize = 1;

/// Gives the names of the methods that it used.
pub(crate) fn run(problem: &Problem, candidates: &Candidates, limit: f64, progress: &mut Progress) -> String {
    progress.exact_until = if problem.op_count() <= SMALL_GRAPH { progress.allowance(EXACT_SHARE) } else { 0 };
    let limited = LimitedEnergy { problem, limit: limit * (1.0 + TOLERANCE) };
    let mut frontier = Frontier::new();
    let footprint =
        Footprint { open: OPEN_BYTES_PER_OP * problem.op_count(), explored: SOLVING_BYTES_PER_OP * problem.op_count() };
    frontier.push(Node { candidates: candidates.clone(), bound: 0.0, fast: None, frugal: None });
    frontier.search(BATCH, f64::INFINITY, footprint, progress, |node, progress| limited.explore(node, progress));
    if frontier.pushed() > 1 { "a price on time, branch and bound".into() } else { "a price on time".into() }
}

struct Node {
    candidates: Candidates,
    bound: f64,
    /// The best placement known among the candidates that is within the limit.
    fast: Option<Point>,
    /// The best known that is over the limit.
    frugal: Option<Point>,
}

impl OpenNode for Node {
    fn bound(&self) -> f64 {
        self.bound
    }
}

struct LimitedEnergy<'a> {
    problem: &'a Problem,
    limit: f64,
}

impl LimitedEnergy<'_> {
    /// Raises the node's bound, and splits it unless that closes it.
    fn explore(&self, mut node: Node, progress: &mut Progress) -> Explored<Node> {
        if node.frugal.is_none() {
            self.improve(&mut node, Blend::ONLY_ENERGY, progress);
        }
        if node.fast.is_none() && node.bound < progress.cutoff() {
            self.improve(&mut node, Blend::ONLY_TIME, progress);
        }
        while node.bound < progress.cutoff()
            && progress.limit().is_none()
            && let (Some(fast), Some(frugal)) = (&node.fast, &node.frugal)
        {
            let blend = Blend::with_multiplier(multiplier_between(fast, frugal));
            if !self.improve(&mut node, blend, progress) {
                break;
            }
        }
        if node.bound < progress.cutoff() { self.split(&node, progress) } else { Explored::closed(node.bound) }
    }

    /// Solves the node at one blend, and raises its bound. Says whether that gave a better point for either side.
    fn improve(&self, node: &mut Node, blend: Blend, progress: &mut Progress) -> bool {
        let Probe { point, bound } = probe(self.problem, &node.candidates, blend, progress);
        let refunded = bound - blend.time * self.limit;
        let is_all_too_slow = blend.energy == 0.0 && refunded > 0.0;
        node.bound = if is_all_too_slow { f64::INFINITY } else { node.bound.max(refunded) };

        let Some(point) = point else { return false };
        progress.offer(point.placement.clone());
        let side = if point.latency <= self.limit { &mut node.fast } else { &mut node.frugal };
        let is_better = side.as_ref().is_none_or(|old| blend.energy > 0.0 && point.is_below(old, blend.time));
        if is_better {
            *side = Some(point);
        }
        is_better
    }

    fn split(&self, node: &Node, progress: &mut Progress) -> Explored<Node> {
        let problem = self.problem;
        let candidates = &node.candidates;
        let Some(op) = self.op_to_split_on(node) else {
            // Only the grouping is left to choose.
            let choices = problem.ops().map(|op| candidates[op][0]).collect();
            let has_tried_all = each_grouping(problem, choices, |placement| progress.offer(placement));
            return Explored::closed(if has_tried_all { node.bound.max(progress.cost()) } else { node.bound });
        };
        let contested = node.fast.as_ref().map_or(candidates[op][0], |fast| fast.placement.choices[op]);
        let ties = ties(problem);
        let mut children = Vec::new();
        // One child forbids the contested choice, and the other forces it.
        for is_forced in [false, true] {
            let allows = |choice: &Choice| (*choice == contested) == is_forced;
            let inherit =
                |point: &Option<Point>| point.as_ref().filter(|each| allows(&each.placement.choices[op])).cloned();
            let narrowed = candidates.retain(|each, _, choice| each != op || allows(choice));
            if let Some(candidates) = narrowed.consistent(problem, &ties) {
                let fast = inherit(&node.fast);
                let frugal = inherit(&node.frugal);
                children.push(Node { candidates, bound: node.bound, fast, frugal });
            }
        }
        Explored { children, floor: f64::INFINITY }
    }

    /// The middle one of the ops on which the node's two placements differ, or else any op that still has a choice.
    fn op_to_split_on(&self, node: &Node) -> Option<OpIndex> {
        if let (Some(fast), Some(frugal)) = (&node.fast, &node.frugal) {
            let differs = |&op: &OpIndex| fast.placement.choices[op] != frugal.placement.choices[op];
            let differing: Vec<OpIndex> = self.problem.ops().filter(differs).collect();
            if !differing.is_empty() {
                return Some(differing[differing.len() / 2]);
            }
        }
        self.problem.ops().find(|&op| node.candidates[op].len() > 1)
    }
}
