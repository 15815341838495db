//! Rule 9: every channel between a cluster and its host has one sender and one receiver, and nobody waits for ever.
//!
//! Each region of a `parallel_execute`, and each island, is a thread. A send never blocks, and a receive waits for it.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::{hlo, tf};
use opplace_graph::ir::{Module, OpId, Symbols, ValueId, comma_separated, keys};
use opplace_graph::ops::named_functions;
use opplace_graph::source::{Text, plural};

use super::{Findings, Rule};

struct End {
    op: OpId,
    key: Text,
    sends: bool,
    values: Vec<ValueId>,
    thread: usize,
    /// The region of each loop or branch around it, by the op's kind and the region's position.
    nesting: Vec<(Text, usize)>,
}

/// Where the walk is. Keys belong to the nearest `parallel_execute`, and else to the module.
#[derive(Clone)]
struct Place {
    owner: OpId,
    thread: usize,
    nesting: Vec<(Text, usize)>,
}

/// What an op sends and then receives, each as its key's attribute and the values.
fn transfers(module: &Module, id: OpId) -> Vec<(&'static str, bool, Vec<ValueId>)> {
    let op = &module[id];
    let sent = |others: usize| op.operands[..op.operands.len().saturating_sub(others)].to_vec();
    match tf::name_of(op).unwrap_or_default() {
        "_XlaHostComputeMlir" | "XlaHostCompute" => {
            let both = [("send_key", true, sent(0)), ("recv_key", false, op.results().collect())];
            both.into_iter().filter(|(.., values)| !values.is_empty()).collect()
        }
        "XlaSendToHost" => vec![("key", true, sent(0))],
        "_XlaSendFromHost" => vec![("key", true, sent(1))],
        "_XlaSendFromHostV2" => vec![("key", true, sent(2))],
        "XlaRecvFromHost" | "_XlaRecvAtHost" | "_XlaRecvAtHostV2" => vec![("key", false, op.results().collect())],
        _ => Vec::new(),
    }
}

pub fn check(symbols: &Symbols, findings: &mut Findings) {
    let module = findings.module;
    let mut has_ends = false;
    let mut handles = HashMap::default();
    module.walk(module.root, &mut |id| {
        has_ends |= tf::is_channel_end(&module[id]);
        // The other end of an HLO transfer is in the runtime, so all that can go wrong is that two share a handle.
        let direction = hlo::name_of(&module[id].kind).filter(|name| matches!(*name, "send" | "recv"));
        // Placing inlines calls, which gives one transfer several ops.
        let handle = direction
            .filter(|_| !module[id].has(&keys::DEVICE))
            .and_then(|_| hlo::field(module[id].get("channel_handle")?, "handle")?.pop());
        if let Some(handle) = handle.filter(|&handle| handles.insert((handle, direction), id).is_some()) {
            findings.add(Rule::Channels, id, format!("the channel {handle} has a second `{}`", module[id].kind));
        }
    });
    for ends in has_ends.then(|| ends_by_owner(module, symbols).into_values()).into_iter().flatten() {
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
    let mut start = |owner| Place { owner, thread: threads.next().unwrap_or(0), nesting: Vec::new() };
    let mut pending: Vec<(OpId, Place)> = entries.map(|function| (function, start(module.root))).collect();
    let mut ends = BTreeMap::<OpId, Vec<End>>::new();
    let mut seen = HashSet::default();
    while let Some((id, place)) = pending.pop() {
        let op = &module[id];
        let outer = pending.len();
        for (key, sends, values) in transfers(module, id) {
            let key = op.text(key).cloned().unwrap_or_default();
            let nesting = place.nesting.clone();
            ends.entry(place.owner).or_default().push(End {
                op: id,
                key,
                sends,
                values,
                thread: place.thread,
                nesting,
            });
        }
        for (position, block) in op.blocks().enumerate() {
            let mut inner = match &op.kind {
                kind if *kind == tf::PARALLEL_EXECUTE => start(id),
                kind if *kind == tf::ISLAND => start(place.owner),
                _ => place.clone(),
            };
            if [tf::IF, tf::CASE, tf::WHILE].contains(&op.kind) {
                inner.nesting.push((op.kind.clone(), position));
            }
            pending.extend(module[block].ops.iter().map(|&op| (op, inner.clone())));
        }
        let callees =
            named_functions(op).filter(|_| !op.has("shape_inference_graph")).filter_map(|name| symbols.get(name));
        pending.extend(
            callees.filter(|&&callee| seen.insert((callee, place.owner))).map(|&callee| (callee, place.clone())),
        );
        pending[outer..].reverse();
    }
    ends
}

fn check_pairs(ends: &[End], findings: &mut Findings) {
    let module = findings.module;
    let mut channels = BTreeMap::<&Text, [Vec<&End>; 2]>::new();
    for end in ends.iter() {
        channels.entry(&end.key).or_default()[usize::from(!end.sends)].push(end);
    }
    for (key, [senders, receivers]) in channels {
        let types = |end: &End| module.types_of(&end.values);
        let fault = match (&senders[..], &receivers[..]) {
            ([sender], [receiver]) if sender.nesting != receiver.nesting => {
                "has its ends in unlike loops or branches, so one may run more often than the other".into()
            }
            ([sender], [receiver]) => {
                let sent = types(sender);
                let received = types(receiver);
                if sent.len() == received.len() && sent.iter().zip(&received).all(|(a, b)| tf::are_compatible(a, b)) {
                    continue;
                }
                format!("is sent ({}), and received as ({})", comma_separated(&sent), comma_separated(&received))
            }
            _ => format!(
                "has {} and {}, and needs one of each",
                plural(senders.len(), "sender"),
                plural(receivers.len(), "receiver")
            ),
        };
        let last = if receivers.len() > senders.len() { &receivers } else { &senders };
        findings.add(Rule::Channels, last[last.len() - 1].op, format!("the channel `{key}` {fault}"));
    }
}

/// Runs every thread for as long as it can.
fn check_progress(ends: &[End], findings: &mut Findings) {
    let mut threads = BTreeMap::<usize, Vec<&End>>::new();
    for end in ends.iter().rev() {
        threads.entry(end.thread).or_default().push(end);
    }
    let mut ready = Vec::from_iter(threads.into_values());
    let mut sent = HashSet::default();
    let mut waiting = BTreeMap::new();
    while let Some(mut thread) = ready.pop() {
        while let Some(end) = thread.pop_if(|end| end.sends || sent.contains(&end.key)) {
            sent.insert(&end.key);
            ready.extend(waiting.remove(&end.key));
        }
        waiting.extend(thread.last().map(|end| &end.key).map(|key| (key, thread)));
    }
    for (key, end) in waiting.iter().filter_map(|(key, thread)| Some((key, thread.last()?))) {
        let message = format!(
            "{} waits for ever on the channel `{key}`, whose sender waits too",
            findings.module[end.op].describe()
        );
        findings.add(Rule::Channels, end.op, message);
    }
}
