//! Follows a placed program through its calls and bodies, and notes what runs where and what it reads.

use foldhash::HashMap;
use opplace_arena::{Id, IdVec};
use opplace_graph::dialects::tf;
use opplace_graph::ir::{BlockId, Module, OpId, Symbols, ValueId, keys};
use opplace_graph::ops::{self, Control, Effect, Flow};
use opplace_graph::source::Text;
use opplace_solver::problem::DeviceId;
use smallvec::SmallVec;

use super::calls::describe;
use super::{Findings, Rule, Terms};
use crate::device::DeviceName;

#[derive(Default)]
pub struct Trace {
    /// The cost model's devices, and then any others that the program names.
    pub devices: IdVec<DeviceId, Text>,
    pub host: DeviceId,
    /// The compute ops, in running order.
    pub runs: Vec<Run>,
    pub subgraphs: Vec<Subgraph>,
    pub tensors: Vec<Tensor>,
    /// Each read of a tensor on another device than its own, and the op that reads.
    pub crossings: Vec<(usize, DeviceId, OpId)>,
    /// Where a device counts activations: each tensor with a run that makes or reads it, or `None` for the caller.
    pub uses: Vec<(usize, Option<usize>)>,
    /// Where the order of the ops decides the cost: each read of a tensor, and the run that reads, or `None` for the
    /// caller.
    pub reads: Vec<(usize, Option<usize>)>,
    pub weight_reads: Vec<(ValueId, DeviceId)>,
    /// The ops that show a hop.
    pub transfers: Vec<OpId>,
    /// By the place in `runs`.
    pub effects: Vec<(usize, Effect)>,
}

pub struct Run {
    pub op: OpId,
    pub place: Place,
    /// The function that was run from outside.
    pub entry: OpId,
    pub is_weight: SmallVec<[bool; 8]>,
    /// The last run within its bodies, or else itself.
    pub last: usize,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub device: DeviceId,
    pub frequency: f64,
    /// The innermost subgraph.
    pub subgraph: Option<u32>,
    /// The run whose body this is in, and the body.
    pub body: Option<(usize, BlockId)>,
}

/// A function with a device, at one call that the host makes.
pub struct Subgraph {
    pub function: OpId,
    pub place: Place,
}

pub struct Tensor {
    pub value: ValueId,
    pub device: DeviceId,
    pub frequency: f64,
    /// By the place in `runs`. An input has none.
    pub maker: Option<usize>,
    /// The tensor that this is a converted form of, or else itself.
    pub family: usize,
    pub is_output: bool,
}

#[derive(Clone, Copy)]
enum Held {
    Nothing,
    Tensor(u32),
    Weight(ValueId),
}

struct Tracer<'a, 'm> {
    symbols: &'a Symbols,
    findings: &'a mut Findings<'m>,
    has_model: bool,
    notes_uses: bool,
    notes_reads: bool,
    trace: Trace,
    entry: OpId,
    held: IdVec<ValueId, Held>,
    resources: HashMap<ValueId, Text>,
}

/// Whether an op only shows a hop of its operand.
pub fn is_transfer(module: &Module, id: OpId) -> bool {
    let op = &module[id];
    op.kind == ops::TRANSFER && op.operands.len() == 1 && module.result_types(id).eq(module.operand_types(id))
}

impl Trace {
    pub(super) fn of(symbols: &Symbols, terms: &Terms, findings: &mut Findings) -> Self {
        let module = findings.module;
        // Growing these by doubling would take twice the room on a large program.
        let size = module.next_op().index() + 16;
        let mut trace = Self { runs: Vec::with_capacity(size), tensors: Vec::with_capacity(size), ..Self::default() };
        match terms.model.map(|model| &model.machine) {
            Some(machine) => {
                trace.devices = machine.devices.iter().map(|device| device.name.clone()).collect();
                trace.host = machine.host;
            }
            None => trace.host = trace.devices.push(terms.host.into()),
        }
        let held = module.per_value(Held::Nothing);
        let has_model = terms.model.is_some();
        let notes_uses = terms.model.is_some_and(|model| model.machine.counts_activations());
        let mut tracer = Tracer {
            symbols,
            findings,
            has_model,
            notes_uses,
            notes_reads: terms.goal.keeps_bodies_whole(),
            trace,
            entry: module.root,
            held,
            resources: HashMap::default(),
        };
        // A view of an interface that no call picked does not run.
        let is_spare = |function: OpId| !module[function].is_public() && module[function].has(&keys::INTERFACE_NAME);
        for (function, runs) in ops::roots(module, symbols).into_iter().filter(|(function, _)| !is_spare(*function)) {
            tracer.entry(function, runs);
        }
        tracer.trace
    }
}

impl Tracer<'_, '_> {
    fn entry(&mut self, function: OpId, frequency: f64) {
        let module = self.findings.module;
        let block = module[function].entry().expect("a root has a body");
        let outside = Place { device: self.trace.host, frequency, subgraph: None, body: None };
        self.entry = function;
        for (index, &input) in module[block].arguments.iter().enumerate() {
            let home = tf::value_device(&module[function], "arg_attrs", index).filter(|name| self.is_on_machine(name));
            let home = home.and_then(|name| self.device_named(name, function));
            self.make(input, None, Place { device: home.unwrap_or(outside.device), ..outside });
            if module[input].ty.is_resource() {
                self.resources.insert(input, module.value_name(input));
            }
        }
        self.function(function, block, outside);
        for &output in module.returned(block) {
            if let Held::Tensor(tensor) = self.held[output] {
                self.trace.tensors[tensor as usize].is_output = true;
                self.read(output, None);
            }
        }
    }

    /// The device that an op names, if it names one.
    fn device(&mut self, op: OpId) -> Option<DeviceId> {
        let own = &self.findings.module[op];
        self.device_named(own.stated(&keys::DEVICE).or_else(|| own.attributes.get(&tf::DEVICE)?.as_text())?, op)
    }

    fn is_on_machine(&self, name: &str) -> bool {
        !self.has_model || self.trace.devices.iter().any(|known| DeviceName::parse(known).is_among(name))
    }

    /// A name may leave the device open.
    fn device_named(&mut self, name: &Text, op: OpId) -> Option<DeviceId> {
        let devices = &mut self.trace.devices;
        let known = devices.iter().position(|known| known == name);
        let known =
            known.or_else(|| devices.iter().position(|known| DeviceName::parse(known).is(DeviceName::parse(name))));
        if known.is_none() && (name.is_empty() || DeviceName::parse(name).kind.is_empty()) {
            return None;
        }
        if known.is_none() && self.has_model {
            let message =
                format!("{} is on {name}, which the cost model does not have", describe(&self.findings.module[op]));
            self.findings.add(Rule::Support, op, message);
        }
        Some(known.map_or_else(|| devices.push(name.into()), DeviceId::new))
    }

    fn function(&mut self, function: OpId, block: BlockId, caller: Place) {
        let device = self.device(function);
        let mut place = Place { device: device.unwrap_or(self.trace.host), ..caller };
        if device.is_some() && caller.device == self.trace.host {
            place.subgraph = Some(self.trace.subgraphs.len() as u32);
            self.trace.subgraphs.push(Subgraph { function, place });
        }
        for &op in self.findings.module.inner_ops(block).iter() {
            self.op(op, place);
        }
    }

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
        });
        self.note_use(tensor, maker);
    }

    /// A conversion is no user of its own: it only gives a tensor another form.
    fn note_use(&mut self, tensor: usize, run: Option<usize>) {
        if !self.notes_uses {
            return;
        }
        match run.map(|run| &self.findings.module[self.trace.runs[run].op]).filter(|op| op.has(&keys::CONVERSION)) {
            None => self.trace.uses.push((tensor, run)),
            Some(conversion) => {
                if let Some(&Held::Tensor(source)) = conversion.operands.first().map(|&operand| &self.held[operand]) {
                    self.trace.tensors[tensor].family = self.trace.tensors[source as usize].family;
                }
            }
        }
    }

    fn pass(&mut self, from: ValueId, to: ValueId) {
        self.held[to] = self.held[from];
        if !self.resources.is_empty() {
            self.resources.extend(self.resources.get(&from).cloned().map(|resource| (to, resource)));
        }
    }

    /// `run` is `None` for the caller, which takes the outputs on the host.
    fn read(&mut self, value: ValueId, run: Option<usize>) {
        let (reader, device) = run
            .map_or((self.entry, self.trace.host), |run| (self.trace.runs[run].op, self.trace.runs[run].place.device));
        match self.held[value] {
            Held::Tensor(tensor) => {
                let tensor = tensor as usize;
                if self.trace.tensors[tensor].device != device {
                    self.trace.crossings.push((tensor, device, reader));
                }
                if self.notes_reads {
                    self.trace.reads.push((tensor, run));
                }
                self.note_use(tensor, run);
            }
            Held::Weight(weight) => self.trace.weight_reads.push((weight, device)),
            Held::Nothing => {}
        }
    }

    fn op(&mut self, id: OpId, around: Place) {
        let module = self.findings.module;
        let op = &self.findings.module[id];
        if let Some(&callee) = op.callee().and_then(|name| self.symbols.get(name))
            && let Some(block) = module[callee].entry()
        {
            for (&operand, &argument) in op.operands.iter().zip(&module[block].arguments) {
                self.pass(operand, argument);
            }
            self.function(callee, block, around);
            return module
                .returned(block)
                .iter()
                .zip(op.results())
                .for_each(|(&returned, result)| self.pass(returned, result));
        }
        if is_transfer(module, id) {
            self.trace.transfers.push(id);
            return self.pass(op.operands[0], op.result());
        }
        let is_weight: SmallVec<[bool; 8]> =
            op.operands.iter().map(|&operand| matches!(self.held[operand], Held::Weight(_))).collect();
        if ops::is_frozen_handle(op) {
            return op.results().for_each(|handle| self.held[handle] = Held::Weight(handle));
        }
        let takes_frozen = op.operands.iter().any(|&operand| self.is_frozen_handle(operand));
        if takes_frozen && !ops::only_reads(op) && ops::class_of(&op.kind) != ops::Class::Control {
            self.findings.add(
                Rule::Order,
                id,
                format!("{} may write a variable that is marked as frozen", describe(op)),
            );
        }
        if !is_weight.contains(&false) && self.makes_weights(id) {
            return;
        }
        let place = Place { device: self.device(id).unwrap_or(around.device), ..around };
        let run = self.trace.runs.len();
        self.trace.effects.extend(
            ops::effects(module, id, |value| self.resources.get(&value).cloned())
                .into_iter()
                .map(|effect| (run, effect)),
        );
        self.trace.runs.push(Run { op: id, place, entry: self.entry, is_weight, last: run });
        match ops::control(module, self.symbols, id) {
            Some(control) => self.bodies(run, &control),
            // What a launch or a cluster reads is for its own ops to say.
            None if ops::reads_data(op) && op.callee().is_none() && !tf::only_places_others(op) => {
                for value in module.uses(id) {
                    self.read(value, Some(run));
                }
            }
            None => {}
        }
        self.trace.runs[run].last = self.trace.runs.len() - 1;
        for result in op.results() {
            self.make(result, Some(run), place);
        }
        self.resources.extend(op.results().zip(ops::resource_name(op)));
    }

    fn is_frozen_handle(&self, value: ValueId) -> bool {
        let (module, Held::Weight(origin)) = (self.findings.module, self.held[value]) else { return false };
        module.defining_op(origin).is_some_and(|maker| ops::is_frozen_handle(&module[maker]))
    }

    /// For an op whose operands are all weights.
    fn makes_weights(&mut self, id: OpId) -> bool {
        let module = self.findings.module;
        let op = &self.findings.module[id];
        if op.operands.is_empty() && ops::is_variable(op) {
            self.resources.extend(op.results().zip(ops::resource_name(op)));
        } else if !ops::is_foldable(op)
            || op.operands.iter().any(|operand| self.resources.contains_key(operand))
            || module.result_types(id).any(|ty| ty.bytes().is_none())
        {
            return false;
        }
        for result in op.results() {
            // A weight that was converted or rewritten is still held as it was stored.
            self.held[result] = op
                .operands
                .first()
                .filter(|_| op.has(&keys::CONVERSION) || op.has(&keys::REWRITES))
                .map_or(Held::Weight(result), |&stored| self.held[stored]);
        }
        true
    }

    fn bodies(&mut self, run: usize, control: &Control) {
        let module = self.findings.module;
        let Run { op: id, place, .. } = &self.trace.runs[run];
        let id = *id;
        let place = *place;
        for (position, &operand) in module[id].operands.iter().enumerate() {
            let is_invariant =
                position.checked_sub(control.first_passed).and_then(|passed| control.invariant.get(passed));
            if is_invariant.is_none_or(|&is_invariant| control.flow == Flow::Loop && !is_invariant) {
                self.read(operand, Some(run));
            }
        }
        for &body in &control.bodies {
            let inner = Place { frequency: place.frequency * body.runs, body: Some((run, body.block)), ..place };
            let captured =
                if control.flow == Flow::Loop { Vec::new() } else { module.captures([body.block].into_iter()) };
            let saved: Vec<Held> = captured.iter().map(|&value| self.held[value]).collect();
            for (position, &argument) in module[body.block].arguments.iter().enumerate() {
                match control.passed.get(position) {
                    Some(&operand) if control.flow != Flow::Loop => self.hand_to_branch(run, operand, argument, inner),
                    Some(&operand) if control.invariant[position] => self.pass(operand, argument),
                    _ => self.make(argument, Some(run), inner),
                }
            }
            for &value in captured.iter() {
                self.hand_to_branch(run, value, value, inner);
            }
            match body.function {
                Some(function) => self.function(function, body.block, inner),
                None => {
                    for &op in module.inner_ops(body.block).iter() {
                        self.op(op, inner);
                    }
                }
            }
            for value in control.handed_back(module, body) {
                self.read(value, Some(run));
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
            self.make(
                inner,
                Some(branch),
                Place { frequency: place.frequency.min(self.trace.tensors[tensor as usize].frequency), ..place },
            );
        }
    }
}
