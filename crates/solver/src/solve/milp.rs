//! The whole problem as a mixed-integer linear program. It shares no model with the other solvers, which makes it
//! their cross-check, but it slows past a few hundred ops.

use std::collections::BTreeMap;
use std::time::Duration;

use good_lp::{Constraint, Expression, ProblemVariables, SolverModel, Variable, microlp, variable};
use opplace_arena::{IdVec, Lists};

use super::candidates::Candidates;
use super::progress::Progress;
use super::search::Relaxation;
use super::sequence::sequence;
use crate::problem::{
    Breakdown, Choice, Choices, DeviceId, Home, Kernel, OpIndex, Problem, ScopeId, Site, Step, Target, Tensor, TensorId,
};

/// The solver works to tolerances of its own, so its bound counts as meeting a cost that is this close.
const PRECISION: f64 = 1e-6;
/// Bytes are counted in this many parts of the device's memory, since the solver needs coefficients of like size.
const PARTS_OF_MEMORY: f64 = 1e3;

/// The solver cannot be interrupted, so it runs for this long at a time.
const SLICE: Duration = Duration::from_millis(100);
/// The memory for each pair of choices at the ends of a tensor, which has a variable and its share of the rows.
const BYTES_PER_PAIR: usize = 1_500;

/// Choices that turned out dearer than the program reckoned, since its counts of subgraphs share no running order.
struct Cut {
    choices: Choices,
    /// Infinite where they are illegal.
    least_cost: f64,
}

/// Solves the program, and again with a cut for as long as its answer turns out dearer than it reckoned.
pub(crate) fn run(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> String {
    let mut cuts: Vec<Cut> = Vec::new();
    let bytes = BYTES_PER_PAIR * Relaxation::values(problem, candidates);
    while progress.has_room_for(bytes) && progress.limit().is_none() {
        let mut program = IntegerProgram::new(problem, candidates);
        for cut in &cuts {
            program.add_cut(cut);
        }
        let has_cost = progress.cost() > 0.0 && progress.cost().is_finite();
        let gap = if has_cost { 1.0 - progress.cutoff() / progress.cost() } else { 0.0 };
        let (choices, bound) = match program.solve(gap, progress) {
            Ok(Some(solved)) => solved,
            Err(::microlp::Error::Infeasible) if progress.best().is_none() => {
                progress.raise_bound(f64::INFINITY);
                break;
            }
            _ => break,
        };
        let sequenced = sequence(problem, choices.clone(), f64::INFINITY);
        progress.offer(sequenced.placement);
        progress.raise_bound(if bound >= progress.cost() * (1.0 - PRECISION) { progress.cost() } else { bound });
        if bound >= progress.cutoff() * (1.0 - PRECISION) || cuts.iter().any(|cut| cut.choices == choices) {
            break;
        }
        let least_cost = Breakdown::without_launches(problem, &choices).total() + sequenced.least_launches;
        cuts.push(Cut { choices, least_cost });
    }
    "mixed-integer programming".into()
}

struct IntegerProgram<'a> {
    problem: &'a Problem,
    candidates: &'a Candidates,
    variables: ProblemVariables,
    /// For each candidate, a variable that is one if it is chosen.
    chosen: Lists<OpIndex, Variable>,
    objective: Expression,
    rows: Vec<Constraint>,
}

impl<'a> IntegerProgram<'a> {
    fn new(problem: &'a Problem, candidates: &'a Candidates) -> Self {
        let mut variables = ProblemVariables::new();
        let chosen = problem.ops().map(|op| variables.add_vector(variable().binary(), candidates[op].len())).collect();
        let mut program =
            Self { problem, candidates, variables, chosen, objective: Expression::default(), rows: Vec::new() };
        for op in problem.ops() {
            program.rows.push(program.any(op, |_| true).eq(1));
            let cost: Expression = program.options(op).map(|(choice, chosen)| choice.cost * chosen).sum();
            program.objective += cost;
            program.follow_holder(op);
        }
        for tensor in problem.tensors.ids() {
            program.route(tensor);
        }
        for kernel in &problem.kernels {
            program.pay_for_cut(kernel);
        }
        for device in problem.machine.devices.ids() {
            for [a, b] in problem.colocations.iter().flat_map(|group| group.array_windows()) {
                program.rows.push(program.on(*a, device).eq(program.on(*b, device)));
            }
            program.limit_memory(device);
            program.count_subgraphs(device);
        }
        program
    }

    /// An op's candidates, each with its variable.
    fn options(&self, op: OpIndex) -> impl Iterator<Item = (&Choice, Variable)> {
        self.candidates[op].iter().zip(self.chosen[op].iter().copied())
    }

    /// One if the op makes such a choice.
    fn any(&self, op: OpIndex, wanted: impl Fn(&Choice) -> bool) -> Expression {
        self.options(op).filter(|(choice, _)| wanted(choice)).map(|(_, chosen)| chosen).sum()
    }

    /// One if the op is on the device.
    fn on(&self, op: OpIndex, device: DeviceId) -> Expression {
        self.any(op, |choice| choice.device == device)
    }

    /// A new variable that is at least zero, and costs so much for each unit.
    fn continuous(&mut self, cost: f64) -> Variable {
        let added = self.variables.add(variable().min(0));
        self.objective += cost * added;
        added
    }

    fn follow_holder(&mut self, op: OpIndex) {
        let Some(parent) = self.problem.parent(op) else { return };
        for (outer, &chosen) in self.candidates[parent].iter().zip(&self.chosen[parent]) {
            if outer.device != self.problem.machine.host {
                self.rows.push(self.any(op, |inner| inner.target() == outer.target()).geq(chosen));
            }
        }
    }

    /// Each part of a kernel pays its loss, and gets that back if all the parts are there.
    fn pay_for_cut(&mut self, kernel: &Kernel) {
        let is_whole = self.continuous(0.0);
        for part in &kernel.parts {
            let is_there = self.any(part.op, |choice| kernel.takes(part, choice));
            let is_stranded = self.continuous(part.loss);
            self.rows.push((is_stranded + is_whole).eq(is_there));
        }
    }

    /// Where an end of a tensor may be, each with what is one if it is there. An end that is no op is at its home.
    fn sites(&self, tensor: &Tensor, end: Option<OpIndex>) -> Vec<(Site, Expression)> {
        match end {
            Some(op) => self
                .options(op)
                .map(|(choice, chosen)| (self.problem.site(tensor, op, choice), chosen.into()))
                .collect(),
            None => vec![(self.problem.home_site(tensor), 1.into())],
        }
    }

    /// Pays for a tensor's steps. There is a joint variable for each pair of sites of the producer and one reader,
    /// which keeps the relaxation tight.
    fn route(&mut self, id: TensorId) {
        let problem = self.problem;
        let tensor = &problem.tensors[id];
        let sources = self.sites(tensor, tensor.producer);
        let mut paid = BTreeMap::new();

        // A tensor that is handed on may need a step though nothing reads it.
        let mut needed = BTreeMap::<Step, Expression>::new();
        for (source, chosen) in &sources {
            problem.route(tensor, *source, &[], |step| *needed.entry(step).or_default() += chosen.clone());
        }
        self.pay(tensor, needed, &mut paid);

        let mut readers: Vec<Option<OpIndex>> = problem.readers[id].iter().copied().map(Some).collect();
        if tensor.is_output {
            readers.push(None);
        }
        for reader in readers {
            let targets = self.sites(tensor, reader);
            let mut needed = BTreeMap::<Step, Expression>::new();
            let joint: Vec<Vec<Variable>> =
                sources.iter().map(|_| targets.iter().map(|_| self.continuous(0.0)).collect()).collect();
            for ((source, chosen), row) in sources.iter().zip(&joint) {
                self.rows.push(row.iter().sum::<Expression>().eq(chosen.clone()));
                for ((target, _), &both) in targets.iter().zip(row) {
                    problem.route(tensor, *source, &[*target], |step| *needed.entry(step).or_default() += both);
                }
            }
            for (column, (_, chosen)) in targets.into_iter().enumerate() {
                self.rows.push(joint.iter().map(|row| row[column]).sum::<Expression>().eq(chosen));
            }
            self.pay(tensor, needed, &mut paid);
        }
    }

    /// Makes each step cost as much as it is `needed`. Readers share a step, through its variable in `paid`.
    fn pay(&mut self, tensor: &Tensor, needed: BTreeMap<Step, Expression>, paid: &mut BTreeMap<Step, Variable>) {
        for (step, need) in needed {
            let cost = self.problem.step_cost(tensor, step);
            if cost.is_finite() {
                let is_paid = *paid.entry(step).or_insert_with(|| self.continuous(cost));
                self.rows.push(need.leq(is_paid));
            } else {
                self.rows.push(need.leq(0));
            }
        }
    }

    fn limit_memory(&mut self, id: DeviceId) {
        let problem = self.problem;
        let device = &self.problem.machine.devices[id];
        let Some(memory) = device.memory else { return };
        let unit = memory.max(1.0) / PARTS_OF_MEMORY;
        let mut held: Expression = problem.ops().map(|op| self.on(op, id) * (problem.own_weights[op] / unit)).sum();
        for weight in &problem.shared_weights {
            let is_held = self.continuous(0.0);
            for &reader in &weight.readers {
                self.rows.push(self.on(reader, id).leq(is_held));
            }
            held += weight.bytes / unit * is_held;
        }
        if device.counts_activations {
            held += self.peak_activations(id, unit);
        }
        if let Some(rate) = device.spill {
            held -= self.continuous(unit / rate);
        }
        self.rows.push(held.leq(memory / unit));
    }

    /// A tensor is alive at an op if the device has one of its users at or before that op, and one at or after it.
    /// Bodies keep a tensor alive for longer than that, and one with a home is left out. The cuts make up for both.
    fn peak_activations(&mut self, id: DeviceId, unit: f64) -> Variable {
        let problem = self.problem;
        let peak = self.continuous(0.0);
        let mut alive = IdVec::filled(Expression::default(), problem.op_count());
        for (tensor_id, tensor) in problem.tensors.entries().filter(|(_, tensor)| tensor.home == Home::Host) {
            let readers = problem.readers[tensor_id].iter().filter(|&&reader| Some(reader) > tensor.producer);
            let users: Vec<OpIndex> = tensor.producer.iter().chain(readers).copied().collect();
            let (Some(&first), Some(&last)) = (users.iter().min(), users.iter().max()) else { continue };
            for op in problem.ops().filter(|op| (first..=last).contains(op)) {
                let bytes = self.continuous(0.0);
                alive[op] += bytes;
                let pairs = users.iter().flat_map(|&a| users.iter().map(move |&b| (a, b)));
                for (user, other) in pairs.filter(|&(a, b)| (a.min(b)..=a.max(b)).contains(&op)) {
                    let forms = self.options(user).filter(|(choice, _)| choice.device == id);
                    let size: Expression = forms
                        .map(|(choice, chosen)| tensor.bytes_at(problem.site(tensor, user, choice)) * chosen)
                        .sum();
                    // This cancels the size unless the other user is on the device too.
                    let waiver = (self.on(other, id) - 1) * tensor.largest_bytes();
                    self.rows.push(((size + waiver) / unit).leq(bytes));
                }
            }
        }
        self.rows.extend(alive.iter().map(|bytes| bytes.clone().leq(peak)));
        peak
    }

    /// A target needs as many subgraphs in a scope as the most times that a path enters it.
    fn count_subgraphs(&mut self, id: DeviceId) {
        let problem = self.problem;
        let device = &self.problem.machine.devices[id];
        if !device.counts_subgraphs() {
            return;
        }
        let on_device = self.candidates.0.items().iter().filter(|choice| choice.device == id);
        let mut targets: Vec<Target> = on_device.map(Choice::target).collect();
        targets.sort_unstable();
        targets.dedup();
        let mut total = Expression::default();
        for target in targets {
            let counts: IdVec<ScopeId, Variable> = problem
                .scopes
                .iter()
                .map(|_| self.variables.add(variable().integer().min(0).max(problem.op_count() as f64)))
                .collect();
            // The most times that a path to each op enters the target.
            let entries: IdVec<OpIndex, Variable> = problem.ops().map(|_| self.continuous(0.0)).collect();
            let is_in = |op| self.any(op, |choice| choice.target() == target);
            let mut rows = Vec::new();
            for op in problem.ops() {
                let is_held = problem
                    .parent(op)
                    .map_or(0.into(), |parent| self.any(parent, |outer| outer.device != problem.machine.host));
                rows.push((is_in(op) - is_held).leq(entries[op]));
                rows.push(Expression::from(entries[op]).leq(counts[problem.scope_of[op]]));
                for &before in &problem.predecessors[op] {
                    rows.push(Expression::from(entries[before]).leq(entries[op]));
                    rows.push((is_in(op) - is_in(before) + entries[before]).leq(entries[op]));
                }
            }
            self.rows.extend(rows);
            self.objective += counts
                .entries()
                .map(|(scope, &count)| problem.scopes[scope].frequency * device.launch * count)
                .sum::<Expression>();
            total += counts.iter().sum::<Expression>();
        }
        if let Some(cap) = device.max_subgraphs {
            self.rows.push(total.leq(cap as f64));
        }
    }

    /// Unless some op makes another choice than in the cut, the objective is at least the cut's cost.
    fn add_cut(&mut self, cut: &Cut) {
        let changed: Expression = self.problem.ops().map(|op| self.any(op, |choice| *choice != cut.choices[op])).sum();
        if cut.least_cost.is_finite() {
            self.rows.push((self.objective.clone() + changed * cut.least_cost).geq(cut.least_cost));
        } else {
            self.rows.push(changed.geq(1));
        }
    }

    /// The best choices found, and a bound. `None` if the search reaches a limit before it has any.
    fn solve(self, gap: f64, progress: &Progress) -> Result<Option<(Choices, f64)>, ::microlp::Error> {
        use ::microlp::{SolveOptions, TerminationReason};
        let model = self.variables.minimise(&self.objective).using(microlp).with_all(self.rows);
        let mut options = SolveOptions::default();
        options.mip_gap = gap;
        options.time_limit = Some(SLICE.min(progress.time_left()));
        let mut outcome = model.as_inner().solve_with(options)?;
        while outcome.termination_reason() == TerminationReason::TimeLimit && progress.limit().is_none() {
            outcome = outcome.resume()?;
        }
        let Some(solution) = outcome.solution() else { return Ok(None) };
        // The variables of the candidates were made first, in their order.
        let values: Vec<f64> = solution.iter().map(|(_, value)| value).take(self.chosen.items().len()).collect();
        let chosen = |op| {
            let options = self.candidates[op].iter().zip(&values[self.chosen.range(op)]);
            *options.max_by(|a, b| a.1.total_cmp(b.1)).expect("every op has a candidate").0
        };
        Ok(Some((self.problem.ops().map(chosen).collect(), outcome.stats().best_bound.unwrap_or(0.0))))
    }
}
