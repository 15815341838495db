//! What the numbers of a report rest on, and what they leave out.

use opplace_graph::dialects::tf;
use opplace_graph::ir::DYNAMIC;
use opplace_graph::source::plural;
use opplace_solver::problem::OpIndex;

use crate::pipeline::Annotated;

pub fn notes(program: &Annotated) -> Vec<String> {
    let guessed = &program.annotation.guessed;
    let pins = program.warnings.len();
    let gave_way = (pins > 0).then(|| format!("{} gave way to soft placement", plural(pins, "pin")));
    let guessed = (!guessed.is_empty()).then(|| {
        let ops = a_few(program, guessed);
        format!("priced at one flop per element, for want of `flops` or of the operands that give it: {ops}")
    });
    program.notes.iter().cloned().chain(gave_way).chain(unpriced(program)).chain(guessed).collect()
}

fn unpriced(program: &Annotated) -> Option<String> {
    let module = &program.module;
    let annotation = &program.annotation;
    let mut ops = annotation.unpriced.iter().map(|&op| &module[annotation.ops[op]]);
    let reads: Vec<&str> = ops.clone().filter(|op| op.kind == tf::READ).map(|op| op.name().as_str()).collect();
    let first = ops.next()?;
    let remedy = if reads.is_empty() {
        let mut values = first.operands.iter().copied().chain(first.results());
        let unknown = values.find(|&value| module[value].ty.elements().is_none());
        let name = unknown.map(|value| module.value_name(value)).unwrap_or_default();
        let size = |&size: &i64| if size == DYNAMIC { "N".into() } else { size.to_string() };
        let sizes = unknown.and_then(|value| module[value].ty.shape()).filter(|shape| !shape.is_empty());
        let shape = sizes.map_or("1x2x3".into(), |sizes| sizes.iter().map(size).collect::<Vec<_>>().join("x"));
        format!("The size of `{name}` depends on the data; settle it with `--shape {name}={shape}`")
    } else {
        let reads = reads.join(", ");
        format!("The file does not hold the shapes of its variables; give `--shape NAME=1x2x3` for each of {reads}")
    };
    Some(format!("not priced, and kept on the host: {}. {remedy}", a_few(program, &annotation.unpriced)))
}

fn a_few(program: &Annotated, ops: &[OpIndex]) -> String {
    let name = |&op: &OpIndex| format!("`{}`", program.module[program.annotation.ops[op]].name());
    let names: Vec<String> = ops.iter().take(3).map(name).collect();
    format!("{} ({}{})", plural(ops.len(), "op"), names.join(", "), if ops.len() > 3 { ", ..." } else { "" })
}
