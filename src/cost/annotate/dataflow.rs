//! Finds each op's tensors, weights and predecessors, and follows values into bodies.

use opplace_graph::ir::{BlockId, OpId, ValueId, keys};
use opplace_graph::ops::{
    Control, Effect, Flow, control, effects, is_foldable, is_frozen_handle, is_variable, reads_data, resource_name,
};
use opplace_solver::problem::{Conversion, OpIndex, Scope, ScopeId, Tensor};

use super::state::StateOrder;
use super::{Annotator, Source};
use crate::cost::typing::is_quantized_form;

impl Annotator<'_> {
    pub(super) fn bind_inputs(&mut self, block: BlockId, frequency: f64) {
        for &input in &self.module[block].arguments {
            self.produce(input, None, frequency);
            if self.module[input].ty.is_resource() {
                self.resources.insert(input, self.module.value_name(input));
            }
        }
    }

    pub(super) fn mark_outputs(&mut self, block: BlockId) {
        for &value in self.module.returned(block) {
            if let Some(tensor) = self.out.tensor_of(value) {
                self.out.problem.tensors[tensor].is_output = true;
            }
        }
    }

    /// Whether the op only makes weights.
    pub(super) fn fold(&mut self, id: OpId) -> bool {
        let op = &self.module[id];
        let is_plain_weight =
            |value: &ValueId| self.out.weight_of(*value).is_some() && !self.resources.contains_key(value);
        if is_frozen_handle(op) {
            self.out.folded.push(id);
        } else if !op.operands.iter().all(is_plain_weight) {
            return false;
        } else if op.operands.is_empty() && is_variable(op) {
            self.resources.extend(op.results().zip(resource_name(op)));
        } else if is_foldable(op) && self.module.result_types(id).all(|ty| ty.bytes().is_some()) {
            self.out.folded.push(id);
        } else {
            return false;
        }
        for result in op.results() {
            self.out.sources[result] = Source::Weight(result);
        }
        true
    }

    pub(super) fn compute_op(&mut self, id: OpId, scope: ScopeId, order: &mut StateOrder) {
        let module = self.module;
        let op = &self.module[id];
        let index = self.out.ops.push(id);
        self.index_of[id] = Some(index);
        self.out.problem.scope_of.push(scope);
        self.out.problem.own_weights.push(op.number(&keys::WEIGHTS).unwrap_or(0.0));

        for value in module.uses(id) {
            if let Some(producer) = module.defining_op(value)
                && let Some(before) = self.index_of[producer]
                && self.out.problem.scope_of[before] == scope
            {
                self.edges.push((index, before));
            }
        }
        let mut effects = effects(module, id, |value| self.resources.get(&value).cloned()).into_vec();
        for effect in &effects {
            if let Some(resource) = &effect.resource {
                self.resource_users.push((resource.clone(), index));
            }
        }
        match control(module, self.symbols, id) {
            Some(control) => effects.extend(self.bodies(id, index, &control)),
            None if reads_data(op) => {
                for value in module.uses(id) {
                    self.read(value, index);
                }
            }
            None => {
                for value in module.uses(id) {
                    self.hand_on(value);
                }
            }
        }
        order.add(index, &effects, |before| self.edges.push((index, before)));
        let frequency = self.out.problem.frequency(index);
        for result in op.results() {
            self.produce(result, Some(index), frequency);
        }
        self.resources.extend(op.results().zip(resource_name(op)));
    }

    fn produce(&mut self, value: ValueId, producer: Option<OpIndex>, frequency: f64) {
        let ty = &self.module[value].ty;
        let bytes = ty.bytes();
        let conversion = is_quantized_form(ty)
            .map(|is_quantized| Conversion { elements: ty.elements().unwrap_or(0.0), is_quantized });
        let stays = bytes.is_none() || ty.is_host_type();
        let tensor =
            Tensor { producer, bytes: bytes.unwrap_or(0.0), frequency, stays, conversion, ..Tensor::default() };
        self.out.sources[value] = Source::Tensor(self.out.problem.tensors.push(tensor));
        self.out.values.push(value);
    }

    fn read(&mut self, value: ValueId, reader: OpIndex) {
        match self.out.sources[value] {
            Source::Tensor(tensor) => self.reads.push((tensor, reader)),
            Source::Weight(weight) => self.weight_reads.push((weight, reader)),
            Source::Unseen => {}
        }
    }

    fn hand_on(&mut self, value: ValueId) {
        if let Some(tensor) = self.out.tensor_of(value) {
            self.out.problem.tensors[tensor].is_handed_on = true;
        }
    }

    /// Adds the bodies of a control op, and gives their effects.
    fn bodies(&mut self, id: OpId, index: OpIndex, control: &Control) -> Vec<Effect> {
        let module = self.module;
        let passed = control.first_passed..control.first_passed + control.passed.len();
        let others = module[id].operands.iter().enumerate().filter(|(position, _)| !passed.contains(position));
        for (_, &operand) in others {
            self.read(operand, index);
        }
        let mut effects = Vec::new();
        for &body in &control.bodies {
            let frequency = self.out.problem.frequency(index) * body.runs;
            for (position, &argument) in module[body.block].arguments.iter().enumerate() {
                match control.passed.get(position) {
                    Some(&operand) if control.flow != Flow::Loop => {
                        self.enter_branch(operand, argument, index, frequency)
                    }
                    Some(&operand) if control.invariant[position] => {
                        self.hand_on(operand);
                        self.alias(operand, argument);
                    }
                    carried => {
                        if let Some(&operand) = carried {
                            self.read(operand, index);
                        }
                        self.produce(argument, Some(index), frequency);
                    }
                }
            }
            let captured: Vec<_> = module
                .captures([body.block].into_iter())
                .into_iter()
                .map(|value| (value, self.out.sources[value]))
                .collect();
            for &(value, _) in &captured {
                if control.flow == Flow::Loop {
                    self.hand_on(value)
                } else {
                    self.enter_branch(value, value, index, frequency)
                }
            }
            effects.extend(self.scope(body, Scope { parent: Some(index), frequency }).into_effects());
            for value in control.handed_back(module, body) {
                self.read(value, index);
            }
            for (value, source) in captured {
                self.out.sources[value] = source;
            }
        }
        effects
    }

    fn alias(&mut self, outer: ValueId, inner: ValueId) {
        self.out.sources[inner] = self.out.sources[outer];
        if let Some(resource) = self.resources.get(&outer).cloned() {
            self.resources.insert(inner, resource);
        }
    }

    /// A branch or call takes a tensor in where it runs, and hands it on only when the body does.
    fn enter_branch(&mut self, outer: ValueId, inner: ValueId, parent: OpIndex, frequency: f64) {
        self.alias(outer, inner);
        if let Some(tensor) = self.out.tensor_of(outer) {
            self.read(outer, parent);
            self.produce(inner, Some(parent), frequency.min(self.out.problem.tensors[tensor].frequency));
        }
    }
}
