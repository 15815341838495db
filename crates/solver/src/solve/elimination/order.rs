//! Chooses the order of elimination: always the variable that is cheapest to eliminate next.

use foldhash::HashSet;
use opplace_arena::{Id, Lists};
use smallvec::SmallVec;

use crate::solve::factors::{FactorGraph, Variable};

/// Sizes of tables are held as logarithms, in these steps per doubling.
const STEPS: u32 = 8;
/// A table must have fewer than two million entries.
const MAX_SIZE: u32 = 21 * STEPS;
/// Longer lists of neighbours keep their eliminated ones, or a tensor with many readers would make this quadratic.
const SHORT_LIST: usize = 32;

/// An order of elimination.
pub(crate) struct Order {
    pub variables: Vec<Variable>,
    /// The neighbours that each has left when its turn comes.
    pub separators: Lists<usize, Variable>,
    /// The size of all the tables that it takes.
    pub entries: u64,
}

/// Which variables share a table, as elimination goes on.
struct Adjacency {
    neighbours: Vec<SmallVec<[Variable; 6]>>,
    /// The entries of the lists that are not short, so that two long ones need no search.
    long_lists: HashSet<(Variable, Variable)>,
    /// The logarithm of each variable's number of labels.
    weights: Vec<u32>,
    /// The logarithm of the size of the table that eliminating each variable would take.
    sizes: Vec<u32>,
    is_done: Vec<bool>,
}

impl Adjacency {
    fn are_joined(&self, a: Variable, b: Variable) -> bool {
        let of_a = &self.neighbours[a.index()];
        let of_b = &self.neighbours[b.index()];
        let (shorter, other) = if of_a.len() <= of_b.len() { (of_a, b) } else { (of_b, a) };
        if shorter.len() <= SHORT_LIST { shorter.contains(&other) } else { self.long_lists.contains(&(a, b)) }
    }

    fn join_all(&mut self, variables: &[Variable]) {
        for (position, &a) in variables.iter().enumerate() {
            for &b in &variables[..position] {
                if !self.are_joined(a, b) {
                    self.add_neighbour(a, b);
                    self.add_neighbour(b, a);
                }
            }
        }
    }

    fn add_neighbour(&mut self, variable: Variable, neighbour: Variable) {
        let list = &mut self.neighbours[variable.index()];
        list.push(neighbour);
        if list.len() > SHORT_LIST {
            let unrecorded = if list.len() == SHORT_LIST + 1 { &list[..] } else { &[neighbour] };
            self.long_lists.extend(unrecorded.iter().map(|&each| (variable, each)));
        }
        self.sizes[variable.index()] += self.weights[neighbour.index()];
    }

    /// Gives the variable's neighbours, which are now all joined.
    fn eliminate(&mut self, variable: Variable) -> SmallVec<[Variable; 6]> {
        self.is_done[variable.index()] = true;
        let mut separator = std::mem::take(&mut self.neighbours[variable.index()]);
        separator.retain(|other| !self.is_done[other.index()]);
        for other in separator.iter().map(|other| other.index()) {
            self.sizes[other] -= self.weights[variable.index()];
            if self.neighbours[other].len() <= SHORT_LIST || self.sizes[other] < MAX_SIZE {
                self.neighbours[other].retain(|each| !self.is_done[each.index()]);
            }
        }
        self.join_all(&separator);
        separator
    }

    /// The size of the variable's table, plus a charge for each pair of neighbours that it would join. Going by size
    /// alone thins a ladder out everywhere at once, which doubles its width; the charge makes it go from one end.
    /// `None` if the table would be too large.
    fn score(&self, variable: Variable) -> Option<usize> {
        let size = self.sizes[variable.index()];
        if size >= MAX_SIZE {
            return None;
        }
        let neighbours = &self.neighbours[variable.index()];
        let mut new_pairs = 0;
        for (position, &a) in neighbours.iter().enumerate() {
            new_pairs += neighbours[..position].iter().filter(|&&b| !self.are_joined(a, b)).count();
        }
        Some(size as usize + STEPS as usize * new_pairs)
    }
}

/// A priority queue for scores that are small numbers: a stack of variables for each score.
struct Queue {
    stacks: Vec<Vec<Variable>>,
    /// An entry of a stack is stale unless the variable's score is still that one.
    scores: Vec<Option<u16>>,
    /// All the stacks below this one are empty.
    lowest: usize,
}

impl Queue {
    fn set(&mut self, variable: Variable, score: Option<usize>) {
        self.scores[variable.index()] = score.map(|score| score as u16);
        if let Some(score) = score {
            self.stacks.resize_with(self.stacks.len().max(score + 1), Vec::new);
            self.stacks[score].push(variable);
            self.lowest = self.lowest.min(score);
        }
    }

    /// The variable with the lowest score, and among equals the one whose score was set last.
    fn pop(&mut self) -> Option<Variable> {
        loop {
            let Some(variable) = self.stacks.get_mut(self.lowest)?.pop() else {
                self.lowest += 1;
                continue;
            };
            let score = &mut self.scores[variable.index()];
            if score.map(usize::from) == Some(self.lowest) {
                *score = None;
                return Some(variable);
            }
        }
    }
}

/// `None` where the tables would have more than `max_entries` in all.
pub(crate) fn cheapest_first(factors: &FactorGraph, max_entries: u64) -> Option<Order> {
    let count = factors.domains.len();
    let most_labels = factors.domains.iter().copied().max().unwrap_or(1);
    let weight_of: Vec<u32> =
        (0..=most_labels).map(|labels| (f64::from(labels).log2() * f64::from(STEPS)).round() as u32).collect();
    let weights: Vec<u32> = factors.domains.iter().map(|&labels| weight_of[labels as usize]).collect();
    let mut graph = Adjacency {
        neighbours: vec![SmallVec::new(); count],
        long_lists: HashSet::default(),
        sizes: weights.clone(),
        weights,
        is_done: vec![false; count],
    };
    for (_, scope) in factors.scopes.entries() {
        graph.join_all(scope);
    }
    let mut queue = Queue { stacks: Vec::new(), scores: vec![None; count], lowest: 0 };
    let open = (0..count).map(Variable::new).filter(|&variable| factors.domain(variable) > 1);
    for variable in open.clone().rev() {
        queue.set(variable, graph.score(variable));
    }
    let mut order =
        Order { variables: Vec::with_capacity(count), separators: Lists::with_capacity(count, 4 * count), entries: 0 };
    for _ in open {
        let variable = queue.pop()?;
        let mut separator = graph.eliminate(variable);
        // A regular layout makes more tables alike.
        separator.sort_unstable();
        order.entries +=
            separator.iter().fold(factors.domain(variable), |size, &other| size * factors.domain(other)) as u64;
        if order.entries > max_entries {
            return None;
        }
        for &other in &separator {
            queue.set(other, graph.score(other));
        }
        order.variables.push(variable);
        order.separators.push(separator);
    }
    Some(order)
}
