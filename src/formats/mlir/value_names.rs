//! Numbers values as MLIR's printer does: a region before those nested in it, and sibling regions alike.

use std::fmt;

use crate::arena::IdVec;
use crate::ir::{FUNCTION, MODULE, Module, Region, ValueId};

#[derive(Clone, Copy)]
pub enum ValueName {
    Argument(u32),
    /// `%cst`, or with a suffix once that is taken.
    Constant(Option<u32>),
    /// `%N`, or `%N#K` for an op with several results.
    Numbered(u32, Option<u32>),
}

impl fmt::Display for ValueName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Argument(number) => write!(f, "%arg{number}"),
            Self::Constant(None) => f.write_str("%cst"),
            Self::Constant(Some(number)) => write!(f, "%cst_{number}"),
            Self::Numbered(number, None) => write!(f, "%{number}"),
            Self::Numbered(number, Some(index)) => write!(f, "%{number}#{index}"),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Counters {
    arguments: u32,
    constants: u32,
    numbered: u32,
}

/// In generic form every name is used once, and constants are numbered like the rest.
pub fn value_names(module: &Module, generic: bool) -> IdVec<ValueId, ValueName> {
    let mut names = module.per_value(ValueName::Numbered(0, None));
    let (mut pending, mut next) = (Vec::new(), Counters::default());
    pending.extend(module[module.root].regions.iter().map(|region| (region, next)));
    while let Some((region, outer)) = pending.pop() {
        next = name_values(module, region, if generic { next } else { outer }, generic, &mut names);
        for op in region.iter().flat_map(|&block| &module[block].ops).map(|&op| &module[op]) {
            let outer = if op.kind == FUNCTION || op.kind == MODULE { Counters::default() } else { next };
            pending.extend(op.regions.iter().map(|region| (region, outer)));
        }
    }
    names
}

fn name_values(
    module: &Module,
    region: &Region,
    mut next: Counters,
    generic: bool,
    names: &mut IdVec<ValueId, ValueName>,
) -> Counters {
    let take = |counter: &mut u32| std::mem::replace(counter, *counter + 1);
    for (position, &block) in region.iter().enumerate() {
        for &argument in &module[block].arguments {
            names[argument] = match position {
                0 => ValueName::Argument(take(&mut next.arguments)),
                _ => ValueName::Numbered(take(&mut next.numbered), None),
            };
        }
        for op in module[block].ops.iter().map(|&op| &module[op]) {
            match op.results().len() {
                0 => {}
                1 if !generic && (op.kind == "arith.constant" || op.kind == "tf.Const") => {
                    names[op.result()] = ValueName::Constant(take(&mut next.constants).checked_sub(1));
                }
                count => {
                    let number = take(&mut next.numbered);
                    for (index, value) in (0..).zip(op.results()) {
                        names[value] = ValueName::Numbered(number, (count > 1).then_some(index));
                    }
                }
            }
        }
    }
    next
}
