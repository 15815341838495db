//! Turns a graph's frames into loops, and its switches and merges into branches.

mod build;
mod contexts;

use foldhash::HashMap;
use opplace_arena::Lists;
use opplace_graph::ir::{Module, OpId, ValueId, ValueMap, cycle};
use opplace_graph::rewrite::Replacement;
use opplace_graph::source::Fallible;
use petgraph::unionfind::UnionFind;

use self::contexts::{ContextId, Contexts, Level};

/// An op whose operands are all data, with the ops that it has control edges from.
pub struct Node {
    pub op: OpId,
    pub after: Vec<OpId>,
}

/// What a node does for a graph's control flow.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Plain,
    Enter,
    Exit,
    NextIteration,
    LoopCond,
    /// Joins a loop's first value with the next.
    LoopMerge,
    /// Sends a value into the body or out of the loop.
    LoopSwitch,
    Switch,
    Merge,
}

impl Role {
    fn of(module: &Module, op: OpId) -> Self {
        let name = |op: OpId| module[op].kind.strip_prefix("tf_executor.").unwrap_or_default();
        let reads = |wanted: &str| {
            module[op].operands.iter().filter_map(|&value| module.defining_op(value)).any(|maker| name(maker) == wanted)
        };
        match name(op) {
            "Enter" => Self::Enter,
            "Exit" => Self::Exit,
            "NextIteration.Source" => Self::NextIteration,
            "LoopCond" => Self::LoopCond,
            "Merge" if reads("NextIteration.Source") => Self::LoopMerge,
            "Merge" => Self::Merge,
            "Switch" if reads("LoopCond") => Self::LoopSwitch,
            "Switch" | "_SwitchN" => Self::Switch,
            _ => Self::Plain,
        }
    }

    fn of_maker(module: &Module, value: ValueId) -> Self {
        module.defining_op(value).map_or(Self::Plain, |op| Self::of(module, op))
    }

    /// How many operands it needs at least, and as many results.
    fn least_arity(self) -> usize {
        match self {
            Self::Plain => 0,
            Self::Switch | Self::LoopSwitch => 2,
            _ => 1,
        }
    }
}

/// The ops that do what the nodes do, and what stands for the `fetched` values.
pub fn structure(module: &mut Module, nodes: Vec<Node>, fetched: Vec<ValueId>) -> Fallible<Replacement> {
    let nodes = in_running_order(module, nodes)?;
    let contexts = Contexts::of(module, &nodes)?;
    if let Some(op) = fetched
        .iter()
        .find(|&&value| contexts.of_value(value) != ContextId::default())
        .and_then(|&value| module.defining_op(value))
    {
        let message = format!("a result of {} is fetched from within a loop or a branch", module[op].describe());
        return Err(module.error(op, message).help("pass it through an `Exit` or a `Merge`"));
    }
    let roles = nodes.iter().map(|node| (node.op, Role::of(module, node.op))).collect();
    let inputs = nodes.iter().map(|node| (node.op, inputs_of(module, node).collect())).collect();
    let mut builder = Builder { module, contexts, roles, inputs, replaced: ValueMap::default() };
    let mut ops: Vec<OpId> = nodes.into_iter().map(|node| node.op).collect();
    ops = builder.block(ContextId::default(), &ops)?;
    for &op in &ops {
        builder.resolve_uses(op);
    }
    Ok(Replacement { ops, results: fetched.into_iter().map(|value| builder.resolve(value)).collect() })
}

/// The nodes that a node waits for within one trip of a loop.
fn inputs_of(module: &Module, node: &Node) -> impl Iterator<Item = OpId> {
    let makers = module.uses(node.op).filter_map(|value| module.defining_op(value)).chain(node.after.iter().copied());
    let is_merge = module[node.op].kind == "tf_executor.Merge";
    makers.filter(move |&maker| !is_merge || module[maker].kind != "tf_executor.NextIteration.Source")
}

fn in_running_order(module: &Module, nodes: Vec<Node>) -> Fallible<Vec<Node>> {
    let ops: Vec<OpId> = nodes.iter().map(|node| node.op).collect();
    let positions: HashMap<OpId, usize> = ops.iter().copied().zip(0..).collect();
    let before: Lists<usize, usize> =
        nodes.iter().map(|node| inputs_of(module, node).filter_map(|op| positions.get(&op).copied())).collect();
    let order = before.topological_order();
    if order.len() < nodes.len() {
        return Err(cycle(module, &ops, &before, &order).help("a loop needs `Enter`, `Merge` and `NextIteration`"));
    }
    let mut nodes: Vec<Option<Node>> = nodes.into_iter().map(Some).collect();
    Ok(order.into_iter().filter_map(|position| nodes[position].take()).collect())
}

struct Builder<'a> {
    module: &'a mut Module,
    contexts: Contexts,
    roles: HashMap<OpId, Role>,
    /// The nodes that each node waits for.
    inputs: HashMap<OpId, Vec<OpId>>,
    /// What stands for the results of the nodes that are gone.
    replaced: ValueMap,
}

impl Builder<'_> {
    /// What stands for a value after all replacements so far.
    fn resolve(&self, mut value: ValueId) -> ValueId {
        while let Some(&replacement) = self.replaced.get(&value) {
            value = replacement;
        }
        value
    }

    fn resolve_uses(&mut self, op: OpId) {
        for op in self.module.nested_ops(op) {
            self.module[op].operands = self.module[op].operands.iter().map(|&value| self.resolve(value)).collect();
        }
    }

    /// The ops for the nodes of a context, which include those of the contexts below it.
    fn block(&mut self, context: ContextId, nodes: &[OpId]) -> Fallible<Vec<OpId>> {
        let positions: HashMap<OpId, usize> = nodes.iter().copied().zip(0..).collect();
        let below: Vec<_> = nodes.iter().map(|&op| self.contexts.below(context, op)).collect();
        let inputs = |position: usize| self.inputs[&nodes[position]].iter().filter_map(|op| positions.get(op).copied());
        let edges: Vec<(usize, usize)> =
            (0..nodes.len()).flat_map(|node| inputs(node).map(move |input| (node, input))).collect();

        // The nodes of each inner loop or branch are grouped, and then the groups are put in order. A frame is one
        // loop. Several branches on one predicate may follow each other, so only connected nodes make one branch.
        let mut groups = UnionFind::new(nodes.len());
        let mut firsts = HashMap::default();
        for (node, inner) in below.iter().enumerate().filter_map(|(node, inner)| Some((node, (*inner)?))) {
            if matches!(self.contexts.level(inner), Level::Loop(_)) {
                groups.union(node, *firsts.entry(inner).or_insert(node));
            }
        }
        for &(node, input) in
            edges.iter().filter(|&&(node, input)| below[node].is_some() && below[node] == below[input])
        {
            // What reads one of the inner context's own merges comes after that branch, and is no part of it.
            let is_outermost = below[input].is_some_and(|inner| self.contexts.below(inner, nodes[input]).is_none());
            let ends_branch = is_outermost && self.roles[&nodes[input]] == Role::Merge;
            if !ends_branch {
                groups.union(node, input);
            }
        }
        let group_of = groups.into_labeling();
        let members =
            Lists::<usize, OpId>::from_pairs(nodes.len(), group_of.iter().copied().zip(nodes.iter().copied()));
        let between = edges.iter().map(|&(node, input)| (group_of[node], group_of[input])).filter(|(a, b)| a != b);
        let before = Lists::from_pairs(nodes.len(), between);
        let order = before.topological_order();
        if order.len() < nodes.len() {
            return Err(cycle(self.module, nodes, &before, &order));
        }

        let mut ops = Vec::new();
        for group in order.into_iter().filter(|&group| !members[group].is_empty()) {
            match below[group].map(|inner| (inner, self.contexts.level(inner))) {
                None if self.module[nodes[group]].kind == "tf_executor.ControlTrigger" => {}
                None => ops.push(nodes[group]),
                Some((inner, Level::Loop(_))) => ops.extend(self.while_loop(inner, &members[group])?),
                Some((inner, _)) => ops.extend(self.branch(inner, &members[group])?),
            }
        }
        Ok(ops)
    }
}
