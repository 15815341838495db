//! Puts quantize and dequantize ops around the ops that run in another inference type than their tensors have.

use foldhash::{HashMap, HashSet};
use opplace_graph::ir::{Attribute, Location, Module, OpId, Type, ValueId, ValueMap, keys};
use opplace_graph::rewrite::conversion;
use opplace_solver::problem::{DeviceId, OpIndex, Placement, ScopeId, Step, SubgraphId, TensorId};

use super::label;
use crate::cost::{Annotation, Mode, converted_type};

/// A conversion of a tensor. Those of weights are weights themselves, and are not listed.
pub struct Inserted {
    pub op: OpId,
    pub tensor: TensorId,
    pub subgraph: SubgraphId,
    pub cost: f64,
}

/// Who shares one converted form.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shared {
    Tensor(TensorId, DeviceId, ScopeId),
    Weight(ValueId, SubgraphId, ScopeId),
}

pub struct Converter<'a> {
    annotation: &'a Annotation,
    placement: &'a Placement,
    needs_restoring: HashSet<TensorId>,
    converted: HashMap<Shared, ValueId>,
    /// The declared type of each result that now has another.
    declared: HashMap<ValueId, Type>,
    /// Each such result's restored form, and the way back.
    restored: ValueMap,
    originals: ValueMap,
    /// The current scope's ops in running order.
    ops: Vec<(SubgraphId, OpId)>,
    pub inserted: Vec<Inserted>,
}

impl<'a> Converter<'a> {
    pub fn new(annotation: &'a Annotation, placement: &'a Placement) -> Self {
        let mut needs_restoring = HashSet::default();
        if placement.choices.iter().any(|choice| choice.converts) {
            annotation.problem.steps(&placement.choices, |tensor, step, _| {
                if matches!(step, Step::Restore(_)) {
                    needs_restoring.insert(tensor);
                }
            });
        }
        Self {
            annotation,
            placement,
            needs_restoring,
            converted: HashMap::default(),
            declared: HashMap::default(),
            restored: ValueMap::default(),
            originals: ValueMap::default(),
            ops: Vec::new(),
            inserted: Vec::new(),
        }
    }

    /// A scope's ops, given in running order, with the conversions among them.
    pub fn scope(&mut self, module: &mut Module, scope: ScopeId, ops: &[OpIndex]) -> Vec<(SubgraphId, OpId)> {
        for &index in ops {
            let op = self.annotation.ops[index];
            let choice = self.placement.choices[index];
            let mode = Mode { inference_type: choice.inference_type, converts: choice.converts };
            module.replace_uses(op, &self.restored);
            if mode.converts {
                for position in 0..module[op].operands.len() {
                    module[op].operands[position] = self.operand(module, index, module[op].operands[position], mode);
                }
            }
            self.ops.push((self.placement.subgraph_of[index], op));
            if mode.converts {
                self.results(module, index, mode);
            }
        }
        let terminator = module[self.annotation.bodies[scope].block].ops.last().copied();
        if let Some(terminator) = terminator {
            module.replace_uses(terminator, &self.restored);
        }
        std::mem::take(&mut self.ops)
    }

    /// A value in the type that links carry.
    pub fn on_link(&self, value: ValueId) -> ValueId {
        *self.restored.get(&value).unwrap_or(&value)
    }

    fn shared(&self, value: ValueId, user: OpIndex) -> Shared {
        let scope = self.annotation.problem.scope_of[user];
        match self.annotation.tensor_of(value) {
            Some(tensor) => Shared::Tensor(tensor, self.placement.choices[user].device, scope),
            None => Shared::Weight(value, self.placement.subgraph_of[user], scope),
        }
    }

    fn operand(&mut self, module: &mut Module, reader: OpIndex, value: ValueId, mode: Mode) -> ValueId {
        let original = self.originals.get(&value).copied().unwrap_or(value);
        let Some(ty) = converted_type(self.declared.get(&original).unwrap_or(&module[value].ty), mode) else {
            return value;
        };
        let shared = self.shared(original, reader);
        if let Some(&converted) = self.converted.get(&shared) {
            return converted;
        }
        let step = if let Shared::Tensor(tensor, device, scope) = shared {
            Some((tensor, Step::Convert(device, scope)))
        } else {
            None
        };
        let converted = self.insert(module, reader, value, ty, step);
        *self.converted.entry(shared).or_insert(converted)
    }

    fn results(&mut self, module: &mut Module, index: OpIndex, mode: Mode) {
        let op = self.annotation.ops[index];
        let types = Attribute::array(module.result_types(op).cloned().map(Attribute::Type));
        for result in module[op].results() {
            let (Some(ty), Some(tensor)) =
                (converted_type(&module[result].ty, mode), self.annotation.tensor_of(result))
            else {
                continue;
            };
            let declared = std::mem::replace(&mut module[result].ty, ty);
            module[op].set(keys::DECLARED_TYPES, types.clone());
            self.declared.insert(result, declared.clone());
            self.converted.insert(self.shared(result, index), result);
            if self.needs_restoring.contains(&tensor) {
                let step = Step::Restore(self.placement.choices[index].device);
                let restored = self.insert(module, index, result, declared, Some((tensor, step)));
                self.restored.insert(result, restored);
                self.originals.insert(restored, result);
            }
        }
    }

    /// Adds a conversion to the subgraph of `beside`.
    fn insert(
        &mut self,
        module: &mut Module,
        beside: OpIndex,
        value: ValueId,
        ty: Type,
        step: Option<(TensorId, Step)>,
    ) -> ValueId {
        let problem = &self.annotation.problem;
        let subgraph = self.placement.subgraph_of[beside];
        let position = module[self.annotation.ops[beside]].location.position;
        let op = module.add_op(conversion(value, &ty).located(Location { name: None, position }), [ty]);
        module[op].set(keys::CONVERSION, Attribute::Unit);
        if let Some((tensor, step)) = step {
            let cost = problem.step_cost(&problem.tensors[tensor], step);
            label(&mut module[op], &problem.machine, self.placement.choices[beside].target(), Some(cost));
            self.inserted.push(Inserted { op, tensor, subgraph, cost });
        }
        self.ops.push((subgraph, op));
        module[op].result()
    }
}
