//! Rules 1 and 2, which need no cost model: who may call whom, and what must agree.

use foldhash::HashMap;
use opplace_graph::ir::{OpId, RETURN, Symbols, Type, keys};
use opplace_graph::ops::{TRANSFER, control};
use opplace_graph::source::Text;

use super::trace::is_transfer;
use super::{Findings, Rule, describe};
use crate::device::DeviceName;

pub fn check(symbols: &Symbols, host: &str, findings: &mut Findings) {
    let module = findings.module;
    let mut interfaces = HashMap::default();
    for function in module.functions() {
        let op = &module[function];
        if let Some(interface) = op.stated(&keys::INTERFACE_NAME) {
            let first = &module[*interfaces.entry(interface).or_insert(function)];
            if first.signature() != op.signature() {
                let message = format!(
                    "{} and {} share the interface `{interface}` but not a signature",
                    describe(op),
                    describe(first)
                );
                findings.add(Rule::Agreement, function, message);
            }
        }
        let mut checker = Checker { symbols, host, function, findings };
        let device = op.stated(&keys::DEVICE).map_or(host, Text::as_str);
        for &inner in op.blocks().flat_map(|block| &module[block].ops) {
            checker.op(inner, function, device);
        }
    }
}

/// Checks the ops of one function.
struct Checker<'a, 'm> {
    symbols: &'a Symbols,
    host: &'a str,
    function: OpId,
    findings: &'a mut Findings<'m>,
}

impl Checker<'_, '_> {
    /// `outer` holds the op in one of its regions, and runs on `around`.
    fn op(&mut self, id: OpId, outer: OpId, around: &str) {
        let module = self.findings.module;
        let op = &module[id];
        if op.kind == RETURN && outer == self.function {
            self.returns(id);
            return;
        }
        self.keeps_type(id);
        if let Some(name) = op.callee() {
            let Some(&callee) = self.symbols.get(name) else {
                self.findings.add(Rule::Agreement, id, format!("{} names no function", describe(op)));
                return;
            };
            self.may_run(id, outer, around, callee);
            self.call(id, callee);
            return;
        }
        let device = op.stated(&keys::DEVICE).map_or(around, Text::as_str);
        let on_host = DeviceName::are_same(around, self.host);
        if outer != self.function && !on_host && !DeviceName::are_same(device, around) {
            let message = format!(
                "{} on {around} encloses {} on {device}, but only the host may",
                describe(&module[outer]),
                describe(op)
            );
            self.findings.add(Rule::HostCalls, id, message);
        } else if outer == self.function || !on_host {
            // What the host encloses may be on any device, and in any inference type.
            self.agrees(id, self.function, None);
        }
        if let Some(control) = control(module, self.symbols, id) {
            for function in control.bodies.iter().filter_map(|body| body.function) {
                self.may_run(id, id, device, function);
            }
        }
        for &inner in op.blocks().flat_map(|block| &module[block].ops) {
            self.op(inner, id, device);
        }
    }

    /// Checks that `caller`, which runs on `around`, may run a function. A finding points at `id`.
    fn may_run(&mut self, id: OpId, caller: OpId, around: &str, callee: OpId) {
        let module = self.findings.module;
        let device = module[callee].stated(&keys::DEVICE).map_or(self.host, Text::as_str);
        if !DeviceName::are_same(around, self.host) && !DeviceName::are_same(around, device) {
            let caller = describe(&module[caller]);
            let callee = describe(&module[callee]);
            let message =
                format!("{caller} on {around} calls {callee} on {device}, but only the host, {}, may", self.host);
            self.findings.add(Rule::HostCalls, id, message);
        }
    }

    /// Checks that a call agrees with its callee.
    fn call(&mut self, call: OpId, callee: OpId) {
        let module = self.findings.module;
        let (inputs, results) = module[callee].signature().unwrap_or_default();
        if !module.operand_types(call).eq(inputs) || !module.result_types(call).eq(results) {
            let message = format!("{} does not have that function's signature", describe(&module[call]));
            self.findings.add(Rule::Agreement, call, message);
        }
        self.agrees(call, callee, Some(self.host));
    }

    /// Compares what an op says of itself with what a function says. `unstated` is the device of one that says none.
    fn agrees(&mut self, id: OpId, function: OpId, unstated: Option<&str>) {
        let op = &self.findings.module[id];
        let function = &self.findings.module[function];
        let mut compare = |key: &str, unstated: Option<&str>, is_same: fn(&str, &str) -> bool| {
            if let (Some(own), Some(theirs)) = (op.stated(key), function.stated(key).map(Text::as_str).or(unstated))
                && !is_same(own, theirs)
            {
                let message = format!("{} has `{key}` {own}, but {} has {theirs}", describe(op), describe(function));
                self.findings.add(Rule::Agreement, id, message);
            }
        };
        compare(&keys::DEVICE, unstated, DeviceName::are_same);
        compare(&keys::INFERENCE_TYPE, None, str::eq_ignore_ascii_case);
        if op.callee().is_some() {
            compare(&keys::INTERFACE_NAME, None, |a, b| a == b);
        }
    }

    /// A transfer gives what it takes, and a conversion changes only the type of the elements.
    fn keeps_type(&mut self, id: OpId) {
        let module = self.findings.module;
        let op = &module[id];
        let shapes = |ty: &Type| ty.shape().map(<[i64]>::to_vec);
        let fault = if op.kind == TRANSFER && !is_transfer(module, id) {
            "this transfer does not give one tensor of the type that it takes"
        } else if op.attributes.get(&keys::CONVERSION).is_some()
            && !module.operand_types(id).map(shapes).eq(module.result_types(id).map(shapes))
        {
            "this conversion does not keep the shape of its tensor"
        } else {
            return;
        };
        self.findings.add(Rule::Agreement, id, fault.into());
    }

    /// Checks that a return agrees with its function.
    fn returns(&mut self, id: OpId) {
        let module = self.findings.module;
        let function = &self.findings.module[self.function];
        if !module.operand_types(id).eq(function.signature().unwrap_or_default().1) {
            let message = format!("{} does not return what its signature says", describe(function));
            self.findings.add(Rule::Agreement, id, message);
        }
    }
}
