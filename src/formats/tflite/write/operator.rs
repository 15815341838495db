//! Writes one op as an operator, undoing what the dialect spells differently.

use opplace_graph::ir::{Attribute, Dictionary, Op, OpId, Scalar, Type, ValueId};
use opplace_graph::mlir::bytes_of;
use opplace_graph::ops::is_constant;
use opplace_graph::source::{Diagnostic, Fallible, Text};

use super::copy::{self, copy};
use super::graph::SubgraphWriter;
use super::source::{Origin, SourceOperator};
use super::{options, tensors};
use crate::formats::tflite::builder::{Field, Fields, bytes, int, ints};
use crate::formats::tflite::flatbuffer::entry;
use crate::formats::tflite::operators::INTERMEDIATES;
use crate::formats::tflite::options::Member;
use crate::formats::tflite::schema::{ABSENT, KINDS, operator, tensor};
use crate::formats::tflite::{flexbuffer, stablehlo};

/// Each attribute that names a function, with the option that holds its subgraph.
const FUNCTIONS: [(&str, &str); 6] = [
    ("then_branch", "then_subgraph_index"),
    ("else_branch", "else_subgraph_index"),
    ("cond", "cond_subgraph_index"),
    ("body", "body_subgraph_index"),
    ("session_init_function", "init_subgraph_index"),
    ("decomposition", "decomposition_subgraph_index"),
];
/// Attributes that the file holds in another way, or has no use for.
const NOT_OPTIONS: [&str; 6] =
    ["qtype", "custom_code", "custom_option", "is_stateless", "parallel_iterations", "shape_invariant"];

/// The kind under which the schema knows an op.
fn builtin_kind(op: &Op) -> &str {
    match op.kind.as_str() {
        "tfl.basic_lstm" => "tfl.lstm",
        "tfl.if" => "tf.If",
        "tf.While" => "tfl.while",
        kind => kind,
    }
}

fn index_attribute(index: usize) -> Attribute {
    Attribute::Integer(index as i64, Scalar::I32)
}

impl SubgraphWriter<'_, '_> {
    pub fn operator(&mut self, id: OpId) -> Fallible<Fields> {
        let module = self.writer.module;
        let op = &self.writer.module[id];
        let origin = match self.writer.source {
            Some(source) => source.operator(op.location.position)?,
            None => None,
        };
        // A rewritten op has the position of the one that it replaces.
        let source = origin.filter(|origin| origin.code.kind == builtin_kind(op));
        let mut captured = module.captures(op.blocks());
        captured.retain(|&value| !module.defining_op(value).is_some_and(|maker| is_constant(&module[maker])));
        let mut inputs = self.indices_of(&[&op.operands[..], &captured].concat())?;
        if let Some(source) = source {
            // Absent operands at the end are dropped, except for those that the source wrote out.
            let written = source.table.extent(operator::INPUTS, 4)?.len() / 4;
            let present = inputs.iter().rposition(|&input| input != ABSENT).map_or(0, |last| last + 1);
            inputs.truncate(present.max(written));
        } else {
            self.supply_bias(op, &mut inputs)?;
        }
        let mut outputs = op.results().map(|value| self.define_result(op, value)).collect::<Fallible<Vec<_>>>()?;
        // A loop's subgraphs see nothing outside them, so what they capture is carried round with the rest.
        if op.kind.ends_with(".while") {
            for &value in &captured {
                outputs.push(self.add_tensor(&module[value].ty, module.value_name(value))?);
            }
        }
        let mut fields = match source {
            Some(source) => copy(&source.table, copy::OPERATOR)?,
            None => Fields::new(),
        };
        let code = self.code(op, source)?;
        fields.extend([
            (operator::CODE, int(code)),
            (operator::INPUTS, ints(&inputs)),
            (operator::OUTPUTS, ints(&outputs)),
        ]);
        fields.extend(self.options(id, &captured, source)?);
        let intermediates = self.intermediates(op, source)?;
        if !intermediates.is_empty() {
            fields.push((operator::INTERMEDIATES, ints(&intermediates)));
        }
        if let Some(options) = op.get("custom_option") {
            let options =
                bytes_of(options).ok_or_else(|| Diagnostic::new("its `custom_option` is no `const_bytes`"))?;
            if !options.is_empty() {
                fields.push((operator::CUSTOM_OPTIONS, bytes(options)));
            }
        }
        Ok(fields)
    }

    /// The dialect lets a convolution go without a bias, but one kernel then fails and the other crashes.
    fn supply_bias(&mut self, op: &Op, inputs: &mut [i32]) -> Fallible<()> {
        let axis = match op.kind.as_str() {
            "tfl.conv_2d" => 0,
            "tfl.depthwise_conv_2d" => 3,
            _ => return Ok(()),
        };
        let (&[input, filter, _], [_, _, bias @ ABSENT]) = (&op.operands[..], inputs) else { return Ok(()) };
        let module = self.writer.module;
        let (ty, zeros) = tensors::zero_bias(&module[input].ty, &module[filter].ty, axis)?;
        *bias = self.add_tensor(&ty, "zero_bias".into())?;
        self.tensors[*bias as usize].push((tensor::BUFFER, int(self.writer.buffer(zeros))));
        Ok(())
    }

    fn code(&mut self, op: &Op, source: Option<SourceOperator>) -> Fallible<i32> {
        let kind = builtin_kind(op);
        let builtin = match KINDS.iter().position(|known| known == kind) {
            // A call is refused, although the schema has a code for it.
            _ if op.callee().is_some() => None,
            Some(code) => Some(code as i32),
            None => kind.strip_prefix("tfl.builtin_").and_then(|code| code.parse().ok()),
        };
        let builtin = builtin.ok_or_else(|| Diagnostic::new("LiteRT has no such operator"))?;
        let custom = op.text("custom_code").cloned().unwrap_or_default();
        Ok(self.writer.code(builtin, custom, source.map(|source| source.code)))
    }

    /// Adds the tensors of an LSTM's intermediate values, and gives their indices.
    fn intermediates(&mut self, op: &Op, source: Option<SourceOperator>) -> Fallible<Vec<i32>> {
        let mut indices = Vec::new();
        if let Some(SourceOperator { subgraph, table, .. }) = source {
            for tensor in table.numbers(operator::INTERMEDIATES)? {
                indices.push(self.copy_tensor(Origin { subgraph, tensor })?);
            }
        } else {
            for key in INTERMEDIATES {
                if let Some(ty) = op.get(key).and_then(Attribute::as_type) {
                    indices.push(self.add_tensor(ty, key.into())?);
                }
            }
        }
        Ok(indices)
    }

    fn options(&mut self, id: OpId, captured: &[ValueId], source: Option<SourceOperator>) -> Fallible<Fields> {
        let op = &self.writer.module[id];
        let (member, table) = match source {
            Some(source) => Member::of(&source.table, source.code.options)?.unzip(),
            None => (Member::for_kind(builtin_kind(op)), None),
        };
        let fields = member.map_or(&[][..], Member::fields);
        let mut values = self.option_values(id, captured)?;
        // The source's table has the options that these two would add.
        let composite = op.get("composite_attributes").and_then(Attribute::as_dictionary);
        if composite.is_some() {
            values.remove("composite_attributes");
        }
        if source.is_none() {
            if let Some(entries) = composite {
                let unfit = || Diagnostic::new("one of its `composite_attributes` has no FlexBuffers form");
                let map = flexbuffer::write_map(entries).ok_or_else(unfit)?;
                values.set("composite_attributes".into(), Attribute::from_bytes(&map));
            }
            self.add_implied_options(id, &mut values)?;
        }
        // Text may put an op's own attributes among the others.
        values.extend(fields.iter().filter_map(|&(name, _)| Some((name.into(), op.attributes.get(name)?.clone()))));
        let is_lost = |key: &&Text| {
            !NOT_OPTIONS.iter().chain(&INTERMEDIATES).any(|known| known == key)
                && fields.iter().all(|field| field.0 != *key)
        };
        if source.is_none()
            && let Some(key) = values.iter().map(|(key, _)| key).find(is_lost)
        {
            return Err(Diagnostic::new(format!("the operator has no option `{key}`")));
        }
        let Some(Member { slot, number }) = member else { return Ok(Fields::new()) };
        Ok(vec![(slot, int(number.into())), (slot + 1, Field::Table(options::write(fields, &values, table.as_ref())?))])
    }

    /// The op's attributes and regions under the names of the options that hold them.
    fn option_values(&mut self, id: OpId, captured: &[ValueId]) -> Fallible<Dictionary> {
        let op = &self.writer.module[id];
        let mut values = op.properties.clone();
        stablehlo::flatten(op, &mut values)?;
        for (key, option) in FUNCTIONS {
            let Some(name) = values.remove(key) else { continue };
            let index = self.writer.function_index(name.as_symbol().or(name.as_text()).map_or("", |name| name))?;
            values.set(option.into(), index_attribute(index));
        }
        let bodies = self.writer.region_indices(id, captured)?;
        let options: &[&str] = match (builtin_kind(op), bodies.len()) {
            (_, 0) => &[],
            ("stablehlo.case", _) => {
                values.set(
                    "branch_subgraph_indices".into(),
                    Attribute::array(bodies.iter().copied().map(index_attribute)),
                );
                &[]
            }
            ("tf.If", 2) => &["then_subgraph_index", "else_subgraph_index"],
            (_, 2) => &["cond_subgraph_index", "body_subgraph_index"],
            (_, 1) => &["body_subgraph_index"],
            _ => return Err(Diagnostic::new("no operator has that many regions")),
        };
        values.extend(options.iter().zip(bodies).map(|(&key, index)| (key.into(), index_attribute(index))));
        Ok(values)
    }

    /// Adds the options that the dialect leaves to an op's types or to its own defaults.
    fn add_implied_options(&self, id: OpId, values: &mut Dictionary) -> Fallible<()> {
        let module = self.writer.module;
        let op = &module[id];
        let operands: Vec<_> = module.operand_types(id).collect();
        let results: Vec<_> = module.result_types(id).collect();
        let type_at = |types: &[&Type], position: u8| -> Fallible<Attribute> {
            Ok(Attribute::Type((*entry(types, position, "tensor")?).clone()))
        };
        match op.kind.as_str() {
            "tfl.cast" => {
                values.set("in_data_type".into(), type_at(&operands, 0)?);
                values.set("out_data_type".into(), type_at(&results, 0)?);
            }
            "tfl.arg_max" | "tfl.arg_min" => values.set("output_type".into(), type_at(&results, 0)?),
            "tfl.shape" => values.set("out_type".into(), type_at(&results, 0)?),
            "tfl.unique" => values.set("idx_out_type".into(), type_at(&results, 1)?),
            // The schema's default would demand scales that are powers of two.
            "tfl.add" | "tfl.sub" => values.set("pot_scale_int16".into(), Attribute::bool(false)),
            // The dialect's defaults for a basic LSTM differ from the schema's, so they are written out.
            "tfl.basic_lstm" => {
                values.set("kernel_type".into(), Attribute::string("BASIC"));
                let activation = op.get("fused_activation_function").cloned();
                values.set("fused_activation_function".into(), activation.unwrap_or(Attribute::string("TANH")));
            }
            _ => {}
        }
        Ok(())
    }
}
