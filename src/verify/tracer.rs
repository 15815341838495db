//! Follows a placed program through its calls and bodies, and notes what runs where and what it reads.

use foldhash::HashMap;
use opplace_arena::{Id, IdVec};
use opplace_graph::dialects::tf;
use opplace_graph::ir::{BlockId, OpId, Symbols, ValueId, keys};
use opplace_graph::ops::{self, Control, Flow};
use opplace_graph::source::Text;
use opplace_solver::problem::DeviceId;
use smallvec::SmallVec;

use super::trace::{
    Access, Body, Crossing, Place, Step, Subgraph, Tensor, TensorUse, Trace, Transfer, WeightRead, is_transfer,
};
use super::{Findings, Rule, Terms, describe};
use crate::cost::{CostModel, Port};
use crate::device::DeviceName;

/// Room for the inputs of a program, which has about one tensor for each op besides.
const SPARE_TENSORS: usize = 16;

/// What a value stands for at this point of the program.
#[derive(Clone, Copy)]
enum Held {
    Nothing,
    /// By its position in the trace.
    Tensor(u32),
    /// By the value that the program stores.
    Weight(ValueId),
}

struct Tracer<'a, 'm> {
    symbols: &'a Symbols,
    findings: &'a mut Findings<'m>,
    has_model: bool,
    homes: HashMap<&'a Port, &'a Text>,
    notes_uses: bool,
    notes_reads: bool,
    trace: Trace,
    /// The function that was run from outside.
    entry: OpId,
    held: IdVec<ValueId, Held>,
    /// The name of the resource behind each handle.
    resources: HashMap<ValueId, Text>,
    /// The device of each value that is the copy which a transfer made.
    copies: HashMap<ValueId, DeviceId>,
}

pub fn trace(symbols: &Symbols, terms: &Terms, findings: &mut Findings) -> Trace {
    let module = findings.module;
    // Growing these by doubling would take twice the room on a large program.
    let size = module.next_op().index() + SPARE_TENSORS;
    let mut trace = Trace { steps: Vec::with_capacity(size), tensors: Vec::with_capacity(size), ..Trace::default() };
    match terms.model {
        Some(model) => {
            trace.devices = model.machine.devices.iter().map(|device| device.name.clone()).collect();
            trace.host = model.machine.host;
        }
        None => trace.host = trace.devices.push(terms.host.into()),
    }
    let mut tracer = Tracer {
        symbols,
        findings,
        has_model: terms.model.is_some(),
        homes: terms.homes(),
        notes_uses: terms.model.is_some_and(|model| model.machine.counts_activations()),
        notes_reads: terms.goal.keeps_bodies_whole() || terms.model.is_some_and(CostModel::has_fusions),
        trace,
        entry: module.root,
        held: module.per_value(Held::Nothing),
        resources: HashMap::default(),
        copies: HashMap::default(),
    };
    for (function, frequency) in ops::roots(module, symbols) {
        // A view of an interface that no call picked does not run.
        let is_spare = !module[function].is_public() && module[function].has(&keys::INTERFACE_NAME);
        if !is_spare {
            tracer.entry(function, frequency);
        }
    }
    tracer.trace
}

impl Tracer<'_, '_> {
    fn entry(&mut self, function: OpId, frequency: f64) {
        let module = self.findings.module;
        let block = module[function].entry().expect("a root has a body");
        let outside = Place { device: self.trace.host, frequency, subgraph: None, body: None };
        self.entry = function;
        for (index, &input) in module[block].arguments.iter().enumerate() {
            let wished =
                tf::value_device(&module[function], "arg_attrs", index).filter(|name| self.is_on_machine(name));
            let wished = wished.and_then(|name| self.device_named(name, function));
            let home = self.home(false, index);
            let tensor = self.trace.tensors.len();
            self.make(input, None, Place { device: home.or(wished).unwrap_or(outside.device), ..outside });
            self.trace.tensors[tensor].home = home;
            if module[input].ty.is_resource() {
                self.resources.insert(input, module.value_name(input));
            }
        }
        self.function(function, block, outside);
        for (index, &output) in module.returned(block).iter().enumerate() {
            if let Held::Tensor(tensor) = self.held[output] {
                let home = self.home(true, index);
                let tensor = &mut self.trace.tensors[tensor as usize];
                tensor.is_output = true;
                tensor.home = home;
                self.read(output, None);
            }
        }
    }

    /// The device of an input or output of the present entry function, unless that is the host.
    fn home(&mut self, is_output: bool, position: usize) -> Option<DeviceId> {
        let port = Port { function: self.findings.module[self.entry].symbol()?.clone(), is_output, position };
        let home = *self.homes.get(&port)?;
        self.device_named(home, self.entry).filter(|&device| device != self.trace.host)
    }

    /// The device that an op names, if it names one.
    fn device(&mut self, op: OpId) -> Option<DeviceId> {
        let own = &self.findings.module[op];
        self.device_named(own.stated(&keys::DEVICE).or_else(|| own.attributes.get(&tf::DEVICE)?.as_text())?, op)
    }

    fn is_on_machine(&self, name: &str) -> bool {
        !self.has_model || self.trace.devices.iter().any(|known| DeviceName::parse(known).is_among(name))
    }

    /// `None` for a name that leaves the device open. One that is not known yet is added to the trace.
    fn device_named(&mut self, name: &Text, op: OpId) -> Option<DeviceId> {
        let devices = &mut self.trace.devices;
        let exact = devices.iter().position(|known| known == name);
        let alike = || devices.iter().position(|known| DeviceName::are_same(known, name));
        if let Some(known) = exact.or_else(alike) {
            return Some(DeviceId::new(known));
        }
        if name.is_empty() || DeviceName::parse(name).kind.is_empty() {
            return None;
        }
        if self.has_model {
            let message =
                format!("{} is on {name}, which the cost model does not have", describe(&self.findings.module[op]));
            self.findings.add(Rule::Support, op, message);
        }
        Some(devices.push(name.into()))
    }

    fn function(&mut self, function: OpId, block: BlockId, caller: Place) {
        let device = self.device(function);
        let mut place = Place { device: device.unwrap_or(self.trace.host), ..caller };
        if device.is_some() && caller.device == self.trace.host {
            place.subgraph = Some(self.trace.subgraphs.len() as u32);
            self.trace.subgraphs.push(Subgraph { function, place });
        }
        for &op in self.findings.module.inner_ops(block) {
            self.op(op, place);
        }
    }

    /// Notes that a value is a new tensor.
    fn make(&mut self, value: ValueId, maker: Option<usize>, place: Place) {
        let tensor = self.trace.tensors.len();
        self.held[value] = Held::Tensor(tensor as u32);
        self.trace.tensors.push(Tensor {
            value,
            device: place.device,
            frequency: place.frequency,
            maker,
            family: tensor,
            is_output: false,
            home: None,
        });
        if !self.copies.is_empty() {
            self.copies.remove(&value);
        }
        self.note_use(tensor, maker);
    }

    /// A conversion is no user of its own: it only gives a tensor another form.
    fn note_use(&mut self, tensor: usize, step: Option<usize>) {
        if !self.notes_uses {
            return;
        }
        let user = step.map(|step| &self.findings.module[self.trace.steps[step].op]);
        let Some(conversion) = user.filter(|op| op.has(&keys::CONVERSION)) else {
            self.trace.uses.push(TensorUse { tensor, step });
            return;
        };
        if let Some(&operand) = conversion.operands.first()
            && let Held::Tensor(source) = self.held[operand]
        {
            self.trace.tensors[tensor].family = self.trace.tensors[source as usize].family;
        }
    }

    /// Notes that one value stands for the same as another.
    fn pass(&mut self, from: ValueId, to: ValueId) {
        self.held[to] = self.held[from];
        if let Some(&device) = self.copies.get(&from) {
            self.copies.insert(to, device);
        }
        if let Some(resource) = self.resources.get(&from) {
            self.resources.insert(to, resource.clone());
        }
    }

    /// `step` is `None` for the caller, which takes the outputs at their homes.
    fn read(&mut self, value: ValueId, step: Option<usize>) {
        let reader = step.map_or(self.entry, |step| self.trace.steps[step].op);
        match self.held[value] {
            Held::Tensor(tensor) => {
                let tensor = tensor as usize;
                let device = self.trace.reading_device(&TensorUse { tensor, step });
                if self.trace.tensors[tensor].device != device {
                    self.trace.crossings.push(Crossing { tensor, to: device, reader });
                }
                if self.copies.get(&value).is_some_and(|&holder| holder != device) {
                    self.trace.misreads.push(Crossing { tensor, to: device, reader });
                }
                if self.notes_reads {
                    self.trace.reads.push(TensorUse { tensor, step });
                }
                self.note_use(tensor, step);
            }
            Held::Weight(weight) => {
                let device = step.map_or(self.trace.host, |step| self.trace.device_of(step));
                self.trace.weight_reads.push(WeightRead { weight, device });
            }
            Held::Nothing => {}
        }
    }

    fn op(&mut self, id: OpId, around: Place) {
        let module = self.findings.module;
        let op = &module[id];
        if let Some(&callee) = op.callee().and_then(|name| self.symbols.get(name))
            && let Some(block) = module[callee].entry()
        {
            for (&operand, &argument) in op.operands.iter().zip(&module[block].arguments) {
                self.pass(operand, argument);
            }
            self.function(callee, block, around);
            for (&returned, result) in module.returned(block).iter().zip(op.results()) {
                self.pass(returned, result);
            }
            return;
        }
        if is_transfer(module, id) {
            self.transfer(id);
            return;
        }
        if ops::is_frozen_handle(op) {
            for handle in op.results() {
                self.held[handle] = Held::Weight(handle);
            }
            return;
        }
        let takes_frozen = op.operands.iter().any(|&operand| self.is_frozen_handle(operand));
        if takes_frozen && !ops::only_reads(op) && ops::class_of(&op.kind) != ops::Class::Control {
            let message = format!("{} may write a variable that is marked as frozen", describe(op));
            self.findings.add(Rule::Order, id, message);
        }
        let is_weight: SmallVec<[bool; 8]> =
            op.operands.iter().map(|&operand| matches!(self.held[operand], Held::Weight(_))).collect();
        if !is_weight.contains(&false) && self.makes_weights(id) {
            self.make_weights(id);
        } else {
            self.step(id, is_weight, around);
        }
    }

    fn transfer(&mut self, id: OpId) {
        let op = &self.findings.module[id];
        let operand = op.operands[0];
        let tensor = if let Held::Tensor(tensor) = self.held[operand] { Some(tensor as usize) } else { None };
        let made_on = tensor.map_or(self.trace.host, |tensor| self.trace.tensors[tensor].device);
        let source = self.copies.get(&operand).copied().unwrap_or(made_on);
        let from = op.text("from").and_then(|name| self.device_named(name, id));
        let to = op.text("to").and_then(|name| self.device_named(name, id));
        self.trace.transfers.push(Transfer { op: id, tensor, source, from, to });
        self.pass(operand, op.result());
        if let Some(to) = to {
            self.copies.insert(op.result(), to);
        }
    }

    /// Notes an op that computes.
    fn step(&mut self, id: OpId, is_weight: SmallVec<[bool; 8]>, around: Place) {
        let module = self.findings.module;
        let op = &module[id];
        let place = Place { device: self.device(id).unwrap_or(around.device), ..around };
        let step = self.trace.steps.len();
        for effect in ops::effects(module, id, |value| self.resources.get(&value).cloned()) {
            self.trace.accesses.push(Access { step, effect });
        }
        self.trace.steps.push(Step { op: id, place, entry: self.entry, is_weight, last: step });
        match ops::control(module, self.symbols, id) {
            Some(control) => self.bodies(step, &control),
            // What a launch or a cluster reads is for its own ops to say.
            None if ops::reads_data(op) && op.callee().is_none() && !ops::only_places_others(op) => {
                for value in module.uses(id) {
                    self.read(value, Some(step));
                }
            }
            None => {}
        }
        self.trace.steps[step].last = self.trace.steps.len() - 1;
        for result in op.results() {
            self.make(result, Some(step), place);
        }
        self.note_resource(id);
    }

    fn note_resource(&mut self, id: OpId) {
        let op = &self.findings.module[id];
        if let Some(handle) = op.results().next()
            && let Some(resource) = ops::resource_name(op)
        {
            self.resources.insert(handle, resource);
        }
    }

    fn is_frozen_handle(&self, value: ValueId) -> bool {
        let module = self.findings.module;
        let Held::Weight(origin) = self.held[value] else { return false };
        module.defining_op(origin).is_some_and(|maker| ops::is_frozen_handle(&module[maker]))
    }

    /// Whether an op whose operands are all weights gives weights too.
    fn makes_weights(&self, id: OpId) -> bool {
        let module = self.findings.module;
        let op = &module[id];
        if op.operands.is_empty() && ops::is_variable(op) {
            return true;
        }
        ops::is_foldable(op)
            && !op.operands.iter().any(|operand| self.resources.contains_key(operand))
            && module.result_types(id).all(|ty| ty.bytes().is_some())
    }

    fn make_weights(&mut self, id: OpId) {
        let op = &self.findings.module[id];
        if op.operands.is_empty() && ops::is_variable(op) {
            self.note_resource(id);
        }
        for result in op.results() {
            self.held[result] = match op.operands.first() {
                // A weight that was converted or rewritten is still held as it was stored.
                Some(&stored) if op.has(&keys::CONVERSION) || op.has(&keys::REWRITES) => self.held[stored],
                _ => Held::Weight(result),
            };
        }
    }

    fn bodies(&mut self, step: usize, control: &Control) {
        let module = self.findings.module;
        let Step { op: id, place, .. } = self.trace.steps[step];
        // The op itself reads the operands that no body is given, and those that a loop changes.
        for (position, &operand) in module[id].operands.iter().enumerate() {
            let is_invariant =
                position.checked_sub(control.first_passed).and_then(|passed| control.invariant.get(passed));
            if is_invariant.is_none_or(|&is_invariant| control.flow == Flow::Loop && !is_invariant) {
                self.read(operand, Some(step));
            }
        }
        for &body in &control.bodies {
            let inner = Place {
                frequency: place.frequency * body.runs,
                body: Some(Body { owner: step, block: body.block }),
                ..place
            };
            let captured =
                if control.flow == Flow::Loop { Vec::new() } else { module.captures([body.block].into_iter()) };
            let saved: Vec<Held> = captured.iter().map(|&value| self.held[value]).collect();
            for (position, &argument) in module[body.block].arguments.iter().enumerate() {
                match control.passed.get(position) {
                    Some(&operand) if control.flow != Flow::Loop => self.hand_to_branch(step, operand, argument, inner),
                    Some(&operand) if control.invariant[position] => self.pass(operand, argument),
                    _ => self.make(argument, Some(step), inner),
                }
            }
            for &value in &captured {
                self.hand_to_branch(step, value, value, inner);
            }
            match body.function {
                Some(function) => self.function(function, body.block, inner),
                None => {
                    for &op in module.inner_ops(body.block) {
                        self.op(op, inner);
                    }
                }
            }
            for value in control.handed_back(module, body) {
                self.read(value, Some(step));
            }
            for (value, held) in captured.into_iter().zip(saved) {
                self.held[value] = held;
            }
        }
    }

    /// A branch takes a tensor in on its own device. From there it moves only when the body runs, and at most once.
    fn hand_to_branch(&mut self, branch: usize, outer: ValueId, inner: ValueId, place: Place) {
        self.pass(outer, inner);
        if let Held::Tensor(tensor) = self.held[outer] {
            self.read(outer, Some(branch));
            let frequency = place.frequency.min(self.trace.tensors[tensor as usize].frequency);
            self.make(inner, Some(branch), Place { frequency, ..place });
        }
    }
}
