//! Rule 9: every channel between a cluster and its host has one sender and one receiver, and nobody waits for ever.
//!
//! Each region of a `parallel_execute`, and each island, is a thread. A send never blocks, and a receive waits for it.

use std::collections::BTreeMap;

use foldhash::HashSet;
use opplace_graph::dialects::hlo;
use opplace_graph::dialects::tf::{self, ChannelEnd};
use opplace_graph::ir::{Module, OpId, Symbols, comma_separated, keys};
use opplace_graph::ops::named_functions;
use opplace_graph::source::{Text, plural};

use super::{Findings, Rule};

/// The region of each loop or branch around an op, by the kind of its op and its position there.
type Nesting = Vec<(Text, usize)>;

/// One end of a channel, where the program meets it.
struct End {
    op: OpId,
    channel: ChannelEnd,
    thread: usize,
    nesting: Nesting,
}

#[derive(Default)]
struct Channel<'a> {
    senders: Vec<&'a End>,
    receivers: Vec<&'a End>,
}

/// Where the walk is. Keys belong to the nearest `parallel_execute`, and else to the module.
#[derive(Clone)]
struct Place {
    owner: OpId,
    thread: usize,
    nesting: Nesting,
}

pub fn check(symbols: &Symbols, findings: &mut Findings) {
    let module = findings.module;
    let mut has_ends = false;
    let mut handles = HashSet::default();
    module.walk(module.root, &mut |id| {
        let op = &module[id];
        has_ends |= tf::is_channel_end(op);
        // The other end of an HLO transfer is in the runtime, so all that can go wrong is that two share a handle.
        // Placed ops are passed over, because placing inlines calls, which gives one transfer several ops.
        if let Some(transfer) = hlo::Transfer::of(op)
            && !op.has(&keys::DEVICE)
            && !handles.insert(transfer)
        {
            findings.add(Rule::Channels, id, format!("the channel {} has a second `{}`", transfer.handle, op.kind));
        }
    });
    if !has_ends {
        return;
    }
    for ends in ends_by_owner(module, symbols).into_values() {
        let known = findings.all.len();
        check_pairs(&ends, findings);
        if findings.all.len() == known {
            check_progress(&ends, findings);
        }
    }
}

/// Each thread's ends are in the order in which it meets them.
fn ends_by_owner(module: &Module, symbols: &Symbols) -> BTreeMap<OpId, Vec<End>> {
    let named: HashSet<&Text> =
        module.nested_ops(module.root).into_iter().flat_map(|op| named_functions(&module[op])).collect();
    let entries =
        module.functions().filter(|&function| module[function].symbol().is_some_and(|name| !named.contains(name)));
    let mut threads = 0..;
    let mut start_thread = |owner| Place { owner, thread: threads.next().unwrap_or(0), nesting: Vec::new() };
    let mut pending: Vec<(OpId, Place)> = entries.map(|function| (function, start_thread(module.root))).collect();
    let mut ends = BTreeMap::<OpId, Vec<End>>::new();
    let mut seen = HashSet::default();
    while let Some((id, place)) = pending.pop() {
        let op = &module[id];
        let outer = pending.len();
        for channel in tf::channel_ends(op) {
            let end = End { op: id, channel, thread: place.thread, nesting: place.nesting.clone() };
            ends.entry(place.owner).or_default().push(end);
        }
        for (position, block) in op.blocks().enumerate() {
            let mut inner = if op.kind == tf::PARALLEL_EXECUTE {
                start_thread(id)
            } else if op.kind == tf::ISLAND {
                start_thread(place.owner)
            } else {
                place.clone()
            };
            if [tf::IF, tf::CASE, tf::WHILE].contains(&op.kind) {
                inner.nesting.push((op.kind.clone(), position));
            }
            pending.extend(module[block].ops.iter().map(|&op| (op, inner.clone())));
        }
        for &callee in tf::functions_run(op).filter_map(|name| symbols.get(name)) {
            if seen.insert((callee, place.owner)) {
                pending.push((callee, place.clone()));
            }
        }
        // What comes first in the program must come off the stack first.
        pending[outer..].reverse();
    }
    ends
}

fn check_pairs(ends: &[End], findings: &mut Findings) {
    let mut channels = BTreeMap::<&Text, Channel>::new();
    for end in ends {
        let channel = channels.entry(&end.channel.key).or_default();
        if end.channel.sends {
            channel.senders.push(end);
        } else {
            channel.receivers.push(end);
        }
    }
    for (key, channel) in channels {
        if let Some(fault) = channel.fault(findings.module) {
            let Channel { senders, receivers } = channel;
            let more = if receivers.len() > senders.len() { receivers } else { senders };
            findings.add(Rule::Channels, more[more.len() - 1].op, format!("the channel `{key}` {fault}"));
        }
    }
}

impl Channel<'_> {
    /// What is wrong with the channel, in words that follow its name.
    fn fault(&self, module: &Module) -> Option<String> {
        let ([sender], [receiver]) = (&self.senders[..], &self.receivers[..]) else {
            let senders = plural(self.senders.len(), "sender");
            let receivers = plural(self.receivers.len(), "receiver");
            return Some(format!("has {senders} and {receivers}, and needs one of each"));
        };
        if sender.nesting != receiver.nesting {
            return Some("has its ends in unlike loops or branches, so one may run more often than the other".into());
        }
        let sent = module.types_of(&sender.channel.values);
        let received = module.types_of(&receiver.channel.values);
        if sent.len() == received.len() && sent.iter().zip(&received).all(|(a, b)| tf::are_compatible(a, b)) {
            return None;
        }
        Some(format!("is sent ({}), and received as ({})", comma_separated(&sent), comma_separated(&received)))
    }
}

/// Runs every thread for as long as it can.
fn check_progress(ends: &[End], findings: &mut Findings) {
    // A thread is a stack of the ends that it has yet to pass.
    let mut threads = BTreeMap::<usize, Vec<&End>>::new();
    for end in ends.iter().rev() {
        threads.entry(end.thread).or_default().push(end);
    }
    let mut ready = Vec::from_iter(threads.into_values());
    let mut sent = HashSet::default();
    let mut waiting = BTreeMap::new();
    while let Some(mut thread) = ready.pop() {
        while let Some(end) = thread.pop_if(|end| end.channel.sends || sent.contains(&end.channel.key)) {
            sent.insert(&end.channel.key);
            if let Some(woken) = waiting.remove(&end.channel.key) {
                ready.push(woken);
            }
        }
        if let Some(&blocked) = thread.last() {
            waiting.insert(&blocked.channel.key, thread);
        }
    }
    for (key, thread) in waiting {
        let op = thread[thread.len() - 1].op;
        let receiver = findings.module[op].describe();
        let message = format!("{receiver} waits for ever on the channel `{key}`, whose sender waits too");
        findings.add(Rule::Channels, op, message);
    }
}
