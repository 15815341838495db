//! Splits a program as a placement says: one function for each subgraph, called from the host.

mod cluster;
mod convert;
mod cut;
mod dependencies;
mod for_tensorflow;
mod outline;
mod rewrite;
mod transfers;
mod weights;

use opplace_arena::{IdVec, Lists};
use opplace_graph::ir::{Attribute, BlockId, Module, Op, OpId, keys};
use opplace_graph::source::Text;
use opplace_solver::problem::{Machine, OpIndex, Placement, Schedule, ScopeId, SubgraphId, Target};

pub use self::cluster::{clear_members, form_clusters, respell_markers};
use self::convert::Converter;
pub use self::convert::Inserted;
pub use self::cut::{Cut, Owners, cut};
pub use self::dependencies::Dependencies;
pub use self::for_tensorflow::{Wishes, assume_devices, for_tensorflow};
pub use self::outline::{FunctionMaker, Namer, Outline, enclose, enclose_in_place, outline};
use self::weights::Weights;
use crate::cost::Annotation;

/// Each scope's ops in running order.
type Contents = IdVec<ScopeId, Vec<(SubgraphId, OpId)>>;

/// What splitting made.
pub struct Split {
    /// `func_N_KIND_TYPE`.
    pub names: IdVec<SubgraphId, Text>,
    /// Each subgraph's launches, ops and conversions.
    pub costs: IdVec<SubgraphId, f64>,
    pub conversions: Vec<Inserted>,
    /// Where the objective has one.
    pub schedule: Option<Schedule>,
}

pub fn split(module: &mut Module, annotation: &Annotation, placement: &Placement, shows_transfers: bool) -> Split {
    let problem = &annotation.problem;
    let mut costs: IdVec<SubgraphId, f64> =
        placement.subgraphs.ids().map(|id| placement.launch_cost(problem, id)).collect();
    for (index, &op) in annotation.ops.entries() {
        let choice = placement.choices[index];
        label(&mut module[op], &problem.machine, choice.target(), Some(choice.cost));
        costs[placement.subgraph_of[index]] += choice.cost;
    }
    // Outer scopes go first, since their conversions change what the inner ones read.
    let members = placement.members();
    let running = Lists::<ScopeId, OpIndex>::from_pairs(
        problem.scopes.len(),
        members.items().iter().map(|&op| (problem.scope_of[op], op)),
    );
    let mut converter = Converter::new(annotation, placement);
    let mut contents: Contents = running.entries().map(|(scope, ops)| converter.scope(module, scope, ops)).collect();
    for conversion in &converter.inserted {
        costs[conversion.subgraph] += conversion.cost;
    }
    if shows_transfers {
        transfers::insert(module, annotation, placement, &converter, &mut contents);
    }
    let contents = rewrite::apply(module, annotation, placement, contents);
    let mut namer = Namer::new(module);
    let mut interfaces = IdVec::<SubgraphId, Text>::default();
    let mut names = IdVec::default();
    for (device, inference_type) in placement.subgraphs.iter().map(|subgraph| subgraph.target) {
        let (interface, name) = namer.next(&problem.machine.devices[device].kind, inference_type.name());
        interfaces.push(interface);
        names.push(name);
    }
    let weights = Weights::new(module, &annotation.folded);
    let schedule = problem.schedule(placement);
    let mut functions = IdVec::<SubgraphId, OpId>::filled(OpId::default(), names.len());
    // Inner scopes go first, so that an outer function takes in finished bodies.
    for (scope, contents) in contents.entries().rev() {
        let body = annotation.bodies[scope];
        if let Some(parent) =
            problem.scopes[scope].parent.filter(|&parent| placement.choices[parent].device != problem.machine.host)
        {
            if let Some(function) = body.function {
                label(&mut module[function], &problem.machine, placement.choices[parent].target(), None)
            }
            let ops = contents.iter().map(|each| each.1);
            module[body.block].ops = outline::others(module, body.block, ops.clone());
            insert_before_terminator(module, body.block, ops);
            continue;
        }
        let groups = contents.chunk_by(|a, b| a.0 == b.0);
        let planned = |group: &[(SubgraphId, OpId)]| Outline {
            name: names[group[0].0].clone(),
            ops: weights.with_copies(module, group.iter().map(|each| each.1)),
        };
        let outlines: Vec<Outline> = groups.clone().map(planned).collect();
        let outlined = outline(module, body.block, &outlines);
        insert_before_terminator(module, body.block, outlined.iter().map(|(_, call)| *call));
        for (group, (function, call)) in groups.zip(outlined) {
            let id = group[0].0;
            for (op, cost) in [(function, Some(costs[id])), (call, None)] {
                module[op].attributes.set(keys::INTERFACE_NAME, Attribute::String(interfaces[id].clone()));
                label(&mut module[op], &problem.machine, placement.subgraphs[id].target, cost);
            }
            let start = schedule
                .as_ref()
                .filter(|_| problem.scopes[scope].parent.is_none())
                .map(|schedule| schedule.starts[id]);
            module[function].attributes.extend(start.map(|start| (keys::START, Attribute::f64(start))));
            functions[id] = function;
        }
    }
    let top = module.body();
    module[top].ops.extend(functions.iter());
    weights.drop_unused(module);
    Split { names, costs, conversions: converter.inserted, schedule }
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
