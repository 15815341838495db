//! Where the `tfl` dialect spells an op differently from the file: bodies, custom options and implied operands.

use std::sync::Arc;

use foldhash::HashSet;
use opplace_graph::ir::{Attribute, BlockId, Dense, Dictionary, Module, Op, OpId, Scalar, Type};
use opplace_graph::mlir::const_bytes;
use opplace_graph::ops::enumerator;
use opplace_graph::source::{Diagnostic, Fallible, Text};

use super::flatbuffer::{Table, entry};
use super::graph::SubgraphReader;
use super::model::{Code, DataSlots};
use super::options::Member;
use super::schema::{ABSENT, operator, subgraph};
use super::tensors::{Role, tensor_type};
use super::{flexbuffer, options, stablehlo};

/// An LSTM's intermediate tensors, in the file's order.
pub const INTERMEDIATES: [&str; 5] = [
    "input_to_input_intermediate",
    "input_to_forget_intermediate",
    "input_to_cell_intermediate",
    "input_to_output_intermediate",
    "effective_hidden_scale_intermediate",
];

/// A count of detections beyond this is taken for damage, which also keeps the product of two from overflowing.
const MAX_DETECTIONS: i64 = 1 << 20;

impl SubgraphReader<'_, '_> {
    /// Gives an op its options and bodies.
    pub fn complete(&mut self, op: &mut Op, types: &mut [Type], table: &Table, code: &Code) -> Fallible<()> {
        let defaults = || Some((code.options.filter(|member| member.is_optional())?, table.emptied()));
        if let Some((member, options)) = Member::of(table, code.options)?.or_else(defaults) {
            op.properties = options::read(&options, member.fields())?;
            if op.dialect() == "stablehlo" {
                stablehlo::nest(&op.kind, &mut op.properties)?;
            }
        }
        for (name, index) in INTERMEDIATES.into_iter().zip(table.numbers::<i32>(operator::INTERMEDIATES)?) {
            let ty = tensor_type(entry(&self.tensors, index, "tensor")?, Role::Constant)?;
            op.properties.set(name.into(), Attribute::Type(ty));
        }
        // The dialect drops these options, because the op's types say the same.
        let implied = ["in_data_type", "out_data_type", "output_type", "out_type", "idx_out_type"];
        op.properties.retain(|key| !implied.contains(&key));
        if op.properties.remove("pot_scale_int16") == Some(Attribute::bool(false)) && is_int16(types) {
            op.set("pot_scale_int16".into(), Attribute::bool(false));
        }
        match op.kind.as_str() {
            "tfl.custom" => self.custom(op, types, table, &code.custom)?,
            "tfl.quantize" => {
                if let Some(ty) = types.first() {
                    op.properties.set("qtype".into(), Attribute::Type(ty.clone()));
                }
            }
            "tfl.reshape" => self.reshape(op, types),
            "tfl.conv_2d" | "tfl.depthwise_conv_2d" | "tfl.fully_connected" | "tfl.conv_3d" => self.pad_operands(op, 3),
            "tfl.transpose_conv" | "tfl.conv_3d_transpose" => self.pad_operands(op, 4),
            "tfl.lstm" if op.get("kernel_type").and_then(enumerator) == Some("BASIC") => {
                op.kind = "tfl.basic_lstm".into()
            }
            "tfl.lstm" | "tfl.unidirectional_sequence_lstm" => self.pad_operands(op, 24),
            _ => self.bodies(op)?,
        }
        Ok(())
    }

    /// The dialect wants all `count` operands, where the file may leave out optional ones at the end.
    fn pad_operands(&mut self, op: &mut Op, count: usize) {
        while op.operands.len() < count {
            op.operands.push(self.no_value());
        }
    }

    /// Whether a reshape takes its shape from its option, as the kernel does unless the operand is a vector of `i32`.
    /// An operand that is ignored may have no data, and so must not be read.
    pub fn ignores_shape_operand(&self, table: &Table, code: &Code, inputs: &[i32]) -> Fallible<bool> {
        let (&[_, sizes], Some((_, options))) = (inputs, Member::of(table, code.options)?) else { return Ok(false) };
        if sizes == ABSENT {
            return Ok(true);
        }
        let ty = tensor_type(entry(&self.tensors, sizes, "tensor")?, Role::Result)?;
        let stored = ty.quantized().map(|quantized| quantized.storage()).or(ty.scalar());
        let may_be_vector = ty.shape().map_or(self.is_computed(sizes), |shape| shape.len() == 1);
        Ok(!(may_be_vector && stored == Some(Scalar::I32)) && options.reaches(0)?)
    }

    /// Old files give the shape as an option and not as an operand.
    fn reshape(&mut self, op: &mut Op, types: &[Type]) {
        let listed = op.properties.remove("new_shape").and_then(|sizes| sizes.as_integers());
        if op.operands.len() == 1 {
            // They spell a scalar `[0]`.
            let listed = listed.map(|sizes| if sizes == [0] { Vec::new() } else { sizes });
            let sizes = listed.or_else(|| Some(types.first()?.shape()?.to_vec())).unwrap_or_default();
            let value = Dense::from_integers(&[sizes.len() as i64], Scalar::I32, &sizes);
            let ty = value.ty.clone();
            let constant = Op::new("tfl.pseudo_const".into(), []);
            let constant = self.module.append(self.block, constant.with_property("value", value.into()), [ty]);
            op.operands.push(self.module[constant].result());
        }
    }

    fn custom(&self, op: &mut Op, types: &mut [Type], table: &Table, code: &Text) -> Fallible<()> {
        let slots = DataSlots {
            vector: operator::CUSTOM_OPTIONS,
            offset: operator::LARGE_OPTIONS_OFFSET,
            size: operator::LARGE_OPTIONS_SIZE,
        };
        let bytes = &self.model.stored(table, slots)?;
        self.model.buffer.charge(bytes.len() + code.len())?;
        op.properties.set("custom_code".into(), Attribute::String(code.clone()));
        op.properties.set("custom_option".into(), const_bytes(bytes));
        if code == "TFLite_Detection_PostProcess"
            && let Some(shapes) = flexbuffer::read_map(bytes).as_ref().and_then(detection_shapes)
        {
            for (ty, shape) in types.iter_mut().zip(shapes).filter(|(ty, _)| ty.shape().is_none()) {
                *ty = Type::tensor(&shape, ty.element().clone());
            }
        }
        Ok(())
    }

    /// Turns the options that hold subgraphs' numbers into the names of functions, or into regions.
    fn bodies(&mut self, op: &mut Op) -> Fallible<()> {
        let mut function = |op: &mut Op, key: &str, new_key: &str, wrap: fn(Text) -> Attribute| {
            let index = self.take_subgraph(op, key)?;
            op.properties.set(new_key.into(), wrap(self.model.names[index].clone()));
            Ok::<_, Diagnostic>(())
        };
        let subgraphs = match op.kind.as_str() {
            "func.call" => return function(op, "subgraph", "callee", Attribute::Symbol),
            "tfl.call_once" => return function(op, "init_subgraph_index", "session_init_function", Attribute::String),
            "tf.If" => {
                op.properties.set("is_stateless".into(), Attribute::bool(false));
                function(op, "then_subgraph_index", "then_branch", Attribute::Symbol)?;
                return function(op, "else_subgraph_index", "else_branch", Attribute::Symbol);
            }
            "stablehlo.composite" => {
                let entries =
                    op.properties.remove("composite_attributes").and_then(|map| flexbuffer::read_map(map.as_bytes()?));
                if let Some(entries) = entries {
                    op.properties.set("composite_attributes".into(), Attribute::Dictionary(Arc::new(entries)));
                }
                return function(op, "decomposition_subgraph_index", "decomposition", Attribute::Symbol);
            }
            "tfl.while" | "stablehlo.while" => {
                vec![self.take_subgraph(op, "cond_subgraph_index")?, self.take_subgraph(op, "body_subgraph_index")?]
            }
            "stablehlo.case" => {
                let listed = op.properties.remove("branch_subgraph_indices").and_then(|all| all.as_integers());
                listed.unwrap_or_default().into_iter().map(|index| self.subgraph(index)).collect::<Fallible<_>>()?
            }
            _ if op.has("body_subgraph_index") => vec![self.take_subgraph(op, "body_subgraph_index")?],
            _ => return Ok(()),
        };
        self.calls.regions.push((self.module.next_op(), subgraphs));
        Ok(())
    }

    fn take_subgraph(&mut self, op: &mut Op, key: &str) -> Fallible<usize> {
        let index = op.properties.remove(key).and_then(|index| index.as_integer());
        self.subgraph(
            index.ok_or_else(|| Diagnostic::new(format!("the model is damaged: `{}` has no `{key}`", op.kind)))?,
        )
    }

    /// Checks the number of a subgraph that an operator runs, and notes that it is called.
    fn subgraph(&mut self, index: i64) -> Fallible<usize> {
        let table = entry(&self.model.subgraphs, index, "subgraph")?;
        // Each use repeats the subgraph's name and signature.
        let ends = table.extent(subgraph::INPUTS, 4)?.len() + table.extent(subgraph::OUTPUTS, 4)?.len();
        self.model.buffer.charge(ends + self.model.names[index as usize].len())?;
        self.calls.called.insert(index as usize);
        Ok(index as usize)
    }
}

/// How the subgraphs refer to each other.
#[derive(Default)]
pub struct Calls {
    /// The subgraphs that some operator runs.
    pub called: HashSet<usize>,
    /// The ops that get a region for each of some subgraphs.
    regions: Vec<(OpId, Vec<usize>)>,
}

impl Calls {
    /// Builds the regions, which needs every function's signature. Each hands its arguments to a subgraph's function.
    pub fn add_regions(&self, module: &mut Module, functions: &[OpId]) {
        for (owner, subgraphs) in &self.regions {
            let blocks: Vec<_> =
                subgraphs.iter().map(|&index| block_calling(module, functions[index], *owner)).collect();
            module[*owner] = std::mem::take(&mut module[*owner]).with_blocks(blocks);
        }
    }
}

fn block_calling(module: &mut Module, function: OpId, owner: OpId) -> BlockId {
    let block = module.add_block();
    let body = module[function].entry().expect("every subgraph has a body");
    for parameter in module[body].arguments.clone() {
        module.add_argument(block, module[parameter].ty.clone(), module[parameter].name.clone());
    }
    let mut call = Op::call(module[function].symbol().cloned().unwrap_or_default(), module[block].arguments.clone());
    call.location.position = module[owner].location.position;
    let results = module[function].signature().unwrap_or_default().1.to_vec();
    let call = module.append(block, call, results);
    let terminator = if module[owner].kind.starts_with("tfl.") { "tfl.yield" } else { "stablehlo.return" };
    module.append(block, Op::new(terminator.into(), module[call].results()), []);
    block
}

/// `pot_scale_int16` means nothing for other types.
fn is_int16(types: &[Type]) -> bool {
    types.first().and_then(Type::quantized).is_some_and(|quantized| quantized.bits == 16)
}

/// The boxes, classes, scores and count that the detection kernel allocates, which files leave without a shape.
fn detection_shapes(options: &Dictionary) -> Option<[Vec<i64>; 4]> {
    let option = |key| options.get(key)?.as_integer().filter(|count| (0..MAX_DETECTIONS).contains(count));
    let boxes = option("max_detections")? * option("max_classes_per_detection")?;
    Some([vec![1, boxes, 4], vec![1, boxes], vec![1, boxes], vec![1]])
}
