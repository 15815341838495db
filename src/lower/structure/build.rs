//! Makes one loop of a frame's nodes, and one branch of the nodes between switches and merges.

use foldhash::HashSet;
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, BlockId, Dense, Module, Op, OpId, Scalar, ValueId, ValueMap};
use opplace_graph::ops::{is_pure, only_reads};
use opplace_graph::source::{Diagnostic, Fallible};

use super::contexts::{ContextId, Level};
use super::{Builder, Role};
use crate::lower::bodies::as_condition;

/// A value that a loop carries from trip to trip.
struct Carried {
    merged: ValueId,
    first: ValueId,
    next: ValueId,
}

/// Those of `ops` that `values` are computed from, together with each that `is_kept` and what that is computed from.
fn needed(module: &Module, ops: &[OpId], mut values: HashSet<ValueId>, is_kept: impl Fn(OpId) -> bool) -> Vec<OpId> {
    let mut needed = Vec::new();
    for &op in ops.iter().rev() {
        if module[op].results().any(|value| values.contains(&value)) || is_kept(op) {
            values.extend(module.uses(op));
            needed.push(op);
        }
    }
    needed.reverse();
    needed
}

impl Builder<'_> {
    fn fault(&self, op: OpId, cause: &str) -> Diagnostic {
        self.module.error(op, format!("{} {cause}", self.module[op].describe()))
    }

    /// The nodes with this role that are in `context` itself, and not in one below it.
    fn with_role(&self, context: ContextId, nodes: &[OpId], role: Role) -> Vec<OpId> {
        nodes
            .iter()
            .copied()
            .filter(|op| self.roles[op] == role && self.contexts.below(context, *op).is_none())
            .collect()
    }

    /// The ops of the context below `outer` that is at this level.
    fn inner_block(&mut self, outer: ContextId, nodes: &[OpId], level: &Level) -> Fallible<Vec<OpId>> {
        let inner = |op: OpId| self.contexts.below(outer, op).filter(|&inner| self.contexts.level(inner) == level);
        let nodes: Vec<OpId> = nodes.iter().copied().filter(|&op| inner(op).is_some()).collect();
        match nodes.first().and_then(|&op| inner(op)) {
            Some(context) => self.block(context, &nodes),
            None => Ok(Vec::new()),
        }
    }

    /// Makes the readers of each node read its first operand instead.
    fn bypass(&mut self, nodes: &[OpId]) {
        for op in nodes.iter().map(|&op| &self.module[op]) {
            self.replaced.extend(op.results().map(|result| (result, op.operands[0])));
        }
    }

    /// The ops for the switches and merges on one predicate, and all that is between them.
    pub(super) fn branch(&mut self, choice: ContextId, nodes: &[OpId]) -> Fallible<Vec<OpId>> {
        let switches = self.with_role(choice, nodes, Role::Switch);
        let merges = self.with_role(choice, nodes, Role::Merge);
        let (&Level::Choice(predicate), Some(&first)) = (self.contexts.level(choice), switches.first()) else {
            return Err(self.fault(nodes[0], "is in a branch that no switch starts"));
        };
        self.bypass(&switches);
        let is_if = self.module[first].kind == "tf_executor.Switch";
        let count = self.module.result_types(first).filter(|ty| !tf::is_control(ty)).count();
        let mut blocks = Vec::new();
        for arm in (0..count).map(Level::Arm) {
            let ops = self.inner_block(choice, nodes, &arm)?;
            let returned = |&merge: &OpId| {
                let from_arm = self.module[merge]
                    .operands
                    .iter()
                    .find(|&&value| *self.contexts.level(self.contexts.of_value(value)) == arm);
                from_arm.copied().ok_or_else(|| self.fault(merge, "needs a value from every branch"))
            };
            let returned = merges.iter().map(returned).collect::<Fallible<Vec<_>>>()?;
            blocks.push(self.module.block_of(ops, tf::YIELD, returned));
        }
        let module = &mut *self.module;
        // A branch that gives nothing and does nothing is dropped. TensorFlow makes one by switching a predicate on
        // itself, only so that the constants of a real branch have something to wait for.
        if merges.is_empty()
            && blocks.iter().all(|&block| module.inner_ops(block).iter().all(|&op| is_pure(module, op)))
        {
            return Ok(Vec::new());
        }
        let mut ops = Vec::new();
        let op = if is_if {
            // A switch's first output is the one for false, and an `if` has its block for true first.
            Op::new(tf::IF, [as_condition(module, predicate, first, &mut ops)]).with_blocks(blocks.into_iter().rev())
        } else {
            Op::new(tf::CASE, [predicate]).with_blocks(blocks)
        };
        let merged: Vec<ValueId> = merges.iter().map(|&merge| module[merge].result()).collect();
        ops.push(self.finish(op, *merges.first().unwrap_or(&first), &merged));
        Ok(ops)
    }

    /// Adds a loop or a branch, at the location of `node`. Its results replace `values`.
    fn finish(&mut self, op: Op, node: OpId, values: &[ValueId]) -> OpId {
        let op = op.with_property("is_stateless", Attribute::bool(false)).located(self.module[node].location.clone());
        let op = self.module.add_op(op, self.module.types_of(values));
        self.replaced.extend(values.iter().copied().zip(self.module[op].results()));
        op
    }

    /// The ops for one frame. Its *head* is what runs on every test of the condition, and its body the rest.
    pub(super) fn while_loop(&mut self, frame: ContextId, nodes: &[OpId]) -> Fallible<Vec<OpId>> {
        let enters = self.with_role(frame, nodes, Role::Enter);
        let switches = self.with_role(frame, nodes, Role::LoopSwitch);
        let tests = self.with_role(frame, nodes, Role::LoopCond);
        let nexts = self.with_role(frame, nodes, Role::NextIteration);
        let merges = self.with_role(frame, nodes, Role::LoopMerge);
        let exits = self.with_role(frame, nodes, Role::Exit);
        for nodes in [&enters, &switches, &tests, &nexts] {
            self.bypass(nodes);
        }
        let is_in_head = |&op: &OpId| match self.contexts.below(frame, op) {
            Some(inner) => *self.contexts.level(inner) != Level::Body,
            None => self.roles[&op] == Role::Plain,
        };
        let head: Vec<OpId> = nodes.iter().copied().filter(is_in_head).collect();
        let mut head = self.block(frame, &head)?;
        let mut body = self.inner_block(frame, nodes, &Level::Body)?;
        for &op in head.iter().chain(&body) {
            self.resolve_uses(op);
        }

        let carried = |&merge: &OpId| {
            let operand = |role| {
                let found =
                    self.module[merge].operands.iter().find(|&&value| Role::of_maker(self.module, value) == role);
                self.resolve(*found.expect("a loop's merge reads an `Enter` and a `NextIteration`"))
            };
            let first = operand(Role::Enter);
            let next = operand(Role::NextIteration);
            Carried { merged: self.module[merge].result(), first, next }
        };
        let carried: Vec<Carried> = merges.iter().map(carried).collect();
        let nexts: Vec<ValueId> = carried.iter().map(|each| each.next).collect();
        let test = match tests[..] {
            [test] => self.resolve(self.module[test].operands[0]),
            [_, second, ..] => return Err(self.fault(second, "is a second condition of one loop")),
            // A frame with no condition goes round for as long as it is run.
            [] => {
                let always = tf::constant(self.module, Dense::from_integers(&[], Scalar::BOOL, &[1]), nodes[0]);
                body.splice(..0, head);
                head = vec![always];
                self.module[always].result()
            }
        };

        // The two regions cannot see each other's values, so the body gets a copy of what it reads of the head.
        let read = body.iter().flat_map(|&op| self.module.uses(op)).chain(nexts.iter().copied()).collect();
        let shared = needed(self.module, &head, read, |_| false);
        let mut copies = ValueMap::default();
        if let Some(&op) = shared.iter().find(|&&op| !is_pure(self.module, op) && !only_reads(&self.module[op])) {
            return Err(self.fault(op, "has effects, and both a loop's condition and its body read it"));
        }
        body.splice(..0, shared.into_iter().map(|op| self.module.clone_op(op, &mut copies)).collect::<Vec<_>>());
        let mut head = needed(self.module, &head, [test].into_iter().collect(), |op| !is_pure(self.module, op));
        let test = as_condition(self.module, test, nodes[0], &mut head);
        let blocks = [
            self.region(head, [test].into(), &carried, ValueMap::default()),
            self.region(body, nexts, &carried, copies),
        ];

        let merged: Vec<ValueId> = carried.iter().map(|each| each.merged).collect();
        let is_left = |&exit: &OpId| merged.contains(&self.resolve(self.module[exit].operands[0]));
        if let Some(&exit) = exits.iter().find(|exit| !is_left(exit)) {
            return Err(self.fault(exit, "must give out a value that its loop carries"));
        }
        self.bypass(&exits);
        let op = Op::new(tf::WHILE, carried.iter().map(|each| each.first)).with_blocks(blocks);
        let op = self.finish(op, nodes[0], &merged);
        self.module[op].location.name = self.module[nodes[0]].stated("frame_name").cloned();
        Ok(vec![op])
    }

    /// One of a loop's blocks. Its ops read the block's arguments for the carried values, and others through `map`.
    fn region(&mut self, ops: Vec<OpId>, returned: Vec<ValueId>, carried: &[Carried], mut map: ValueMap) -> BlockId {
        let block = self.module.block_of(ops, tf::YIELD, returned);
        for &Carried { merged, .. } in carried {
            map.insert(merged, self.module.add_argument(block, self.module[merged].ty.clone(), None));
        }
        for op in self.module[block].ops.clone() {
            self.module.replace_uses(op, &map);
        }
        block
    }
}
