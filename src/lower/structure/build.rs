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

/// Those of `ops` that the values come from, and with `keeps_effects`, those that do more than compute.
fn needed(module: &Module, ops: &[OpId], mut values: HashSet<ValueId>, keeps_effects: bool) -> Vec<OpId> {
    let mut is_needed = |&op: &OpId| {
        let is_needed =
            module[op].results().any(|value| values.contains(&value)) || keeps_effects && !is_pure(module, op);
        values.extend(is_needed.then(|| module.uses(op)).into_iter().flatten());
        is_needed
    };
    let mut ops: Vec<OpId> = ops.iter().rev().copied().filter(|op| is_needed(op)).collect();
    ops.reverse();
    ops
}

impl Builder<'_> {
    fn fault(&self, op: OpId, cause: &str) -> Diagnostic {
        self.module.error(op, format!("{} {cause}", self.module[op].describe()))
    }

    /// The nodes in `context` itself that have a role.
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
        nodes.first().and_then(|&op| inner(op)).map_or(Ok(Vec::new()), |context| self.block(context, &nodes))
    }

    /// Makes the readers of these nodes read what the nodes do.
    fn bypass(&mut self, nodes: &[OpId]) {
        for op in nodes.iter().map(|&op| &self.module[op]) {
            self.replaced.extend(op.results().map(|result| (result, op.operands[0])));
        }
    }

    pub(super) fn branch(&mut self, choice: ContextId, nodes: &[OpId]) -> Fallible<Vec<OpId>> {
        let [switches, merges] = [Role::Switch, Role::Merge].map(|role| self.with_role(choice, nodes, role));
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
        // TensorFlow switches a predicate on itself, only to have something that a branch's constants can wait for.
        if merges.is_empty()
            && blocks.iter().all(|&block| module.inner_ops(block).iter().all(|&op| is_pure(module, op)))
        {
            return Ok(Vec::new());
        }
        let mut ops = Vec::new();
        let op = if is_if {
            Op::new(tf::IF, [as_condition(module, predicate, first, &mut ops)]).with_blocks(blocks.into_iter().rev())
        } else {
            Op::new(tf::CASE, [predicate]).with_blocks(blocks)
        };
        let merged: Vec<ValueId> = merges.iter().map(|&merge| module[merge].result()).collect();
        ops.push(self.finish(op, *merges.first().unwrap_or(&first), &merged));
        Ok(ops)
    }

    /// Makes the op, whose results stand for `values` from now on.
    fn finish(&mut self, op: Op, node: OpId, values: &[ValueId]) -> OpId {
        let op = op.with_property("is_stateless", Attribute::bool(false)).located(self.module[node].location.clone());
        let op = self.module.add_op(op, self.module.types_of(values));
        self.replaced.extend(values.iter().copied().zip(self.module[op].results()));
        op
    }

    pub(super) fn while_loop(&mut self, frame: ContextId, nodes: &[OpId]) -> Fallible<Vec<OpId>> {
        let roles = [Role::Enter, Role::LoopSwitch, Role::LoopCond, Role::NextIteration, Role::LoopMerge, Role::Exit];
        let [enters, switches, tests, nexts, merges, exits] = roles.map(|role| self.with_role(frame, nodes, role));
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
            let operand =
                |role| self.module[merge].operands.iter().find(|&&value| Role::of_maker(self.module, value) == role);
            let [first, next] =
                [Role::Enter, Role::NextIteration].map(|role| self.resolve(*operand(role).expect("its role says so")));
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
                body.splice(..0, std::mem::replace(&mut head, vec![always]));
                self.module[always].result()
            }
        };

        // The body computes again what it reads of the condition's work.
        let read = body.iter().flat_map(|&op| self.module.uses(op)).chain(nexts.iter().copied()).collect();
        let shared = needed(self.module, &head, read, false);
        let mut copies = ValueMap::default();
        if let Some(&op) = shared.iter().find(|&&op| !is_pure(self.module, op) && !only_reads(&self.module[op])) {
            return Err(self.fault(op, "has effects, and both a loop's condition and its body read it"));
        }
        body.splice(..0, shared.into_iter().map(|op| self.module.clone_op(op, &mut copies)).collect::<Vec<_>>());
        let mut head = needed(self.module, &head, [test].into_iter().collect(), true);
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

    fn region(&mut self, ops: Vec<OpId>, returned: Vec<ValueId>, carried: &[Carried], mut map: ValueMap) -> BlockId {
        let block = self.module.block_of(ops, tf::YIELD, returned);
        map.extend(
            carried
                .iter()
                .map(|each| (each.merged, self.module.add_argument(block, self.module[each.merged].ty.clone(), None))),
        );
        for op in self.module[block].ops.clone() {
            self.module.replace_uses(op, &map);
        }
        block
    }
}
