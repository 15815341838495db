//! The whole problem as a mixed-integer linear program. It shares no model with the other solvers, which makes it
//! their cross-check, but it slows past a few hundred ops.

use std::collections::BTreeMap;

use good_lp::{
    Constraint, Expression, ProblemVariables, ResolutionError, Solution, SolverModel, Variable, WithMipGap,
    WithTimeLimit, microlp, variable,
};
use opplace_arena::{IdVec, Lists};

use super::candidates::Candidates;
use super::progress::Progress;
use super::sequence::sequence;
use crate::problem::{Breakdown, Choice, Choices, DeviceId, OpIndex, Problem, ScopeId, Site, Step, Target, TensorId};

/// The solver works to tolerances of its own, so its bound counts as meeting a cost that is this close.
const PRECISION: f64 = 1e-7;

/// Choices that turned out dearer than the program reckoned, since its counts of subgraphs share no running order.
struct Cut {
    choices: Choices,
    /// Infinite where they are illegal.
    least_cost: f64,
}

pub fn run(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> String {
    let mut cuts = Vec::new();
    while progress.limit().is_none() {
        let mut program = Program::new(problem, candidates);
        for cut in cuts.iter() {
            program.add_cut(cut);
        }
        let gap = if progress.cost() > 0.0 && progress.cost().is_finite() {
            1.0 - progress.cutoff() / progress.cost()
        } else {
            0.0
        };
        let (choices, bound) = match program.solve(gap, progress.seconds_left()) {
            Ok(solved) => solved,
            Err(error) => {
                progress.raise_bound(if error == ResolutionError::Infeasible && progress.best().is_none() {
                    f64::INFINITY
                } else {
                    0.0
                });
                break;
            }
        };
        let sequenced = sequence(problem, choices.clone(), f64::INFINITY);
        progress.offer(sequenced.placement);
        progress.raise_bound(if bound >= progress.cost() * (1.0 - PRECISION) { progress.cost() } else { bound });
        if bound >= progress.cutoff() * (1.0 - PRECISION) || cuts.iter().any(|cut: &Cut| cut.choices == choices) {
            break;
        }
        cuts.push(Cut {
            least_cost: Breakdown::without_launches(problem, &choices).total() + sequenced.least_launches,
            choices,
        });
    }
    "mixed-integer programming".into()
}

struct Program<'a> {
    problem: &'a Problem,
    candidates: &'a Candidates,
    variables: ProblemVariables,
    /// One for each candidate.
    chosen: Lists<OpIndex, Variable>,
    objective: Expression,
    rows: Vec<Constraint>,
}

impl<'a> Program<'a> {
    fn new(problem: &'a Problem, candidates: &'a Candidates) -> Self {
        let mut variables = ProblemVariables::new();
        let chosen = problem.ops().map(|op| variables.add_vector(variable().binary(), candidates[op].len())).collect();
        let mut program =
            Self { problem, candidates, variables, chosen, objective: Expression::default(), rows: Vec::new() };
        for op in problem.ops() {
            program.rows.push(program.any(op, |_| true).eq(1));
            program.objective += candidates[op]
                .iter()
                .zip(&program.chosen[op])
                .map(|(choice, &chosen)| choice.cost * chosen)
                .sum::<Expression>();
            program.follow_holder(op);
        }
        for tensor in problem.tensors.ids() {
            program.route(tensor);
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

    /// One if the op makes such a choice.
    fn any(&self, op: OpIndex, wanted: impl Fn(&Choice) -> bool) -> Expression {
        self.candidates[op]
            .iter()
            .zip(&self.chosen[op])
            .filter(|(choice, _)| wanted(choice))
            .map(|(_, &chosen)| chosen)
            .sum()
    }

    fn on(&self, op: OpIndex, device: DeviceId) -> Expression {
        self.any(op, |choice| choice.device == device)
    }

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

    /// A joint variable for each pair of sites of the producer and one reader, which keeps the relaxation tight.
    fn route(&mut self, id: TensorId) {
        let problem = self.problem;
        let tensor = &self.problem.tensors[id];
        let sites = |program: &Self, op: Option<OpIndex>| -> Vec<(Site, Expression)> {
            let Some(op) = op else { return vec![(problem.host_site(), 1.into())] };
            program.candidates[op]
                .iter()
                .zip(&program.chosen[op])
                .map(|(choice, &chosen)| (problem.site(tensor, op, choice), chosen.into()))
                .collect()
        };
        let sources = sites(self, tensor.producer);
        let mut paid: BTreeMap<Step, Variable> = BTreeMap::new();
        let mut pay = |program: &mut Self, taken: BTreeMap<Step, Expression>| {
            for (step, share) in taken {
                let cost = problem.step_cost(tensor, step);
                let row = if cost.is_finite() {
                    share.leq(*paid.entry(step).or_insert_with(|| program.continuous(cost)))
                } else {
                    share.leq(0)
                };
                program.rows.push(row);
            }
        };
        let mut unread = BTreeMap::<Step, Expression>::new();
        for (source, chosen) in sources.iter() {
            problem.route(tensor, *source, &[], |step| *unread.entry(step).or_default() += chosen.clone())
        }
        pay(self, unread);
        for reader in problem.readers[id].iter().copied().map(Some).chain(tensor.is_output.then_some(None)) {
            let targets = sites(self, reader);
            let mut taken = BTreeMap::<Step, Expression>::new();
            let joint: Vec<Vec<Variable>> =
                sources.iter().map(|_| targets.iter().map(|_| self.continuous(0.0)).collect()).collect();
            for ((source, chosen), row) in sources.iter().zip(&joint) {
                self.rows.push(row.iter().sum::<Expression>().eq(chosen.clone()));
                for ((target, _), &both) in targets.iter().zip(row) {
                    problem.route(tensor, *source, &[*target], |step| *taken.entry(step).or_default() += both);
                }
            }
            for (column, (_, chosen)) in targets.into_iter().enumerate() {
                self.rows.push(joint.iter().map(|row| row[column]).sum::<Expression>().eq(chosen));
            }
            pay(self, taken);
        }
    }

    fn limit_memory(&mut self, id: DeviceId) {
        let problem = self.problem;
        let device = &self.problem.machine.devices[id];
        let Some(memory) = device.memory else { return };
        // The solver needs coefficients of like size.
        let unit = memory.max(1.0) / 1e3;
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
    /// Bodies keep a tensor alive for longer than that, which the cuts make up for.
    fn peak_activations(&mut self, id: DeviceId, unit: f64) -> Variable {
        let problem = self.problem;
        let peak = self.continuous(0.0);
        let mut alive = IdVec::filled(Expression::default(), problem.op_count());
        for (tensor_id, tensor) in problem.tensors.entries() {
            let readers = problem.readers[tensor_id].iter().filter(|&&reader| Some(reader) > tensor.producer);
            let users: Vec<OpIndex> = tensor.producer.iter().chain(readers).copied().collect();
            let (Some(&first), Some(&last)) = (users.iter().min(), users.iter().max()) else { continue };
            for op in problem.ops().filter(|op| (first..=last).contains(op)) {
                let bytes = self.continuous(0.0);
                alive[op] += bytes;
                let pairs = users.iter().flat_map(|&a| users.iter().map(move |&b| (a, b)));
                for (user, other) in pairs.filter(|&(a, b)| (a.min(b)..=a.max(b)).contains(&op)) {
                    let forms =
                        self.candidates[user].iter().zip(&self.chosen[user]).filter(|(choice, _)| choice.device == id);
                    let size: Expression = forms
                        .map(|(choice, &chosen)| tensor.bytes_at(problem.site(tensor, user, choice)) * chosen)
                        .sum();
                    self.rows.push(((size + (self.on(other, id) - 1) * tensor.largest_bytes()) / unit).leq(bytes));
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
        let mut targets: Vec<Target> = self
            .candidates
            .0
            .items()
            .iter()
            .map(Choice::target)
            .filter(|target| target.0 == id && device.counts_subgraphs())
            .collect();
        targets.sort_unstable();
        targets.dedup();
        let mut total = Expression::default();
        for target in targets {
            let counts: IdVec<ScopeId, Variable> = problem
                .scopes
                .iter()
                .map(|_| self.variables.add(variable().integer().min(0).max(problem.op_count() as f64)))
                .collect();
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
        self.rows.extend(device.max_subgraphs.map(|cap| total.leq(cap as f64)));
    }

    fn add_cut(&mut self, cut: &Cut) {
        let changed: Expression = self.problem.ops().map(|op| self.any(op, |choice| *choice != cut.choices[op])).sum();
        self.rows.push(match cut.least_cost {
            f64::INFINITY => changed.geq(1),
            least => (self.objective.clone() + changed * least).geq(least),
        });
    }

    /// The best choices found, and a bound.
    fn solve(self, gap: f64, seconds: f64) -> Result<(Choices, f64), ResolutionError> {
        let model =
            self.variables.minimise(&self.objective).using(microlp).with_time_limit(seconds).with_all(self.rows);
        let solution =
            model.with_mip_gap(gap as f32).map_err(|_| ResolutionError::Other("the gap is out of range"))?.solve()?;
        let chosen = |op| {
            let values = self.candidates[op]
                .iter()
                .zip(&self.chosen[op])
                .map(|(choice, &chosen)| (*choice, solution.value(chosen)));
            values.max_by(|a, b| a.1.total_cmp(&b.1)).expect("every op has a candidate").0
        };
        let choices = self.problem.ops().map(chosen).collect();
        Ok((choices, solution.into_inner().stats().best_bound.unwrap_or(0.0)))
    }
}
