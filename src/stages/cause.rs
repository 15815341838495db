//! Puts the facts of a problem into words, each with the line that gives it.

use std::fmt;

use opplace_graph::source::{Span, plural};
use opplace_solver::problem::{DeviceId, Home, OpIndex, Tensor, TensorId};
use opplace_solver::solve::Fact;

use super::Priced;
use crate::cost::{Tie, show_bytes};

/// A longer list of ops is cut short.
const MAX_NAMES: usize = 12;

/// Why something cannot be. It prints as its text, with its place in brackets.
#[derive(Clone, Default)]
pub struct Cause {
    pub text: String,
    /// The line that makes it so, if there is one.
    pub span: Option<Span>,
}

impl Cause {
    pub fn new(text: impl Into<String>, span: Option<Span>) -> Self {
        Self { text: text.into(), span }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.span {
            Some(span) => write!(f, "{} ({span})", self.text),
            None => f.write_str(&self.text),
        }
    }
}

impl Priced {
    /// Why an op has no choice on a device.
    pub(crate) fn refusal(&self, op: OpIndex, device: DeviceId) -> Cause {
        if let Some(size) = self.sizes.iter().rfind(|size| !size.annotation.problem.can_run(op, device)) {
            let (span, text) = size.annotation.refusal(&size.program, &self.cost_model, op, device);
            return Cause::new(format!("with {}, {text}", size.dims), Some(span));
        }
        let (span, text) = self.annotation.refusal(&self.program, &self.cost_model, op, device);
        Cause::new(text, Some(span))
    }

    /// The same as a whole sentence, in which the device is called `name`.
    pub(crate) fn cannot_run(&self, op: OpIndex, device: DeviceId, name: &str) -> Cause {
        let refusal = self.refusal(op, device);
        Cause::new(format!("{} cannot run on {name}: {}", self.op(op).describe(), refusal.text), refusal.span)
    }

    /// `others` are the facts that it is shown with. They say which ops a lack of memory is about.
    pub(crate) fn cause(&self, fact: Fact, others: &[Fact]) -> Cause {
        let problem = self.problem();
        match fact {
            Fact::Pin(pin) => {
                let rule = &self.record.constraints.pins[self.annotation.pin_rules[pin]];
                let op = self.op(problem.pins[pin].op);
                let pattern = &rule.ops.pattern;
                let text = if self.annotation.op_names(&self.program).select(pattern).is_empty() {
                    format!("`{}` is pinned to {}, and lives with {}", pattern.text(), rule.device, op.describe())
                } else {
                    format!("{} is pinned to {}", op.describe(), rule.device)
                };
                Cause::new(text, Some(rule.ops.span.clone()))
            }
            Fact::Colocation(group) => self.tie(group),
            Fact::Stays(tensor) => self.staying(tensor),
            Fact::Unsupported(op, first) => {
                let kind = self.cost_model.kind(first);
                let lacking = kind.instances.iter().find(|&&id| !problem.can_run(op, id));
                self.cannot_run(op, *lacking.unwrap_or(&first), &kind.name)
            }
            Fact::Memory(device) => self.lack_of_memory(device, others),
            Fact::Cap(id) => {
                let device = &problem.machine.devices[id];
                let cap = plural(device.max_subgraphs.unwrap_or_default(), "subgraph");
                let text = format!("{} takes at most {cap}, by its `max_subgraphs`", device.kind);
                Cause::new(text, self.cost_model.instances[id].max_subgraphs_span.clone())
            }
        }
    }

    pub(super) fn span(&self, op: OpIndex) -> Span {
        self.program.span(self.annotation.ops[op])
    }

    fn tie(&self, group: usize) -> Cause {
        let ops = &self.problem().colocations[group];
        let names = self.names(ops);
        match &self.annotation.ties[group] {
            Tie::Colocation(rule) => Cause::new(
                format!("{names} are colocated"),
                Some(self.record.constraints.colocations[*rule].span.clone()),
            ),
            Tie::Whole => Cause::new(
                format!("{names} must be in one piece, for their control flow, their state or a fused kernel"),
                Some(self.span(ops[0])),
            ),
            Tie::Home(name) => {
                Cause::new(format!("{names} read `{name}`, which lives with them"), Some(self.span(ops[0])))
            }
            Tie::Resource(name) => Cause::new(format!("{names} share the resource `{name}`"), Some(self.span(ops[0]))),
        }
    }

    fn staying(&self, tensor: TensorId) -> Cause {
        let value = self.annotation.values[tensor];
        let name = self.program.value_name(value);
        let mut text = format!("`{name}` is a `{}`, which cannot cross a link", self.program[value].ty);
        let readers = &self.problem().readers[tensor];
        if !readers.is_empty() {
            text += &format!(", and is read by {}", self.names(readers));
        }
        Cause::new(text, self.problem().tensors[tensor].producer.map(|op| self.span(op)))
    }

    fn lack_of_memory(&self, id: DeviceId, others: &[Fact]) -> Cause {
        let problem = self.problem();
        let mut ops = Vec::new();
        for &fact in others {
            match fact {
                Fact::Pin(pin) => ops.push(problem.pins[pin].op),
                Fact::Unsupported(op, _) => ops.push(op),
                _ => {}
            }
        }
        ops.sort_unstable();
        ops.dedup();
        let which = if ops.is_empty() { "the ops" } else { "these ops" };
        if ops.is_empty() {
            ops = problem.ops().collect();
        }
        let mut bytes = 0.0;
        for &op in &ops {
            bytes += problem.own_weights[op];
        }
        for weight in &problem.shared_weights {
            if weight.readers.iter().any(|op| ops.binary_search(op).is_ok()) {
                bytes += weight.bytes;
            }
        }
        let kind = self.cost_model.kind(id);
        let devices = &self.cost_model.machine.devices;
        let mut rooms: Vec<String> = Vec::new();
        for memory in kind.instances.iter().filter_map(|&instance| devices[instance].memory) {
            rooms.push(show_bytes(memory));
        }
        rooms.dedup();
        let mut text = format!(
            "{} has {} of `memory`{}{}; {which} have {} of weights{}",
            kind.name,
            rooms.join(" and "),
            if devices[id].reserve > 0.0 { " beyond its `reserve`" } else { "" },
            if devices[id].counts_activations { " for weights and activations" } else { "" },
            show_bytes(bytes),
            if self.annotation.has_state() { " and lasting state" } else { "" },
        );
        if let Some(&largest) = ops.iter().max_by(|&&a, &&b| problem.own_weights[a].total_cmp(&problem.own_weights[b]))
            && problem.own_weights[largest] > 0.0
        {
            text += &format!(", most of all {}", self.op(largest).describe());
        }
        if devices[id].counts_activations
            && let Some((op, bytes)) = problem.largest_working_set(&ops)
        {
            text += &format!("; {} needs {} for its own tensors", self.op(op).describe(), show_bytes(bytes));
        }
        let lives_there =
            |tensor: &&Tensor| matches!(tensor.home, Home::Device(home) if kind.instances.contains(&home));
        let state: f64 = problem.tensors.iter().filter(lives_there).map(|tensor| tensor.bytes).sum();
        if state > 0.0 {
            text += &format!("; the inputs and outputs that are pinned there take {}", show_bytes(state));
        }
        if id == problem.machine.host && devices[id].counts_activations {
            let on_host = || problem.tensors.iter().filter(|tensor| tensor.home == Home::Host);
            let inputs: f64 = on_host().filter(|tensor| tensor.producer.is_none()).map(|tensor| tensor.bytes).sum();
            let outputs: f64 = on_host().filter(|tensor| tensor.is_output).map(|tensor| tensor.bytes).sum();
            text += &format!("; it holds {} of inputs and {} of outputs", show_bytes(inputs), show_bytes(outputs));
        }
        Cause::new(text, self.cost_model.instances[id].memory_span.clone())
    }

    fn names(&self, ops: &[OpIndex]) -> String {
        let mut names: Vec<String> =
            ops.iter().take(MAX_NAMES).map(|&op| format!("`{}`", self.op(op).name())).collect();
        if ops.len() > MAX_NAMES {
            names.push(format!("{} more", ops.len() - MAX_NAMES));
        }
        names.join(", ")
    }
}
