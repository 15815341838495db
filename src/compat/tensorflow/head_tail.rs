//! Moves the host work at either end of a cluster into launches, which need no channel.

use foldhash::{HashMap, HashSet};
use opplace_arena::IdVec;
use opplace_graph::dialects::tf;
use opplace_graph::ir::{BlockId, Module, OpId, ValueId, ValueMap};
use opplace_graph::rewrite::{Replacement, try_replace_ops};
use opplace_graph::source::{Fallible, Text};
use opplace_solver::problem::OpIndex;

use crate::device::{Cluster, Devices, HOST_ALIAS, host_of};
use crate::lower::returning_block;
use crate::tensorflow::{Dependencies, enclose};

/// A formed cluster that has marked ops, with the device that its host work runs on.
pub struct Marked {
    pub block: BlockId,
    pub host: Text,
    pub is_replicated: bool,
}

pub fn marked_clusters(module: &Module) -> Fallible<HashMap<OpId, Marked>> {
    let has_marks = |cluster: &Cluster| {
        module[cluster.op].kind == tf::CLUSTER
            && module.nested_ops(cluster.op)[1..].iter().any(|&op| tf::is_marked(&module[op]))
    };
    let devices = Devices::of(module)?;
    let mut marked = HashMap::default();
    for cluster in Cluster::all(module).into_iter().filter(has_marks) {
        let host = match cluster.replicate {
            Some(_) => format!("{HOST_ALIAS}_0"),
            None => host_of(cluster.assignment(module, &devices)?.replicas[0][0]).to_string(),
        };
        let block = returning_block(module, cluster.op)?;
        let is_replicated = cluster.replicate.is_some();
        marked.insert(cluster.op, Marked { block, host: host.into(), is_replicated });
    }
    Ok(marked)
}

pub fn extract(module: &mut Module) -> Fallible<()> {
    let clusters = marked_clusters(module)?;
    try_replace_ops(module, module.root, |module, cluster| {
        let Some(Marked { block, host, .. }) = clusters.get(&cluster) else { return Ok(None) };
        let Ends { head, tail } = ends(module, *block);
        for &op in head.iter().chain(&tail) {
            module[op].remove(&tf::HOST_MARKER);
        }
        if head.is_empty() && tail.is_empty() {
            return Ok(None);
        }
        let head = launch_of(module, *block, head, host);
        let mut replacement = split_tail(module, cluster, *block, tail, host);
        if let Some(head) = head {
            replacement.ops.insert(0, head);
        }
        Ok(Some(replacement))
    })
}

/// The marked ops of a cluster that can run before it or after it.
struct Ends {
    /// Those that wait for no op of the cluster but each other.
    head: Vec<OpId>,
    /// Those among the rest for which no op of the cluster waits but each other.
    tail: Vec<OpId>,
}

fn ends(module: &Module, block: BlockId) -> Ends {
    let Dependencies { ops, predecessors, .. } = Dependencies::of(module, block);
    let may_move =
        |op: OpIndex| tf::is_marked(&module[ops[op]]) && !module[ops[op]].has("_xla_map_outside_compilation");
    let mut in_head = IdVec::<OpIndex, bool>::default();
    for op in ops.ids() {
        in_head.push(may_move(op) && predecessors[op].iter().all(|&before| in_head[before]));
    }
    let mut in_tail: IdVec<OpIndex, bool> = ops.ids().map(|op| may_move(op) && !in_head[op]).collect();
    for op in ops.ids().rev() {
        if !in_tail[op] {
            for &before in predecessors[op].iter() {
                in_tail[before] = false;
            }
        }
    }
    let members =
        |is_in: &IdVec<OpIndex, bool>| ops.entries().filter(|&(op, _)| is_in[op]).map(|(_, &op)| op).collect();
    Ends { head: members(&in_head), tail: members(&in_tail) }
}

/// Moves `ops` out of the block into a launch, unless there are none.
fn launch_of(module: &mut Module, block: BlockId, ops: Vec<OpId>, device: &Text) -> Option<OpId> {
    let launch = tf::launch(device.clone()).located(module[*ops.first()?].location.unnamed());
    enclose(module, block, &[(launch, ops)]).pop()
}

/// Moves the last ops of `holder`, a cluster or a launch, into a new launch after it. The holder then returns only
/// values that it makes itself, among them those that the new launch reads.
pub fn split_tail(module: &mut Module, holder: OpId, block: BlockId, tail: Vec<OpId>, device: &Text) -> Replacement {
    let needed: Vec<ValueId> = tail
        .iter()
        .rev()
        .flat_map(|&op| module.innermost_first(op))
        .flat_map(|op| module[op].operands.clone())
        .collect();
    let launch = launch_of(module, block, tail, device);
    let mut own: HashSet<ValueId> = module.inner_ops(block).iter().flat_map(|&op| module[op].results()).collect();
    let mut results = module.returned(block).to_vec();
    // With a new launch each value is returned once. Without one, the holder's results keep their repeats.
    let mut given = Vec::new();
    for value in results.iter().copied().chain(needed) {
        if own.contains(&value) {
            given.push(value);
            if launch.is_some() {
                own.remove(&value);
            }
        }
    }

    let holder = tf::holding(module, module[holder].clone(), module.inner_ops(block).to_vec(), &given);
    let outer: ValueMap = given.iter().copied().zip(module[holder].results()).collect();
    let mut ops = vec![holder];
    if let Some(launch) = launch {
        module.replace_uses(launch, &outer);
        ops.push(launch);
    }
    let mut in_order = module[holder].results();
    for result in results.iter_mut().filter(|result| outer.contains_key(result)) {
        *result = if launch.is_some() { outer[result] } else { in_order.next().unwrap_or(*result) };
    }
    Replacement { ops, results }
}
