//! Where a TensorFlow function's inputs start, where its outputs end, and which of its variables are weights.
//!
//! This works on a program whose calls are inlined.

use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, Location, Module, Op, OpId, Symbols, Type, ValueId, ValueMap, keys};
use opplace_graph::ops::{BOUNDARY, control, resource_name, roots};
use opplace_graph::source::Text;

use crate::device::{DEFAULT_HOST, DeviceName};

/// What a boundary needs of its operand.
#[derive(PartialEq)]
enum Needs {
    /// The operand must come to the boundary's device.
    Data,
    /// The operand may stay where it is.
    ShapeOnly,
}

/// An op that hands a value on, and takes no time wherever it runs. Its device says where the value is from then on.
fn boundary(module: &mut Module, value: ValueId, device: Option<Text>, needs: Needs, location: Location) -> OpId {
    let free = Attribute::dictionary([("/".into(), Attribute::f64(0.0))]);
    let mut op = Op::new(BOUNDARY, [value]).with_attribute(&keys::EXPLICIT_COSTS, free).located(location);
    if let Some(device) = device {
        op.attributes.set(tf::DEVICE, Attribute::String(device));
    }
    if needs == Needs::ShapeOnly {
        op.attributes.set(keys::SHAPE_ONLY, Attribute::Unit);
    }
    module.add_op(op, [module[value].ty.clone()])
}

/// Inputs and outputs are on the host unless their `tf.device` says otherwise. A variable without one may be anywhere.
pub fn add_boundaries(module: &mut Module) {
    for (function, _) in roots(module, &module.symbols()) {
        let block = module[function].entry().expect("a root has a body");
        let has_handles = module[block].arguments.iter().any(|&input| module[input].ty.is_resource());
        if !has_handles && !module[function].has("arg_attrs") && !module[function].has("res_attrs") {
            continue;
        }
        let users = module.users(function);
        let position = module[function].location.position;
        let is_away = |device: &&Text| !DeviceName::parse(device).covers(DeviceName::parse(DEFAULT_HOST));
        let mut ops = Vec::new();
        let mut inputs = ValueMap::default();
        for (index, input) in module[block].arguments.clone().into_iter().enumerate() {
            let device = tf::value_device(&module[function], "arg_attrs", index);
            let mut readers = users.get(&input).into_iter().flatten().map(|&user| &module[user]);
            let is_variable = module[input].ty.is_resource() && readers.clone().all(|user| tf::name_of(user).is_some());
            let is_needed = is_variable || device.filter(is_away).is_some();
            if is_needed && readers.any(|user| user.kind != BOUNDARY) {
                let name = module.value_name(input);
                let location = Location { name: Some(arcstr::format!("{name}/input")), position };
                let op = boundary(module, input, device.cloned(), Needs::ShapeOnly, location);
                if is_variable {
                    module[op].attributes.set(keys::HANDLE, Attribute::String(name));
                }
                ops.push(op);
                inputs.insert(input, module[op].result());
            }
        }
        module.replace_uses(function, &inputs);
        ops.extend(module.inner_ops(block));

        let end = module.terminator(block);
        for (index, output) in module[end].operands.clone().into_iter().enumerate() {
            let device = tf::value_device(&module[function], "res_attrs", index).filter(is_away).cloned();
            if device.is_some() && module.made_by(output, &BOUNDARY).is_none() {
                let named = |part| Location { name: Some(arcstr::format!("result{index}/{part}")), position };
                // The first takes the result to its device. The second tells the host, so that returning moves no data.
                let kept = boundary(module, output, device, Needs::Data, named("output"));
                let host = Some(DEFAULT_HOST.into());
                let told = boundary(module, module[kept].result(), host, Needs::ShapeOnly, named("done"));
                ops.extend([kept, told]);
                module[end].operands[index] = module[told].result();
            }
        }
        module.set_inner_ops(block, ops);
    }
}

/// Marks the variables that are only read and are on no device of their own. Gives how many there are.
pub fn freeze_variables(module: &mut Module) -> usize {
    let symbols = module.symbols();
    let ops = module.nested_ops(module.root);
    if ops.iter().all(|&op| module[op].kind != tf::READ) {
        return 0;
    }
    for &op in &ops {
        size_read(module, op);
    }
    let Accesses { mut touched, mut written } = find_accesses(module, &symbols);
    // A handle that comes out of a body could be written through another name.
    let is_lost = |value: &ValueId| {
        let is_handed_out = module.defining_op(*value).is_some_and(|maker| control(module, &symbols, maker).is_some());
        module[*value].ty.is_resource() && is_handed_out
    };
    if ops.iter().any(|&op| module[op].operands.iter().any(is_lost)) {
        return 0;
    }
    let ops_touching = |variables: &HashSet<Text>| -> HashSet<OpId> {
        touched.iter().filter(|(_, name)| variables.contains(name)).map(|(op, _)| *op).collect()
    };
    // A variable that shares an op with a written one, as replicas do, counts as written too.
    let spoiled = ops_touching(&written);
    written.extend(touched.iter().filter(|(op, _)| spoiled.contains(op)).map(|(_, name)| name.clone()));
    let spoiled = ops_touching(&written);
    touched.retain(|(op, _)| !spoiled.contains(op));

    let mut frozen = HashSet::default();
    for (op, name) in touched {
        module[op].set(keys::FROZEN, Attribute::Unit);
        if module[op].kind == tf::READ {
            frozen.insert(name);
        }
    }
    frozen.len()
}

/// How a program uses its variables, which are known by their names.
struct Accesses {
    /// Each op that gives a variable's handle or reads its value, with that variable.
    touched: Vec<(OpId, Text)>,
    /// The variables that cannot be weights: those on a device of their own, and those that any other op uses.
    written: HashSet<Text>,
}

/// Follows each handle from the op that gives it, into every body. Handles and unnamed reads get names on the way.
fn find_accesses(module: &mut Module, symbols: &Symbols) -> Accesses {
    // For each value that is known to be a handle, its variable.
    let mut variables = HashMap::<ValueId, Text>::default();
    let mut touched = Vec::new();
    let mut written = HashSet::default();
    let mut pending: Vec<OpId> = roots(module, symbols).into_iter().map(|(function, _)| function).collect();
    while let Some(op) = pending.pop() {
        let used: Vec<Text> =
            module[op].operands.iter().filter_map(|operand| variables.get(operand).cloned()).collect();
        let mut inner: Vec<OpId> = module[op].blocks().flat_map(|block| module.inner_ops(block)).copied().collect();
        if let Some(name) = name_variable(module, op) {
            if module[op].stated(&tf::DEVICE).is_some() {
                written.insert(name.clone());
            }
            // The replicas' handles are frozen only together with the one that joins them.
            if module[op].kind == tf::REPLICATED_INPUT {
                touched.extend(used.into_iter().map(|each| (op, each)));
            }
            variables.insert(module[op].result(), name.clone());
            touched.push((op, name));
        } else if let Some(control) = control(module, symbols, op) {
            for body in &control.bodies {
                let passed = module[body.block].arguments.iter().zip(&control.passed);
                let passed: Vec<_> = passed
                    .filter_map(|(&argument, operand)| Some((argument, variables.get(operand)?.clone())))
                    .collect();
                variables.extend(passed);
                if let Some(function) = body.function {
                    inner.push(function);
                }
            }
        } else if module[op].kind == tf::READ && !module[op].has(&keys::EXPLICIT_COSTS) {
            let location = &mut module[op].location;
            location.name = location.name.take().or(used.first().map(|name| arcstr::format!("{name}/read")));
            touched.extend(used.into_iter().map(|name| (op, name)));
        } else {
            written.extend(used);
        }
        pending.extend(inner.into_iter().rev());
    }
    Accesses { touched, written }
}

/// The name of the variable whose handle an op gives, which is then written on the op.
fn name_variable(module: &mut Module, op: OpId) -> Option<Text> {
    let is_handle = module[op].results().len() == 1 && module[module[op].result()].ty.is_resource();
    let name = match module[op].kind.as_str() {
        _ if !is_handle => return None,
        "tf.TPUReplicatedInput" => {
            module[op].set(keys::SHAPE_ONLY, Attribute::Unit);
            arcstr::format!("replicas of {}", module.value_name(*module[op].operands.first()?))
        }
        "tf.VarHandleOp" | "opplace.boundary" => resource_name(&module[op])?,
        _ => return None,
    };
    module[op].set(keys::HANDLE, Attribute::String(name.clone()));
    Some(name)
}

/// If `op` checks the shape of a read that has none, gives the read that shape. A function whose variables have no
/// types checks each right after reading it.
fn size_read(module: &mut Module, op: OpId) {
    if module[op].kind == "tf.EnsureShape"
        && let Some(&value) = module[op].operands.first()
        && module.made_by(value, &tf::READ).is_some()
        && module[value].ty.shape().is_none()
        && let Some(shape) = module[op].get("shape").and_then(tf::shape_in)
    {
        module[value].ty = Type::tensor(&shape, module[value].ty.element().clone());
    }
}
