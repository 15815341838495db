//! Removes what makes a model run on a TPU.

use foldhash::HashSet;
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, Module, Op, OpId, ValueId};
use opplace_graph::rewrite::{Replacement, try_replace_ops};
use opplace_graph::source::Fallible;

pub fn convert(module: &mut Module) -> Fallible<()> {
    replace_tpu_ops(module)?;
    remove_scaffolding(module)?;
    remove_identities(module)
}

fn replace_tpu_ops(module: &mut Module) -> Fallible<()> {
    try_replace_ops(module, module.root, |module, op| {
        module[op].remove(&tf::OLD_CLUSTER_NAME);
        let operands = module[op].operands.to_vec();
        let results = module[op].results().len();
        Ok(match (tf::name_of(&module[op]), &operands[..]) {
            (Some("TPUReplicatedInput" | "TPUReplicatedOutput"), &[only]) if results == 1 => {
                Some(Replacement::by_values([only]))
            }
            (Some("TPUReplicatedInput" | "TPUReplicatedOutput"), _) => {
                return Err(module.error(op, "a model with several replicas cannot be made to run on one CPU"));
            }
            (Some("TPUPartitionedCall"), [operands @ .., _]) | (Some("BatchFunction"), operands) => {
                Some(call(module, op, operands)?)
            }
            _ => None,
        })
    })
}

/// Removes the ops that only set a TPU up, and fails if anything still needs one.
fn remove_scaffolding(module: &mut Module) -> Fallible<()> {
    let is_scaffolding = |module: &Module, op: OpId| {
        matches!(tf::name_of(&module[op]), Some("TPUReplicateMetadata" | "TPUCompilationResult" | "TPUOrdinalSelector"))
    };
    module.remove_unused(module.root, &is_scaffolding);
    if let Some(op) = module.nested_ops(module.root).into_iter().find(|&op| is_scaffolding(module, op)) {
        return Err(
            module.error(op, format!("the result of {} is used, and a CPU has none to give", module[op].describe()))
        );
    }
    Ok(())
}

/// Removes every identity but those whose results a function returns.
fn remove_identities(module: &mut Module) -> Fallible<()> {
    let blocks = module.functions().flat_map(|function| module[function].blocks());
    let returned: HashSet<ValueId> = blocks.flat_map(|block| module.returned(block)).copied().collect();
    try_replace_ops(module, module.root, |module, op| {
        let op = &module[op];
        let is_spare =
            op.kind == tf::IDENTITY && op.operands.len() == 1 && op.results().all(|value| !returned.contains(&value));
        Ok(is_spare.then(|| Replacement::by_values([op.operands[0]])))
    })
}

fn call(module: &mut Module, old: OpId, operands: &[ValueId]) -> Fallible<Replacement> {
    let function = module[old].get("f").cloned().ok_or_else(|| module.error(old, "this names no function `f`"))?;
    let mut op = Op::new("tf.PartitionedCall".into(), operands.iter().copied()).with_property("f", function);
    op.properties.extend(["arg_attrs", "res_attrs"].map(|key| (key.into(), Attribute::array([]))));
    op.properties.extend(["config", "config_proto", "executor_type"].map(|key| (key.into(), Attribute::string(""))));
    let op =
        module.add_op(op.located(module[old].location.clone()), module.result_types(old).cloned().collect::<Vec<_>>());
    Ok(Replacement::by_op(module, op))
}
