//! A lower bound for factor graphs that are too wide to eliminate: ascent on the dual of the linear relaxation.
//!
//! Cost is shifted between each variable and its factors without changing any labelling's total, so the sum of the
//! parts' separate minima is always a bound. Sweeps go forwards and backwards. Each variable gathers what its factors
//! can spare and hands it to those that the sweep has yet to finish.

use opplace_arena::{Id, Lists};
use smallvec::{SmallVec, smallvec};

use super::candidates::Label;
use super::elimination::least;
use super::factors::{Factor, FactorGraph, Variable};

type Costs = SmallVec<[f64; 8]>;

/// A variable's place in a factor.
#[derive(Clone, Copy, Default)]
struct Link {
    factor: Factor,
    axis: u32,
    has_earlier: bool,
    has_later: bool,
}

pub struct Ascent {
    /// The variables with a choice, in the order of a forward sweep.
    order: Vec<Variable>,
    links: Lists<Variable, Link>,
    /// For each axis of each factor, the cost that has been shifted into the factor, by label.
    shifts: Lists<usize, f64>,
    /// What each variable keeps of its gathered cost.
    kept: Lists<Variable, f64>,
    /// The entries visited by one pair of sweeps.
    pub entries: u64,
}

impl Ascent {
    pub fn new(graph: &FactorGraph, op_count: usize) -> Self {
        // A tensor's variable comes just after the first of its ops.
        let mut rank: Vec<usize> = (0..graph.domains.len()).map(|variable| 2 * variable).collect();
        for (_, scope) in graph.scopes.entries() {
            if let &[holders, op] = scope
                && holders.index() >= op_count
            {
                rank[holders.index()] = rank[holders.index()].min(2 * op.index() + 1);
            }
        }
        let mut order: Vec<Variable> =
            (0..rank.len()).map(Variable::new).filter(|&variable| graph.domain(variable) > 1).collect();
        order.sort_by_key(|variable| rank[variable.index()]);
        let rank = &rank;
        let links = graph.scopes.entries().flat_map(|(factor, scope)| {
            scope.iter().zip(0..).map(move |(&variable, axis)| {
                let others = scope.iter().map(|other| rank[other.index()].cmp(&rank[variable.index()]));
                (
                    variable,
                    Link {
                        factor,
                        axis,
                        has_earlier: others.clone().any(|each| each.is_lt()),
                        has_later: others.clone().any(|each| each.is_gt()),
                    },
                )
            })
        });
        let zeros = |labels: usize| std::iter::repeat_n(0.0, labels);
        Self {
            order,
            links: Lists::from_pairs(graph.domains.len(), links),
            shifts: graph.scopes.items().iter().map(|&variable| zeros(graph.domain(variable))).collect(),
            kept: graph.domains.iter().map(|&labels| zeros(labels as usize)).collect(),
            entries: graph
                .scopes
                .entries()
                .map(|(factor, scope)| (3 * scope.len() * graph.range(factor).len()) as u64)
                .sum(),
        }
    }

    /// Sweeps forwards and back, and gives the bound. The values may differ from the last call's, but must forbid no
    /// less.
    pub fn improve(&mut self, graph: &FactorGraph) -> f64 {
        for position in 0..self.order.len() {
            self.update(graph, self.order[position], |link| link.has_later);
        }
        for position in (0..self.order.len()).rev() {
            self.update(graph, self.order[position], |link| link.has_earlier);
        }
        // The last variable to visit a factor took all that it could spare, which left it a minimum of zero.
        let constants = graph
            .scopes
            .entries()
            .filter(|(_, scope)| scope.is_empty())
            .map(|(factor, _)| graph.values[graph.range(factor).start]);
        constants.chain(self.order.iter().map(|&variable| least(&self.kept[variable]))).sum()
    }

    fn update(&mut self, graph: &FactorGraph, variable: Variable, is_ahead: impl Fn(&Link) -> bool) {
        let mut gathered: Costs = smallvec![0.0; graph.domain(variable)];
        let mut ahead = 0;
        let mut behind = 0;
        for link in &self.links[variable] {
            let spare = self.spare(graph, link, |_| None);
            for (total, spare) in gathered.iter_mut().zip(&spare) {
                *total += spare;
            }
            for (shift, spare) in self.shifts[slot(graph, link)].iter_mut().zip(&spare) {
                *shift = -spare;
            }
            ahead += usize::from(is_ahead(link));
            behind += usize::from(!is_ahead(link) && (link.has_earlier || link.has_later));
        }
        let share = 1.0 / ahead.max(behind).max(1) as f64;
        for link in &self.links[variable] {
            let share = if is_ahead(link) { share } else { 0.0 };
            for (shift, &total) in self.shifts[slot(graph, link)].iter_mut().zip(&gathered) {
                *shift = if total.is_finite() { *shift + share * total } else { total };
            }
        }
        let left = 1.0 - share * ahead as f64;
        for (kept, &total) in self.kept[variable].iter_mut().zip(&gathered) {
            *kept = if total.is_finite() { left * total } else { total };
        }
    }

    /// For each label of the link's variable, the factor's least value with the other variables' shifts added.
    /// Variables that are `decided` are held to their label.
    fn spare(&self, graph: &FactorGraph, link: &Link, decided: impl Fn(Variable) -> Option<Label>) -> Costs {
        let scope = &graph.scopes[link.factor];
        let table = &graph.values[graph.range(link.factor)];
        if scope.len() == 1 {
            return table.into();
        }
        // The shifts of the axes before the link's, summed over their joint labels, and likewise of those after.
        let first_slot = graph.scopes.range(link.factor).start;
        let joint = |axes: std::ops::Range<usize>| {
            axes.fold(smallvec![0.0], |sums: SmallVec<[f64; 16]>, axis| {
                let shifts = &self.shifts[first_slot + axis];
                let held = decided(scope[axis]);
                let shift = |(label, &shift): (usize, &f64)| {
                    if held.is_none_or(|held| usize::from(held) == label) { shift } else { f64::INFINITY }
                };
                let mut wider = SmallVec::new();
                for sum in sums.iter() {
                    wider.extend(shifts.iter().enumerate().map(|each| sum + shift(each)));
                }
                wider
            })
        };
        let axis = link.axis as usize;
        let before = joint(0..axis);
        let after = joint(axis + 1..scope.len());
        let mut spare: Costs = smallvec![f64::INFINITY; graph.domain(scope[axis])];
        let mut rows = table.chunks_exact(after.len());
        for outer in before {
            for (least, row) in spare.iter_mut().zip(rows.by_ref()) {
                *least = row
                    .iter()
                    .zip(&after)
                    .map(|(value, inner)| value + inner + outer)
                    .fold(*least, |a, b| if b < a { b } else { a });
            }
        }
        spare
    }

    /// Rounds the relaxation: each variable in turn takes its best label, given those before it.
    pub fn labels(&self, graph: &FactorGraph) -> Vec<Label> {
        let mut labels: Vec<Option<Label>> = vec![None; graph.domains.len()];
        for &variable in &self.order {
            let mut totals: Costs = smallvec![0.0; graph.domain(variable)];
            for link in &self.links[variable] {
                let spare = self.spare(graph, link, |other| labels[other.index()]);
                for (total, spare) in totals.iter_mut().zip(spare) {
                    *total += spare;
                }
            }
            let best = least(&totals);
            labels[variable.index()] = totals.iter().position(|&total| total == best).map(|label| label as Label);
        }
        labels.into_iter().map(Option::unwrap_or_default).collect()
    }
}

fn slot(graph: &FactorGraph, link: &Link) -> usize {
    graph.scopes.range(link.factor).start + link.axis as usize
}
