//! The ops that are on other devices in one placement than in another.

use opplace_graph::source::plural;

use crate::report::Table;
use crate::report::description::{Description, Part};
use crate::report::names::shortened;
use crate::stages::Move;

/// A page lists at most so many of them.
const MAX_LISTED: usize = 500;

/// The ops that move from one device to one other.
pub struct MoveGroup {
    pub count: usize,
    /// `CPU to GPU`.
    pub way: String,
    /// The first op's name, and a sign if there are more.
    pub example: String,
}

pub fn grouped(mut moves: Vec<Move>) -> Vec<MoveGroup> {
    moves.sort_by(|a, b| (&a.from, &a.to).cmp(&(&b.from, &b.to)));
    let group = |alike: &[Move]| {
        let Move { op, from, to } = &alike[0];
        let more = if alike.len() > 1 { ", ..." } else { "" };
        MoveGroup { count: alike.len(), way: format!("{from} to {to}"), example: format!("{}{more}", shortened(op)) }
    };
    moves.chunk_by(|a, b| a.from == b.from && a.to == b.to).map(group).collect()
}

/// Lists them one by one, if there are any.
pub fn add_moved_ops(description: &mut Description, title: &str, moves: &[Move]) {
    if moves.is_empty() {
        return;
    }
    let mut table = Table::new("<<<");
    table.row(&["op", "from", "to"]);
    for Move { op, from, to } in moves.iter().take(MAX_LISTED) {
        table.row(&[op, from, to]);
    }
    if moves.len() > MAX_LISTED {
        table.row(&[&format!("({} more)", moves.len() - MAX_LISTED)]);
    }
    let heading = format!("{title}: {} moved", plural(moves.len(), "op"));
    description.add(Part::Detail { heading, table, is_folded: true });
}
