//! Makes one quantized op of a float op between `DequantizeLinear` and `QuantizeLinear` nodes, as runtimes do.
//!
//! The op then reads and writes the 8-bit tensors themselves, and is priced and placed like any other quantized op.

use foldhash::HashSet;
use opplace_arena::IdVec;
use opplace_graph::dialects::onnx;
use opplace_graph::ir::{
    Attribute, FloatKind, Module, OpId, Quantized, Scalar, Type, TypeKind, ValueId, ValueMap, keys,
};
use opplace_graph::ops::{Class, class_of, constant_value, is_constant};

pub fn fuse_quantized(module: &mut Module) {
    let ops = module.nested_ops(module.root);
    if !ops.iter().any(|&op| onnx::is(&module[op], "QuantizeLinear")) {
        return;
    }
    let mut readers = module.per_value(Vec::new());
    for &op in ops.iter() {
        for &operand in &module[op].operands {
            readers[operand].push(op);
        }
    }
    let mut fuser = Fuser { module, readers, absorbed: HashSet::default(), replaced: Default::default() };
    let units: Vec<Unit> = ops.iter().filter_map(|&op| fuser.unit(op)).collect();
    for unit in units {
        fuser.fuse(unit);
    }
    let Fuser { absorbed, replaced, .. } = fuser;
    module.replace_uses(module.root, &replaced);
    module.remove_unused(module.root, &|_, op| absorbed.contains(&op));
}

struct Fuser<'a> {
    module: &'a mut Module,
    readers: IdVec<ValueId, Vec<OpId>>,
    /// These go unless something else reads them.
    absorbed: HashSet<OpId>,
    replaced: ValueMap,
}

struct Unit {
    op: OpId,
    /// Each dequantized operand's position, its node, and its quantized element type.
    inputs: Vec<(usize, OpId, Type)>,
    /// A ReLU between the op and its quantize.
    activation: Option<OpId>,
    /// Each result's node, and its quantized element type.
    outputs: Vec<(OpId, Type)>,
}

impl Fuser<'_> {
    fn only_reader(&self, value: ValueId) -> Option<OpId> {
        let &[reader] = &self.readers[value][..] else { return None };
        (self.module[reader].operands[0] == value && self.module[reader].results().len() == 1).then_some(reader)
    }

    /// The element type of the integers of a quantize or dequantize. Scales for each channel get a stand-in.
    fn element(&self, node: OpId, stored: ValueId) -> Option<Type> {
        let module = &*self.module;
        let op = &self.module[node];
        let operand = |position: usize| op.operands.get(position).copied().filter(|&value| !module[value].ty.is_none());
        let storage = match (module[stored].ty.scalar(), operand(2), op.integer("output_dtype")) {
            (Some(scalar), ..) => scalar,
            (_, Some(zero_point), _) => module[zero_point].ty.scalar()?,
            _ if onnx::is(op, "DequantizeLinear") => {
                return self.element(
                    module.defining_op(stored).filter(|&maker| onnx::is(&module[maker], "QuantizeLinear"))?,
                    stored,
                );
            }
            (.., Some(code @ 1..)) => onnx::element_type(code)?.scalar()?,
            _ => Scalar::unsigned(8),
        };
        let Scalar::Integer(bits @ (4 | 8 | 32), _) = storage else { return None };
        let single = |value| constant_value(module, value)?.numbers().filter(|all| all.len() == 1).map(|all| all[0]);
        // A scale that is computed as the model runs is part of the model's work.
        module.defining_op(operand(1)?).filter(|&maker| is_constant(&module[maker]))?;
        let scale = operand(1).and_then(single).filter(|scale| scale.is_normal() && *scale > 0.0).unwrap_or(1.0);
        let scales = vec![(scale.to_bits(), operand(2).and_then(single).unwrap_or(0.0) as i64)];
        let signed = !storage.is_unsigned();
        Some(
            TypeKind::Quantized(Quantized { bits, signed, range: None, expressed: FloatKind::F32, axis: None, scales })
                .into(),
        )
    }

    fn unit(&self, id: OpId) -> Option<Unit> {
        let module = &*self.module;
        let op = &self.module[id];
        let class = class_of(&op.kind);
        if matches!(class, Class::Quantize | Class::Control | Class::Shape | Class::Other) || op.results().len() == 0 {
            return None;
        }
        let mut inputs = Vec::new();
        for (position, &operand) in op.operands.iter().enumerate() {
            let maker = module.defining_op(operand).filter(|&maker| onnx::is(&module[maker], "DequantizeLinear"));
            // Shapes, indices and a float bias may be anything.
            let is_data = match class {
                Class::Conv | Class::Matmul | Class::Elementwise => position < 2,
                _ => position == 0 || op.kind == "onnx.Concat",
            };
            match maker
                .and_then(|maker| Some((position, maker, self.element(maker, *module[maker].operands.first()?)?)))
            {
                None if is_data => return None,
                input => inputs.extend(input),
            }
        }
        let is_byte = |element: &Type| element.quantized().is_some_and(|quantized| quantized.bits == 8);
        let activation = self
            .only_reader(op.result())
            .filter(|&next| op.results().len() == 1 && matches!(&*module[next].kind, "onnx.Relu" | "onnx.Clip"));
        let quantize = |result| {
            let node = self.only_reader(result).filter(|&reader| onnx::is(&module[reader], "QuantizeLinear"))?;
            Some((node, self.element(node, module[node].result()).filter(is_byte)?))
        };
        let outputs = module[activation.unwrap_or(id)].results().map(quantize).collect::<Option<_>>()?;
        is_byte(&inputs.first()?.2).then_some(Unit { op: id, inputs, activation, outputs })
    }

    fn fuse(&mut self, Unit { op, inputs, activation, outputs }: Unit) {
        let nodes: Vec<OpId> =
            inputs.iter().map(|input| input.1).chain(outputs.iter().map(|output| output.0)).collect();
        for (position, node, element) in inputs {
            let stored = self.module[node].operands[0];
            self.module[op].operands[position] = stored;
            self.set_element(stored, &element);
        }
        for (node, element) in outputs {
            let float = self.module[node].operands[0];
            let stored = self.module[node].result();
            self.set_element(float, &element);
            self.module[float].name = self.module[stored].name.clone();
            self.replaced.insert(stored, float);
            if activation.is_some() {
                self.set_element(self.module[op].result(), &element);
            }
        }
        let names = Attribute::array(nodes.iter().map(|&node| Attribute::string(self.module[node].name())));
        self.module[op].set(keys::ABSORBED, names);
        self.absorbed.extend(nodes);
    }

    fn set_element(&mut self, value: ValueId, element: &Type) {
        self.module[value].ty = self.module[value].ty.with_element(element.clone());
    }
}
