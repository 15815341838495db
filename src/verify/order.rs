//! Rule 5: definitions come before uses, calls form no cycle, and stateful ops keep their order.

use foldhash::HashMap;
use opplace_arena::IdVec;
use opplace_graph::ir::{MAX_NESTING, OpId, Symbols, keys};
use opplace_graph::ops::control;

use super::trace::{Access, Trace};
use super::{Findings, Rule, describe};

/// Calls can make a small file stand for a program that never ends in practice.
const MAX_STEPS: u64 = 50_000_000;
/// How deeply calls and regions may nest.
const MAX_DEPTH: usize = 2 * MAX_NESTING;

/// Whether the program can be followed from start to end.
pub fn check_structure(symbols: &Symbols, findings: &mut Findings) -> bool {
    let module = findings.module;
    let known = findings.all.len();
    for (op, value) in module.early_uses() {
        let source = match module.defining_op(value) {
            Some(source) => format!("the result of {}", describe(&module[source])),
            None => "an argument".into(),
        };
        findings.add(Rule::Order, op, format!("{} uses {source} before it is defined", describe(&module[op])));
    }
    let mut sizes = Sizes { symbols, findings, known: module.per_op(Measured::No) };
    for function in module.functions() {
        if sizes.function(function, function, 0).is_none() {
            break;
        }
    }
    findings.all.len() == known
}

/// How large an op or a function is, with all that it calls.
#[derive(Clone, Copy)]
struct Size {
    ops: u64,
    /// How many levels of calls and regions lie within it.
    height: usize,
}

impl Size {
    fn include(&mut self, inner: Self) {
        self.ops += inner.ops;
        self.height = self.height.max(inner.height + 1);
    }
}

#[derive(Clone, Copy)]
enum Measured {
    No,
    InProgress,
    Yes(Size),
}

/// Measures functions. Each method gives `None` once there is a finding.
struct Sizes<'a, 'm> {
    symbols: &'a Symbols,
    findings: &'a mut Findings<'m>,
    known: IdVec<OpId, Measured>,
}

impl Sizes<'_, '_> {
    fn function(&mut self, function: OpId, caller: OpId, depth: usize) -> Option<Size> {
        match self.known[function] {
            Measured::Yes(size) => return Some(size),
            Measured::InProgress => return self.fail(caller, "is part of a cycle of calls"),
            Measured::No => self.known[function] = Measured::InProgress,
        }
        let size = self.op(function, depth)?;
        self.known[function] = Measured::Yes(size);
        Some(size)
    }

    fn op(&mut self, id: OpId, depth: usize) -> Option<Size> {
        if depth > MAX_DEPTH {
            return self.fail_as_too_large(id);
        }
        let module = self.findings.module;
        let mut size = Size { ops: 1, height: 0 };
        if let Some(&callee) = module[id].callee().and_then(|name| self.symbols.get(name)) {
            size.include(self.function(callee, id, depth + 1)?);
        }
        if let Some(control) = control(module, self.symbols, id) {
            for function in control.bodies.iter().filter_map(|body| body.function) {
                size.include(self.function(function, id, depth + 1)?);
            }
        }
        for block in module[id].blocks() {
            for &inner in &module[block].ops {
                size.include(self.op(inner, depth + 1)?);
            }
        }
        if depth + size.height > MAX_DEPTH || size.ops > MAX_STEPS {
            return self.fail_as_too_large(id);
        }
        Some(size)
    }

    fn fail_as_too_large(&mut self, op: OpId) -> Option<Size> {
        let limit = format!("{MAX_DEPTH} nested calls and regions, or of {MAX_STEPS} ops");
        self.fail(op, &format!("cannot be checked: it is over the limit of {limit}"))
    }

    fn fail(&mut self, op: OpId, what: &str) -> Option<Size> {
        self.findings.add(Rule::Order, op, format!("{} {what}", describe(&self.findings.module[op])));
        None
    }
}

/// A stateful op, with its rank in the source's order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ranked {
    rank: i64,
    op: OpId,
}

/// Of the ops that have run so far, those of the highest rank that touched some state, and that wrote it.
#[derive(Default)]
struct Highest {
    touched: Option<Ranked>,
    written: Option<Ranked>,
}

/// No op may run after one of a higher rank that it conflicts with.
pub fn check_state(trace: &Trace, findings: &mut Findings) {
    for accesses in trace.accesses.chunk_by(|a, b| trace.steps[a.step].entry == trace.steps[b.step].entry) {
        check_entry(trace, accesses, findings);
    }
}

/// Checks the accesses of one entry function.
fn check_entry(trace: &Trace, accesses: &[Access], findings: &mut Findings) {
    let module = findings.module;
    let mut highest_of_all = None;
    let mut highest_unknown = None;
    let mut by_resource = HashMap::<_, Highest>::default();
    for Access { step, effect } in accesses {
        let op = trace.steps[*step].op;
        let Some(rank) = module[op].integer(&keys::SEQUENCE) else { continue };
        let this = Some(Ranked { rank, op });
        let conflicting = match &effect.resource {
            None => {
                highest_unknown = this.max(highest_unknown);
                highest_of_all
            }
            Some(resource) => {
                let highest = by_resource.entry(resource).or_default();
                // Two reads may change places.
                let conflicting = if effect.writes { highest.touched } else { highest.written };
                highest.touched = this.max(highest.touched);
                if effect.writes {
                    highest.written = this.max(highest.written);
                }
                conflicting.max(highest_unknown)
            }
        };
        highest_of_all = this.max(highest_of_all);
        if let Some(later) = conflicting
            && later.rank > rank
        {
            let later = module[later.op].describe();
            let message = format!("{} now runs after {later}, and they share state", module[op].describe());
            findings.add(Rule::Order, op, message);
        }
    }
}
