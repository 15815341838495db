//! Small random problems, which between them use every feature that a problem can have.

use fastrand::Rng;
use opplace_arena::Id;

use super::draft::{Draft, choice, link, with_twin};
use super::families::{GPU, TPU};
use crate::problem::{
    Choice, Conversion, DeviceId, Goal, Home, InferenceType, Kernel, KernelPart, Link, OpIndex, Pin, Problem, Scope,
    ScopeId, SharedWeight, Tensor, TensorId,
};

/// A problem of `ops` ops, counting those in bodies, on a CPU, a TPU and one to three GPUs.
pub(crate) fn random_problem(seed: u64, ops: usize, goal: Goal) -> Problem {
    let mut rng = Rng::with_seed(seed);
    let mut maker = Maker {
        is_quantized: rng.f64() < 0.4,
        rng,
        draft: Draft::new(&["CPU", "GPU", "TPU"]),
        ops_left: ops,
        float_only: Vec::new(),
        table_readers: Vec::new(),
    };
    maker.add_limits();
    maker.add_links();
    maker.add_graph();
    let mut problem = maker.finish();
    let mut rng = Rng::with_seed(!seed);
    if rng.f64() < 0.4 {
        add_kernels(&mut problem, &mut rng);
    }
    if rng.f64() < 0.2 {
        for tensor in problem.tensors.iter_mut() {
            tensor.mean_bytes = Some(tensor.bytes * f64::from(rng.u8(1..=4)) / 4.0);
        }
    }

    problem.goal = goal;
    if goal.keeps_bodies_whole() {
        let tasks = problem.within();
        problem.colocations.extend(tasks.entries().filter(|(_, ops)| ops.len() > 1).map(|(_, ops)| ops.to_vec()));
    }
    problem
}

/// Makes kernels of runs of ops, each on some kinds of device. Kernels may overlap, as those of several sizes do.
fn add_kernels(problem: &mut Problem, rng: &mut Rng) {
    let ops: Vec<OpIndex> = problem.ops().collect();
    for first in 0..ops.len() {
        let Some(members) = ops.get(first..first + rng.usize(2..=3)) else { continue };
        if rng.bool() || members.iter().any(|&op| problem.scope_of[op] != problem.scope_of[members[0]]) {
            continue;
        }
        let seed = rng.u64(..);
        for (device, own) in problem.machine.devices.entries() {
            // The instances of a kind draw the same numbers, so that they stay twins.
            let mut rng = Rng::with_seed(seed ^ u64::from(own.kind.as_bytes()[0]));
            let mut parts = Vec::new();
            for &op in members {
                let there: Vec<&Choice> = problem.choices[op].iter().filter(|each| each.device == device).collect();
                if !there.is_empty() && there.iter().all(|choice| !choice.rewritten) {
                    let loss = problem.frequency(op) * f64::from(rng.u8(..60));
                    parts.push(KernelPart { op, inference_type: there[0].inference_type, loss });
                }
            }
            if parts.len() == members.len() && rng.f64() < 0.8 {
                problem.kernels.push(Kernel { device, parts });
            }
        }
    }
}

struct Maker {
    rng: Rng,
    draft: Draft,
    ops_left: usize,
    /// Whether some ops and tensors are quantized.
    is_quantized: bool,
    /// The devices that run nothing but floats.
    float_only: Vec<DeviceId>,
    /// The readers of the one shared weight.
    table_readers: Vec<OpIndex>,
}

impl Maker {
    fn chance(&mut self, probability: f64) -> bool {
        self.rng.f64() < probability
    }

    /// A whole number, so that some placements tie.
    fn number(&mut self, range: std::ops::Range<u32>) -> f64 {
        self.rng.u32(range).into()
    }

    /// Later tensors are likelier, which makes paths long.
    fn pick(&mut self, tensors: &[TensorId]) -> TensorId {
        tensors[self.rng.usize(..tensors.len()).max(self.rng.usize(..tensors.len()))]
    }

    fn add_limits(&mut self) {
        for id in self.draft.problem.machine.devices.ids() {
            let mut device = self.draft.problem.machine.devices[id].clone();
            let likelihood = if id == self.draft.problem.machine.host { 0.08 } else { 0.35 };
            device.power = Some(self.number(0..9));
            if self.chance(likelihood) {
                device.counts_activations = self.chance(0.4);
                device.memory = Some(self.number(if device.counts_activations { 1000..16_000 } else { 200..1200 }));
                if self.chance(0.35) {
                    device.spill = Some(8.0);
                }
            }
            if self.chance(likelihood) {
                device.launch = self.number(5..80);
            }
            if self.chance(likelihood) {
                device.max_subgraphs = Some(self.rng.usize(1..=2));
            }
            if self.chance(likelihood) {
                device.convert = 0.01;
            }
            if self.chance(likelihood) {
                self.float_only.push(id);
            }
            self.draft.problem.machine.devices[id] = device;
        }
    }

    fn link(&mut self) -> Link {
        Link {
            latency: self.number(0..15),
            bandwidth: self.number(100..900),
            power: Some(self.number(0..9)),
            is_concurrent: self.chance(0.3),
        }
    }

    fn add_links(&mut self) {
        let host = self.draft.problem.machine.host;
        for accelerator in [*GPU, *TPU] {
            let link = self.link();
            self.draft.connect(host, accelerator, link);
        }
        // The first of these is a direct link, and the second makes the two directions of a link differ.
        for (from, to) in [(*GPU, *TPU), (*TPU, host)] {
            if self.chance(0.3) {
                let link = self.link();
                self.draft.problem.machine.connect(from, to, link);
            }
        }
    }

    fn add_graph(&mut self) {
        let mut visible = vec![self.tensor(None, 1.0), self.tensor(None, 1.0)];
        self.add_ops(ScopeId::new(0), &mut visible, usize::MAX, 0);
        for output in [visible[visible.len() - 1], self.pick(&visible)] {
            self.draft.problem.tensors[output].is_output = true;
        }
    }

    fn tensor(&mut self, producer: Option<OpIndex>, frequency: f64) -> TensorId {
        let elements = [30.0, 500.0, 500.0, 1900.0][self.rng.usize(..4)];
        let stays = self.chance(0.04);
        let is_quantized = self.is_quantized && self.chance(0.6);
        self.draft.problem.tensors.push(Tensor {
            producer,
            bytes: if is_quantized { elements } else { 4.0 * elements },
            frequency,
            stays,
            conversion: if stays { None } else { Some(Conversion { elements, is_quantized }) },
            ..Tensor::default()
        })
    }

    /// Adds up to `most` ops to a scope. Each reads some of the `visible` tensors, and adds its result to them.
    fn add_ops(&mut self, scope: ScopeId, visible: &mut Vec<TensorId>, most: usize, depth: usize) {
        let mut last_stateful = None;
        for _ in 0..most {
            if self.ops_left == 0 {
                break;
            }
            self.ops_left -= 1;
            let choices = self.choices(self.draft.problem.scopes[scope].frequency);
            let weights = if self.chance(0.6) { self.number(1..500) } else { 0.0 };
            let op = self.draft.op(scope, choices, weights);
            let problem = &mut self.draft.problem;
            for choice in problem.choices[op].iter().filter(|choice| choice.rewritten) {
                problem.rewrite_bytes.insert((op, choice.target()), 30.0 * weights);
            }
            for _ in 0..self.rng.usize(1..=2) {
                let input = self.pick(visible);
                self.draft.read(input, op);
            }
            if self.chance(0.2) {
                self.table_readers.push(op);
            }
            if self.chance(0.12)
                && let Some(before) = last_stateful.replace(op)
            {
                self.draft.wait(op, before);
            }
            if depth < 2 && self.ops_left > 0 && self.chance(0.15) {
                self.add_bodies(op, visible, depth);
            }
            visible.push(self.tensor(Some(op), self.draft.problem.frequency(op)));
        }
    }

    fn choices(&mut self, frequency: f64) -> Vec<Choice> {
        let is_quantized = self.is_quantized && self.chance(0.6);
        let mut choices = Vec::new();
        for device in self.draft.problem.machine.devices.ids() {
            let (likelihood, most) = if device == self.draft.problem.machine.host { (0.96, 200) } else { (0.75, 90) };
            if !self.chance(likelihood) {
                continue;
            }
            let runs_quantized = is_quantized && !self.float_only.contains(&device);
            if runs_quantized {
                let plain = choice(device, frequency * self.number(1..most));
                choices.push(Choice { inference_type: InferenceType::QuantizedInt8, ..plain });
            }
            if !runs_quantized || self.chance(0.5) {
                let plain = Choice { converts: is_quantized, ..choice(device, frequency * self.number(1..most)) };
                choices.push(plain);
                if plain.cost > 0.0 && self.chance(0.05) {
                    choices.push(Choice { rewritten: true, cost: plain.cost / 2.0, ..plain });
                }
            }
        }
        choices
    }

    /// Makes `op` a loop or a branch.
    fn add_bodies(&mut self, op: OpIndex, visible: &[TensorId], depth: usize) {
        let outer_frequency = self.draft.problem.frequency(op);
        let captured = self.pick(visible);
        let is_loop = self.chance(0.5);
        let runs = if is_loop { vec![self.number(0..5)] } else { vec![0.25, 0.75] };
        for runs in runs {
            let frequency = outer_frequency * runs;
            let scope = self.draft.problem.scopes.push(Scope { parent: Some(op), frequency });
            // A loop's body reads an outer tensor where it is. A branch takes it in, and makes the body's argument.
            let mut inner = vec![self.tensor(Some(op), frequency)];
            if is_loop {
                self.draft.problem.tensors[captured].is_handed_on = true;

                inner.insert(0, captured);
            } else {
                self.draft.read(captured, op);
            }
            self.add_ops(scope, &mut inner, 3, depth + 1);
            let result = self.pick(&inner);
            self.draft.read(result, op);
        }
    }

    /// Adds the shared weight, the twins of the GPU, and the constraints.
    fn finish(mut self) -> Problem {
        let twins = if self.chance(0.25) { self.rng.usize(1..=2) } else { 0 };
        let between = if self.chance(0.3) { Some(self.link()) } else { None };
        let Self { mut rng, draft, table_readers, .. } = self;
        let mut problem = draft.finish();
        if !table_readers.is_empty() {
            problem.shared_weights.push(SharedWeight { bytes: 300.0, readers: table_readers });
        }
        for _ in 0..twins {
            problem = with_twin(&problem, *GPU, between);
        }

        let count = problem.op_count();
        if rng.f64() < 0.25 {
            // The pin is to one instance, or to any of its kind.
            let all = &problem.machine.devices;
            let instance = DeviceId::new(rng.usize(..all.len()));
            let allows_kind = rng.bool();
            let is_allowed = |&id: &DeviceId| id == instance || allows_kind && all[id].kind == all[instance].kind;
            let devices = all.ids().filter(is_allowed).collect();
            problem.pins.push(Pin { op: OpIndex::new(rng.usize(..count)), devices });
        }
        for id in problem.tensors.ids() {
            let tensor = &mut problem.tensors[id];
            if (tensor.producer.is_some() && !tensor.is_output) || tensor.stays || rng.f64() > 0.1 {
                continue;
            }
            tensor.home = Home::Device(DeviceId::new(rng.usize(1..problem.machine.devices.len())));
            if tensor.producer.is_some() == tensor.is_output && rng.f64() < 0.3 {
                tensor.home = Home::WithItsOps;
                if std::mem::take(&mut tensor.is_output) {
                    tensor.is_handed_on = true;
                } else if problem.readers[id].len() > 1 {
                    problem.colocations.push(problem.readers[id].to_vec());
                }
            }
        }
        if rng.f64() < 0.25 && count > 1 {
            let second = rng.usize(1..count);
            problem.colocations.push(vec![OpIndex::new(rng.usize(..second)), OpIndex::new(second)]);
        }
        problem
    }
}

/// A problem like those of workload files, with idle ops and colocations. If it is for `training`, the second half of
/// its ops are backward.
pub(crate) fn random_workload(seed: u64, ops: usize, goal: Goal, training: bool) -> Problem {
    let mut rng = Rng::with_seed(seed);
    let mut draft = Draft::new(&["CPU", "FPGA"]);
    let host = draft.problem.machine.host;
    let accelerator = DeviceId::new(1);
    draft.connect(host, accelerator, link(0.0, 7.0));
    draft.problem.machine.devices[accelerator].memory = Some((rng.usize(4..25) * ops.div_ceil(6)) as f64);

    let mut colours = [Vec::new(), Vec::new()];
    for position in 0..ops {
        let time = if rng.f64() < 0.25 { 0 } else { rng.u32(1..20) };
        let mut choices = vec![choice(host, (time * rng.u32(1..4)).into())];
        if rng.f64() < 0.9 {
            choices.push(choice(accelerator, time.into()));
        }
        let op = draft.op(ScopeId::new(0), choices, rng.u32(..6).into());
        for earlier in position.saturating_sub(6)..position {
            if rng.f64() < 0.4 {
                draft.read(TensorId::new(earlier), op);
            }
        }
        draft.tensor(Some(op), rng.u32(..40).into());
        if rng.usize(..ops.max(5)) < 2 {
            colours[rng.usize(..2)].push(op);
        }
        if training && 2 * position >= ops {
            draft.problem.backward.push(op);
        }
    }
    let mut problem = draft.finish();
    problem.goal = goal;
    problem.is_workload = true;
    problem.colocations = colours.into_iter().filter(|ops| ops.len() > 1).collect();
    for _ in 0..rng.usize(..=2) {
        problem = with_twin(&problem, accelerator, None);
    }
    problem
}
