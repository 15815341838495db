//! A bound from one unit at a time. Its device pays at least for the cheapest set of units around it and for the
//! tensors that cross the edge of that set, which is a minimum cut.

use opplace_arena::Id;
use petgraph::algo::dinics;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::problem::DeviceId;
use crate::solve::progress::Progress;
use crate::solve::spread::{Unit, Units};

/// One flow cannot be interrupted, and beyond this size no single unit decides the load.
const MAX_UNITS: usize = 20_000;

pub fn raise_bound(units: &Units, progress: &mut Progress) {
    if units.len() > MAX_UNITS || progress.cost().is_infinite() {
        return;
    }
    let firsts = units.twins.iter().map(|set| set[0]);
    let networks: Vec<_> =
        firsts.clone().map(|device| (device, network(units, device, 2.0 * progress.cost()))).collect();
    let alone = |unit: Unit, device: DeviceId| {
        let hop = |&net| units.least_hops(net, device)[usize::from(units.nets[net].source != Some(unit))];
        units.launches[device] + units.time(unit, device) + units.nets_of[unit].iter().map(hop).sum::<f64>()
    };
    let end = progress.work + progress.allowance(0.03);
    for unit in units.largest_first() {
        if progress.work > end || progress.is_settled() {
            break;
        } else if firsts.clone().all(|device| alone(unit, device) > progress.bound()) {
            let least = |(device, network): &(DeviceId, DiGraph<(), f64>)| {
                progress.work += 30 * network.edge_count() as u64;
                units.launches[*device] + dinics(network, NodeIndex::new(unit.index()), NodeIndex::new(units.len())).0
            };
            let bound = networks.iter().map(least).fold(f64::INFINITY, f64::min);
            progress.raise_bound(bound);
        }
    }
}

/// The units are its first nodes, and the next stands for all that is off the device. `never` is too dear to cut.
fn network(units: &Units, device: DeviceId, never: f64) -> DiGraph<(), f64> {
    let mut network = DiGraph::new();
    let node = |unit: Unit| NodeIndex::new(unit.index());
    let outside = (0..=units.len()).map(|_| network.add_node(())).last().expect("there is one more than the units");
    for unit in units.sizes.ids() {
        _ = network.add_edge(node(unit), outside, units.time(unit, device).min(never));
    }
    for (id, net) in units.nets.entries() {
        let [send, receive] = units.least_hops(id, device);
        let source = net.source.map_or(outside, node);
        let [sent, received] = [(); 2].map(|()| network.add_node(()));
        network.add_edge(source, sent, send);
        network.add_edge(received, source, receive);
        for reader in units.ends[id].iter().copied().map(node).filter(|&end| end != source) {
            network.add_edge(sent, reader, never);
            network.add_edge(reader, received, never);
        }
        net.is_output.then(|| network.add_edge(sent, outside, never));
    }
    network
}
