//! Moves the host work in the middle of a cluster to a launch that runs beside it, and joins the two by channels.

use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, BlockId, Definition, Module, Op, OpId, ValueId, ValueMap};
use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::rewrite::{Replacement, try_replace_ops};
use opplace_graph::source::{Fallible, Text};

use super::channels::{ChannelKeys, HostEnd, host_compute};
use super::head_tail::{Marked, marked_clusters};
use super::outlining::used_from_outside;
use crate::outline::FunctionMaker;

pub fn extract(module: &mut Module) -> Fallible<()> {
    let clusters = marked_clusters(module)?;
    let mut next_channel = 0;
    try_replace_ops(module, module.root, |module, cluster| {
        let Some(marked) = clusters.get(&cluster) else { return Ok(None) };
        beside_host(module, cluster, marked, &mut next_channel).map(Some)
    })
}

/// Replaces a cluster by a `parallel_execute` of a launch with its marked ops, and a cluster with the rest.
fn beside_host(module: &mut Module, cluster: OpId, marked: &Marked, next_channel: &mut usize) -> Fallible<Replacement> {
    let location = module[cluster].location.unnamed();
    let block = marked.block;
    let mut end = HostEnd::new(module, location.clone());
    if marked.is_replicated {
        end.add_ordinal(module);
    }
    if let Some(device_type) = module[cluster].get(&tf::COMPILE_TYPE) {
        end.device_type = device_type.clone();
    }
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
        module[op].remove(&tf::HOST_MARKER);
    }
    let cluster = tf::holding(module, module[cluster].clone(), module.inner_ops(block).to_vec(), &from_device);
    let blocks = [launch, cluster].map(|op| module.block_of(vec![op], tf::RETURN, module[op].results()));
    let both = Op::new(tf::PARALLEL_EXECUTE, []).with_blocks(blocks).located(location);
    let both = module.add_op(both, module.types_of(&[&from_host[..], &from_device].concat()));
    // The new op gives the host's values and then the device's, and its readers expect the cluster's order.
    let mut results = module[both].results();
    let from_host: ValueMap = from_host.into_iter().zip(results.by_ref()).collect();
    let mut in_order = Vec::new();
    for value in &returned {
        if let Some(result) = from_host.get(value).copied().or_else(|| results.next()) {
            in_order.push(result);
        }
    }
    Ok(Replacement { ops: vec![both], results: in_order })
}

/// The state of one cluster while its host work is taken out.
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
        let mut on_host = HashSet::default();
        let mut on_device = HashSet::default();
        for &op in &ops {
            let side = if host_ops.contains(&op) { &mut on_host } else { &mut on_device };
            side.extend(module[op].results());
            side.extend(module[op].blocks().flat_map(|block| module[block].arguments.iter().copied()));
        }
        let terminator = ops[ops.len() - 1];
        let users = module.users(cluster);
        Self { module, end, next_channel, terminator, users, host_ops, on_host, on_device }
    }

    /// Takes the next free number for a channel.
    fn channel(&mut self) -> usize {
        let number = *self.next_channel;
        *self.next_channel += 1;
        number
    }

    /// Before each loop or branch with marked ops in it, puts a marked one of the same kind that holds just those.
    fn mirror_control_flow(&mut self, block: BlockId) -> Fallible<()> {
        let mut ops = Vec::new();
        for op in self.module[block].ops.clone() {
            if !self.host_ops.contains(&op)
                && self.module.nested_ops(op).iter().any(|inner| self.host_ops.contains(inner))
            {
                for inner in self.module[op].blocks().collect::<Vec<_>>() {
                    self.mirror_control_flow(inner)?;
                }
                ops.push(self.mirror(op)?);
            }
            ops.push(op);
        }
        self.module[block].ops = ops;
        Ok(())
    }

    /// Makes the host's twin of a loop or a branch, and moves the marked ops into it.
    fn mirror(&mut self, op: OpId) -> Fallible<OpId> {
        let kind: Text = self.module[op].kind.clone();
        let blocks: Vec<BlockId> = self.module[op].blocks().collect();
        let has_ops = |block: &BlockId| !self.module[*block].ops.is_empty();
        let condition = blocks.first().and_then(|&block| self.module.returned(block).first().copied());
        let mut copy = match (&blocks[..], condition) {
            (&[then, otherwise], _) if kind == tf::IF && blocks.iter().all(has_ops) => {
                let branches = [self.mirror_branch(then)?, self.mirror_branch(otherwise)?];
                Op::new(kind, self.module[op].operands.clone()).with_blocks(branches)
            }
            (&[test, body], Some(condition)) if kind == tf::WHILE && has_ops(&body) => {
                let iterations = self.module[op].get("parallel_iterations").cloned();
                let iterations = iterations.unwrap_or(Attribute::i64(tf::DEFAULT_PARALLEL_ITERATIONS));
                self.mirror_loop(test, body, condition)?.with_property("parallel_iterations", iterations)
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

    fn mirror_branch(&mut self, block: BlockId) -> Fallible<BlockId> {
        let ops = self.block(block)?;
        Ok(self.module.block_of(ops, tf::YIELD, []))
    }

    /// The device computes the condition and sends it on each trip, so that both loops make as many trips.
    fn mirror_loop(&mut self, test: BlockId, body: BlockId, condition: ValueId) -> Fallible<Op> {
        let key = format!("while_condition_channel_{}", self.channel());
        let send = Op::new("tf.XlaSendToHost".into(), [condition]).with_property("key", Attribute::string(&key));
        let send = self.module.add_op(send.located(self.end.location.clone()), []);
        let end = self.module.inner_ops(test).len();
        self.module[test].ops.insert(end, send);
        self.users.entry(condition).or_default().push(send);

        let mut test_ops = self.block(test)?;
        let body_ops = self.block(body)?;
        let receive = self.end.receive(self.module, &key, self.module.types_of(&[condition]));
        test_ops.push(receive);
        let host_test = self.module.block_of(test_ops, tf::YIELD, self.module[receive].results());
        let host_body = self.module.block_of(body_ops, tf::YIELD, []);
        Ok(Op::new(tf::WHILE, []).with_blocks([host_test, host_body]))
    }

    /// Takes the host's ops out of a block, and gives them with their sends and receives.
    fn block(&mut self, block: BlockId) -> Fallible<Vec<OpId>> {
        let mut sides = Sides { block, ..Sides::default() };
        for op in self.module[block].ops.clone() {
            // Host ops share a channel only to keep a value of unknown shape from crossing. So a group ends before a
            // host op that reads no such value, and before a device op that needs one of the group's results.
            let is_host = self.host_ops.contains(&op);
            let used: Vec<ValueId> = self.module.uses(op).collect();
            let is_from_group =
                |value: &ValueId| self.module.defining_op(*value).is_some_and(|maker| sides.group.contains(&maker));
            let ends_group = if is_host {
                !used.iter().any(|&value| self.is_dynamic(value))
            } else {
                used.iter().any(is_from_group)
            };
            if ends_group {
                self.close_group(&mut sides)?;
            }
            if !is_host {
                self.module.replace_uses(op, &sides.answered);
                sides.device.push(op);
                continue;
            }
            sides.group.push(op);
            sides.position = sides.device.len();
            // The group stays open while it has a result of unknown shape that only the host reads.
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
        // An argument of an outer loop is not sent from here, as it is sent once for each of that loop's trips.
        let is_near = |value: ValueId| {
            self.module[value].definition == Definition::Argument(sides.block)
                || self.module.defining_op(value).is_some()
        };
        let is_wanted =
            |value: &ValueId| self.on_device.contains(value) && !sides.received.contains_key(value) && is_near(*value);
        let inputs: Vec<ValueId> =
            used.iter().copied().filter(|value| is_wanted(value) || is_dynamic && can_send(value)).collect();
        for &value in inputs.iter().chain(&outputs) {
            self.check_crossing(value, first)?;
        }

        let mut send = None;
        let location = self.module[first].location.unnamed();
        if !inputs.is_empty() || !outputs.is_empty() {
            let number = self.channel();
            let is_mirror = self.module[first].kind == tf::IF && !tf::is_marked(&self.module[first]);
            let to_host = if is_mirror && inputs.len() == 1 {
                format!("if_predicate_channel_{number}")
            } else {
                format!("host_compute_channel_{number}_args")
            };
            let keys = ChannelKeys { to_host, from_host: format!("host_compute_channel_{number}_retvals") };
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
                let receive = self.end.receive(self.module, &keys.to_host, self.module.types_of(&inputs));
                sides.host.push(receive);
                sides.received.extend(inputs.iter().copied().zip(self.module[receive].results()));
            }
            if !outputs.is_empty() {
                send = Some(self.end.send(self.module, &keys.from_host, &outputs));
            }
        }
        for op in group {
            self.module.replace_uses(op, &sides.received);
            sides.host.push(op);
        }
        if let Some(send) = send {
            sides.host.push(send);
        }
        Ok(())
    }

    /// Refuses a value whose type no channel carries. The error names the op that would have to receive it.
    fn check_crossing(&self, value: ValueId, host_op: OpId) -> Fallible<()> {
        let module = &*self.module;
        let ty = &module[value].ty;
        if !ty.is_host_type() {
            return Ok(());
        }
        let device_reader = self
            .users_of(value)
            .find(|user| self.on_host.contains(&value) && !self.host_ops.contains(user) && *user != self.terminator);
        let (op, side, other) = match device_reader {
            Some(reader) => (reader, "device", "host"),
            None => (host_op, "host", "device"),
        };
        let reader = module[op].describe();
        let message = format!("{reader} on the {side} needs a `{ty}` from the {other}, which cannot cross a channel");
        Err(module.error(op, message))
    }

    /// The text of a module whose one function repeats the group's ops, from which the compiler infers their shapes.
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
    /// The host ops that will share the next channel.
    group: Vec<OpId>,
    /// Where the last of that group stood among the device's ops.
    position: usize,
    /// The host's copies of the device's values.
    received: ValueMap,
    /// The device's copies of the host's values.
    answered: ValueMap,
}
