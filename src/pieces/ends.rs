//! Describes the tensors that enter and leave pieces.

use foldhash::HashMap;
use opplace_arena::{Id, IdVec};
use opplace_graph::ir::{BlockId, Module, Type, ValueId};
use opplace_graph::source::{Text, UniqueNames};

use crate::formats::pieces::{End, Runtime};
use crate::stages::Priced;

pub struct Ends {
    /// For each value that the source had before any rewrite.
    settled: IdVec<ValueId, SettledType>,
    names: HashMap<ValueId, Text>,
    taken: UniqueNames,
}

#[derive(Clone)]
struct SettledType {
    ty: Type,
    /// Whether the value never has other sizes.
    is_fixed: bool,
}

impl Ends {
    pub fn new(priced: &Priced, runtime: &dyn Runtime, source: &Module, block: BlockId, fixed_shapes: bool) -> Self {
        let inputs_are_fixed =
            fixed_shapes || source[block].arguments.iter().all(|&input| source[input].ty.static_shape().is_some());
        let mut settled = IdVec::default();
        for value in (0..source.value_count()).map(ValueId::new) {
            let value = priced_value(priced, runtime, source, value);
            let ty = priced.program[value].ty.clone();
            let is_fixed = inputs_are_fixed && ty.static_shape().is_some() && !priced.data_dependent.contains(&value);
            settled.push(SettledType { ty, is_fixed });
        }
        Self { settled, names: HashMap::default(), taken: UniqueNames::default() }
    }

    /// Tensors of a `.tflite` need not have names, nor different ones. The first to be asked for keeps its own.
    pub fn describe(&mut self, source: &Module, values: &[ValueId]) -> Vec<End> {
        let mut ends = Vec::new();
        for &value in values {
            let name = self.names.entry(value).or_insert_with(|| self.taken.fresh(source.value_name(value))).clone();
            let SettledType { ty, is_fixed } = match self.settled.get(value.index()) {
                Some(settled) => settled.clone(),
                // A rewrite has made it, and only ops of fixed sizes are rewritten.
                None => SettledType { ty: source[value].ty.clone(), is_fixed: true },
            };
            ends.push(End { value, name, ty, is_fixed });
        }
        ends
    }
}

/// The priced program's value for one of the source's. An op that has taken in its reader has that reader's result,
/// under the same name.
fn priced_value(priced: &Priced, runtime: &dyn Runtime, source: &Module, value: ValueId) -> ValueId {
    if let Some(maker) = source.defining_op(value)
        && runtime.fuses_into_producer(&source[maker])
        && let Some(&operand) = source[maker].operands.first()
        && priced.program[operand].name == source[value].name
    {
        return operand;
    }
    value
}
