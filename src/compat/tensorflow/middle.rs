//! Moves the host work in the middle of a cluster to a launch that runs beside it, and joins the two by channels.

use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, BlockId, Definition, Module, Op, OpId, ValueId, ValueMap};
use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::rewrite::{Replacement, try_replace_ops};
use opplace_graph::source::{Fallible, Text};

use super::channels::{HostEnd, host_compute};
use super::head_tail::{Marked, marked_clusters};
use super::outlining::used_from_outside;
use crate::outline::FunctionMaker;

pub fn extract(module: &mut Module) -> Fallible<()> {
    let clusters = marked_clusters(module)?;
    let mut next_channel = 0;
    try_replace_ops(module, module.root, |module, cluster| {
        clusters.get(&cluster).map(|marked| beside_host(module, cluster, marked, &mut next_channel)).transpose()
    })
}

fn beside_host(module: &mut Module, cluster: OpId, marked: &Marked, next_channel: &mut usize) -> Fallible<Replacement> {
    let location = module[cluster].location.unnamed();
    let block = marked.block;
    let mut end = HostEnd::new(module, location.clone(), marked.is_replicated);
    end.device_type = module[cluster].get(&tf::COMPILE_TYPE).cloned().unwrap_or(end.device_type);
    let mut extractor = Extractor::new(module, cluster, end, next_channel);
    extractor.mirror_control_flow(block)?;
    let work = extractor.block(block)?;
    let Extractor { end, on_host, .. } = extractor;

    let returned = module.returned(block).to_vec();
    let made: Vec<ValueId> = work.iter().flat_map(|&op| module[op].results()).collect();
    let is_returned: HashSet<&ValueId> = returned.iter().collect();
    let from_host: Vec<ValueId> = made.into_iter().filter(|value| is_returned.contains(value)).collect();
    let from_device: Vec<ValueId> = returned.iter().copied().filter(|value| !on_host.contains(value)).collect();
    let used: HashSet<ValueId> = used_from_outside(module, &work).into_iter().collect();
    let ops = end.ops.into_iter().filter(|&op| used.contains(&module[op].result())).chain(work).collect();

    let launch = tf::holding(module, tf::launch(marked.host.clone()).located(location.clone()), ops, &from_host);
    for op in module.nested_ops(launch) {
        drop(module[op].remove(&tf::HOST_MARKER));
    }
    let cluster = tf::holding(module, module[cluster].clone(), module.inner_ops(block).to_vec(), &from_device);
    let blocks = [launch, cluster].map(|op| module.block_of(vec![op], tf::RETURN, module[op].results()));
    let both = Op::new(tf::PARALLEL_EXECUTE, []).with_blocks(blocks).located(location);
    let both = module.add_op(both, module.types_of(&[&from_host[..], &from_device].concat()));
    let mut results = module[both].results();
    let from_host: ValueMap = from_host.into_iter().zip(results.by_ref()).collect();
    let results =
        returned.iter().filter_map(|value| from_host.get(value).copied().or_else(|| results.next())).collect();
    Ok(Replacement { ops: vec![both], results })
}

struct Extractor<'a> {
    module: &'a mut Module,
    end: HostEnd,
    next_channel: &'a mut usize,
    /// The op that ends the cluster.
    terminator: OpId,
    users: HashMap<ValueId, Vec<OpId>>,
    /// The marked ops, and those within them.
    host_ops: HashSet<OpId>,
    /// The values that are made within the cluster, on either side.
    on_host: HashSet<ValueId>,
    on_device: HashSet<ValueId>,
}

impl<'a> Extractor<'a> {
    fn new(module: &'a mut Module, cluster: OpId, end: HostEnd, next_channel: &'a mut usize) -> Self {
        let ops = module.nested_ops(cluster).split_off(1);
        let host_ops: HashSet<OpId> =
            ops.iter().filter(|&&op| tf::is_marked(&module[op])).flat_map(|&op| module.nested_ops(op)).collect();
        let [on_host, on_device] = [true, false].map(|is_host| {
            let own = ops.iter().filter(|op| host_ops.contains(op) == is_host).map(|&op| &module[op]);
            own.flat_map(|op| op.results().chain(op.blocks().flat_map(|block| module[block].arguments.clone())))
                .collect()
        });
        let terminator = ops[ops.len() - 1];
        let users = module.users(cluster);
        Self { module, end, next_channel, terminator, users, host_ops, on_host, on_device }
    }

    fn channel(&mut self) -> usize {
        std::mem::replace(self.next_channel, *self.next_channel + 1)
    }

    /// Before each loop or branch with marked ops in it, puts a marked one of the same kind that holds just those.
    fn mirror_control_flow(&mut self, block: BlockId) -> Fallible<()> {
        let mut ops = Vec::new();
        for op in self.module[block].ops.clone() {
            if !self.host_ops.contains(&op)
                && self.module.nested_ops(op).iter().any(|inner| self.host_ops.contains(inner))
            {
                self.module[op]
                    .blocks()
                    .collect::<Vec<_>>()
                    .into_iter()
                    .try_for_each(|inner| self.mirror_control_flow(inner))?;
                ops.push(self.mirror(op)?);
            }
            ops.push(op);
        }
        self.module[block].ops = ops;
        Ok(())
    }

    fn mirror(&mut self, op: OpId) -> Fallible<OpId> {
        let kind: Text = self.module[op].kind.clone();
        let blocks: Vec<BlockId> = self.module[op].blocks().collect();
        let has_results = |block: &BlockId| !self.module[*block].ops.is_empty();
        let condition = blocks.first().and_then(|&block| self.module.returned(block).first().copied());
        let mut copy = match (&blocks[..], condition) {
            ([_, _], _) if kind == tf::IF && blocks.iter().all(has_results) => {
                let mut branch = |block| self.block(block).map(|ops| self.module.block_of(ops, tf::YIELD, []));
                let branches = [branch(blocks[0])?, branch(blocks[1])?];
                Op::new(kind, self.module[op].operands.clone()).with_blocks(branches)
            }
            (&[test, body], Some(condition)) if kind == tf::WHILE && has_results(&body) => {
                let key = format!("while_condition_channel_{}", self.channel());
                let send =
                    Op::new("tf.XlaSendToHost".into(), [condition]).with_property("key", Attribute::string(&key));
                let send = self.module.add_op(send.located(self.end.location.clone()), []);
                let end = self.module.inner_ops(test).len();
                self.module[test].ops.insert(end, send);
                self.users.entry(condition).or_default().push(send);
                let mut tested = self.block(test)?;
                let repeated = self.block(body)?;
                let receive = *tested.push_mut(self.end.receive(self.module, &key, self.module.types_of(&[condition])));
                let tested = self.module.block_of(tested, tf::YIELD, self.module[receive].results());
                let copy = Op::new(kind, []).with_blocks([tested, self.module.block_of(repeated, tf::YIELD, [])]);
                copy.with_property(
                    "parallel_iterations",
                    self.module[op].get("parallel_iterations").cloned().unwrap_or(Attribute::i64(10)),
                )
            }
            _ => {
                let message = format!(
                    "{} holds host work, which only a `tf.IfRegion` or a `tf.WhileRegion` may",
                    self.module[op].describe()
                );
                return Err(self.module.error(op, message));
            }
        };
        for op in [&mut copy, &mut self.module[op]] {
            op.remove("is_stateless");
            op.properties.set("is_stateless".into(), Attribute::bool(false));
        }
        let copy = self.module.add_op(copy.located(self.module[op].location.unnamed()), []);
        self.host_ops.extend(self.module.nested_ops(copy));
        Ok(copy)
    }

    /// Takes the host's ops out of a block, and gives them with their sends and receives.
    fn block(&mut self, block: BlockId) -> Fallible<Vec<OpId>> {
        let mut sides = Sides { block, ..Sides::default() };
        for op in self.module[block].ops.clone() {
            // A group ends before a device op reads it, and before an op that reads nothing of unknown shape.
            let is_host = self.host_ops.contains(&op);
            let used: Vec<ValueId> = self.module.uses(op).collect();
            let is_from_group =
                |value: &ValueId| self.module.defining_op(*value).is_some_and(|maker| sides.group.contains(&maker));
            if if is_host { !used.iter().any(|&value| self.is_dynamic(value)) } else { used.iter().any(is_from_group) }
            {
                self.close_group(&mut sides)?;
            }
            if !is_host {
                self.module.replace_uses(op, &sides.answered);
                sides.device.push(op);
                continue;
            }
            sides.group.push(op);
            sides.position = sides.device.len();
            let is_open =
                |value| self.is_dynamic(value) && self.users_of(value).all(|user| self.host_ops.contains(&user));
            if !self.module[op].results().any(is_open) {
                self.close_group(&mut sides)?;
            }
        }
        self.close_group(&mut sides)?;
        let end = self.module.terminator(block);
        self.module.replace_uses(end, &sides.answered);
        self.module[block].ops = sides.device;
        Ok(sides.host)
    }

    fn is_dynamic(&self, value: ValueId) -> bool {
        self.module[value].ty.static_shape().is_none()
    }

    fn users_of(&self, value: ValueId) -> impl Iterator<Item = OpId> {
        self.users.get(&value).into_iter().flatten().copied()
    }

    /// Moves the ops that share a channel to the host, and leaves a round trip in their place.
    fn close_group(&mut self, sides: &mut Sides) -> Fallible<()> {
        let group = std::mem::take(&mut sides.group);
        let Some(&first) = group.first() else { return Ok(()) };
        let made: Vec<ValueId> = group.iter().flat_map(|&op| self.module[op].results()).collect();
        let is_needed = |&value: &ValueId| {
            self.users_of(value).any(|user| !self.host_ops.contains(&user) && user != self.terminator)
        };
        let outputs: Vec<ValueId> = made.iter().copied().filter(is_needed).collect();
        // To infer an unknown shape, the compiler needs all that goes into it.
        let is_dynamic = outputs.iter().any(|&value| self.is_dynamic(value));
        let used = used_from_outside(self.module, &group);
        let can_send = |value: &ValueId| !self.on_host.contains(value) && !self.module[*value].ty.is_host_type();
        // An argument of an outer loop is sent once for each of that loop's trips.
        let is_near = |value: ValueId| {
            self.module[value].definition == Definition::Argument(sides.block)
                || self.module.defining_op(value).is_some()
        };
        let is_wanted =
            |value: &ValueId| self.on_device.contains(value) && !sides.received.contains_key(value) && is_near(*value);
        let inputs: Vec<ValueId> =
            used.iter().copied().filter(|value| is_wanted(value) || is_dynamic && can_send(value)).collect();
        inputs.iter().chain(&outputs).try_for_each(|&value| self.check_crossing(value, first))?;

        let mut send = None;
        let location = self.module[first].location.unnamed();
        if !inputs.is_empty() || !outputs.is_empty() {
            let number = self.channel();
            let is_mirror = self.module[first].kind == tf::IF && !tf::is_marked(&self.module[first]);
            let keys = [
                if is_mirror && inputs.len() == 1 {
                    format!("if_predicate_channel_{number}")
                } else {
                    format!("host_compute_channel_{number}_args")
                },
                format!("host_compute_channel_{number}_retvals"),
            ];
            let text = if is_dynamic && inputs.len() == used.len() {
                self.host_module(&group, &inputs, &outputs)
            } else {
                String::new()
            };
            let trip = self
                .module
                .add_op(host_compute(&keys, &inputs, text).located(location), self.module.types_of(&outputs));
            sides.device.insert(sides.position, trip);
            sides.answered.extend(outputs.iter().copied().zip(self.module[trip].results()));
            if !inputs.is_empty() {
                let receive =
                    *sides.host.push_mut(self.end.receive(self.module, &keys[0], self.module.types_of(&inputs)));
                sides.received.extend(inputs.iter().copied().zip(self.module[receive].results()));
            }
            send = (!outputs.is_empty()).then(|| self.end.send(self.module, &keys[1], &outputs));
        }
        for &op in group.iter() {
            self.module.replace_uses(op, &sides.received);
        }
        sides.host.extend(group.into_iter().chain(send));
        Ok(())
    }

    fn check_crossing(&self, value: ValueId, host_op: OpId) -> Fallible<()> {
        let module = &*self.module;
        let ty = &self.module[value].ty;
        let reader = self
            .users_of(value)
            .find(|user| self.on_host.contains(&value) && !self.host_ops.contains(user) && *user != self.terminator);
        let (op, side, other) = reader.map_or((host_op, "host", "device"), |reader| (reader, "device", "host"));
        let message = || {
            format!(
                "{} on the {side} needs a `{ty}` from the {other}, which cannot cross a channel",
                module[op].describe()
            )
        };
        if ty.is_host_type() { Err(module.error(op, message())) } else { Ok(()) }
    }

    /// The text of a module whose one function repeats the ops.
    fn host_module(&mut self, group: &[OpId], inputs: &[ValueId], outputs: &[ValueId]) -> String {
        let module = &mut *self.module;
        let mut map = ValueMap::default();
        let copies: Vec<OpId> = group.iter().map(|&op| module.clone_op(op, &mut map)).collect();
        let outputs: Vec<ValueId> = outputs.iter().map(|value| map[value]).collect();
        let (function, _) = FunctionMaker::default().make(
            module,
            "host_func".into(),
            &copies,
            inputs,
            &outputs,
            self.end.location.clone(),
        );
        let mut alone = Module::new(module.source.clone());
        let function = alone.import(module, function);
        let body = alone.body();
        alone[body].ops.push(function);
        mlir::print(&alone, PrintOptions::default())
    }
}

/// One block's ops, as they are being shared out.
#[derive(Default)]
struct Sides {
    block: BlockId,
    device: Vec<OpId>,
    host: Vec<OpId>,
    /// The host ops that will share the next channel, and where the last of them stood among the device's.
    group: Vec<OpId>,
    position: usize,
    /// Each side's copies of the other's values.
    received: ValueMap,
    answered: ValueMap,
}
