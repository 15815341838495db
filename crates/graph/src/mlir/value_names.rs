//! Names values as MLIR's printer does: a region before those nested in it, and sibling regions alike.

use std::fmt;

use opplace_arena::IdVec;

use super::scanner::is_bare_word;
use crate::dialects::{hlo, tf};
use crate::ir::{FUNCTION, MODULE, Module, Op, Region, Scalar, ValueId};

/// The name of one value, or of several results of one op.
#[derive(Clone, Copy, PartialEq)]
pub enum Group<'a> {
    Argument(u32),
    /// What `tfg` gives each argument besides.
    Control(u32),
    /// `%cst`, with a suffix once that is taken.
    Named(&'a str, Option<u32>),
    Numbered(u32),
}

#[derive(Clone, Copy)]
pub struct ValueName<'a> {
    pub group: Group<'a>,
    /// The value's place in its group, if that has several values.
    index: Option<u32>,
}

impl fmt::Display for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Argument(number) => write!(f, "%arg{number}"),
            Self::Control(number) => write!(f, "%arg{number}.ctl"),
            Self::Named(stem, None) => write!(f, "%{stem}"),
            Self::Named(stem, Some(number)) => write!(f, "%{stem}_{number}"),
            Self::Numbered(number) => write!(f, "%{number}"),
        }
    }
}

impl fmt::Display for ValueName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.index {
            Some(index) => write!(f, "{}#{index}", self.group),
            None => self.group.fmt(f),
        }
    }
}

/// The names that are in use: how many of each numbered sort, and the stems that need a suffix.
#[derive(Clone, Default)]
struct Taken<'a> {
    arguments: u32,
    numbers: u32,
    suffixes: u32,
    stems: Vec<&'a str>,
}

/// A counter's value, after which it moves on.
fn take(counter: &mut u32) -> u32 {
    std::mem::replace(counter, *counter + 1)
}

impl<'a> Taken<'a> {
    fn named(&mut self, stem: &'a str) -> Group<'a> {
        /// Each nested region gets a copy of the list, so it stays short.
        const MAX_STEMS: usize = 256;
        if self.stems.contains(&stem) || self.stems.len() >= MAX_STEMS {
            return Group::Named(stem, Some(take(&mut self.suffixes)));
        }
        self.stems.push(stem);
        Group::Named(stem, None)
    }
}

/// In generic form every name is used once, and all results are numbered.
pub fn value_names(module: &Module, generic: bool) -> IdVec<ValueId, ValueName<'_>> {
    let mut names = module.per_value(ValueName { group: Group::Numbered(0), index: None });
    let root = &module[module.root];
    let mut next = Taken::default();
    let mut pending: Vec<_> = root.regions.iter().map(|region| (root, region, Taken::default())).collect();
    while let Some((owner, region, outer)) = pending.pop() {
        if generic {
            name_values(module, None, region, &mut next, &mut names);
        } else {
            next = outer;
            name_values(module, Some(owner), region, &mut next, &mut names);
        }
        for op in region.iter().flat_map(|&block| &module[block].ops).map(|&op| &module[op]) {
            let is_isolated = op.kind == FUNCTION || op.kind == MODULE;
            for region in &op.regions {
                pending.push((op, region, if is_isolated { Taken::default() } else { next.clone() }));
            }
        }
    }
    names
}

/// `owner` is `None` in generic form.
fn name_values<'a>(
    module: &'a Module,
    owner: Option<&Op>,
    region: &Region,
    next: &mut Taken<'a>,
    names: &mut IdVec<ValueId, ValueName<'a>>,
) {
    let owner_kind = owner.map_or("", |owner| &owner.kind);
    for (position, &block) in region.iter().enumerate() {
        for (index, &argument) in module[block].arguments.iter().enumerate() {
            let group = match position {
                0 if hlo::name_of(owner_kind) == Some("while") => next.named("iterArg"),
                0 if owner_kind == tf::TFG_FUNCTION && index % 2 == 1 => Group::Control(next.arguments - 1),
                0 => Group::Argument(take(&mut next.arguments)),
                _ => Group::Numbered(take(&mut next.numbers)),
            };
            names[argument] = ValueName { group, index: None };
        }
        for op in module[block].ops.iter().map(|&op| &module[op]).filter(|op| op.results().len() > 0) {
            let mut results = op.results();
            let mut name = |group, count: usize| {
                for (index, value) in (0..).zip(results.by_ref().take(count)) {
                    names[value] = ValueName { group, index: (count > 1).then_some(index) };
                }
            };
            match owner.and_then(|_| stems(module, op)) {
                // The first stem takes the results that the others leave.
                Some((first, rest)) if op.results().len() >= rest.len() => {
                    let count = op.results().len() - rest.len();
                    if count > 0 {
                        name(next.named(first), count);
                    }
                    for stem in rest {
                        name(next.named(stem), 1);
                    }
                }
                _ => name(Group::Numbered(take(&mut next.numbers)), op.results().len()),
            }
        }
    }
}

/// What an op calls its results.
fn stems<'a>(module: &Module, op: &'a Op) -> Option<(&'a str, &'static [&'static str])> {
    let is_integer = matches!(module[op.result()].ty.scalar(), Some(Scalar::Integer(..)));
    Some(match op.kind.split_once('.')? {
        ("stablehlo", "constant") if is_integer => ("c", &[]),
        ("stablehlo" | "arith", "constant") | ("tf", "Const") => ("cst", &[]),
        ("stablehlo", "rng_bit_generator") => ("output_state", &["output"]),
        ("chlo", "top_k") | ("tf", "TopKV2") => ("values", &["indices"]),
        ("tf_executor", "island" | "_SwitchN") => ("outputs", &["control"]),
        ("tf_executor", "Enter" | "Exit" | "LoopCond") => ("output", &["control"]),
        ("tf_executor", "Switch") => ("falseOutput", &["trueOutput", "control"]),
        ("tf_executor", "Merge") => ("output", &["value_index", "control"]),
        ("tf_executor", "NextIteration.Source") => ("output", &["token", "control"]),
        // No stem may look like a name that is made in another way.
        ("tfg", name) if is_bare_word(name) && !name.contains('_') && !name.starts_with("arg") => (name, &["ctl"]),
        _ => return None,
    })
}
