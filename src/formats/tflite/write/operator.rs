//! Writes one op as an operator, undoing what the dialect spells differently.

use opplace_graph::ir::{Attribute, Dictionary, Op, OpId, Scalar, ValueId};
use opplace_graph::mlir::bytes_of;
use opplace_graph::ops::is_constant;
use opplace_graph::source::{Diagnostic, Fallible, Text};

use super::copy::{self, copy};
use super::graph::Graph;
use super::source::Operator;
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

impl Graph<'_, '_> {
    pub fn operator(&mut self, id: OpId) -> Fallible<Fields> {
        let module = self.writer.module;
        let op = &self.writer.module[id];
        let origin = self.writer.source.map_or(Ok(None), |source| source.operator(op.location.position))?;
        // A rewritten op has the position of the one that it replaces.
        let source = origin.filter(|origin| origin.code.kind == builtin_kind(op));
        let mut captured = module.captures(op.blocks());
        captured.retain(|&value| !module.defining_op(value).is_some_and(|maker| is_constant(&module[maker])));
        let mut inputs = self.indices_of(&[&op.operands[..], &captured].concat())?;
        if let Some(source) = source {
            let written = source.table.extent(operator::INPUTS, 4)?.len() / 4;
            inputs.truncate(inputs.iter().rposition(|&input| input != ABSENT).map_or(0, |last| last + 1).max(written));
        } else {
            self.supply_bias(op, &mut inputs)?;
        }
        let mut outputs = op.results().map(|value| self.define_result(op, value)).collect::<Fallible<Vec<_>>>()?;
        // A loop's subgraphs see nothing outside them, so what they capture is carried round with the rest.
        for &value in captured.iter().filter(|_| op.kind.ends_with(".while")) {
            outputs.push(self.add_tensor(&module[value].ty, module.value_name(value))?);
        }
        let mut fields = source.map(|source| copy(&source.table, copy::OPERATOR)).transpose()?.unwrap_or_default();
        let code = self.code(op, source)?;
        fields.extend([
            (operator::CODE, int(code)),
            (operator::INPUTS, ints(&inputs)),
            (operator::OUTPUTS, ints(&outputs)),
        ]);
        fields.extend(self.options(id, &captured, source)?);
        fields.extend(self.intermediates(op, source)?.map(|indices| (operator::INTERMEDIATES, indices)));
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

    fn code(&mut self, op: &Op, source: Option<Operator>) -> Fallible<i32> {
        let kind = builtin_kind(op);
        let builtin = KINDS.iter().position(|known| known == kind).map(|code| code as i32);
        let builtin =
            builtin.or_else(|| kind.strip_prefix("tfl.builtin_")?.parse().ok()).filter(|_| op.callee().is_none());
        let builtin = builtin.ok_or_else(|| Diagnostic::new("LiteRT has no such operator"))?;
        let custom = op.text("custom_code").cloned().unwrap_or_default();
        Ok(self.writer.code(builtin, custom, source.map(|source| source.code)))
    }

    fn intermediates(&mut self, op: &Op, source: Option<Operator>) -> Fallible<Option<Field>> {
        let indices: Fallible<Vec<i32>> = match source {
            Some(Operator { graph, table, .. }) => table
                .numbers(operator::INTERMEDIATES)?
                .into_iter()
                .map(|index| self.copy_tensor((graph, index)))
                .collect(),
            None => INTERMEDIATES
                .into_iter()
                .filter_map(|key| Some(self.add_tensor(op.get(key)?.as_type()?, key.into())))
                .collect(),
        };
        Ok(Some(indices?).filter(|indices| !indices.is_empty()).map(|indices| ints(&indices)))
    }

    fn options(&mut self, id: OpId, captured: &[ValueId], source: Option<Operator>) -> Fallible<Fields> {
        let op = &self.writer.module[id];
        let (member, table) = match source {
            Some(source) => Member::of(&source.table, source.code.options)?.unzip(),
            None => (Member::for_kind(builtin_kind(op)), None),
        };
        let fields = member.map_or(&[][..], Member::fields);
        let mut values = self.option_values(id, captured, source.is_none())?;
        // Text may put an op's own attributes among the others.
        values.extend(fields.iter().filter_map(|&(name, _)| Some((name.into(), op.attributes.get(name)?.clone()))));
        let is_lost = |key: &&Text| {
            !NOT_OPTIONS.iter().chain(&INTERMEDIATES).any(|known| known == key)
                && fields.iter().all(|field| field.0 != *key)
        };
        if let Some(key) = values.iter().map(|(key, _)| key).find(is_lost).filter(|_| source.is_none()) {
            return Err(Diagnostic::new(format!("the operator has no option `{key}`")));
        }
        let Some(Member { slot, number }) = member else { return Ok(Fields::new()) };
        Ok(vec![(slot, int(number.into())), (slot + 1, Field::Table(options::write(fields, &values, table.as_ref())?))])
    }

    /// The op's attributes under the names of the options. Those that `is_new` adds, the source's table has already.
    fn option_values(&mut self, id: OpId, captured: &[ValueId], is_new: bool) -> Fallible<Dictionary> {
        let module = self.writer.module;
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
        if let Some(entries) = op.get("composite_attributes").and_then(Attribute::as_dictionary) {
            values.remove("composite_attributes");
            let unfit = || Diagnostic::new("one of its `composite_attributes` has no FlexBuffers form");
            let map = is_new.then(|| flexbuffer::write_map(entries).ok_or_else(unfit)).transpose()?;
            values.extend(map.map(|map| ("composite_attributes".into(), Attribute::from_bytes(&map))));
        }
        let operands: Vec<_> = module.operand_types(id).collect();
        let results: Vec<_> = module.result_types(id).collect();
        let implied: &[(&str, &[_], u8)] = match op.kind.as_str() {
            _ if !is_new => &[],
            "tfl.cast" => &[("in_data_type", &operands, 0), ("out_data_type", &results, 0)],
            "tfl.arg_max" | "tfl.arg_min" => &[("output_type", &results, 0)],
            "tfl.shape" => &[("out_type", &results, 0)],
            "tfl.unique" => &[("idx_out_type", &results, 1)],
            // The schema's default would demand scales that are powers of two.
            "tfl.add" | "tfl.sub" => {
                values.set("pot_scale_int16".into(), Attribute::bool(false));
                &[]
            }
            // These make it a basic one, and are the dialect's defaults but not the schema's.
            "tfl.basic_lstm" => {
                values.set("kernel_type".into(), Attribute::string("BASIC"));
                let activation = op.get("fused_activation_function").cloned();
                values.set("fused_activation_function".into(), activation.unwrap_or(Attribute::string("TANH")));
                &[]
            }
            _ => &[],
        };
        for &(key, types, position) in implied {
            values.set(key.into(), Attribute::Type((*entry(types, position, "tensor")?).clone()));
        }
        Ok(values)
    }
}
