//! A bound from one unit at a time. Its device pays at least for the cheapest set of units around it and for the
//! tensors that cross the edge of that set, which is a minimum cut.

use opplace_arena::Id;
use petgraph::algo::dinics;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::problem::DeviceId;
use crate::solve::progress::Progress;
use crate::solve::spread::{HopTimes, Unit, Units};

/// One flow cannot be interrupted, and beyond this size no single unit decides the load.
const MAX_UNITS: usize = 20_000;
/// The share of the time limit that the bound may take. The largest units come first, and decide it.
const SHARE: f64 = 0.03;
/// The work of one flow for each edge of its network.
const WORK_PER_EDGE: u64 = 30;

pub(crate) fn raise_bound(units: &Units, progress: &mut Progress) {
    if units.len() > MAX_UNITS || progress.cost().is_infinite() {
        return;
    }
    let never = 2.0 * progress.cost();
    let networks: Vec<_> = units.twins.iter().map(|twins| (twins[0], network(units, twins[0], never))).collect();
    let end = progress.work + progress.allowance(SHARE);
    for unit in units.largest_first() {
        if progress.work > end || progress.is_settled() {
            break;
        }
        // The unit alone is one of the sets, so its load says whether the flows could raise the bound.
        if networks.iter().any(|&(device, _)| load_alone(units, unit, device) <= progress.bound()) {
            continue;
        }
        let mut bound = f64::INFINITY;
        for (device, network) in &networks {
            progress.work += WORK_PER_EDGE * network.edge_count() as u64;
            let (cut, _) = dinics(network, NodeIndex::new(unit.index()), NodeIndex::new(units.len()));
            bound = bound.min(units.launches[*device] + cut);
        }
        progress.raise_bound(bound);
    }
}

/// The least load of a device that has just this unit.
fn load_alone(units: &Units, unit: Unit, device: DeviceId) -> f64 {
    let hop = |&net| units.least_hops(net, device).paid_by(units.nets[net].source == Some(unit));
    units.launches[device] + units.time(unit, device) + units.nets_of[unit].iter().map(hop).sum::<f64>()
}

/// A network in which the cut around a set of units is the load of a device that has them. The units are its first
/// nodes, and the next stands for all that is off the device. `never` is too dear to cut.
fn network(units: &Units, device: DeviceId, never: f64) -> DiGraph<(), f64> {
    let mut network = DiGraph::new();
    let node = |unit: Unit| NodeIndex::new(unit.index());
    for _ in units.ids() {
        network.add_node(());
    }
    let outside = network.add_node(());
    for unit in units.ids() {
        network.add_edge(node(unit), outside, units.time(unit, device).min(never));
    }
    for (id, net) in units.nets.entries() {
        // A net is paid for once however many readers are across the cut, so each direction has a node between.
        let HopTimes { send, receive } = units.least_hops(id, device);
        let source = net.source.map_or(outside, node);
        let sent = network.add_node(());
        let received = network.add_node(());
        network.add_edge(source, sent, send);
        network.add_edge(received, source, receive);
        for reader in units.ends[id].iter().copied().map(node).filter(|&end| end != source) {
            network.add_edge(sent, reader, never);
            network.add_edge(reader, received, never);
        }
        if net.is_output {
            network.add_edge(sent, outside, never);
        }
    }
    network
}
