//! A lower bound for factor graphs that are too wide to eliminate: ascent on the dual of the linear relaxation.
//!
//! Cost is shifted between each variable and its factors without changing any labelling's total, so the sum of the
//! parts' separate minima is always a bound. Passes over the variables go forwards and backwards. Each variable gathers
//! what its factors can spare, and hands it to those whose other variables the pass has yet to reach.

use foldhash::HashMap;
use opplace_arena::{Id, Lists};

use super::candidates::Label;
use super::elimination::{least, lesser};
use super::factors::{Factor, FactorGraph, Variable};

/// A variable's place in a factor that has others too.
#[derive(Clone, Copy, Default)]
struct Incidence {
    factor: Factor,
    /// Where the factor's table starts among the values.
    table: u32,
    /// The list that has the offsets of the table's entries, label by label, and how many each label has.
    pattern: u32,
    per_label: u32,
    /// Whether the factor has a variable that comes before this one in a forward pass, and one that comes after it.
    has_earlier: bool,
    has_later: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// A forward pass over tables that are new or have changed, so that each may have cost to spare.
    First,
    Forward,
    Backward,
}

/// The cost as it has been shifted so far. It is kept from one solve to the next, which then starts near its best.
pub(crate) struct Ascent {
    /// The variables with a choice, in the order of a forward pass.
    order: Vec<Variable>,
    incidences: Lists<Variable, Incidence>,
    patterns: Lists<usize, u32>,
    /// The graph's values as they were last seen, and the tables after all shifts.
    seen: Vec<f64>,
    tables: Vec<f64>,
    /// What each variable keeps, which includes the factors that it alone is in.
    kept: Lists<Variable, f64>,
    /// What each factor of the variable in hand has given up, label by label.
    taken: Vec<f64>,
    is_fresh: bool,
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
        let mut patterns = Lists::<usize, u32>::default();
        let mut known_patterns = HashMap::default();
        let mut entries = 0;
        for (factor, scope) in graph.scopes.entries().filter(|(_, scope)| scope.len() > 1) {
            let range = graph.range(factor);
            entries += (scope.len() * range.len()) as u64;
            let mut stride = range.len();
            for &variable in scope {
                let labels = graph.domain(variable);
                stride /= labels;
                let pattern = *known_patterns.entry((range.len(), labels, stride)).or_insert_with(|| {
                    let mut offsets: Vec<u32> = (0..range.len() as u32).collect();
                    offsets.sort_by_key(|&offset| offset as usize / stride % labels);
                    patterns.push(offsets) as u32
                });
                let incidence = Incidence {
                    factor,
                    table: range.start as u32,
                    pattern,
                    per_label: (range.len() / labels) as u32,
                    has_earlier: scope.iter().any(|&other| rank(other) < rank(variable)),
                    has_later: scope.iter().any(|&other| rank(other) > rank(variable)),
                };
                incidences.push((variable, incidence));
            }
        }
        Self {
            order,
            incidences: Lists::from_pairs(graph.domains.len(), incidences.iter().copied()),
            patterns,
            seen: vec![0.0; graph.values.len()],
            tables: vec![0.0; graph.values.len()],
            kept: graph.domains.iter().map(|&labels| std::iter::repeat_n(0.0, labels as usize)).collect(),
            taken: Vec::new(),
            is_fresh: true,
            entries,
        }
    }

    /// Takes over the graph's values. They may differ from the last call's, but must forbid no less.
    pub(crate) fn load(&mut self, graph: &FactorGraph) {
        if self.seen == graph.values {
            return;
        }
        for (factor, scope) in graph.scopes.entries() {
            let range = graph.range(factor);
            let shifted = match scope {
                &[only] => &mut self.kept[only],
                _ => &mut self.tables[range.clone()],
            };
            for ((shifted, &old), &new) in shifted.iter_mut().zip(&self.seen[range.clone()]).zip(&graph.values[range]) {
                if new != old {
                    *shifted += new - old;
                }
            }
        }
        self.seen.copy_from_slice(&graph.values);
        self.is_fresh = true;
    }

    /// Makes one pass forwards and one back, and gives the bound.
    pub(crate) fn improve(&mut self, graph: &FactorGraph) -> f64 {
        let forward = if std::mem::take(&mut self.is_fresh) { Pass::First } else { Pass::Forward };
        for position in 0..self.order.len() {
            self.update(self.order[position], forward);
        }
        for position in (0..self.order.len()).rev() {
            self.update(self.order[position], Pass::Backward);
        }
        // The last variable to visit a factor took all that it could spare, which left it a minimum of zero. So the
        // bound is in what the variables keep, and in the factors that have no variable.
        let constants = graph.scopes.entries().filter(|(_, scope)| scope.is_empty());
        let constants = constants.map(|(factor, _)| graph.values[graph.range(factor).start]);
        constants.chain(self.order.iter().map(|&variable| least(&self.kept[variable]))).sum()
    }

    /// Gathers cost from a variable's factors, and hands equal shares of it to those that are ahead. A factor with no
    /// variable behind has nothing to spare: this one emptied it in the pass before.
    fn update(&mut self, variable: Variable, pass: Pass) {
        let is_ahead = |each: &Incidence| if pass == Pass::Backward { each.has_earlier } else { each.has_later };
        let is_behind = |each: &Incidence| if pass == Pass::Backward { each.has_later } else { each.has_earlier };
        let gathered = &mut self.kept[variable];
        let incidences = &self.incidences[variable];
        self.taken.clear();
        self.taken.resize(incidences.len() * gathered.len(), 0.0);
        let mut ahead = 0;
        for (incidence, taken) in incidences.iter().zip(self.taken.chunks_exact_mut(gathered.len())) {
            ahead += usize::from(is_ahead(incidence));
            if pass == Pass::First || is_behind(incidence) {
                let table = &self.tables[incidence.table as usize..];
                let rows = self.patterns[incidence.pattern as usize].chunks_exact(incidence.per_label as usize);
                for ((row, taken), total) in rows.zip(taken).zip(gathered.iter_mut()) {
                    *taken = row.iter().fold(f64::INFINITY, |least, &offset| lesser(least, table[offset as usize]));
                    *total += *taken;
                }
            }
        }

        // Where more factors lie behind than ahead, the variable keeps the rest for the pass in the other direction.
        let share = 1.0 / usize::max(ahead, incidences.len() - ahead).max(1) as f64;
        for (incidence, taken) in incidences.iter().zip(self.taken.chunks_exact(gathered.len())) {
            let share = if is_ahead(incidence) { share } else { 0.0 };
            let table = &mut self.tables[incidence.table as usize..];
            let rows = self.patterns[incidence.pattern as usize].chunks_exact(incidence.per_label as usize);
            for ((row, taken), &total) in rows.zip(taken).zip(gathered.iter()) {
                let change = if total.is_finite() { share * total - taken } else { total };
                for &offset in row {
                    table[offset as usize] += change;
                }
            }
        }
        let left = 1.0 - share * ahead as f64;
        for total in gathered.iter_mut().filter(|total| total.is_finite()) {
            *total *= left;
        }
    }

    /// Rounds the relaxation: each variable in turn takes its best label, given those before it.
    pub(crate) fn labels(&self, graph: &FactorGraph) -> Vec<Label> {
        let mut labels: Vec<Option<Label>> = vec![None; graph.domains.len()];
        let mut totals = Vec::new();
        let mut offsets = Vec::new();
        for &variable in &self.order {
            totals.clear();
            totals.extend_from_slice(&self.kept[variable]);
            for incidence in self.incidences[variable].iter().filter(|each| each.has_earlier) {
                // The entries of the variable's first label that agree with the labels so far.
                offsets.clear();
                offsets.push(incidence.table as usize);
                let mut stride = 1;
                let mut own_stride = 0;
                for &other in graph.scopes[incidence.factor].iter().rev() {
                    if other == variable {
                        own_stride = stride;
                    } else if let Some(label) = labels[other.index()] {
                        for offset in &mut offsets {
                            *offset += usize::from(label) * stride;
                        }
                    } else {
                        let known = offsets.len();
                        for label in 1..graph.domain(other) {
                            for place in 0..known {
                                offsets.push(offsets[place] + label * stride);
                            }
                        }
                    }
                    stride *= graph.domain(other);
                }
                for (label, total) in totals.iter_mut().enumerate() {
                    *total += offsets
                        .iter()
                        .map(|offset| self.tables[offset + label * own_stride])
                        .fold(f64::INFINITY, lesser);
                }
            }
            let best = least(&totals);
            labels[variable.index()] = totals.iter().position(|&total| total == best).map(|label| label as Label);
        }
        labels.into_iter().map(Option::unwrap_or_default).collect()
    }
}
