//! Rule 5: definitions come before uses, calls form no cycle, and stateful ops keep their order.

use foldhash::HashMap;
use opplace_arena::IdVec;
use opplace_graph::ir::{MAX_NESTING, OpId, Symbols, keys};
use opplace_graph::ops::control;

use super::calls::describe;
use super::trace::Trace;
use super::{Findings, Rule};

/// Calls can make a small file stand for a run that never ends in practice.
const MAX_RUN: u64 = 50_000_000;

/// Whether the program can be followed from start to end.
pub fn check_structure(symbols: &Symbols, findings: &mut Findings) -> bool {
    let module = findings.module;
    let known = findings.all.len();
    for (op, value) in module.early_uses() {
        let source = module
            .defining_op(value)
            .map_or("an argument".into(), |source| format!("the result of {}", describe(&module[source])));
        findings.add(Rule::Order, op, format!("{} uses {source} before it is defined", describe(&module[op])));
    }
    let mut sizes = Sizes { symbols, findings, known: module.per_op(Size::Unknown) };
    for function in module.functions() {
        if sizes.function(function, function, 0).is_none() {
            break;
        }
    }
    findings.all.len() == known
}

#[derive(Clone, Copy)]
enum Size {
    Unknown,
    Measuring,
    /// Ops in one run, and levels of nesting.
    Known(u64, usize),
}

struct Sizes<'a, 'm> {
    symbols: &'a Symbols,
    findings: &'a mut Findings<'m>,
    known: IdVec<OpId, Size>,
}

impl Sizes<'_, '_> {
    fn function(&mut self, function: OpId, caller: OpId, depth: usize) -> Option<(u64, usize)> {
        match self.known[function] {
            Size::Known(ops, height) => return Some((ops, height)),
            Size::Measuring => return self.fail(caller, "is part of a cycle of calls"),
            Size::Unknown => self.known[function] = Size::Measuring,
        }
        let (ops, height) = self.op(function, depth)?;
        self.known[function] = Size::Known(ops, height);
        Some((ops, height))
    }

    fn op(&mut self, id: OpId, depth: usize) -> Option<(u64, usize)> {
        const LIMIT: usize = 2 * MAX_NESTING;
        let module = self.findings.module;
        let mut ops = 1;
        let mut height = 0;
        let bodies = control(module, self.symbols, id)
            .into_iter()
            .flat_map(|control| control.bodies)
            .filter_map(|body| body.function);
        let callees = module[id].callee().and_then(|name| self.symbols.get(name)).copied().into_iter().chain(bodies);
        let nested = module[id].blocks().flat_map(|block| &module[block].ops).map(|&inner| (inner, false));
        for (part, is_function) in callees.map(|callee| (callee, true)).chain(nested).filter(|_| depth <= LIMIT) {
            let (more, deeper) =
                if is_function { self.function(part, id, depth + 1)? } else { self.op(part, depth + 1)? };
            ops += more;
            height = height.max(deeper + 1);
        }
        if depth + height > LIMIT || ops > MAX_RUN {
            return self.fail(
                id,
                &format!(
                    "cannot be checked: it is over the limit of {LIMIT} nested calls and regions, or of {MAX_RUN} ops"
                ),
            );
        }
        Some((ops, height))
    }

    fn fail<T>(&mut self, op: OpId, what: &str) -> Option<T> {
        self.findings.add(Rule::Order, op, format!("{} {what}", describe(&self.findings.module[op])));
        None
    }
}

/// Each stateful op carries its rank in the source. No op may run after one of a higher rank that it conflicts with.
pub fn check_state(trace: &Trace, findings: &mut Findings) {
    type Latest = Option<(i64, OpId)>;
    let module = findings.module;
    for entry in trace.effects.chunk_by(|a, b| trace.runs[a.0].entry == trace.runs[b.0].entry) {
        let mut any: Latest = None;
        let mut unknown: Latest = None;
        let mut resources = HashMap::<_, (Latest, Latest)>::default();
        for (run, effect) in entry {
            let op = trace.runs[*run].op;
            let Some(rank) = module[op].integer(&keys::SEQUENCE) else { continue };
            let this = Some((rank, op));
            let conflicting = match &effect.resource {
                None => any,
                Some(resource) => {
                    let (touched, written) = resources.entry(resource).or_default();
                    let conflicting = if effect.writes { *touched } else { *written };
                    *touched = this.max(*touched);
                    *written = this.filter(|_| effect.writes).max(*written);
                    conflicting.max(unknown)
                }
            };
            if let Some((_, later)) = conflicting.filter(|(later, _)| *later > rank) {
                let message = format!(
                    "{} now runs after {}, and they share state",
                    module[op].describe(),
                    module[later].describe()
                );
                findings.add(Rule::Order, op, message);
            }
            any = any.max(this);
            unknown = unknown.max(this.filter(|_| effect.resource.is_none()));
        }
    }
}
