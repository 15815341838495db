//! Gathers the members of each TPU cluster into a `tf_device.cluster`, and that into a replicate if it has replicas.

use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, BlockId, Module, Op, OpId, Scalar, ValueId, ValueMap};
use opplace_graph::rewrite::{Replacement, replace_ops};
use opplace_graph::source::{Diagnostic, Fallible, Severity, Text, plural};
use opplace_solver::problem::OpIndex;

use super::{Dependencies, enclose_in_place};
use crate::device::{CORE_ALIAS, FullName};

/// Forms every cluster that has metadata, and gives a warning for each that has none.
pub fn form_clusters(module: &mut Module) -> Fallible<Vec<Diagnostic>> {
    for op in module.nested_ops(module.root) {
        respell_markers(&mut module[op]);
        if module[op].kind == tf::CONST {
            module[op].attributes.retain(|key| key == "value");
        }
    }
    let mut warnings = Vec::new();
    // A member's regions lose their markers as it joins its cluster, so a block comes before those within it.
    for block in module.nested_blocks(module.root).into_iter().skip(1) {
        form_in(module, block, &mut warnings)?;
    }
    remove_scaffolding(module)?;
    Ok(warnings)
}

/// Turns the older markers into a cluster's name and a type of device to compile for.
pub fn respell_markers(op: &mut Op) {
    if let Some(name) = op.remove(&tf::OLD_CLUSTER_NAME) {
        op.attributes.extend([(tf::CLUSTER_NAME, name), (tf::COMPILE_TYPE, Attribute::string("TPU"))]);
    }
    if op.remove("_XlaMustCompile").is_some_and(|must| must == Attribute::bool(true)) && !op.has(&tf::COMPILE_TYPE) {
        let kind = op.text(&tf::DEVICE).and_then(|device| FullName::parse(device)?.kind).unwrap_or_default();
        op.set(tf::COMPILE_TYPE, Attribute::string(kind));
    }
}

/// Takes the markers and devices off a cluster's members. Only a launch or a logical core keeps its device.
pub fn clear_members(module: &mut Module, cluster: OpId) {
    for op in module.nested_ops(cluster).into_iter().skip(1) {
        let op = &mut module[op];
        let keeps_device =
            op.kind == tf::LAUNCH || op.text(&tf::DEVICE).is_some_and(|device| FullName::has_kind(device, CORE_ALIAS));
        op.attributes
            .retain(|key| key != tf::CLUSTER_NAME && key != tf::COMPILE_TYPE && (keeps_device || key != tf::DEVICE));
    }
}

/// The metadata op of each cluster in a block, by the cluster's name.
fn metadata_in(module: &Module, block: BlockId) -> Fallible<HashMap<Text, OpId>> {
    let mut metadata = HashMap::default();
    for &op in module.inner_ops(block).iter().filter(|&&op| module[op].kind == tf::METADATA) {
        let name = tf::cluster_name(&module[op]).ok_or_else(|| module.error(op, "this metadata names no cluster"))?;
        if metadata.insert(name.clone(), op).is_some() {
            return Err(module.error(op, format!("the cluster `{name}` has its metadata already")));
        }
    }
    Ok(metadata)
}

fn check_one_compile_type(module: &Module, ops: &[OpId]) -> Fallible<()> {
    let mut typed = ops.iter().filter_map(|&op| Some((op, module[op].stated(&tf::COMPILE_TYPE)?)));
    if let Some((_, first)) = typed.next()
        && let Some((op, other)) = typed.find(|&(_, other)| other != first)
    {
        let message = format!("this is compiled for {other}, and an earlier op of its block for {first}");
        return Err(module.error(op, message));
    }
    Ok(())
}

fn form_in(module: &mut Module, block: BlockId, warnings: &mut Vec<Diagnostic>) -> Fallible<()> {
    let metadata = metadata_in(module, block)?;
    if metadata.is_empty() {
        return Ok(());
    }
    let ops: Vec<OpId> =
        module.inner_ops(block).iter().copied().filter(|&op| module[op].kind != tf::METADATA).collect();
    check_one_compile_type(module, &ops)?;
    module.set_inner_ops(block, ops);

    let dependencies = Dependencies::of(module, block);
    let mut groups = Vec::<(OpId, Vec<OpIndex>)>::new();
    let mut positions = HashMap::default();
    let mut skipped = HashSet::default();
    for (index, &op) in dependencies.ops.entries() {
        let Some(name) = tf::cluster_name(&module[op]) else { continue };
        if let Some(&own) = metadata.get(name) {
            let position = *positions.entry(own).or_insert(groups.len());
            if position == groups.len() {
                groups.push((own, Vec::new()));
            }
            groups[position].1.push(index);
        } else if skipped.insert(name) {
            warnings.push(
                module
                    .error(op, format!("the cluster `{name}` has no metadata, and is not formed"))
                    .lowered_to(Severity::Warning),
            );
        }
    }
    let (metadata, groups): (Vec<OpId>, Vec<_>) = groups.into_iter().unzip();
    if let Some(op) = dependencies.op_in_cycle(&groups) {
        let error = module.error(op, format!("{} waits for a cluster that also waits for it", module[op].describe()));
        return Err(error.help("make it a member, with `_xla_outside_compilation` if it must run on the host"));
    }
    let holder = |&metadata: &OpId| {
        let mut cluster = Op::new(tf::CLUSTER, []).located(module[metadata].location.unnamed());
        let kept =
            module[metadata].all_attributes().filter(|(key, _)| !["name", "num_replicas"].contains(&key.as_str()));
        cluster.attributes.extend(kept.map(|(key, value)| (key.clone(), value.clone())));
        cluster
    };
    let clusters = enclose_in_place(module, block, &dependencies, &groups, metadata.iter().map(holder).collect());
    for (cluster, metadata) in clusters.into_iter().zip(metadata) {
        clear_members(module, cluster);
        let count =
            tf::replica_count(&module[metadata], "num_replicas").map_err(|cause| module.error(metadata, cause))?;
        if count > 1 {
            replicate(module, block, cluster, count)?;
        }
    }
    Ok(())
}

/// Wraps a cluster in a replicate, which takes the place of the cluster's replicated inputs and outputs.
fn replicate(module: &mut Module, block: BlockId, cluster: OpId, count: usize) -> Fallible<()> {
    let used = module.innermost_first(cluster).into_iter().flat_map(|op| module[op].operands.clone());
    let mut seen = HashSet::default();
    let mut inputs = Vec::new();
    for value in used {
        if let Some(input) = module.made_by(value, &tf::REPLICATED_INPUT)
            && seen.insert(input)
        {
            inputs.push(input);
        }
    }
    inputs.sort_by_key(|&op| module[op].flag("is_packed"));

    let inner = module.block_of(vec![cluster], tf::RETURN, module[cluster].results());
    let mut op = Op::new(tf::REPLICATE, []).with_blocks([inner]).located(module[cluster].location.clone());
    let mut replicated_operands = 0;
    let mut packed_operands = 0;
    let mut arguments = ValueMap::default();
    let mut mirrored = Vec::new();
    for (position, input) in (0..).zip(inputs) {
        let is_packed = module[input].flag("is_packed");
        let wanted = if is_packed { 1 } else { count };
        if module[input].operands.len() != wanted {
            return Err(module.error(input, format!("this replicated input needs {}", plural(wanted, "operand"))));
        }
        if is_packed {
            packed_operands += wanted;
        } else {
            replicated_operands += wanted;
        }
        op.operands.extend(module[input].operands.iter().copied());
        if module[input].flag("is_mirrored_variable") {
            mirrored.push(Attribute::i64(position));
        }
        let value = module[input].result();
        arguments.insert(value, module.add_argument(inner, module[value].ty.clone(), None));
    }
    module.replace_uses(cluster, &arguments);
    op.properties.extend([
        ("n".into(), Attribute::Integer(count as i64, Scalar::I32)),
        (tf::SEGMENTS, tf::segments(replicated_operands, packed_operands)),
    ]);
    if !mirrored.is_empty() {
        op.attributes.set(tf::MIRRORED.into(), Attribute::array(mirrored));
    }
    let types: Vec<_> = module.result_types(cluster).flat_map(|ty| vec![ty.clone(); count]).collect();
    let replicate = module.add_op(op, types);

    let results: Vec<ValueId> = module[replicate].results().collect();
    let copies: HashMap<ValueId, &[ValueId]> = module[cluster].results().zip(results.chunks(count)).collect();
    let mut replaced: ValueMap = copies.iter().map(|(&value, copies)| (value, copies[0])).collect();
    let mut ops = Vec::new();
    for op in module[block].ops.clone() {
        let own = match module[op].operands.first() {
            Some(value) if module[op].kind == tf::REPLICATED_OUTPUT => copies.get(value),
            _ => None,
        };
        match own {
            Some(_) if module[op].results().len() != count => {
                return Err(module.error(op, format!("this replicated output needs {count} results")));
            }
            Some(copies) => replaced.extend(module[op].results().zip(copies.iter().copied())),
            None if op == cluster => ops.push(replicate),
            None => {
                module.replace_uses(op, &replaced);
                ops.push(op);
            }
        }
    }
    module[block].ops = ops;
    Ok(())
}

/// Removes the replicated inputs and outputs that are left, which must each have just one replica.
fn remove_scaffolding(module: &mut Module) -> Fallible<()> {
    let is_scaffolding =
        |module: &Module, op: OpId| [tf::REPLICATED_INPUT, tf::REPLICATED_OUTPUT].contains(&module[op].kind);
    replace_ops(module, module.root, |module, _, op| {
        let forwards = is_scaffolding(module, op) && module[op].operands.len() == 1 && module[op].results().len() == 1;
        forwards.then(|| Replacement::by_values([module[op].operands[0]]))
    });
    module.remove_unused(module.root, &is_scaffolding);
    match module.nested_ops(module.root).into_iter().find(|&op| is_scaffolding(module, op)) {
        Some(op) => Err(module.error(op, format!("{} is used outside a replicated cluster", module[op].describe()))),
        None => Ok(()),
    }
}
