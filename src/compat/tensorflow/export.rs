//! Turns a compiled function's round trips into the ops that a TensorFlow graph has for them.

use foldhash::HashMap;
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, Module, OpId, Symbols, ValueMap};
use opplace_graph::mlir;
use opplace_graph::source::{Fallible, SourceFile, Text};

use super::channels::HostEnd;
use super::tokens::with_transfers;

/// What TensorFlow's own pass says that every round trip takes.
const COST_ESTIMATE_NS: i64 = 1_000_000;

pub fn export(module: &mut Module) -> Fallible<()> {
    let mut symbols = module.symbols();
    for op in module.ops_of_kind(&tf::HOST_COMPUTE) {
        let function = add_host_function(module, op, &mut symbols)?;
        let shapes = Attribute::array(module.result_types(op).map(tf::shape_attribute));
        let op = &mut module[op];
        op.kind = "tf.XlaHostCompute".into();
        op.remove("host_mlir_module");
        op.remove("manual_sharding");
        op.properties.extend([
            ("ancestors".into(), Attribute::array([])),
            ("cost_estimate_ns".into(), Attribute::i64(COST_ESTIMATE_NS)),
            ("key".into(), Attribute::string("")),
            ("shapes".into(), shapes),
            ("tpu_core".into(), Attribute::i64(0)),
        ]);
        if let Some(name) = function {
            op.properties.set("shape_inference_graph".into(), Attribute::Symbol(name));
        }
    }
    chain_transfers(module, &symbols)
}

/// If an op carries its host's work as text, adds that to the module as a function which receives its arguments and
/// sends its results. Gives the function's name.
fn add_host_function(module: &mut Module, op: OpId, symbols: &mut Symbols) -> Fallible<Option<Text>> {
    let Some(text) = module[op].stated("host_mlir_module") else { return Ok(None) };
    let fault = |cause: &str| module.error(op, format!("this op's `host_mlir_module` {cause}"));
    let carried = mlir::parse(&SourceFile::new("host_mlir_module", text.as_str()));
    let carried = carried.map_err(|error| fault(&format!("cannot be read: {}", error.message())))?;
    let function =
        carried.symbols().get("host_func").copied().filter(|&function| carried[function].only_block().is_some());
    let function = function.ok_or_else(|| fault("has no `@host_func` of one block"))?;
    let (inputs, results) = carried[function].signature().unwrap_or_default();
    if (inputs.len(), results.len()) != (module[op].operands.len(), module[op].results().len()) {
        return Err(fault("must have as many arguments and results as the op"));
    }
    carried.check_order(|_| true).map_err(|error| fault(error.message()))?;

    let function = module.import(&carried, function);
    let location = module[op].location.unnamed();
    for inner in module.nested_ops(function) {
        module[inner].location.position = location.position;
    }
    let block = module[function].entry().expect("it has one block");
    let end = HostEnd { is_announced: false, ..HostEnd::new(module, location) };
    let send_key = module[op].text("send_key").cloned().unwrap_or_default();
    let receive_key = module[op].text("recv_key").cloned().unwrap_or_default();
    let receive = end.receive(module, &send_key, inputs.to_vec());
    let received: ValueMap = module[block].arguments.iter().copied().zip(module[receive].results()).collect();
    module.replace_uses(function, &received);
    let results = module.returned(block).to_vec();
    let send = end.send(module, &receive_key, &results);
    module.set_inner_ops(block, [&end.ops[..], &[receive], module.inner_ops(block), &[send]].concat());
    Ok(Some(module.insert_function(function, "host_func", symbols)))
}

/// Orders the transfers of each function by making each name the one before it. A call of a function that has
/// transfers counts as one.
fn chain_transfers(module: &mut Module, symbols: &Symbols) -> Fallible<()> {
    let is_transfer = |module: &Module, op: OpId| {
        matches!(tf::name_of(&module[op]), Some("XlaHostCompute" | "XlaSendToHost" | "XlaRecvFromHost"))
    };
    let talking = with_transfers(module, symbols, is_transfer);
    let mut counts = HashMap::<Text, usize>::default();
    // TensorFlow names the ops of a callee first, and writes it after its callers.
    for function in module.functions().collect::<Vec<_>>().into_iter().rev() {
        let mut previous = Attribute::string("_xla_token_arg_node");
        for op in module.nested_ops(function).into_iter().skip(1).filter(|op| talking.contains(op)) {
            if !is_transfer(module, op) && !module[op].kind.to_lowercase().ends_with("call") {
                return Err(
                    module.error(op, format!("a graph cannot order the transfers within {}", module[op].describe()))
                );
            }
            let stem = module[op].name().clone();
            let count = counts.entry(stem.clone()).or_default();
            let name = Attribute::string(if *count == 0 { stem } else { arcstr::format!("{stem}{count}") });
            *count += 1;
            let before = Attribute::array([previous]);
            previous = name.clone();
            module[op]
                .attributes
                .extend([("_xla_original_oc_node_name".into(), name), ("_xla_token_input_nodes".into(), before)]);
        }
    }
    Ok(())
}
