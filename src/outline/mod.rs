//! Makes the program that a placement stands for: one function for each subgraph, called from the host.

mod convert;

mod functions;
mod rewrite;
mod transfers;
mod weights;

use opplace_arena::{IdVec, Lists};
use opplace_graph::ir::{Attribute, BlockId, Module, Op, OpId, keys};
use opplace_graph::source::Text;
use opplace_solver::problem::{Machine, OpIndex, Placement, Schedule, ScopeId, SubgraphId, Target};

use self::convert::Converter;
pub use self::convert::Inserted;
pub use self::functions::{FunctionMaker, Group, Namer, NewFunction, move_to_functions, others, replace_groups};
pub use self::weights::Weights;
use crate::cost::Annotation;

/// Each scope's ops in running order.
type Contents = IdVec<ScopeId, Vec<(SubgraphId, OpId)>>;

/// A program with a function for each subgraph.
pub struct Outlined {
    pub program: Module,
    /// `func_N_KIND_TYPE`.
    pub names: IdVec<SubgraphId, Text>,
    /// What each op takes in one inference.
    pub op_times: IdVec<OpIndex, f64>,
    /// Each subgraph's launches, ops and conversions.
    pub costs: IdVec<SubgraphId, f64>,
    pub conversions: Vec<Inserted>,
    /// Where the goal has one.
    pub schedule: Option<Schedule>,
}

/// Whether an outlined program has an op for each hop of a tensor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfers {
    Implied,
    Shown,
}

/// Makes a new program from the one that was annotated. Each of that one's ops and values has the same id in it.
pub fn outline(annotated: &Module, annotation: &Annotation, placement: &Placement, transfers: Transfers) -> Outlined {
    let problem = &annotation.problem;
    // Each subgraph adds a function, its return and a call, and most weights are copied once. A read can add a
    // parameter, and a tensor a result of a call.
    let new_ops = 3 * placement.subgraphs.len() + annotation.folded.len();
    let new_values = problem.readers.items().len() + problem.tensors.len() + annotation.folded.len();
    let mut program = annotated.copy_with_room(new_ops, new_values);
    let mut costs: IdVec<SubgraphId, f64> =
        placement.subgraphs.ids().map(|id| placement.launch_cost(problem, id)).collect();
    let op_times = problem.op_times(&placement.choices);
    for (index, &op) in annotation.ops.entries() {
        label(&mut program[op], &problem.machine, placement.choices[index].target(), Some(op_times[index]));
        costs[placement.subgraph_of[index]] += op_times[index];
    }
    for kernel in problem.kernels.iter().filter(|kernel| kernel.is_whole(&placement.choices)) {
        let ops: Vec<OpId> = kernel.ops().map(|op| annotation.ops[op]).collect();
        if let Some((&last, before)) = ops.split_last() {
            let names = Attribute::array(before.iter().map(|&op| Attribute::string(annotated[op].name())));
            program[last].set(keys::FUSES, names);
        }
    }
    // Outer scopes go first, since their conversions change what the inner ones read.
    let mut converter = Converter::new(annotation, placement);
    let mut contents = Contents::default();
    for (scope, ops) in running_order(annotation, placement).entries() {
        contents.push(converter.scope(&mut program, scope, ops));
    }
    for conversion in &converter.inserted {
        costs[conversion.subgraph] += conversion.cost;
    }
    if transfers == Transfers::Shown {
        transfers::insert(&mut program, annotation, placement, &converter, &mut contents);
    }
    let contents = rewrite::apply(&mut program, annotation, placement, contents);

    let mut namer = Namer::new(&program);
    let mut interfaces = IdVec::default();
    let mut names = IdVec::default();
    for subgraph in &placement.subgraphs {
        let (device, inference_type) = subgraph.target;
        let (interface, name) = namer.next(&problem.machine.devices[device].kind, inference_type.name());
        interfaces.push(interface);
        names.push(name);
    }
    let mut outliner = Outliner {
        annotation,
        placement,
        weights: Weights::new(&program, &annotation.folded),
        interfaces,
        functions: IdVec::filled(OpId::default(), names.len()),
        made: Outlined {
            program,
            names,
            op_times,
            costs,
            conversions: converter.inserted,
            schedule: problem.schedule(placement),
        },
    };
    // Inner scopes go first, so that an outer function takes in finished bodies.
    for (scope, contents) in contents.entries().rev() {
        match problem.scopes[scope].parent {
            Some(holder) if placement.choices[holder].device != problem.machine.host => {
                outliner.leave_with_holder(scope, holder, contents);
            }
            _ => outliner.make_functions(scope, contents),
        }
    }
    outliner.finish()
}

/// Each scope's ops, subgraph after subgraph.
pub fn running_order(annotation: &Annotation, placement: &Placement) -> Lists<ScopeId, OpIndex> {
    let problem = &annotation.problem;
    let members = placement.members();
    Lists::from_pairs(problem.scopes.len(), members.items().iter().map(|&op| (problem.scope_of[op], op)))
}

struct Outliner<'a> {
    annotation: &'a Annotation,
    placement: &'a Placement,
    weights: Weights<'a>,
    /// `func_N`.
    interfaces: IdVec<SubgraphId, Text>,
    functions: IdVec<SubgraphId, OpId>,
    made: Outlined,
}

impl Outliner<'_> {
    /// The body of an op on an accelerator has no subgraphs of its own.
    fn leave_with_holder(&mut self, scope: ScopeId, holder: OpIndex, contents: &[(SubgraphId, OpId)]) {
        let program = &mut self.made.program;
        let body = self.annotation.bodies[scope];
        if let Some(function) = body.function {
            let target = self.placement.choices[holder].target();
            label(&mut program[function], &self.annotation.problem.machine, target, None);
        }
        let ops = contents.iter().map(|&(_, op)| op);
        program[body.block].ops = others(program, body.block, ops.clone());
        insert_before_terminator(program, body.block, ops);
    }

    fn make_functions(&mut self, scope: ScopeId, contents: &[(SubgraphId, OpId)]) {
        let problem = &self.annotation.problem;
        let program = &mut self.made.program;
        let block = self.annotation.bodies[scope].block;
        let mut subgraphs = Vec::new();
        let mut wanted = Vec::new();
        for group in contents.chunk_by(|a, b| a.0 == b.0) {
            let (id, _) = group[0];
            let ops = self.weights.with_copies(program, group.iter().map(|&(_, op)| op));
            subgraphs.push(id);
            wanted.push(NewFunction { name: self.made.names[id].clone(), ops });
        }
        let made = move_to_functions(program, block, &wanted);
        insert_before_terminator(program, block, made.iter().map(|&(_, call)| call));
        for (id, (function, call)) in subgraphs.into_iter().zip(made) {
            for (op, cost) in [(function, Some(self.made.costs[id])), (call, None)] {
                program[op].attributes.set(keys::INTERFACE_NAME, Attribute::String(self.interfaces[id].clone()));
                label(&mut program[op], &problem.machine, self.placement.subgraphs[id].target, cost);
            }
            if let Some(schedule) = &self.made.schedule
                && problem.scopes[scope].parent.is_none()
            {
                program[function].attributes.set(keys::START, Attribute::f64(schedule.starts[id]));
            }
            self.functions[id] = function;
        }
    }

    fn finish(mut self) -> Outlined {
        let program = &mut self.made.program;
        let top = program.body();
        program[top].ops.extend(self.functions.iter());
        self.weights.drop_unused(program);
        self.made
    }
}

fn label(op: &mut Op, machine: &Machine, (device, inference_type): Target, cost: Option<f64>) {
    let device = (keys::DEVICE, Attribute::String(machine.devices[device].name.clone()));
    let inference_type = (keys::INFERENCE_TYPE, Attribute::String(inference_type.name().clone()));
    op.attributes
        .extend(cost.map(|cost| (keys::COST, Attribute::f32(cost))).into_iter().chain([device, inference_type]));
}

fn insert_before_terminator(module: &mut Module, block: BlockId, ops: impl Iterator<Item = OpId>) {
    let end = module.inner_ops(block).len();
    module[block].ops.splice(end..end, ops);
}
