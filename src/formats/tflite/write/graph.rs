//! Writes one block as a subgraph, and finds the source's tensor for each value that still has one.

use foldhash::{HashMap, HashSet};
use opplace_arena::Id;
use opplace_graph::ir::{Op, OpId, Type, ValueId};
use opplace_graph::ops::{is_constant, is_variable, state_operands};
use opplace_graph::source::{Diagnostic, Fallible, Position, Text};

use super::copy::{self, copy};
use super::source::{Origin, Source};
use super::{Subgraph, Writer, operators, tensors};
use crate::formats::tflite::builder::{Field, Fields, bytes, int, ints, set, tables};
use crate::formats::tflite::constants::STAND_IN_SCALE;
use crate::formats::tflite::schema::{ABSENT, quantization, subgraph, tensor};
use crate::formats::tflite::tensors::{Role, tensor_type};

/// The member of the union of quantization details that is only bytes. Those after it are blockwise.
const CUSTOM_QUANTIZATION: u8 = 1;

/// The state of one subgraph while it is written: its tensors so far, and the value that each holds.
pub struct SubgraphWriter<'w, 'a> {
    pub writer: &'w mut Writer<'a>,
    pub tensors: Vec<Fields>,
    indices: HashMap<ValueId, i32>,
    /// The names that entry functions give their inputs and outputs.
    listed_names: HashMap<ValueId, Text>,
    taken_names: HashSet<Text>,
    /// The operands in which ops such as an LSTM keep their state between runs.
    states: HashSet<ValueId>,
}

/// A written subgraph, with its tensors for the block's arguments and results.
pub struct Written {
    pub fields: Fields,
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
}

impl<'w, 'a> SubgraphWriter<'w, 'a> {
    pub fn write(writer: &'w mut Writer<'a>, subgraph: &Subgraph) -> Fallible<Written> {
        let module = writer.module;
        let inputs: Vec<ValueId> = module[subgraph.block].arguments.iter().chain(&subgraph.captured).copied().collect();
        let mut outputs = module.returned(subgraph.block).to_vec();
        if subgraph.returns_captured {
            outputs.extend(&subgraph.captured);
        }
        let ops: Vec<OpId> = operators(module, subgraph.block).collect();
        let mut graph = Self::new(writer, &ops);
        // A value that is both an input and an output keeps the input's name.
        graph.list_names(&module[subgraph.owner], "outputs", &outputs);
        graph.list_names(&module[subgraph.owner], "inputs", &inputs);
        let source = subgraph.source.zip(graph.writer.source);
        for (position, &input) in inputs.iter().enumerate() {
            graph.define(input, source.and_then(|(index, source)| source.input(index, position)))?;
        }
        let operators = graph.operators(&ops)?;
        let fields = match source {
            Some((index, source)) => copy(&source.model.subgraphs[index], copy::SUBGRAPH)?,
            None => vec![(subgraph::NAME, bytes(subgraph.name.as_bytes()))],
        };
        graph.finish(fields, operators, &inputs, &outputs)
    }

    pub fn new(writer: &'w mut Writer<'a>, ops: &[OpId]) -> Self {
        let states = ops.iter().flat_map(|&op| state_operands(&writer.module[op])).collect();
        Self {
            writer,
            tensors: Vec::new(),
            indices: HashMap::default(),
            listed_names: HashMap::default(),
            taken_names: HashSet::default(),
            states,
        }
    }

    /// Takes the names that `function` lists under `key`, provided that it lists one for each value.
    fn list_names(&mut self, function: &Op, key: &str, values: &[ValueId]) {
        let listed = function.get("tf.entry_function").and_then(|all| all.as_dictionary()?.get(key)?.as_text());
        let Some(listed) = listed else { return };
        let names: Vec<Text> = listed.split(',').map(Text::from).collect();
        if names.len() == values.len() {
            self.listed_names.extend(values.iter().copied().zip(names));
        }
    }

    pub fn operators(&mut self, ops: &[OpId]) -> Fallible<Vec<Fields>> {
        let module = self.writer.module;
        ops.iter()
            .map(|&op| self.operator(op).map_err(|cause| refusal(&module[op], cause).at(module.span(op))))
            .collect()
    }

    /// Completes the subgraph's table, of which `fields` holds the name.
    pub fn finish(
        mut self,
        mut fields: Fields,
        operators: Vec<Fields>,
        inputs: &[ValueId],
        outputs: &[ValueId],
    ) -> Fallible<Written> {
        let inputs = self.indices_of(inputs)?;
        let outputs = self.indices_of(outputs)?;
        fields.extend([
            (subgraph::TENSORS, tables(self.tensors)),
            (subgraph::INPUTS, ints(&inputs)),
            (subgraph::OUTPUTS, ints(&outputs)),
            (subgraph::OPERATORS, tables(operators)),
        ]);
        Ok(Written { fields, inputs, outputs })
    }

    pub fn indices_of(&mut self, values: &[ValueId]) -> Fallible<Vec<i32>> {
        values.iter().map(|&value| self.index_of(value)).collect()
    }

    /// A constant gets its tensor when it is first read, in each subgraph that reads it.
    fn index_of(&mut self, value: ValueId) -> Fallible<i32> {
        let module = self.writer.module;
        if module[value].ty.is_none() {
            return Ok(ABSENT);
        } else if let Some(&index) = self.indices.get(&value) {
            return Ok(index);
        }
        let id = module.defining_op(value).filter(|&op| is_constant(&module[op]));
        let id = id.ok_or_else(|| Diagnostic::new("it reads a value that its subgraph cannot see"))?;
        self.constant(value, &module[id]).map_err(|cause| refusal(&module[id], cause).at(module.span(id)))
    }

    fn constant(&mut self, value: ValueId, op: &Op) -> Fallible<i32> {
        let origin = match op.location.position {
            Position::Tensor { graph, index } => Some(Origin { subgraph: graph as usize, tensor: index as i32 }),
            _ => None,
        };
        let original = self.original(value, origin, Role::Constant)?;
        let index = self.define_as(value, original)?;
        if original.is_some() {
            return Ok(index);
        } else if is_variable(op) || self.states.contains(&value) {
            // The runtime starts a variable at zero, and refuses one that has data.
            self.tensors[index as usize].push((tensor::IS_VARIABLE, int(1)));
            return Ok(index);
        } else if op.has(&STAND_IN_SCALE) {
            return Err(Diagnostic::new("its scales are only in the `.tflite` that it was read from"));
        }
        let unread = || Diagnostic::new("its `s_param` cannot be read");
        let layout = op.get("s_param").map(|layout| tensors::sparse_layout(layout).ok_or_else(unread)).transpose()?;
        let buffer = self.writer.buffer(tensors::data(&self.writer.resources, op)?);
        if let Some(layout) = layout {
            self.tensors[index as usize].push((tensor::SPARSITY, layout));
        }
        self.tensors[index as usize].push((tensor::BUFFER, int(buffer)));
        Ok(index)
    }

    /// Gives a result its tensor. The source's is among the outputs of the operator that the op came from.
    pub fn define_result(&mut self, op: &Op, value: ValueId) -> Fallible<i32> {
        let place = value.index() - op.result().index();
        let name = self.writer.module[value].name.as_ref();
        self.define(value, self.writer.source.and_then(|source| source.output(op.location.position, place, name)))
    }

    /// Gives an input or a result its tensor.
    pub fn define(&mut self, value: ValueId, origin: Option<Origin>) -> Fallible<i32> {
        self.define_as(value, self.original(value, origin, Role::Result)?)
    }

    /// The source's tensor, unless the value has since been given another type.
    fn original(&self, value: ValueId, origin: Option<Origin>, role: Role) -> Fallible<Option<Origin>> {
        let Some((origin, source)) = origin.zip(self.writer.source) else { return Ok(None) };
        let stored = tensor_type(&source.tensor(origin)?, role)?;
        let ty = &self.writer.module[value].ty;
        let is_unchanged = stored.element() == ty.element() && (stored.shape().is_none() || stored == *ty);
        Ok(is_unchanged.then_some(origin))
    }

    fn define_as(&mut self, value: ValueId, original: Option<Origin>) -> Fallible<i32> {
        let module = self.writer.module;
        let index = match original {
            Some(origin) => self.copy_tensor(origin)?,
            None => self.add_tensor(
                &module[value].ty,
                self.listed_names.get(&value).cloned().unwrap_or_else(|| module.value_name(value)),
            )?,
        };
        self.indices.insert(value, index);
        Ok(index)
    }

    /// A tensor that the source does not have. Its name is made unique.
    pub fn add_tensor(&mut self, ty: &Type, wanted: Text) -> Fallible<i32> {
        let is_in_source = self.writer.source.is_some_and(|source| source.tensor_names.contains(&wanted));
        let is_free = !is_in_source && self.taken_names.insert(wanted.clone());
        let name = if is_free { wanted } else { arcstr::format!("{wanted}#{}", self.tensors.len()) };
        self.tensors.push(tensors::describe(ty, &name)?);
        Ok(self.tensors.len() as i32 - 1)
    }

    fn source(&self) -> &'a Source<'a> {
        self.writer.source.expect("only a source has tensors to copy")
    }

    /// Copies a tensor of the source, together with any tensors that hold its scales.
    pub fn copy_tensor(&mut self, origin: Origin) -> Fallible<i32> {
        let index = self.copy_tensor_alone(origin)?;
        let Some(details) = self.source().tensor(origin)?.table(tensor::QUANTIZATION)? else { return Ok(index) };
        if !details.get::<u8>(quantization::DETAILS_TYPE).is_ok_and(|member| member > CUSTOM_QUANTIZATION) {
            return Ok(index);
        }
        // Blockwise scales and zero points are tensors, which the first two fields name.
        let Some(blocks) = details.table(quantization::DETAILS)? else { return Ok(index) };
        for slot in 0..2 {
            let Ok(old @ 0..) = blocks.get::<i32>(slot) else { continue };
            let new = self.copy_tensor_alone(Origin { tensor: old, ..origin })?;
            let fields = inner(&mut self.tensors[index as usize], tensor::QUANTIZATION);
            if let Some(fields) = fields.and_then(|fields| inner(fields, quantization::DETAILS)) {
                set(fields, slot, int(new));
            }
        }
        Ok(index)
    }

    fn copy_tensor_alone(&mut self, origin: Origin) -> Fallible<i32> {
        let table = self.source().tensor(origin)?;
        if !self.writer.has_external_files && table.get::<u32>(tensor::EXTERNAL_BUFFER)? != 0 {
            return Err(Diagnostic::new("its weights are in another file"));
        }
        let mut fields = copy(&table, copy::TENSOR)?;
        if let index @ 1.. = table.get::<u32>(tensor::BUFFER)? {
            fields.push((tensor::BUFFER, int(self.writer.copy_buffer(self.source().model, index)?)));
        }
        self.tensors.push(fields);
        Ok(self.tensors.len() as i32 - 1)
    }
}

/// The table in one slot of `fields`.
fn inner(fields: &mut Fields, slot: usize) -> Option<&mut Fields> {
    match fields.iter_mut().find(|field| field.0 == slot) {
        Some((_, Field::Table(inner))) => Some(inner),
        _ => None,
    }
}

/// Names the op in an error that has no place yet.
fn refusal(op: &Op, cause: Diagnostic) -> Diagnostic {
    if cause.span().is_some() {
        cause
    } else {
        Diagnostic::new(format!("{} cannot be written: {}", op.describe(), cause.message()))
    }
}
