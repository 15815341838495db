//! Writes an annotated program as a scenario that needs no other file: every op carries its own costs.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use opplace_arena::{IdVec, Lists};
use opplace_graph::ir::{Attribute, BlockId, Module, OpId, Symbols, ValueId, keys};
use opplace_graph::ops::{Flow, control, is_variable, reads_data, resource_name, weight_bytes};
use opplace_graph::source::{Text, UniqueNames};
use opplace_solver::problem::{Choice, DeviceId, InferenceType, OpIndex, Problem, ScopeId};
use serde_json::{Map, Value, json};

use crate::cost::{Annotation, Constraints, CostModel, modes};
use crate::formats::cost_model::{named_fusions, write_machine};
use crate::formats::document::{Syntax, Writer};
use crate::formats::stated::Caveats;
use crate::goal::{Objective, StatedGoal};

pub fn export(
    module: &Module,
    annotation: &Annotation,
    model: &CostModel,
    goal: StatedGoal,
    constraints: &Constraints,
    caveats: &Caveats,
    syntax: Syntax,
) -> String {
    let problem = &annotation.problem;
    let mut exporter = Exporter::new(module, annotation, model);
    let roots: Vec<ScopeId> = problem.scopes.ids().filter(|&scope| problem.scopes[scope].parent.is_none()).collect();
    let inputs: Vec<Value> = roots.iter().flat_map(|&root| exporter.inputs(root)).collect();
    let mut ops = exporter.ops(roots[0]);
    ops.extend(roots[1..].iter().map(|&root| exporter.other_entry(root)));
    let outputs = exporter.outputs(roots[0]);
    let estimates = if model.is_estimate { ", which are estimates" } else { "" };
    let mut writer = Writer::new(
        syntax,
        &format!("Costs from {}{estimates}. Times are microseconds and sizes are bytes.", model.name),
    );
    if goal.objective != Objective::Latency {
        writer.field("objective", &goal.objective.name().into());
    }
    if goal.contiguous {
        writer.field("contiguous", &true.into());
    }
    if let Some(limit) = goal.max_latency {
        writer.field("max_latency", &limit.into());
    }
    if !caveats.phrases.is_empty() {
        writer.field("caveats", &caveats.phrases.clone().into());
    }
    if caveats.is_at_least {
        writer.field("at_least", &true.into());
    }
    let pins = exporter.pins(constraints);
    writer.mapping("cost_model", |writer| {
        write_machine(writer, model, |id| named_fusions(module, annotation, model, id))
    });
    writer.mapping("graph", |writer| {
        writer.list("inputs", inputs);
        if !exporter.constants.is_empty() {
            writer.list("constants", exporter.constants);
        }
        writer.list("ops", ops);
        writer.field("outputs", &outputs);
    });
    if !constraints.is_empty() {
        writer.mapping("constraints", |writer| {
            writer.mapping("pin", |writer| {
                for (name, device) in &pins {
                    writer.field(name, device);
                }
            });
            writer.list(
                "colocate",
                constraints
                    .colocations
                    .iter()
                    .map(|group| group.members.iter().map(|member| member.pattern.text()).collect()),
            );
        });
    }
    writer.finish()
}

struct Exporter<'a> {
    module: &'a Module,
    annotation: &'a Annotation,
    model: &'a CostModel,
    /// An op's `cost` is what it takes by itself.
    unfused: Cow<'a, Problem>,
    symbols: Symbols,
    ops_of: Lists<ScopeId, OpIndex>,
    scope_of_block: HashMap<BlockId, ScopeId>,
    /// The one op that reads each weight, or `None` where there are several.
    sole_reader: HashMap<ValueId, Option<OpId>>,
    /// The names given to inputs and constants, which must not clash with those of ops.
    names: IdVec<ValueId, Option<String>>,
    taken: UniqueNames,
    constants: Vec<Value>,
}

impl<'a> Exporter<'a> {
    fn new(module: &'a Module, annotation: &'a Annotation, model: &'a CostModel) -> Self {
        let problem = &annotation.problem;
        let symbols = module.symbols();
        let mut sole_reader = HashMap::default();
        let mut note = |value: ValueId, reader: Option<OpId>| {
            let Some(weight) = annotation.weight_of(value) else { return };
            let known = sole_reader.entry(weight).or_insert(reader);
            if *known != reader {
                *known = None;
            }
        };
        // A weight that a loop or a branch reads, or that a body returns, is never one op's own.
        for &op in annotation.ops.iter() {
            let reader = control(module, &symbols, op).is_none().then_some(op);
            for value in module.uses(op) {
                note(value, reader);
            }
        }
        for &value in annotation.bodies.iter().flat_map(|body| module.returned(body.block)) {
            note(value, None);
        }
        Self {
            module,
            annotation,
            model,
            unfused: problem.unfused(),
            symbols,
            ops_of: Lists::from_pairs(problem.scopes.len(), problem.scope_of.entries().map(|(op, &scope)| (scope, op))),
            scope_of_block: annotation.bodies.entries().map(|(scope, body)| (body.block, scope)).collect(),
            sole_reader,
            names: module.per_value(None),
            taken: annotation.ops.iter().map(|&op| module[op].name().clone()).collect(),
            constants: Vec::new(),
        }
    }

    fn fresh(&mut self, wanted: &str) -> String {
        self.taken.fresh(wanted.into()).to_string()
    }

    /// Names an input or a constant, and gives its entry.
    fn declare(&mut self, value: ValueId) -> Value {
        let name = self.fresh(&self.module.value_name(value));
        self.names[value] = Some(name.clone());
        json!({"name": name, "type": self.module[value].ty.to_string()})
    }

    /// The name by which an op reads a value. A weight is declared as a constant when it is first read.
    fn reference(&mut self, value: ValueId) -> Value {
        let value = if self.names[value].is_some() { value } else { self.annotation.weight_of(value).unwrap_or(value) };
        if self.names[value].is_none() && self.annotation.weight_of(value).is_some() {
            let mut constant = self.declare(value);
            let held = weight_bytes(self.module, value);
            if !self.module[value].ty.is_tensor() || self.module[value].ty.bytes().is_some_and(|bytes| bytes != held) {
                constant = json!({"name": constant["name"], "weights": held});
            }
            self.constants.push(constant);
        }
        match (&self.names[value], self.module.defining_op(value).map(|op| &self.module[op])) {
            (None, Some(op)) => match op.results().position(|result| result == value) {
                Some(0) | None => op.name().as_str().into(),
                Some(position) => format!("{}:{position}", op.name()).into(),
            },
            (name, _) => name.as_deref().into(),
        }
    }

    /// Inputs and outputs may have other names in the scenario, so each that is pinned gets an entry of its own.
    fn pins(&mut self, constraints: &Constraints) -> Map<String, Value> {
        let mut pins = Map::new();
        let op_names = self.annotation.op_names(self.module);
        for pin in constraints.pins.iter().filter(|pin| !op_names.select(&pin.ops.pattern).is_empty()) {
            pins.insert(pin.ops.pattern.text().to_owned(), pin.device.as_str().into());
        }
        for (end, devices) in self.annotation.pinned_ends() {
            let mut name = self.reference(end.value).as_str().unwrap_or_default().to_owned();
            if self.module.defining_op(end.value).is_some_and(|op| *self.module[op].name() == name) {
                name += ":0";
            }
            let devices: Vec<&str> = devices.iter().map(|&id| self.model.machine.devices[id].name.as_str()).collect();
            pins.insert(name, devices.join("|").into());
        }
        pins
    }

    fn inputs(&mut self, scope: ScopeId) -> Vec<Value> {
        self.module[self.annotation.bodies[scope].block]
            .arguments
            .iter()
            .map(|&argument| self.declare(argument))
            .collect()
    }

    fn outputs(&mut self, scope: ScopeId) -> Value {
        self.module.returned(self.annotation.bodies[scope].block).iter().map(|&value| self.reference(value)).collect()
    }

    fn ops(&mut self, scope: ScopeId) -> Vec<Value> {
        self.ops_of.range(scope).map(|position| self.op(self.ops_of.items()[position])).collect()
    }

    /// A scenario has one graph, so each further signature or initializer becomes a free op on the host that holds it.
    fn other_entry(&mut self, scope: ScopeId) -> Value {
        let symbol = self.annotation.bodies[scope].function.and_then(|function| self.module[function].symbol());
        let host = self.model.machine.devices[self.model.machine.host].name.as_str();
        let body = json!({
            "probability": self.annotation.problem.scopes[scope].frequency, "ops": self.ops(scope),
            "outputs": self.outputs(scope),
        });
        json!({
            "name": self.fresh(symbol.map_or("entry", |name| name)), "op": "entry", "type": [], "cost": {host: 0},
            "branches": [body],
        })
    }

    fn op(&mut self, index: OpIndex) -> Value {
        let module = self.module;
        let id = self.annotation.ops[index];
        let op = &module[id];
        let control = control(module, &self.symbols, id);
        let mut values: Vec<ValueId> = if control.is_some() { op.operands.to_vec() } else { module.uses(id).collect() };
        // A scenario hands an op's first inputs to its bodies.
        if let Some(control) = &control
            && op.regions.is_empty()
        {
            values.rotate_left(control.first_passed.min(op.operands.len()));
        }
        let variable =
            values.iter().filter_map(|&value| module.defining_op(value)).find(|&source| is_variable(&module[source]));
        let mut weights = op.number(&keys::WEIGHTS).unwrap_or(0.0);
        if control.is_none() {
            self.fold_own_weights(id, &mut values, &mut weights);
        }
        let types: Vec<Value> = module.result_types(id).map(|ty| ty.to_string().into()).collect();
        let own_mode = modes(module, id)[0];
        let mut entry = json!({"name": op.name().as_str(), "op": op.written_kind().as_str()});
        entry["inputs"] = values.into_iter().map(|value| self.reference(value)).collect();
        entry["type"] = if let [only] = &types[..] { only.clone() } else { types.into() };
        if weights > 0.0 {
            entry["weights"] = weights.into();
        }
        if own_mode.inference_type != InferenceType::Float || own_mode.converts {
            entry["inference_type"] = own_mode.inference_type.name().as_str().into();
        }
        if let Some(state) = op.get(&keys::STATEFUL) {
            entry["stateful"] = state.as_text().map_or(true.into(), |name| name.as_str().into());
        } else if let Some(variable) = variable {
            entry["stateful"] = module[variable].name().as_str().into();
        }
        if !reads_data(op) {
            entry["shape_only"] = true.into();
        }
        if resource_name(op).is_some() {
            entry["attributes"] = op.all_attributes().filter_map(identifying).collect();
        }
        entry["cost"] = self.costs(index, own_mode.inference_type);
        let Some(control) = control else { return entry };
        let mut bodies: Vec<Value> =
            control.bodies.iter().map(|body| self.body(self.scope_of_block[&body.block])).collect();
        if control.flow == Flow::Loop {
            entry["trips"] = control.bodies[bodies.len() - 1].runs.into();
            for (key, body) in ["body", "condition"].into_iter().zip(bodies.into_iter().rev()) {
                entry[key] = body;
            }
        } else {
            for (entry, body) in bodies.iter_mut().zip(&control.bodies) {
                entry["probability"] = body.runs.into();
            }
            entry["branches"] = bodies.into();
        }
        entry
    }

    /// Takes out of `inputs` the weights that only `op` reads, and adds their bytes to `total`. They need no name.
    fn fold_own_weights(&self, op: OpId, inputs: &mut Vec<ValueId>, total: &mut f64) {
        let mut counted = HashSet::default();
        for value in std::mem::take(inputs) {
            let Some(weight) = self.annotation.weight_of(value) else {
                inputs.push(value);
                continue;
            };
            let bytes = weight_bytes(self.module, weight);
            let is_own = self.sole_reader[&weight] == Some(op) || bytes == 0.0;
            if !is_own {
                inputs.push(value);
            } else if counted.insert(weight) {
                *total += bytes;
            }
        }
    }

    fn body(&mut self, scope: ScopeId) -> Value {
        json!({"inputs": self.inputs(scope), "ops": self.ops(scope), "outputs": self.outputs(scope)})
    }

    /// An op's costs, under the name of a kind where its instances agree, and otherwise for each instance.
    fn costs(&self, op: OpIndex, own_type: InferenceType) -> Value {
        let mut costs = Map::new();
        for kind in &self.model.kinds {
            let each: Vec<_> = kind.instances.iter().map(|&device| self.cost_on(op, device, own_type)).collect();
            if each.iter().all(|cost| *cost == each[0]) {
                if let Some(cost) = &each[0] {
                    costs.insert(kind.name.to_string(), cost.clone());
                }
                continue;
            }
            for (&device, cost) in kind.instances.iter().zip(each) {
                if let Some(cost) = cost {
                    costs.insert(self.annotation.problem.machine.devices[device].name.to_string(), cost);
                }
            }
        }
        costs.into()
    }

    /// The time of one run for each inference type, or a single number where that means the same. `None` if the device
    /// cannot run the op.
    fn cost_on(&self, op: OpIndex, device: DeviceId, own_type: InferenceType) -> Option<Value> {
        let problem = &*self.unfused;
        let per_run = |choice: &Choice| if choice.cost > 0.0 { choice.cost / problem.frequency(op) } else { 0.0 };
        let choices: Vec<_> = problem.cheapest_choices(op).filter(|choice| choice.device == device).collect();
        match choices[..] {
            [] => None,
            [only] if own_type == InferenceType::Float => Some(per_run(only).into()),
            _ => {
                Some(choices.iter().map(|choice| (choice.inference_type.name().to_string(), per_run(choice))).collect())
            }
        }
    }
}

/// The attributes that say which resource a handle stands for.
fn identifying((key, value): (&Text, &Attribute)) -> Option<(String, Value)> {
    let value = value.as_text().map(|text| text.as_str().into()).or_else(|| value.as_integer().map(Value::from))?;
    ["container", "shared_name", "table_id"].contains(&key.as_str()).then(|| (key.to_string(), value))
}
