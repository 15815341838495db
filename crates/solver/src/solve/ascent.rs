//! A lower bound for factor graphs that are too wide to eliminate: ascent on the dual of the linear relaxation.
//!
//! Cost is shifted between each variable and its factors without changing any labelling's total, so the sum of the
//! parts' separate minima is always a bound. Passes over the variables go forwards and backwards. Each variable gathers
//! what its factors can spare, and hands it to those whose other variables the pass has yet to reach.

use std::ops::Range;

use opplace_arena::{Id, Lists};
use smallvec::{SmallVec, smallvec};

use super::candidates::Label;
use super::elimination::{least, lesser};
use super::factors::{Factor, FactorGraph, Variable};

/// A cost for each label of one variable.
type Costs = SmallVec<[f64; 8]>;

/// The work of visiting one entry of a table for one of its variables, forwards and back.
const WORK_PER_ENTRY: usize = 3;

/// A variable's place in a factor.
#[derive(Clone, Copy, Default)]
struct Incidence {
    factor: Factor,
    /// The variable's position among those of the factor.
    axis: u32,
    /// Whether the factor has a variable that comes before this one in a forward pass, and one that comes after it.
    has_earlier: bool,
    has_later: bool,
}

/// The cost that has been shifted so far. It is kept from one solve to the next, which then starts near its best.
pub(crate) struct Ascent {
    /// The variables with a choice, in the order of a forward pass.
    order: Vec<Variable>,
    incidences: Lists<Variable, Incidence>,
    /// For each axis of each factor, the cost that has been shifted into the factor, by label.
    shifts: Lists<usize, f64>,
    /// What each variable keeps of its gathered cost.
    kept: Lists<Variable, f64>,
    /// The work of one pass forwards and one back.
    pub entries: u64,
}

impl Ascent {
    pub(crate) fn new(graph: &FactorGraph, op_count: usize) -> Self {
        // The ops keep their order, at the even ranks. A tensor's variable comes just after the first of its ops.
        let mut ranks: Vec<usize> = (0..graph.domains.len()).map(|variable| 2 * variable).collect();
        for (_, scope) in graph.scopes.entries() {
            if let &[holders, op] = scope
                && holders.index() >= op_count
            {
                ranks[holders.index()] = ranks[holders.index()].min(2 * op.index() + 1);
            }
        }
        let rank = |variable: Variable| ranks[variable.index()];
        let mut order: Vec<Variable> =
            (0..ranks.len()).map(Variable::new).filter(|&variable| graph.domain(variable) > 1).collect();
        order.sort_by_key(|&variable| rank(variable));

        let mut incidences = Vec::with_capacity(graph.scopes.items().len());
        let mut entries = 0;
        for (factor, scope) in graph.scopes.entries() {
            entries += (WORK_PER_ENTRY * scope.len() * graph.range(factor).len()) as u64;
            for (&variable, axis) in scope.iter().zip(0..) {
                let has_earlier = scope.iter().any(|&other| rank(other) < rank(variable));
                let has_later = scope.iter().any(|&other| rank(other) > rank(variable));
                incidences.push((variable, Incidence { factor, axis, has_earlier, has_later }));
            }
        }
        let zeros = |labels: usize| std::iter::repeat_n(0.0, labels);
        Self {
            order,
            incidences: Lists::from_pairs(graph.domains.len(), incidences.iter().copied()),
            shifts: graph.scopes.items().iter().map(|&variable| zeros(graph.domain(variable))).collect(),
            kept: graph.domains.iter().map(|&labels| zeros(labels as usize)).collect(),
            entries,
        }
    }

    /// Makes one pass forwards and one back, and gives the bound. The values may differ from the last call's, but must
    /// forbid no less.
    pub(crate) fn improve(&mut self, graph: &FactorGraph) -> f64 {
        for position in 0..self.order.len() {
            self.update(graph, self.order[position], |incidence| incidence.has_later);
        }
        for position in (0..self.order.len()).rev() {
            self.update(graph, self.order[position], |incidence| incidence.has_earlier);
        }
        // The last variable to visit a factor took all that it could spare, which left it a minimum of zero. So the
        // bound is in what the variables keep, and in the factors that have no variable.
        let constants = graph
            .scopes
            .entries()
            .filter(|(_, scope)| scope.is_empty())
            .map(|(factor, _)| graph.values[graph.range(factor).start]);
        constants.chain(self.order.iter().map(|&variable| least(&self.kept[variable]))).sum()
    }

    /// Gathers cost from all of a variable's factors, and hands equal shares of it to those that are ahead.
    fn update(&mut self, graph: &FactorGraph, variable: Variable, is_ahead: impl Fn(&Incidence) -> bool) {
        let mut gathered: Costs = smallvec![0.0; graph.domain(variable)];
        let mut ahead = 0;
        let mut behind = 0;
        for incidence in &self.incidences[variable] {
            let spare = self.spare(graph, incidence, |_| None);
            for (total, spare) in gathered.iter_mut().zip(&spare) {
                *total += spare;
            }
            for (shift, spare) in self.shifts[slot(graph, incidence)].iter_mut().zip(&spare) {
                *shift = -spare;
            }
            if is_ahead(incidence) {
                ahead += 1;
            } else if incidence.has_earlier || incidence.has_later {
                behind += 1;
            }
        }
        // Where more factors lie behind than ahead, the variable keeps the rest for the pass in the other direction.
        let share = 1.0 / usize::max(ahead, behind).max(1) as f64;
        for incidence in &self.incidences[variable] {
            let share = if is_ahead(incidence) { share } else { 0.0 };
            for (shift, &total) in self.shifts[slot(graph, incidence)].iter_mut().zip(&gathered) {
                *shift = if total.is_finite() { *shift + share * total } else { total };
            }
        }
        let left = 1.0 - share * ahead as f64;
        for (kept, &total) in self.kept[variable].iter_mut().zip(&gathered) {
            *kept = if total.is_finite() { left * total } else { total };
        }
    }

    /// For each label of the incidence's variable, the factor's least value with the other variables' shifts added.
    /// Variables that are `decided` are held to their label.
    fn spare(&self, graph: &FactorGraph, incidence: &Incidence, decided: impl Fn(Variable) -> Option<Label>) -> Costs {
        let scope = &graph.scopes[incidence.factor];
        let table = &graph.values[graph.range(incidence.factor)];
        if scope.len() == 1 {
            return table.into();
        }
        let axis = incidence.axis as usize;
        let before = self.joint_shifts(graph, incidence.factor, 0..axis, &decided);
        let after = self.joint_shifts(graph, incidence.factor, axis + 1..scope.len(), &decided);
        let mut spare: Costs = smallvec![f64::INFINITY; graph.domain(scope[axis])];
        let mut rows = table.chunks_exact(after.len());
        for outer in before {
            for (least, row) in spare.iter_mut().zip(rows.by_ref()) {
                let totals = row.iter().zip(&after).map(|(value, inner)| value + inner + outer);
                *least = totals.fold(*least, lesser);
            }
        }
        spare
    }

    /// The sum of the shifts of some of a factor's axes, for each of their joint labellings.
    #[inline]
    fn joint_shifts(
        &self,
        graph: &FactorGraph,
        factor: Factor,
        axes: Range<usize>,
        decided: impl Fn(Variable) -> Option<Label>,
    ) -> SmallVec<[f64; 16]> {
        let first_slot = graph.scopes.range(factor).start;
        let mut sums: SmallVec<[f64; 16]> = smallvec![0.0];
        for axis in axes {
            let shifts = &self.shifts[first_slot + axis];
            let held = decided(graph.scopes[factor][axis]);
            let allowed = |(label, &shift): (usize, &f64)| {
                if held.is_none_or(|held| usize::from(held) == label) { shift } else { f64::INFINITY }
            };
            let mut wider = SmallVec::new();
            for sum in &sums {
                wider.extend(shifts.iter().enumerate().map(|each| sum + allowed(each)));
            }
            sums = wider;
        }
        sums
    }

    /// Rounds the relaxation: each variable in turn takes its best label, given those before it.
    pub(crate) fn labels(&self, graph: &FactorGraph) -> Vec<Label> {
        let mut labels: Vec<Option<Label>> = vec![None; graph.domains.len()];
        for &variable in &self.order {
            let mut totals: Costs = smallvec![0.0; graph.domain(variable)];
            for incidence in &self.incidences[variable] {
                let spare = self.spare(graph, incidence, |other| labels[other.index()]);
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

/// Where the shifts of an incidence are.
fn slot(graph: &FactorGraph, incidence: &Incidence) -> usize {
    graph.scopes.range(incidence.factor).start + incidence.axis as usize
}
