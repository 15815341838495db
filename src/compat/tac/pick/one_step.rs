//! TAC's own picker, in its own single precision. It prices each producer by its view alone, so it is not optimal even
//! on a chain, and it gives up when two readers want different views of one producer.

use std::collections::VecDeque;

use super::{CallGraph, Edge, Picks, View};

/// The position of the least value, and that value. Of equal ones the first wins.
fn least(values: impl Iterator<Item = f32>) -> (usize, f32) {
    values.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).expect("every interface has a view")
}

/// `None` where it gives up. A call that it never reaches keeps its view.
pub fn pick(graph: &CallGraph) -> Option<Picks> {
    // The producer's view that suits a reader best, and what it costs together with the edge.
    let wanted = |edge: &Edge, reader: &View| {
        let with_edge = |view: &View| {
            let cost = edge.cost(&view.target, &reader.target);
            view.cost as f32 + cost.transfer as f32 + cost.conversion as f32
        };
        least(graph.nodes[edge.producer].views.iter().map(with_edge))
    };
    let mut picks = vec![None; graph.nodes.len()];
    let mut queue = VecDeque::new();
    for (index, node) in graph.nodes.iter().enumerate().filter(|(_, node)| node.is_returned) {
        // An edge counts once for each of its operands.
        let inputs = node.edges.iter().flat_map(|edge| std::iter::repeat_n(edge, edge.operands));
        let score = |view: &View| inputs.clone().fold(view.cost as f32, |sum, edge| sum + wanted(edge, view).1);
        picks[index] = Some(least(node.views.iter().map(score)).0);
        queue.push_back(index);
    }
    while let Some(index) = queue.pop_front() {
        for edge in &graph.nodes[index].edges {
            let (view, _) = wanted(edge, &graph.nodes[index].views[picks[index]?]);
            match picks[edge.producer].replace(view) {
                None => queue.push_back(edge.producer),
                Some(other) if other != view => return None,
                Some(_) => {}
            }
        }
    }
    Some(picks.into_iter().zip(&graph.nodes).map(|(pick, node)| pick.or(node.current).unwrap_or(0)).collect())
}
