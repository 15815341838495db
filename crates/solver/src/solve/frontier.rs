//! Branch and bound over a frontier: the nodes that are still to be explored, and the bound that they leave.
//!
//! Every search that keeps open nodes keeps them here, so this is the one place that orders them and limits their
//! memory. The searches that undo their steps in place hold a single path, and need no frontier.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;
use rayon::prelude::*;

use super::progress::Progress;

/// A part of a problem that is still to be searched.
pub(crate) trait OpenNode {
    /// Nothing within the node costs less.
    fn bound(&self) -> f64;

    /// Deeper nodes are explored first, whatever their bound. A search that has no use for a quick first answer leaves
    /// this at zero, and so goes best first.
    fn depth(&self) -> usize {
        0
    }
}

/// What exploring a node leaves of it.
pub(crate) struct Explored<N> {
    pub children: Vec<N>,
    /// A bound on all of the node that the children do not cover.
    pub floor: f64,
}

impl<N> Explored<N> {
    /// The node needs no closer look, and nothing in it costs less than `floor`.
    pub(crate) fn closed(floor: f64) -> Self {
        Self { children: Vec::new(), floor }
    }
}

/// The bytes that one node takes while it is open, and while it is being explored.
#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    pub open: usize,
    pub explored: usize,
}

/// Orders the nodes: the deepest first, then the lowest bound, and among equals the newest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Priority {
    depth: Reverse<usize>,
    bound: OrderedFloat<f64>,
    number: Reverse<usize>,
}

/// The open nodes of one search.
pub(crate) struct Frontier<N> {
    open: BTreeMap<Priority, N>,
    /// How many nodes have ever been pushed.
    pushed: usize,
    /// The least bound of all that has been closed.
    floor: f64,
}

impl<N: OpenNode> Frontier<N> {
    pub(crate) fn new() -> Self {
        Self { open: BTreeMap::new(), pushed: 0, floor: f64::INFINITY }
    }

    pub(crate) fn push(&mut self, node: N) {
        self.pushed += 1;
        let priority =
            Priority { depth: Reverse(node.depth()), bound: OrderedFloat(node.bound()), number: Reverse(self.pushed) };
        self.open.insert(priority, node);
    }

    pub(crate) fn pushed(&self) -> usize {
        self.pushed
    }

    pub(crate) fn add(&mut self, explored: Explored<N>) {
        self.floor = self.floor.min(explored.floor);
        for child in explored.children {
            self.push(child);
        }
    }

    /// The next node to explore.
    pub(crate) fn pop(&mut self) -> Option<N> {
        self.open.pop_first().map(|(_, node)| node)
    }

    /// Nothing that is open or has been closed costs less.
    pub(crate) fn bound(&self) -> f64 {
        let mut bound = self.floor;
        for priority in self.open.keys() {
            bound = bound.min(priority.bound.0);
            // The nodes of depth zero come last, by rising bound.
            if priority.depth.0 == 0 {
                break;
            }
        }
        bound
    }

    /// Takes up to `count` nodes, for as long as the next has a bound below `cutoff`.
    fn pop_batch(&mut self, count: usize, cutoff: f64) -> Vec<N> {
        let mut batch = Vec::new();
        while batch.len() < count
            && self.open.first_key_value().is_some_and(|(next, _)| next.bound.0 < cutoff)
            && let Some(node) = self.pop()
        {
            batch.push(node);
        }
        batch
    }
}

impl<N: OpenNode + Send> Frontier<N> {
    /// Explores nodes and raises the bound of `progress`, until it is settled, no node could improve on it, or the
    /// nodes would take more memory than it allows. Says whether any node was explored.
    ///
    /// `batch` nodes are explored side by side, whatever the number of threads, so that the result does not depend on
    /// it. A node whose bound reaches `ceiling` is known to hold no legal placement.
    pub(crate) fn search(
        &mut self,
        batch: usize,
        ceiling: f64,
        footprint: Footprint,
        progress: &mut Progress,
        explore: impl Fn(N, &mut Progress) -> Explored<N> + Sync,
    ) -> bool {
        let mut has_explored = false;
        while !self.open.is_empty() && !progress.is_settled() {
            if !progress.has_room_for(batch * footprint.explored + self.open.len() * footprint.open) {
                break;
            }
            let nodes = self.pop_batch(batch, progress.cutoff().min(ceiling));
            if nodes.is_empty() {
                break;
            }
            let explore_apart = |node: N| {
                let mut copy = progress.clone();
                (explore(node, &mut copy), copy)
            };
            let results: Vec<_> = nodes.into_par_iter().map(explore_apart).collect();
            let work_before = progress.work;
            for (explored, copy) in results {
                progress.work += copy.work - work_before;
                progress.absorb(copy);
                self.add(explored);
            }
            progress.raise_bound(self.bound());
            has_explored = true;
        }
        has_explored
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq)]
    struct Node {
        name: char,
        depth: usize,
        bound: f64,
    }

    impl OpenNode for Node {
        fn bound(&self) -> f64 {
            self.bound
        }

        fn depth(&self) -> usize {
            self.depth
        }
    }

    fn frontier() -> Frontier<Node> {
        let mut frontier = Frontier::new();
        for (name, depth, bound) in [('a', 0, 2.0), ('b', 0, 1.0), ('c', 1, 5.0), ('d', 0, 2.0)] {
            frontier.push(Node { name, depth, bound });
        }
        frontier
    }

    #[test]
    fn nodes_come_deepest_then_cheapest_then_newest_and_the_bound_covers_them_all() {
        let mut frontier = frontier();
        frontier.add(Explored::closed(1.5));
        for (name, bound) in [('c', 1.0), ('b', 1.0), ('d', 1.5), ('a', 1.5)] {
            assert_eq!(frontier.bound(), bound);
            assert_eq!(frontier.pop().unwrap().name, name);
        }
    }
}
