//! The program that stands for one request in one setup: an op for each step, in a function that runs once for each
//! pass.

use std::sync::Arc;

use opplace_arena::{Id, IdVec, Lists};
use opplace_graph::ir::{
    Attribute, BlockId, Dense, DenseData, FloatKind, Location, Module, Op, RETURN, Scalar, Type, ValueId, keys,
};
use opplace_graph::source::{Fallible, Position, plural};
use opplace_solver::problem::{Buffer, CORE, Choices, DeviceId, Offload, OpIndex, Problem, Step as Hop};

use super::buffers::Sizes;
use super::kernels::{Timer, Times};
use super::{LanguageModel, Mode, Role, Runtime, Serving, Setup, Step};
use crate::cost::CostModel;

/// A petabyte. More is no model's cache, and would not count exactly.
const MAX_CACHE_BYTES: f64 = 1e15;

/// A model with what each of its steps takes and needs, for one request in one setup.
#[derive(Clone)]
pub struct Served {
    pub model: Arc<LanguageModel>,
    pub serving: Serving,
    pub setup: Setup,
    pub steps: IdVec<OpIndex, Step>,
    pub(super) buffers: IdVec<OpIndex, Buffer>,
    /// `None` where the step cannot be.
    pub(super) times: IdVec<OpIndex, IdVec<DeviceId, Option<Times>>>,
}

impl Served {
    pub fn new(model: &Arc<LanguageModel>, serving: Serving, setup: Setup, cost_model: &CostModel) -> Fallible<Self> {
        if let Some(layer) =
            model.layers.iter().find(|layer| serving.cache_bytes(model, layer, setup) > MAX_CACHE_BYTES)
        {
            let tokens = plural(serving.context as usize, "token");
            return Err(model
                .source
                .error(format!("the cache of `{}` would be over a petabyte for {tokens}", layer.name)));
        }
        let machine = &cost_model.machine;
        let borrows = machine.cards().next().is_some_and(|card| cost_model.instances[card].borrows_weights);
        let steps: IdVec<OpIndex, Step> = model.steps().into_iter().collect();
        let sizes = Sizes::new(model, serving, setup, borrows);
        let mut timer = Timer::new(model, serving, setup, cost_model);
        let mut times = IdVec::default();
        for step in &steps {
            let mut own = IdVec::default();
            for device in machine.devices.ids() {
                let is_host = device == machine.host;
                let may_be_there = match (model.runtime, step.role) {
                    _ if setup.mode == Mode::HostAlone => is_host,
                    (Runtime::LlamaCpp, Role::Embedding) => is_host,
                    (Runtime::LlamaCpp, _) => true,
                    // accelerate runs the host's weights on the first card that its map names.
                    (Runtime::Accelerate, Role::FinalNorm) => Some(device) == machine.cards().next(),
                    (Runtime::Accelerate, _) => !is_host || step.layer.is_none() || step.part != CORE,
                };
                own.push(if may_be_there { timer.times(step, device)? } else { None });
            }
            times.push(own);
        }
        let buffers = steps.iter().map(|step| sizes.buffer(step)).collect();
        Ok(Self { model: Arc::clone(model), serving, setup, steps, buffers, times })
    }

    fn passes(&self) -> f64 {
        self.serving.passes(self.setup) as f64
    }

    pub fn cache_bytes(&self, step: &Step) -> f64 {
        match step.layer {
            Some(layer) if step.role == Role::Mixing => {
                self.serving.cache_bytes(&self.model, &self.model.layers[layer], self.setup)
            }
            _ => 0.0,
        }
    }

    /// Each op's costs and each tensor's size are the means over the passes.
    pub fn program(&self, cost_model: &CostModel) -> Module {
        let model = &self.model;
        let mut module = Module::new(Arc::clone(&model.source));
        let block = module.add_block();
        let tokens = (self.serving.prompt + self.serving.generate) as f64 / self.passes();
        let ids = module.add_argument(block, Type::tensor(&[tokens.ceil() as i64], Scalar::I32), Some("tokens".into()));
        let tied = model.is_tied.then(|| {
            constant(&mut module, block, &format!("{}.weight", model.embedding.name), model.head.bytes, false)
        });
        let element = if model.element_bytes == 4.0 { Scalar::F32 } else { Scalar::Float(FloatKind::F16) };
        let mut results: Vec<ValueId> = Vec::new();
        for (index, step) in self.steps.entries() {
            let mut operands: Vec<ValueId> = step.reads.iter().map(|&at| results[at]).collect();
            let mut weights = step.weights;
            if step.role == Role::Embedding {
                operands.push(ids);
            }
            if let Some(tied) = tied.filter(|_| matches!(step.role, Role::Embedding | Role::Head)) {
                operands.push(tied);
                weights -= model.head.bytes;
            }
            if self.cache_bytes(step) > 0.0 {
                operands.push(constant(
                    &mut module,
                    block,
                    &format!("{}.state", step.name),
                    self.cache_bytes(step),
                    true,
                ));
            }
            let mut op = Op::new(self.kind(step).into(), operands).located(named(&step.name));
            op.set(keys::WEIGHTS, Attribute::f64(weights));
            self.describe(index, cost_model, &mut op);
            let elements = step.width * if matches!(step.role, Role::FinalNorm | Role::Head) { 1.0 } else { tokens };
            let op = module.append(block, op, [Type::tensor(&[elements.ceil() as i64], element)]);
            results.push(module[op].result());
        }
        module.append(block, Op::new(RETURN, results.last().copied()), []);
        let function =
            module.add_function("main".into(), block, Location { name: None, position: Position::WholeFile });
        module[function].set(keys::RUNS, Attribute::f64(self.passes()));
        let body = module.body();
        module[body].ops.push(function);
        module
    }

    fn kind(&self, step: &Step) -> &'static str {
        let layer = step.layer.and_then(|layer| self.model.layers.get(layer));
        match (step.role, layer) {
            (Role::Embedding, _) => "llm.embedding",
            (Role::Head, _) => "llm.head",
            (Role::Mixing, Some(layer)) if layer.attention.is_some() => "llm.attention",
            (Role::Mixing, Some(layer)) if layer.state > 0.0 => "llm.recurrence",
            _ if step.part == CORE || step.role == Role::FinalNorm => "llm.elementwise",
            (role, Some(layer)) if layer.weights_of(role).any(|weight| weight.experts.is_some()) => "llm.experts",
            _ => "llm.matmul",
        }
    }

    /// Gives an op its costs, and what the verifier needs to check the runtime's rules.
    fn describe(&self, index: OpIndex, cost_model: &CostModel, op: &mut Op) {
        let cost = |(device, times): (DeviceId, &Option<Times>)| {
            let Times { prompt, generate } = (*times)?;
            Some((cost_model.machine.devices[device].name.clone(), Attribute::f64((prompt + generate) / self.passes())))
        };
        op.set(keys::EXPLICIT_COSTS, Attribute::dictionary(self.times[index].entries().filter_map(cost)));
        let step = &self.steps[index];
        if let Some(layer) = step.layer {
            op.set(keys::LAYER, Attribute::Integer(layer as i64, Scalar::I64));
        }
        if step.role == Role::Norm && step.layer.is_some_and(|layer| self.model.layers[layer].follows) {
            op.set(keys::FOLLOWS, Attribute::Unit);
        }
        op.set(keys::PART, Attribute::Integer(step.part.into(), Scalar::I64));
        let Buffer { on_card, on_host, lent } = self.buffers[index];
        op.set(keys::BUFFERS, Attribute::array([on_card, on_host, lent].map(Attribute::f64)));
    }

    /// Adds the runtime's rules to the problem of [`Self::program`].
    pub fn constrain(&self, problem: &mut Problem) {
        let mut layers = Vec::new();
        let mut start = 0;
        for steps in self.steps.chunk_by(|a, b| a.layer == b.layer) {
            if steps[0].layer.is_some() {
                layers.push(start..start + steps.len());
            }
            start += steps.len();
        }
        let waits = problem.ops().skip(1).map(|op| (op, OpIndex::new(op.index() - 1)));
        problem.predecessors = Lists::from_pairs(problem.op_count(), waits);
        // What does not fit is streamed again for each pass.
        let host = problem.machine.host;
        problem.machine.devices[host].spill = problem.machine.devices[host].spill.map(|rate| rate / self.passes());
        let followers = (0..self.model.layers.len()).filter(|&layer| self.model.layers[layer].follows).collect();
        let part_of = self.steps.iter().map(|step| step.part).collect();
        problem.offload = Some(Offload {
            runtime: self.model.runtime,
            layers,
            followers,
            part_of,
            buffers: self.buffers.clone(),
            usual: None,
        });
    }

    /// Parts the time of a request between its prompt and its answer.
    pub fn split_time(&self, problem: &Problem, choices: &Choices, cost: f64) -> (f64, f64) {
        let Serving { prompt, generate, .. } = self.serving;
        let of_passes = self.serving.prompt_passes(self.setup) as f64 / self.passes();
        let of_tokens = prompt as f64 / (prompt + generate) as f64;
        let mut for_prompt = 0.0;
        // Launches, spilling and the latency of links go by the passes.
        let mut by_passes = cost;
        for (op, choice) in choices.entries() {
            for_prompt += self.times[op][choice.device].map_or(0.0, |times| times.prompt);
            by_passes -= choice.cost;
        }
        problem.steps(choices, |id, step, time| {
            let tensor = &problem.tensors[id];
            let is_of_last_token =
                tensor.producer.is_some_and(|op| matches!(self.steps[op].role, Role::FinalNorm | Role::Head));
            if let Hop::Hop(from, to) = step
                && !is_of_last_token
            {
                let moving = time - tensor.frequency * problem.machine.link(from, to).map_or(0.0, |link| link.latency);
                for_prompt += of_tokens * moving;
                by_passes -= moving;
            }
        });
        for_prompt += of_passes * by_passes;
        (for_prompt, cost - for_prompt)
    }
}

fn named(name: &str) -> Location {
    Location { name: Some(name.into()), position: Position::WholeFile }
}

fn constant(module: &mut Module, block: BlockId, name: &str, bytes: f64, is_state: bool) -> ValueId {
    let ty = Type::tensor(&[bytes as i64], Scalar::I8);
    let value = Dense { ty: ty.clone(), data: DenseData::ELIDED };
    let mut op = Op::new("opplace.constant".into(), []).with_property("value", value.into()).located(named(name));
    if is_state {
        op.set(keys::VARIABLE, Attribute::bool(true));
    }
    let op = module.append(block, op, [ty]);
    module[op].result()
}
