//! Places a model, and writes it as pieces that its runtime can run.
//!
//! The pieces are cut from the *source*: the model as its file has it, with nothing bound, folded or converted. Pricing
//! starts from a copy of the source, so an op or a value has the same id in both.

mod arrange;
mod check;
mod cut;
mod describe;
mod ends;
mod onnx;
mod order;
mod restrict;
#[cfg(test)]
mod tests;

use foldhash::{HashMap, HashSet};
use opplace_graph::ir::{Attribute, Module, OpId, keys};
use opplace_graph::rewrite::{Quirks, replace_ops, simplify};
use opplace_graph::source::{Diagnostic, Error, Fallible, Text, one_of, setting};
use opplace_solver::problem::OpIndex;
use opplace_solver::solve::SearchOptions;

pub use self::arrange::Arranged;
use self::arrange::arrange;
use self::check::Written;
use self::cut::{Owners, cut};
use self::describe::Describer;
use self::ends::Ends;
use self::onnx::absorbed_dequantizes;
use self::restrict::{Whole, restrict};
use crate::formats::manifest::Manifest;
use crate::formats::pieces::{End, File, Handover, Lever, Piece, Runtime};
use crate::settings::Pricing;
use crate::stages::{Draft, Model, Plan, Priced, placement_at};

/// How [`Model::split`] is to write its pieces.
#[derive(Clone, Debug, Default)]
pub struct SplitOptions {
    /// The signature of a `.tflite` to split, if not the first.
    pub signature: Option<String>,
    /// Declares the bound sizes in ONNX pieces, which then take no others.
    pub fixed_shapes: bool,
}

/// A model as one file for each run of ops on one device, with a manifest and a script that runs them.
pub struct Pieces {
    pub(crate) plan: Plan,
    pub(crate) pieces: Vec<Piece>,
    /// The model's own.
    pub(crate) inputs: Vec<End>,
    /// The manifest is last.
    pub(crate) files: Vec<File>,
}

pub fn split(
    model: &Model,
    pricing: &Pricing,
    options: &SplitOptions,
    search: &SearchOptions,
) -> Result<Pieces, Error> {
    let splitter = Splitter::new(model, model.clone().into_draft(pricing)?, options)?;
    splitter.write(splitter.best(search)?, Extras::default())
}

/// A priced model, of which any number of plans can be written as pieces.
pub struct Splitter<'a> {
    model: &'a Model,
    runtime: &'a dyn Runtime,
    /// As they are before any is named.
    ends: Ends,
    /// It has only the placements that can be written.
    pub priced: Priced,
    whole: Whole,
    source: Module,
    entry: OpId,
}

/// What a folder holds besides a plan.
#[derive(Default)]
pub struct Extras {
    pub files: Vec<File>,
    pub levers: Vec<Lever>,
}

pub fn runtime_of(model: &Model) -> Fallible<&dyn Runtime> {
    model.runtime.as_deref().ok_or_else(|| {
        let error = model.program.source.error("only a `.tflite` or `.onnx` model has a runtime to split it for");
        error.help(format!("`{}` writes any input as split MLIR", setting("Plan::to_mlir")))
    })
}

impl<'a> Splitter<'a> {
    /// `draft` is of `model`.
    pub fn new(model: &'a Model, mut draft: Draft, options: &SplitOptions) -> Result<Self, Error> {
        let runtime = runtime_of(model)?;
        let entry = choose_entry(&mut draft, options.signature.as_deref())?;
        let mut source = Module::clone(&model.program);
        let block = source[entry].entry().expect("a subgraph has a body");
        let priced = draft.price()?;
        if options.fixed_shapes && !priced.sizes.is_empty() {
            let message =
                format!("`{}` makes pieces for one size, and the plan is for several", setting("fixed_shapes"));
            return Err(Diagnostic::new(message).into());
        }
        // These come first, since trying out rewrites leaves values in the source that the priced program lacks.
        let ends = Ends::new(&priced, runtime, &source, block, options.fixed_shapes);
        let (priced, whole) = restrict(priced, &mut source, block);
        Ok(Self { model, runtime, ends, priced, whole, source, entry })
    }

    pub fn best(&self, search: &SearchOptions) -> Result<Arranged, Error> {
        let best = self.priced.place(search)?;
        self.arranged(&best, best.clone(), search)
    }

    /// `found` is a plan of this model with some placements ruled out. It gets the bound of `best`, the best of all.
    pub fn arranged(&self, best: &Plan, found: Plan, search: &SearchOptions) -> Result<Arranged, Error> {
        arrange(best, found, &self.whole, search)
    }

    /// The entry function's own ops, in an order in which they can run.
    pub fn top_ops(&self) -> &[OpIndex] {
        &self.whole.top
    }

    pub fn write(&self, Arranged { plan, mut groups }: Arranged, extras: Extras) -> Result<Pieces, Error> {
        let Self { model, runtime, entry, ref whole, .. } = *self;
        // Rewrites are carried out in this copy.
        let mut source = self.source.clone();
        let block = source[entry].entry().expect("a subgraph has a body");
        let mut ends = self.ends.clone();
        if groups.is_empty() {
            // The outputs are constants, and some piece has to give them.
            groups.push(Vec::new());
        }
        let copies = copies(&plan, &groups, &source);
        let owners = rewrite_source(&plan, &groups, &mut source, entry);
        let cuts = cut(&source, runtime, block, &owners, &copies);

        // Of several sizes, the manifest has the shapes and the times of the largest.
        let largest = plan.priced.at_each_size().pop().expect("there is a size");
        let placement = placement_at(largest.problem(), plan.placement());
        let inputs: Vec<End> = source[block].arguments.iter().map(|&input| ends.whole(&source, input)).collect();
        let outputs: Vec<End> = source.returned(block).iter().map(|&output| ends.whole(&source, output)).collect();
        let mut describer = Describer {
            plan: &plan,
            op_times: largest.problem().op_times(&placement.choices),
            whole,
            source: &source,
            ends,
            returned: source.returned(block).iter().copied().collect(),
            handed_on: cuts.iter().flat_map(|cut| &cut.inputs).copied().collect(),
            own_ops: model.program.nested_ops(entry).into_iter().collect(),
            folded: plan.priced.annotation.folded.iter().copied().collect(),
            file_names: HashSet::default(),
        };
        let mut pieces = Vec::new();
        for (group, cut) in groups.iter().zip(cuts) {
            if !cut.ops.is_empty() {
                pieces.push(describer.piece(group, cut));
            }
        }

        let Handover { mut files, mut levers } = runtime.write_pieces(&source, entry, &pieces)?;
        let written = Written {
            plan: &plan,
            top: &whole.top,
            source: &source,
            inputs: &inputs,
            outputs: &outputs,
            pieces: &pieces,
            files: &files,
            extension: runtime.extension(),
        };
        written.check()?;
        files.extend(extras.files);
        levers.extend(extras.levers);
        let manifest = Manifest {
            extension: runtime.extension(),
            levers,
            cost_model: &plan.priced.cost_model,
            residents: residents(&plan, &outputs),
            cost: placement.breakdown(largest.problem()).total(),
            is_at_least: plan.is_at_least(),
            runtime_settings: serde_json::json!(plan.runtime_settings()),
            assumptions: &plan.priced.record.assumptions,
            inputs: &inputs,
            outputs: &outputs,
            pieces: &pieces,
        };
        files.extend(manifest.files(&files));
        Ok(Pieces { plan, pieces, inputs, files })
    }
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

/// The names of the outputs that a pin keeps away from the host.
fn residents(plan: &Plan, outputs: &[End]) -> Vec<Text> {
    let mut residents = plan.priced.annotation.residents(&plan.placement().choices);
    residents.retain(|resident| resident.port.is_output && resident.device != *plan.priced.host_name());
    residents.iter().filter_map(|resident| Some(outputs.get(resident.port.position)?.name.clone())).collect()
}

/// For each piece, the ops that are part of its fused ones.
fn copies(plan: &Plan, groups: &[Vec<OpIndex>], source: &Module) -> Vec<HashSet<OpId>> {
    let priced = &plan.priced;
    let mut copies = Vec::new();
    for group in groups {
        let fused = group.iter().filter(|&&op| priced.op(op).has(&keys::ABSORBED)).map(|&op| priced.annotation.ops[op]);
        copies.push(fused.flat_map(|op| absorbed_dequantizes(&priced.program, source, op)).collect());
    }
    copies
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
    if !rewrites.is_empty() {
        // Delegates want reshaped weights as constants.
        simplify(source, entry);
    }
    let left: HashSet<OpId> = source.nested_ops(entry).into_iter().collect();
    owners.retain(|op, _| left.contains(op));
    owners
}
