//! Puts into words why no placement exists.

use opplace_graph::source::{Diagnostic, Diagnostics, Error, ErrorKind, Span, plural};
use opplace_solver::problem::{DeviceId, OpIndex, Problem};
use opplace_solver::solve::{Fact, Options as Search, Outcome, Solver, conflict, solve};

use super::Priced;
use crate::cost::{Tie, show_bytes, show_time};
use crate::goal::StatedGoal;

/// Of the facts that are about single ops.
const MAX_SHOWN: usize = 12;

pub fn explain(priced: &Priced, search: &Search) -> Error {
    let problem = priced.problem();
    let stranded = problem.ops().filter(|&op| problem.choices[op].is_empty()).take(Diagnostics::LIMIT);
    let mut errors: Vec<Diagnostic> = stranded.map(|op| priced.no_device(op)).collect();
    if errors.is_empty() {
        errors.push(priced.unreachable_goal(search).unwrap_or_else(|| priced.conflicting(search)));
    }
    Error::new(ErrorKind::Illegal, errors)
}

impl Priced {
    pub(crate) fn describe(&self, op: OpIndex) -> String {
        self.op(op).describe()
    }

    fn no_device(&self, op: OpIndex) -> Diagnostic {
        let error = self.program.error(self.annotation.ops[op], format!("no device can run {}", self.describe(op)));
        self.cost_model.kinds.iter().fold(error, |error, kind| {
            let (span, reason) = self.annotation.refusal(&self.program, &self.cost_model, op, kind.instances[0]);
            error.note(Some(span), format!("on {}: {reason}", kind.name))
        })
    }

    /// `None` unless there is a placement once the goal's own conditions are dropped.
    fn unreachable_goal(&self, search: &Search) -> Option<Diagnostic> {
        let problem = &self.annotation.problem;
        let goal = self.record.goal;
        if goal == StatedGoal::default() {
            return None;
        }
        let plain = Problem { goal: Default::default(), ..problem.clone() };
        let Outcome::Found(fastest) = solve(&plain, &Search { solver: Solver::Auto, ..search.clone() }).0 else {
            return None;
        };
        Some(match goal.max_latency {
            Some(limit) => {
                let error =
                    Diagnostic::new(format!("no legal placement runs within the limit of {}", show_time(limit)));
                error.help(format!("the fastest that was found takes {} us", (fastest.cost * 1e3).ceil() / 1e3))
            }
            None if goal.contiguous => Diagnostic::new("no legal placement has its devices in a line of stages")
                .help("there is one without `contiguous`"),
            None => Diagnostic::new("in every legal placement, the accelerators' calls wait for each other"),
        })
    }

    fn conflicting(&self, search: &Search) -> Diagnostic {
        let conflict = conflict(&self.annotation.problem, search);
        let is_about_one_op = |fact: &Fact| matches!(fact, Fact::Pin(_) | Fact::Unsupported(..));
        let (per_op, general): (Vec<Fact>, Vec<Fact>) = conflict.facts.iter().copied().partition(is_about_one_op);
        let mut error = Diagnostic::new("no legal placement exists, because these cannot all hold");
        for &fact in per_op.iter().take(MAX_SHOWN).chain(&general) {
            let (span, text) = self.word(fact, &conflict.facts);
            error = error.note(span, text);
        }
        if per_op.len() > MAX_SHOWN {
            error =
                error.note(None, format!("and {} of pins and support", plural(per_op.len() - MAX_SHOWN, "more fact")));
        }
        error.help(if conflict.is_minimal {
            "lifting any one of them ends this conflict"
        } else {
            "time ran out before this list was cut down to what is needed"
        })
    }

    pub(crate) fn word(&self, fact: Fact, all: &[Fact]) -> (Option<Span>, String) {
        let annotation = &self.annotation;
        let problem = &self.annotation.problem;
        let device = |id: DeviceId| &problem.machine.devices[id];
        match fact {
            Fact::Pin(pin) => {
                let rule = &self.record.constraints.pins[annotation.pin_rules[pin]];
                (
                    Some(rule.ops.span.clone()),
                    format!("{} is pinned to {}", self.describe(problem.pins[pin].op), rule.device),
                )
            }
            Fact::Colocation(group) => {
                let names = self.names(&problem.colocations[group]);
                match &annotation.ties[group] {
                    Tie::Colocation(rule) => (
                        Some(self.record.constraints.colocations[*rule].span.clone()),
                        format!("{names} are colocated"),
                    ),
                    Tie::Whole => (
                        Some(self.program.span(annotation.ops[problem.colocations[group][0]])),
                        format!("{names} must be in one piece, for their control flow or their state"),
                    ),
                    Tie::Resource(name) => (
                        Some(self.program.span(annotation.ops[problem.colocations[group][0]])),
                        format!("{names} share the resource `{name}`"),
                    ),
                }
            }
            Fact::Stays(tensor) => {
                let value = annotation.values[tensor];
                let producer = problem.tensors[tensor].producer;
                let name = self.program.value_name(value);
                let ty = &self.program[value].ty;
                let readers = self.names(&problem.readers[tensor]);
                let read = if readers.is_empty() { String::new() } else { format!(", and is read by {readers}") };
                (
                    producer.map(|op| self.program.span(annotation.ops[op])),
                    format!("`{name}` is a `{ty}`, which cannot cross a link{read}"),
                )
            }
            Fact::Unsupported(op, first) => {
                let kind = self.cost_model.kind(first);
                let lacking = kind.instances.iter().find(|&&id| !problem.can_run(op, id));
                let (span, reason) =
                    annotation.refusal(&self.program, &self.cost_model, op, *lacking.unwrap_or(&first));
                (Some(span), format!("{} cannot run on {}: {reason}", self.describe(op), kind.name))
            }
            Fact::Memory(id) => {
                let mut cited: Vec<OpIndex> = all.iter().filter_map(|fact| self.op_of(*fact)).collect();
                cited.sort_unstable();
                cited.dedup();
                let (cited, which) =
                    if cited.is_empty() { (problem.ops().collect(), "the ops") } else { (cited, "these ops") };
                let shared = problem
                    .shared_weights
                    .iter()
                    .filter(|weight| weight.readers.iter().any(|op| cited.binary_search(op).is_ok()));
                let bytes =
                    cited.iter().map(|&op| problem.own_weights[op]).chain(shared.map(|weight| weight.bytes)).sum();
                let largest =
                    cited.iter().copied().max_by(|&a, &b| problem.own_weights[a].total_cmp(&problem.own_weights[b]));
                let largest = largest.map(|op| format!(", most of all {}", self.describe(op))).unwrap_or_default();
                let shared_with = if device(id).counts_activations { " for weights and activations" } else { "" };
                let room = format!("{} of `memory`{shared_with}", show_bytes(device(id).memory.unwrap_or_default()));
                (
                    self.cost_model.kind(id).memory_span.clone(),
                    format!("{} has {room}; {which} have {} of weights{largest}", device(id).kind, show_bytes(bytes)),
                )
            }
            Fact::Cap(id) => {
                let cap = plural(device(id).max_subgraphs.unwrap_or_default(), "subgraph");
                (
                    self.cost_model.kind(id).max_subgraphs_span.clone(),
                    format!("{} takes at most {cap}, by its `max_subgraphs`", device(id).kind),
                )
            }
        }
    }

    fn op_of(&self, fact: Fact) -> Option<OpIndex> {
        match fact {
            Fact::Pin(pin) => Some(self.annotation.problem.pins[pin].op),
            Fact::Unsupported(op, _) => Some(op),
            _ => None,
        }
    }

    fn names(&self, ops: &[OpIndex]) -> String {
        let mut names: Vec<String> =
            ops.iter().take(MAX_SHOWN).map(|&op| format!("`{}`", self.op(op).name())).collect();
        if ops.len() > MAX_SHOWN {
            names.push(format!("{} more", ops.len() - MAX_SHOWN));
        }
        names.join(", ")
    }
}
