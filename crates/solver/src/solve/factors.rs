//! The cost of a placement without its limits, as a sum of small tables.
//!
//! There is a variable for each op, whose labels are its candidates. A tensor with few readers is one table over its
//! producer and readers. One with more would join them all in a clique, so it gets a variable of its own, the set of
//! sites that hold it, and each of its ops meets only that. Ops that devices run as one get a variable in the same way,
//! which says where they do so.

use std::ops::Range;

use opplace_arena::{Id, Lists, id};
use smallvec::{SmallVec, smallvec};

use super::candidates::Candidates;
use crate::problem::{Choice, Kernel, OpIndex, Problem, Site, Tensor, TensorId};

id!(
    /// An op's variable has the op's own number.
    Variable
);
id!(
    /// The first factors are the ops' own costs, by the op's number.
    Factor
);

/// A tensor is a plain table up to this many readers that have a choice.
const MAX_TABLE_READERS: usize = 3;
/// The labels of a tensor's variable are sets of sites, and must fit a byte.
const MAX_SITES: usize = 8;
/// The most entries of one tensor's table. A larger one would alone make elimination too wide.
const MAX_TABLE: usize = 1024;
/// How many values are reserved for each op. Most tensors have one or two readers with three choices each.
const VALUES_PER_OP: usize = 32;

/// Variables that each take one of a few labels, and *factors*: tables that give a cost for the labels of some of them.
#[derive(Default)]
pub(crate) struct FactorGraph {
    /// How many labels each variable has.
    pub domains: Vec<u32>,
    /// Each factor's variables, less those with a single label.
    pub scopes: Lists<Factor, Variable>,
    /// Each factor's table, with its last variable running fastest. Infinity forbids. A search adds its multipliers to
    /// these in place, and elimination keeps its messages after them.
    pub values: Vec<f64>,
    /// Whether some tensor's tables only bound its cost from below.
    pub is_loose: bool,
    /// Where each table ends.
    ends: Vec<u32>,
}

type Sites = SmallVec<[Site; 8]>;

impl FactorGraph {
    pub(crate) fn new(problem: &Problem, candidates: &Candidates) -> Self {
        let mut graph =
            Self { domains: problem.ops().map(|op| candidates[op].len() as u32).collect(), ..Self::default() };
        // Growing a large table means copying it.
        graph.values.reserve(VALUES_PER_OP * problem.op_count());
        for op in problem.ops() {
            graph.add([variable(op)], candidates[op].iter().map(|choice| choice.cost));
        }
        for id in problem.tensors.ids() {
            TensorTerm::new(problem, candidates, id).add_to(&mut graph);
        }
        for alike in problem.kernels.chunk_by(|a, b| a.ops().eq(b.ops())) {
            graph.add_kernels(candidates, alike);
        }
        for [a, b] in problem.colocations.iter().flat_map(|group| group.array_windows()) {
            graph.add_pair(candidates, *a, *b, |a, b| forbid(a.device == b.device));
        }
        for op in problem.ops() {
            if let Some(parent) = problem.parent(op) {
                graph.add_pair(candidates, parent, op, |outer, inner| forbid(problem.may_enclose(outer, inner)));
            }
        }
        graph
    }

    pub(crate) fn domain(&self, variable: Variable) -> usize {
        self.domains[variable.index()] as usize
    }

    /// Where a factor's table lies among the values.
    pub(crate) fn range(&self, factor: Factor) -> Range<usize> {
        let start = if factor.index() == 0 { 0 } else { self.ends[factor.index() - 1] };
        start as usize..self.ends[factor.index()] as usize
    }

    /// Adds a factor, whose table has its last variable running fastest.
    pub(crate) fn add(
        &mut self,
        scope: impl IntoIterator<Item = Variable>,
        table: impl IntoIterator<Item = f64>,
    ) -> Factor {
        self.values.extend(table);
        self.ends.push(self.values.len() as u32);
        self.scopes.push(scope.into_iter().filter(|variable| self.domains[variable.index()] > 1))
    }

    /// Adds a variable for kernels of the same ops. Its first label has them cut, and each other has one of them whole.
    fn add_kernels(&mut self, candidates: &Candidates, alike: &[Kernel]) {
        let can_be_whole = |kernel: &&Kernel| {
            kernel.parts.iter().all(|part| candidates[part.op].iter().any(|choice| kernel.takes(part, choice)))
        };
        let possible: Vec<&Kernel> = alike.iter().filter(can_be_whole).collect();
        let whole = Variable::new(self.domains.len());
        self.domains.push(1 + possible.len() as u32);
        for (position, op) in alike[0].ops().enumerate() {
            let mut table = Vec::new();
            for choice in &candidates[op] {
                let taking = alike.iter().filter(|kernel| kernel.takes(&kernel.parts[position], choice));
                table.push(taking.fold(0.0, |loss, kernel| loss + kernel.parts[position].loss));
            }
            for kernel in &possible {
                table.extend(candidates[op].iter().map(|choice| forbid(kernel.takes(&kernel.parts[position], choice))));
            }
            self.add([whole, variable(op)], table);
        }
    }

    fn add_pair(&mut self, candidates: &Candidates, a: OpIndex, b: OpIndex, cost: impl Fn(&Choice, &Choice) -> f64) {
        let cost = &cost;
        let row = |first| candidates[b].iter().map(move |second| cost(first, second));
        self.add([variable(a), variable(b)], candidates[a].iter().flat_map(row));
    }
}

fn forbid(is_legal: bool) -> f64 {
    if is_legal { 0.0 } else { f64::INFINITY }
}

fn variable(op: OpIndex) -> Variable {
    Variable::new(op.index())
}

/// One tensor's share of the cost.
struct TensorTerm<'a> {
    problem: &'a Problem,
    candidates: &'a Candidates,
    tensor: &'a Tensor,
    /// Where the tensor is made, for each label of the producer.
    sources: Sites,
    /// The sites that want the tensor whatever is chosen.
    certain: Sites,
    /// The readers whose site depends on their label.
    readers: SmallVec<[OpIndex; 4]>,
}

fn insert(sites: &mut Sites, site: Site) {
    if !sites.contains(&site) {
        sites.push(site);
    }
}

impl<'a> TensorTerm<'a> {
    fn new(problem: &'a Problem, candidates: &'a Candidates, id: TensorId) -> Self {
        let tensor = &problem.tensors[id];
        let certain = if tensor.is_output { smallvec![problem.home_site(tensor)] } else { Sites::new() };
        let mut term = Self {
            problem,
            candidates,
            tensor,
            sources: smallvec![problem.home_site(tensor)],
            certain,
            readers: SmallVec::new(),
        };
        if let Some(producer) = tensor.producer {
            term.sources = term.sites(producer).collect();
        }
        for &reader in &problem.readers[id] {
            match candidates[reader] {
                [ref only] => {
                    let site = term.site(reader, only);
                    insert(&mut term.certain, site);
                }
                _ => term.readers.push(reader),
            }
        }
        term.readers.sort_unstable();
        term.readers.dedup();
        term
    }

    fn site(&self, op: OpIndex, choice: &Choice) -> Site {
        let site = self.problem.site(self.tensor, op, choice);
        // Where converting is free, the form makes no difference.
        if site.converted.is_some() && self.problem.machine.devices[site.device].convert == 0.0 {
            return Site { converted: None, ..site };
        }
        site
    }

    fn sites(&self, op: OpIndex) -> impl Iterator<Item = Site> {
        self.candidates[op].iter().map(move |choice| self.site(op, choice))
    }

    fn producer(&self) -> Option<Variable> {
        self.tensor.producer.map(variable)
    }

    /// Adds the tensor in whichever form is smallest: one table, a variable for its holders, or a table for each
    /// reader.
    fn add_to(&self, graph: &mut FactorGraph) {
        // A loop both makes its arguments and may read them back, and a table cannot name a variable twice.
        let readers: SmallVec<[OpIndex; 4]> =
            self.readers.iter().copied().filter(|&reader| Some(reader) != self.tensor.producer).collect();
        let entries = readers
            .iter()
            .fold(self.sources.len(), |product, &reader| product.saturating_mul(self.candidates[reader].len()));
        if readers.len() <= 1 || (readers.len() <= MAX_TABLE_READERS && entries <= MAX_TABLE) {
            self.add_table(graph, &readers, 1.0);
            return;
        }
        let mut sites = Sites::new();
        for site in readers.iter().flat_map(|&reader| self.sites(reader)).filter(|site| !self.certain.contains(site)) {
            insert(&mut sites, site);
        }
        if sites.len() <= MAX_SITES && entries > self.sources.len() << sites.len() {
            self.add_holders(graph, &readers, &sites);
        } else if entries <= MAX_TABLE {
            self.add_table(graph, &readers, 1.0);
        } else {
            // Reaching all readers costs no less than reaching the average one. The search closes the difference.
            graph.is_loose = true;
            for &reader in &readers {
                self.add_table(graph, &[reader], 1.0 / readers.len() as f64);
            }
        }
    }

    /// Adds one table over the producer and `readers`, with this share of what it costs to reach them.
    fn add_table(&self, graph: &mut FactorGraph, readers: &[OpIndex], share: f64) {
        let mut table = SmallVec::<[f64; 96]>::new();
        let mut targets = Sites::from_slice(&self.certain);
        for &source in &self.sources {
            self.fill(source, readers, &mut targets, &mut table);
        }
        graph.add(
            self.producer().into_iter().chain(readers.iter().copied().map(variable)),
            table.iter().map(|cost| cost * share),
        );
    }

    /// Appends the cost of reaching `targets` and the `readers`, for each labelling of those.
    fn fill(&self, source: Site, readers: &[OpIndex], targets: &mut Sites, table: &mut SmallVec<[f64; 96]>) {
        let Some((&first, rest)) = readers.split_first() else {
            table.push(self.problem.route_cost(self.tensor, source, targets));
            return;
        };
        let known = targets.len();
        for site in self.sites(first) {
            insert(targets, site);
            self.fill(source, rest, targets, table);
            targets.truncate(known);
        }
    }

    /// Adds a variable whose labels are the sets of `sites` that hold the tensor, each as a mask of bits. One table
    /// costs the way there from the producer, and one for each reader forbids the sets that lack its site.
    fn add_holders(&self, graph: &mut FactorGraph, readers: &[OpIndex], sites: &[Site]) {
        let width = self.sources.len();
        let mut costs = SmallVec::<[f64; 32]>::new();
        for set in 0..1usize << sites.len() {
            let mut targets = Sites::from_slice(&self.certain);
            targets.extend((0..sites.len()).filter(|bit| set >> bit & 1 == 1).map(|bit| sites[bit]));
            costs.extend(self.sources.iter().map(|&source| self.problem.route_cost(self.tensor, source, &targets)));
        }
        // A set is of no use if it serves nobody, or if it can grow for nothing.
        let row = |set: usize| &costs[set * width..][..width];
        let can_grow = |set: usize| (0..sites.len()).any(|bit| set >> bit & 1 == 0 && row(set | 1 << bit) == row(set));
        let first_set = if self.certain.is_empty() { 1 } else { 0 };
        let sets: SmallVec<[usize; 8]> = (first_set..1 << sites.len()).filter(|&set| !can_grow(set)).collect();
        let holders = Variable::new(graph.domains.len());
        graph.domains.push(sets.len() as u32);
        graph.add([holders].into_iter().chain(self.producer()), sets.iter().flat_map(|&set| row(set)).copied());
        for &reader in readers {
            // The bit that each label of the reader needs. A site that is certain needs none.
            let needs: SmallVec<[usize; 8]> = self
                .sites(reader)
                .map(|site| sites.iter().position(|&each| each == site).map_or(0, |bit| 1 << bit))
                .collect();
            let table = sets
                .iter()
                .flat_map(|&set| needs.iter().map(move |&need| if set & need == need { 0.0 } else { f64::INFINITY }));
            graph.add([holders, variable(reader)], table);
        }
    }
}
