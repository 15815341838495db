//! Describes the tensors that enter and leave pieces.

use foldhash::HashMap;
use opplace_arena::{Id, IdVec};
use opplace_graph::ir::{BlockId, DYNAMIC, Module, Scalar, Type, ValueId};
use opplace_graph::source::{Text, UniqueNames};

use super::onnx::{Steadiness, Steady, is_onnx, unfused_type};
use crate::formats::pieces::{End, FixedBranch, Part, Runtime, tensor_names};
use crate::stages::Priced;

#[derive(Clone)]
pub struct Ends {
    /// For each value that the source had before any rewrite.
    settled: IdVec<ValueId, SettledType>,
    names: HashMap<ValueId, Text>,
    taken: UniqueNames,
    /// The two ends that stand for each tensor without a steady rank.
    parts: HashMap<ValueId, [End; 2]>,
    /// The names that such ends cannot have.
    in_the_model: UniqueNames,
    /// The branches that go one way for all the sizes that the pieces take.
    pub fixed_branches: Vec<FixedBranch>,
}

#[derive(Clone)]
struct SettledType {
    ty: Type,
    /// Whether the value never has other sizes.
    is_fixed: bool,
    steady_axes: Vec<bool>,
    /// Whether it has no one rank to declare, in a format that asks for one.
    lacks_rank: bool,
}

impl Ends {
    pub fn new(priced: &Priced, runtime: &dyn Runtime, source: &Module, block: BlockId, fixed_shapes: bool) -> Self {
        let inputs_are_fixed =
            fixed_shapes || source[block].arguments.iter().all(|&input| source[input].ty.static_shape().is_some());
        let mut settled = IdVec::default();
        for written in (0..source.value_count()).map(ValueId::new) {
            let value = priced_value(priced, runtime, source, written);
            let ty = if value == written {
                unfused_type(&priced.program, source, value)
            } else {
                priced.program[value].ty.clone()
            };
            let is_fixed = inputs_are_fixed && ty.static_shape().is_some() && !priced.data_dependent.contains(&value);
            settled.push(SettledType { ty, is_fixed, steady_axes: Vec::new(), lacks_rank: false });
        }
        let mut fixed_branches = Vec::new();
        if is_onnx(runtime) {
            let has_fixed_sizes = settled.iter().map(|settled| settled.is_fixed).collect();
            let steadiness = Steadiness::of(priced, source, block, &has_fixed_sizes);
            for (value, &level) in steadiness.levels.entries() {
                let SettledType { ty, is_fixed, steady_axes, lacks_rank } = &mut settled[value];
                steady_axes.clone_from(&steadiness.axes[value]);
                *is_fixed = level >= Steady::Sizes && ty.static_shape().is_some();
                let is_made_within = source.defining_op(value).is_some();
                let is_plain_tensor = ty.scalar().is_some() || ty.quantized().is_some();
                *lacks_rank = is_made_within && is_plain_tensor && (level == Steady::Nothing || ty.shape().is_none());
            }
            fixed_branches = steadiness.fixed_branches;
        }
        Self {
            settled,
            names: HashMap::default(),
            taken: UniqueNames::default(),
            parts: HashMap::default(),
            in_the_model: tensor_names(source),
            fixed_branches,
        }
    }

    /// A tensor as it is. Those of a `.tflite` need not have names, nor different ones. The first to be asked for keeps
    /// its own.
    pub fn whole(&mut self, source: &Module, value: ValueId) -> End {
        let name = self.names.entry(value).or_insert_with(|| self.taken.fresh(source.value_name(value))).clone();
        let SettledType { ty, is_fixed, steady_axes, .. } = match self.settled.get(value.index()) {
            Some(settled) => settled.clone(),
            // A rewrite has made it, and only ops of fixed sizes are rewritten.
            None => {
                SettledType { ty: source[value].ty.clone(), is_fixed: true, steady_axes: Vec::new(), lacks_rank: false }
            }
        };
        End { value, part: Part::Whole, name, ty, is_fixed, steady_axes }
    }

    /// A tensor as it goes from one piece to another. One without a steady rank goes as its elements and its sizes.
    pub fn between_pieces(&mut self, source: &Module, value: ValueId) -> Vec<End> {
        let whole = self.whole(source, value);
        if !self.settled.get(value.index()).is_some_and(|settled| settled.lacks_rank) {
            return vec![whole];
        }
        let mut list = |part: Part, word: &str, element: Type| {
            let name = self.in_the_model.fresh(arcstr::format!("{}/{word}", whole.name));
            End { value, part, name, ty: Type::tensor(&[DYNAMIC], element), is_fixed: false, steady_axes: Vec::new() }
        };
        let parts = self.parts.entry(value).or_insert_with(|| {
            [
                list(Part::Elements, "elements", whole.ty.element().clone()),
                list(Part::Sizes, "sizes", Scalar::I64.into()),
            ]
        });
        parts.to_vec()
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
