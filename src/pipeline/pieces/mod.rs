//! Places a model, and writes it as pieces that its runtime can run.
//!
//! The pieces are cut from the *source*: the model read once more, with nothing bound, folded or converted. Reading is
//! repeatable, so an op or a value of its entry function has the same id there as in the placed program.

mod restrict;
#[cfg(test)]
mod tests;

use foldhash::{HashMap, HashSet};
use opplace_arena::{Id, IdVec};
use opplace_graph::dialects::onnx;
use opplace_graph::ir::{Attribute, BlockId, Module, OpId, Type, ValueId};
use opplace_graph::rewrite::{Quirks, replace_ops, simplify};
use opplace_graph::source::{Error, Fallible, Text, UniqueNames, one_of};
use opplace_solver::problem::{OpIndex, SubgraphId};
use opplace_solver::solve::Options;

use self::restrict::{Whole, restrict};
use super::{Annotated, Placed, Request, timed};
use crate::formats::manifest::Manifest;
use crate::formats::pieces::{End, File, Piece};
use crate::formats::{ModelFile, tflite};
use crate::outline::{Cut, Owners, cut};

#[derive(Default)]
pub struct PieceOptions {
    /// The signature or subgraph to split, if not the first.
    pub signature: Option<String>,
    /// Whether the pieces take only the sizes that they were placed for.
    pub fixes_shapes: bool,
}

pub struct Pieces {
    pub placed: Placed,
    pub pieces: Vec<Piece>,
    /// The manifest is last.
    pub files: Vec<File>,
}

pub fn write_pieces(request: &Request, options: &PieceOptions, search: &Options) -> Result<Pieces, Error> {
    let mut seconds = Vec::new();
    let mut loaded = timed(&mut seconds, "load", || request.load())?;
    let Some(file @ (ModelFile::Tflite(..) | ModelFile::Onnx(_))) = loaded.file.take() else {
        let error = loaded.module.source.error("only a `.tflite` or `.onnx` model has a runtime to split it for");
        return Err(error.help("`opplace place -o` writes any input as split MLIR").into());
    };
    let (entry, note) = choose_entry(&mut loaded.module, options.signature.as_deref())?;
    let mut source = file.read()?.0;
    let mut program = Annotated::new(loaded)?;
    let block = source[entry].entry().expect("a subgraph has a body");
    program.seconds.splice(..0, seconds);
    program.notes.extend(note);
    let mut ends = Ends::new(&program, &source, block, options.fixes_shapes);
    let whole = restrict(&mut program, &mut source, block);
    let mut placed = program.place(search)?;
    let groups = groups(&mut placed, &whole);
    let owners = rewritten_owners(&placed, &groups, &mut source, entry);
    let [inputs, outputs] =
        [&source[block].arguments[..], source.returned(block)].map(|values| ends.all(&source, values));
    let mut taken = HashSet::default();
    let cuts = groups.iter().zip(cut(&source, block, &owners, groups.len())).filter(|(_, cut)| !cut.ops.is_empty());
    let pieces: Vec<Piece> = cuts
        .map(|(group, cut)| piece(&placed, &whole, group, cut, &mut taken, |values| ends.all(&source, values)))
        .collect();
    let (extension, mut files) = match &file {
        ModelFile::Onnx(model) => ("onnx", model.write_pieces(&source, &pieces)?),
        ModelFile::Tflite(_, bytes) => ("tflite", tflite::write_pieces(&source, bytes, entry, &pieces)?),
        ModelFile::Mlir(_) => unreachable!("text was refused"),
    };
    let machine = &placed.program.model.machine;
    let assumptions = &placed.program.record.assumptions;
    let host = &machine.devices[machine.host].name;
    let cost = placed.solution.placement.breakdown(&placed.program.annotation.problem).total();
    files.extend(
        Manifest { extension, host, cost, assumptions, inputs: &inputs, outputs: &outputs, pieces: &pieces }
            .files(&files),
    );
    Ok(Pieces { placed, pieces, files })
}

/// Makes one function the only entry. Gives a note if there were others to choose from.
fn choose_entry(module: &mut Module, wanted: Option<&str>) -> Fallible<(OpId, Option<String>)> {
    let entries: Vec<OpId> = module.functions().filter(|&function| module[function].is_public()).collect();
    let name = |function: OpId| {
        let exported = module[function].get("tf_saved_model.exported_names").and_then(|all| all.items().first());
        exported.and_then(Attribute::as_text).or(module[function].symbol()).cloned().unwrap_or_default()
    };
    let names: Vec<Text> = entries.iter().copied().map(name).collect();
    let position = wanted.map_or(Ok(0), |wanted| {
        let unknown =
            || module.source.error(format!("the model has no signature `{wanted}`")).help(one_of(wanted, &names));
        names.iter().position(|name| name == wanted).ok_or_else(unknown)
    })?;
    let entry = entries[position];
    for &other in entries.iter().filter(|&&other| other != entry) {
        module[other].make_private();
    }
    let note = || {
        format!(
            "the pieces are of the signature `{}`; `--signature` picks one of {}",
            names[position],
            names.join(", ")
        )
    };
    Ok((entry, (wanted.is_none() && names.len() > 1).then(note)))
}

/// The entry function's ops, piece by piece. There is at least one, for outputs that are constants.
///
/// Each subgraph is a piece, unless the ops that share state are in several. Those then become one piece, after all
/// that does not need them.
fn groups(placed: &mut Placed, whole: &Whole) -> Vec<Vec<OpIndex>> {
    let placement = &placed.solution.placement;
    let subgraphs: HashSet<SubgraphId> = whole.stateful.iter().map(|&op| placement.subgraph_of[op]).collect();
    let regroups = subgraphs.len() > 1;
    let key = |op: &OpIndex| {
        if regroups && whole.stateful.binary_search(op).is_ok() {
            (1, SubgraphId::default())
        } else {
            (2 * u8::from(regroups && whole.follows_state[*op]), placement.subgraph_of[*op])
        }
    };
    let mut ops = whole.top.clone();
    ops.sort_by_key(key);
    // A tensor of unknown size may not even have a rank to declare, so the host's neighbours join rather than hand one
    // on.
    let host = placed.program.model.machine.host;
    let has_unknown = !placed.program.annotation.unpriced.is_empty();
    let joins = |a: &OpIndex, b: &OpIndex| {
        let device = placement.choices[*a].device;
        let joins_neighbours = regroups || (has_unknown && device == host);
        key(a) == key(b) || (joins_neighbours && device == placement.choices[*b].device)
    };
    let mut groups: Vec<Vec<OpIndex>> = ops.chunk_by(joins).map(<[_]>::to_vec).collect();
    groups.extend(groups.is_empty().then(Vec::new));
    let note = "the ops that share state were gathered into one piece, so the pieces differ from the subgraphs";
    if regroups {
        placed.program.notes.push(note.into());
    }
    groups
}

/// Carries out the chosen rewrites in the source, and says which piece each op is in.
fn rewritten_owners(placed: &Placed, groups: &[Vec<OpIndex>], source: &mut Module, entry: OpId) -> Owners {
    let annotation = &placed.program.annotation;
    let mut owners: Owners = groups
        .iter()
        .zip(0..)
        .flat_map(|(ops, piece)| ops.iter().map(move |&op| (annotation.ops[op], piece)))
        .collect();
    let plans: HashMap<OpId, _> = annotation
        .chosen_plans(&placed.solution.placement.choices)
        .map(|(op, plan)| (annotation.ops[op], plan))
        .collect();
    if !plans.is_empty() {
        replace_ops(source, entry, |source, _, op| {
            let plan = plans.get(&op)?;
            let piece = owners[&op];
            let new = plan.rewrites.apply(source, op, Quirks::default())?;
            owners
                .extend(new.ops.iter().zip(&plan.costs).filter(|(_, cost)| cost.is_some()).map(|(&op, _)| (op, piece)));
            Some(new)
        });
        // Delegates want reshaped weights as constants.
        simplify(source, entry);
        let left: HashSet<OpId> = source.nested_ops(entry).into_iter().collect();
        owners.retain(|op, _| left.contains(op));
    }
    owners
}

fn piece(
    placed: &Placed,
    whole: &Whole,
    group: &[OpIndex],
    cut: Cut,
    taken: &mut HashSet<String>,
    mut ends: impl FnMut(&[ValueId]) -> Vec<End>,
) -> Piece {
    let program = &placed.program;
    let placement = &placed.solution.placement;
    let machine = &program.model.machine;
    let id = group.first().map_or(machine.host, |&op| placement.choices[op].device);
    let subgraph = group.first().map_or("constants", |&op| &placed.split.names[placement.subgraph_of[op]]);
    // A device's name is the user's text, and must not steer a path.
    let mut name = subgraph.replace(|each: char| !each.is_alphanumeric(), "_");
    while !taken.insert(name.clone()) {
        name.push('_');
    }
    let ops = group.iter().flat_map(|&op| &whole.within[op]);
    let device = &machine.devices[id];
    Piece {
        name,
        device: device.name.clone(),
        kind: device.kind.clone(),
        is_on_host: id == machine.host,
        cost: ops.clone().fold(device.launch, |sum, &op| sum + placement.choices[op].cost),
        placed: ops.map(|&op| program.module[program.annotation.ops[op]].name().clone()).collect(),
        inputs: ends(&cut.inputs),
        outputs: ends(&cut.outputs),
        ops: cut.ops,
    }
}

/// Describes the tensors between pieces.
struct Ends {
    /// As they were settled, before any was converted.
    types: IdVec<ValueId, (Type, bool)>,
    names: HashMap<ValueId, Text>,
    taken: UniqueNames,
}

impl Ends {
    fn new(program: &Annotated, source: &Module, block: BlockId, fixes_shapes: bool) -> Self {
        let is_static =
            fixes_shapes || source[block].arguments.iter().all(|&input| source[input].ty.static_shape().is_some());
        let settled = |value: ValueId| {
            // The op that took in a quantize now has its result.
            let quantize = source.defining_op(value).filter(|&maker| onnx::is(&source[maker], "QuantizeLinear"));
            let float = quantize.and_then(|maker| source[maker].operands.first().copied());
            let value = float.filter(|&float| program.module[float].name == source[value].name).unwrap_or(value);
            let ty = program.module[value].ty.clone();
            let is_fixed = is_static && ty.static_shape().is_some() && !program.data_dependent.contains(&value);
            (ty, is_fixed)
        };
        Self {
            types: (0..source.value_count()).map(ValueId::new).map(settled).collect(),
            names: HashMap::default(),
            taken: UniqueNames::default(),
        }
    }

    /// Tensors of a `.tflite` need not have names, nor different ones. The first to be asked for keeps its own.
    fn all(&mut self, source: &Module, values: &[ValueId]) -> Vec<End> {
        let describe = |&value: &ValueId| {
            let name = self.names.entry(value).or_insert_with(|| self.taken.fresh(source.value_name(value)));
            let (ty, is_fixed) = self.types.get(value.index()).cloned().unwrap_or((source[value].ty.clone(), true));
            End { value, name: name.clone(), ty, is_fixed }
        };
        values.iter().map(describe).collect()
    }
}
