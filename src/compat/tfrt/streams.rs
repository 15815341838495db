//! Shares a block's ops out among streams, each of which runs in order on one thread.
//!
//! The *nodes* are a root that stands for the arguments, and then the ops. They form a tree, in which an op's parent
//! is the one of its inputs that is ready last. From the leaves up, each node joins the stream of its costliest child.
//! The other children's streams are started after it, if they cost enough to be worth a thread.

use foldhash::HashMap;
use opplace_graph::ir::{BlockId, Module, OpId};
use petgraph::unionfind::UnionFind;

/// What TFRT charges for the root.
const ROOT_COST: f64 = 1.0;

#[derive(Clone, Copy)]
pub struct StreamSettings {
    /// What a stream must cost to run on its own.
    pub threshold: f64,
    /// Whether cheap siblings that pass data to each other are merged first.
    pub merges: bool,
}

/// Streams are numbered by their first node, so the root's is 0.
pub struct Streams {
    /// For each node, its stream.
    pub stream_of: Vec<usize>,
    /// For each node, the streams that start right after it.
    pub started: Vec<Vec<usize>>,
    /// For each stream, its cost.
    pub costs: Vec<f64>,
    /// For each stream but the root's, the stream that starts it.
    pub parents: Vec<Option<usize>>,
}

#[derive(Default)]
struct Stream {
    nodes: Vec<usize>,
    cost: f64,
}

impl Stream {
    fn absorb(&mut self, mut other: Self) {
        if other.nodes.len() > self.nodes.len() {
            std::mem::swap(&mut self.nodes, &mut other.nodes);
        }
        self.nodes.append(&mut other.nodes);
        self.cost += other.cost;
    }
}

impl Streams {
    pub fn of(module: &Module, block: BlockId, costs: &HashMap<OpId, f64>, settings: StreamSettings) -> Self {
        let nodes: HashMap<OpId, usize> = module[block].ops.iter().copied().zip(1..).collect();
        let node = |value| module.defining_op(value).and_then(|maker| nodes.get(&maker).copied()).unwrap_or(0);
        // Each node's own cost, and the nodes that it reads.
        let mut own = vec![ROOT_COST];
        let mut inputs = vec![Vec::new()];
        for op in &module[block].ops {
            own.push(costs[op]);
            inputs.push(module.uses(*op).map(node).collect());
        }

        // A node's total is its cost together with that of all its ancestors.
        let mut totals = own.clone();
        let mut children = vec![Vec::new(); own.len()];
        for node in 1..own.len() {
            let parent = inputs[node]
                .iter()
                .copied()
                .reduce(|best, next| if totals[next] > totals[best] { next } else { best })
                .unwrap_or(0);
            totals[node] += totals[parent];
            children[parent].push(node);
        }

        let mut open: Vec<Stream> = own.iter().map(|_| Stream::default()).collect();
        // Each stream that is complete, with the node that starts it.
        let mut closed = Vec::new();
        for node in (0..own.len()).rev() {
            let mut below: Vec<Stream> = children[node].iter().map(|&child| std::mem::take(&mut open[child])).collect();
            if settings.merges {
                below = merge_talking(below, &inputs, settings.threshold);
            }
            let (mut joined, others) = choose(below, settings.threshold);
            joined.absorb(Stream { nodes: vec![node], cost: own[node] });
            open[node] = joined;
            closed.extend(others.into_iter().map(|stream| (stream, Some(node))));
        }
        closed.push((std::mem::take(&mut open[0]), None));
        closed.sort_by_cached_key(|(stream, _)| stream.nodes.iter().min().copied());

        let mut stream_of = vec![0; own.len()];
        let mut started = vec![Vec::new(); own.len()];
        for (id, (stream, starter)) in closed.iter().enumerate() {
            for &node in &stream.nodes {
                stream_of[node] = id;
            }
            if let Some(starter) = *starter {
                started[starter].push(id);
            }
        }
        let costs = closed.iter().map(|(stream, _)| stream.cost).collect();
        let parents = closed.iter().map(|(_, starter)| starter.map(|node| stream_of[node])).collect();
        Self { stream_of, started, costs, parents }
    }
}

/// The stream that a node joins, and those that it starts.
fn choose(children: Vec<Stream>, threshold: f64) -> (Stream, Vec<Stream>) {
    let mut streams = Vec::<Stream>::new();
    // Children that are too cheap for a thread are gathered in one stream, the bin, until it costs enough.
    let mut bin = None::<usize>;
    for child in children {
        match bin.filter(|&bin| child.cost < threshold && streams[bin].cost < threshold) {
            Some(bin) => streams[bin].absorb(child),
            None => {
                if child.cost < threshold {
                    bin = Some(streams.len());
                }
                streams.push(child);
            }
        }
    }
    let unfilled = match bin {
        Some(bin) if streams[bin].cost < threshold => streams.remove(bin),
        _ => Stream::default(),
    };
    let costliest =
        (0..streams.len()).reduce(|best, next| if streams[next].cost > streams[best].cost { next } else { best });
    let mut joined = match costliest {
        Some(position) => streams.remove(position),
        None => Stream::default(),
    };
    joined.absorb(unfilled);
    (joined, streams)
}

/// Merges the cheap siblings of which one reads another's results.
fn merge_talking(siblings: Vec<Stream>, inputs: &[Vec<usize>], threshold: f64) -> Vec<Stream> {
    if siblings.len() < 2 {
        return siblings;
    }
    let cheap = siblings.iter().enumerate().filter(|(_, stream)| stream.cost < threshold);
    let holders: HashMap<usize, usize> =
        cheap.flat_map(|(position, stream)| stream.nodes.iter().map(move |&node| (node, position))).collect();
    let mut groups = UnionFind::new(siblings.len());
    for (&node, &holder) in &holders {
        for &other in inputs[node].iter().filter_map(|input| holders.get(input)) {
            groups.union(holder, other);
        }
    }
    let mut merged = Vec::<Stream>::new();
    let mut positions = HashMap::default();
    for (group, stream) in groups.into_labeling().into_iter().zip(siblings) {
        let position = *positions.entry(group).or_insert(merged.len());
        if position == merged.len() {
            merged.push(Stream::default());
        }
        merged[position].absorb(stream);
    }
    merged
}
