//! Chooses the order of elimination: always the variable whose table would be smallest.

use smallvec::SmallVec;

use crate::arena::{Id, Lists};
use crate::solve::factors::{FactorGraph, Variable};

/// Scores are logarithms of table sizes, in these steps per doubling.
const STEPS: f64 = 8.0;
/// No table may have more entries than two to this power.
const MAX_TABLE_BITS: usize = 22;
/// Longer lists of neighbours keep their eliminated ones, or a tensor with many readers would make this quadratic.
const SHORT_LIST: usize = 32;

pub struct Order {
    pub variables: Vec<Variable>,
    /// The neighbours that each has left when its turn comes.
    pub separators: Lists<usize, Variable>,
    pub entries: u64,
}

struct Graph {
    neighbours: Vec<SmallVec<[Variable; 6]>>,
    weights: Vec<u32>,
    scores: Vec<u32>,
}

impl Graph {
    fn join_all(&mut self, variables: &[Variable]) {
        for (position, &a) in variables.iter().enumerate() {
            variables[..position].iter().for_each(|&b| self.join(a, b));
        }
    }

    fn join(&mut self, a: Variable, b: Variable) {
        let (of_a, of_b) = (&self.neighbours[a.index()], &self.neighbours[b.index()]);
        if !if of_a.len() <= of_b.len() { of_a.contains(&b) } else { of_b.contains(&a) } {
            for (one, other) in [(a, b), (b, a)] {
                self.neighbours[one.index()].push(other);
                self.scores[one.index()] += self.weights[other.index()];
            }
        }
    }
}

/// `None` where the tables would have more than `max_entries` in all.
pub fn smallest_first(factors: &FactorGraph, max_entries: u64) -> Option<Order> {
    let count = factors.domains.len();
    let weight_of: Vec<u32> = (0..=256).map(|labels| (f64::from(labels).log2() * STEPS).round() as u32).collect();
    let weights: Vec<u32> = factors.domains.iter().map(|&labels| weight_of[labels as usize]).collect();
    let mut graph = Graph { neighbours: vec![SmallVec::new(); count], scores: weights.clone(), weights };
    factors.scopes.entries().for_each(|(_, scope)| graph.join_all(scope));
    // A stack for each score. An entry is stale once the variable's score has changed.
    let mut queue: Vec<Vec<Variable>> = vec![Vec::new(); MAX_TABLE_BITS * STEPS as usize];
    let mut is_done: Vec<bool> = factors.domains.iter().map(|&labels| labels == 1).collect();
    let open = (0..count).filter(|&variable| !is_done[variable]);
    let open_count = open.clone().count();
    open.rev().for_each(|variable| {
        queue.get_mut(graph.scores[variable] as usize).into_iter().for_each(|stack| stack.push(Variable::new(variable)))
    });
    let mut order = Order { variables: Vec::with_capacity(open_count), separators: Lists::default(), entries: 0 };
    let mut lowest = 0;
    while order.variables.len() < open_count {
        let Some(variable) = queue.get_mut(lowest)?.pop() else {
            lowest += 1;
            continue;
        };
        if is_done[variable.index()] || graph.scores[variable.index()] as usize != lowest {
            continue;
        }
        is_done[variable.index()] = true;
        let mut separator = std::mem::take(&mut graph.neighbours[variable.index()]);
        separator.retain(|other| !is_done[other.index()]);
        order.entries +=
            separator.iter().fold(factors.domain(variable), |size, &other| size * factors.domain(other)) as u64;
        if order.entries > max_entries {
            return None;
        }
        for other in separator.iter().map(|other| other.index()) {
            graph.scores[other] -= graph.weights[variable.index()];
            if graph.neighbours[other].len() <= SHORT_LIST {
                graph.neighbours[other].retain(|each| !is_done[each.index()]);
            }
        }
        graph.join_all(&separator);
        for &other in &separator {
            let score = graph.scores[other.index()] as usize;
            queue.get_mut(score).into_iter().for_each(|stack| stack.push(other));
            lowest = lowest.min(score);
        }
        order.variables.push(variable);
        order.separators.push(separator);
    }
    Some(order)
}
