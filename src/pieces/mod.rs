//! Places a model, and writes it as pieces that its runtime can run.
//!
//! The pieces are cut from the *source*: the model as its file has it, with nothing bound, folded or converted. Pricing
//! starts from a copy of the source, so an op or a value has the same id in both.

mod cut;
mod ends;
mod restrict;
#[cfg(test)]
mod tests;

use foldhash::{HashMap, HashSet};
use opplace_graph::ir::{Attribute, Module, OpId};
use opplace_graph::rewrite::{Quirks, replace_ops, simplify};
use opplace_graph::source::{Error, Fallible, Text, one_of, setting};
use opplace_solver::problem::{OpIndex, SubgraphId};
use opplace_solver::solve::SearchOptions;

use self::cut::{Owners, cut};
use self::ends::Ends;
use self::restrict::{Whole, restrict};
use crate::formats::manifest::Manifest;
use crate::formats::pieces::{File, Piece};
use crate::settings::Pricing;
use crate::stages::{Draft, Model, Plan};

/// How [`Model::split`] is to write its pieces.
#[derive(Clone, Debug, Default)]
pub struct SplitOptions {
    /// The signature of a `.tflite` to split, if not the first.
    pub signature: Option<String>,
    /// Declares the bound sizes in ONNX pieces, which then take no others.
    pub fixed_shapes: bool,
}

/// A model as one file for each subgraph, with a manifest and a script that runs them.
pub struct Pieces {
    pub(crate) plan: Plan,
    pub(crate) pieces: Vec<Piece>,
    /// The manifest is last.
    pub(crate) files: Vec<File>,
}

pub fn split(
    model: &Model,
    pricing: &Pricing,
    options: &SplitOptions,
    search: &SearchOptions,
) -> Result<Pieces, Error> {
    let mut draft = model.clone().into_draft(pricing)?;
    let Some(runtime) = model.runtime.as_deref() else {
        let error = model.program.source.error("only a `.tflite` or `.onnx` model has a runtime to split it for");
        return Err(error.help(format!("`{}` writes any input as split MLIR", setting("Plan::to_mlir"))).into());
    };
    let entry = choose_entry(&mut draft, options.signature.as_deref())?;
    // Rewrites are carried out in this copy.
    let mut source = Module::clone(&model.program);
    let block = source[entry].entry().expect("a subgraph has a body");
    let priced = draft.price()?;
    let mut ends = Ends::new(&priced, runtime, &source, block, options.fixed_shapes);
    let (priced, whole) = restrict(priced, &mut source, block);

    let mut plan = priced.place(search)?;
    let subgraphs_with_state: HashSet<SubgraphId> =
        whole.stateful.iter().map(|&op| plan.placement().subgraph_of[op]).collect();
    let gathers_state = subgraphs_with_state.len() > 1;
    if gathers_state {
        plan = plan.with_note(
            "the ops that share state were gathered into one piece, so the pieces differ from the subgraphs",
        );
    }
    let groups = groups(&plan, &whole, gathers_state);
    let owners = rewrite_source(&plan, &groups, &mut source, entry);

    let inputs = ends.describe(&source, &source[block].arguments);
    let outputs = ends.describe(&source, source.returned(block));
    let machine = &plan.priced.cost_model.machine;
    let mut pieces = Vec::new();
    let mut file_names = HashSet::default();
    for (group, cut) in groups.iter().zip(cut(&source, runtime, block, &owners, groups.len())) {
        if cut.ops.is_empty() {
            continue;
        }
        let choices = &plan.placement().choices;
        let id = group.first().map_or(machine.host, |&op| choices[op].device);
        let device = &machine.devices[id];
        let ops = group.iter().flat_map(|&op| &whole.within[op]);
        pieces.push(Piece {
            name: file_name(&plan, group, &mut file_names),
            device: device.name.clone(),
            kind: device.kind.clone(),
            is_on_host: id == machine.host,
            cost: ops.clone().fold(device.launch, |sum, &op| sum + choices[op].cost),
            placed: ops.map(|&op| plan.priced.op(op).name().clone()).collect(),
            inputs: ends.describe(&source, &cut.inputs),
            outputs: ends.describe(&source, &cut.outputs),
            ops: cut.ops,
        });
    }

    let mut files = runtime.write_pieces(&source, entry, &pieces)?;
    let manifest = Manifest {
        runtime,
        host: plan.priced.host_name(),
        cost: plan.placement().breakdown(plan.problem()).total(),
        assumptions: &plan.priced.record.assumptions,
        inputs: &inputs,
        outputs: &outputs,
        pieces: &pieces,
    };
    files.extend(manifest.files(&files));
    Ok(Pieces { plan, pieces, files })
}

/// Makes one function the only entry. Adds a note if there were others and none was asked for.
fn choose_entry(draft: &mut Draft, wanted: Option<&str>) -> Fallible<OpId> {
    let program = &mut draft.program;
    let entries: Vec<OpId> = program.functions().filter(|&function| program[function].is_public()).collect();
    let name = |function: OpId| {
        let exported = program[function].get("tf_saved_model.exported_names").and_then(|all| all.items().first());
        exported.and_then(Attribute::as_text).or(program[function].symbol()).cloned().unwrap_or_default()
    };
    let names: Vec<Text> = entries.iter().copied().map(name).collect();
    let position = match wanted {
        Some(wanted) => names.iter().position(|name| name == wanted).ok_or_else(|| {
            program.source.error(format!("the model has no signature `{wanted}`")).help(one_of(wanted, &names))
        })?,
        None => 0,
    };
    let entry = entries[position];
    for other in entries {
        if other != entry {
            program[other].make_private();
        }
    }
    if wanted.is_none() && names.len() > 1 {
        draft.notes.push(format!(
            "the pieces are of the signature `{}`; `{}` picks one of {}",
            names[position],
            setting("signature"),
            names.join(", ")
        ));
    }
    Ok(entry)
}

/// Where an op's piece comes in the running order, against the piece that holds the state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Before(SubgraphId),
    With,
    After(SubgraphId),
}

/// The entry function's ops, piece by piece. There is at least one, for outputs that are constants.
///
/// Each subgraph is a piece. But where the ops that share state are in several subgraphs, `gathers_state` makes one
/// piece of them, which runs after all that does not need them.
fn groups(plan: &Plan, whole: &Whole, gathers_state: bool) -> Vec<Vec<OpIndex>> {
    let placement = plan.placement();
    let turn = |op: &OpIndex| {
        if gathers_state && whole.stateful.binary_search(op).is_ok() {
            Turn::With
        } else if gathers_state && whole.follows_state[*op] {
            Turn::After(placement.subgraph_of[*op])
        } else {
            Turn::Before(placement.subgraph_of[*op])
        }
    };
    let mut ops = whole.top.clone();
    ops.sort_by_key(turn);
    // A tensor of unknown size may not even have a rank to declare, so the host's neighbours join rather than hand one
    // on.
    let host = plan.priced.cost_model.machine.host;
    let has_unknown = !plan.priced.annotation.unpriced.is_empty();
    let share_a_piece = |a: &OpIndex, b: &OpIndex| {
        let device = placement.choices[*a].device;
        let joins_neighbours = gathers_state || (has_unknown && device == host);
        turn(a) == turn(b) || (joins_neighbours && device == placement.choices[*b].device)
    };
    let mut groups: Vec<Vec<OpIndex>> = ops.chunk_by(share_a_piece).map(<[_]>::to_vec).collect();
    if groups.is_empty() {
        groups.push(Vec::new());
    }
    groups
}

/// Carries out the chosen rewrites in the source, and says which piece each op is in.
fn rewrite_source(plan: &Plan, groups: &[Vec<OpIndex>], source: &mut Module, entry: OpId) -> Owners {
    let annotation = &plan.priced.annotation;
    let mut owners = Owners::default();
    for (piece, ops) in groups.iter().enumerate() {
        owners.extend(ops.iter().map(|&op| (annotation.ops[op], piece)));
    }
    let chosen = annotation.chosen_rewrites(&plan.placement().choices);
    let rewrites: HashMap<OpId, _> = chosen.map(|(op, rewrite)| (annotation.ops[op], rewrite)).collect();
    if rewrites.is_empty() {
        return owners;
    }
    replace_ops(source, entry, |source, _, op| {
        let rewrite = rewrites.get(&op)?;
        let piece = owners[&op];
        let replacement = rewrite.rewrites.apply(source, op, Quirks::default())?;
        for (&new, cost) in replacement.ops.iter().zip(&rewrite.costs) {
            // One without a cost only makes a weight, and goes wherever that is read.
            if cost.is_some() {
                owners.insert(new, piece);
            }
        }
        Some(replacement)
    });
    // Delegates want reshaped weights as constants.
    simplify(source, entry);
    let left: HashSet<OpId> = source.nested_ops(entry).into_iter().collect();
    owners.retain(|op, _| left.contains(op));
    owners
}

/// A name that is not yet `taken`, without its extension.
fn file_name(plan: &Plan, group: &[OpIndex], taken: &mut HashSet<String>) -> String {
    let subgraph = group.first().map_or("constants", |&op| &plan.outlined.names[plan.placement().subgraph_of[op]]);
    // A device's name is the user's text, and must not steer a path.
    let mut name = subgraph.replace(|each: char| !each.is_alphanumeric(), "_");
    while !taken.insert(name.clone()) {
        name.push('_');
    }
    name
}
