//! Leads the kernels of a LiteRT delegate back to ops. They have no names, but they run in the model's order.

use opplace_arena::IdVec;
use opplace_graph::ops::Class;
use opplace_solver::problem::OpIndex;

use crate::formats::profile::Kernel;
use crate::measure::graph::{Graph, is_heavy};

/// With more pairs of a kernel and an op than this, none is matched.
const MAX_PAIRS: usize = 50_000_000;

/// The classes of op that a kernel can run, by a word in its type. The first word that it has decides.
const WORDS: [(&str, &[Class]); 15] = [
    ("dwconv", &[Class::Depthwise]),
    ("depthwise", &[Class::Depthwise]),
    ("convolution", &[Class::Conv, Class::Depthwise, Class::Other]),
    // XNNPACK runs a convolution with a 1x1 filter as a dense layer.
    ("fully", &[Class::Matmul, Class::Conv]),
    ("matrix", &[Class::Matmul]),
    ("pool", &[Class::Pool, Class::Reduce]),
    ("reduce", &[Class::Reduce]),
    ("mean", &[Class::Reduce]),
    ("softmax", &[Class::Normalization]),
    ("resize", &[Class::Resize]),
    ("convert", &[Class::Quantize]),
    ("reshape", &[Class::Reshape]),
    ("pad", &[Class::Movement]),
    ("transpose", &[Class::Movement]),
    ("slice", &[Class::Slice, Class::Movement]),
];
const OTHERWISE: &[Class] = &[Class::Elementwise, Class::Activation, Class::Movement, Class::Reshape, Class::Slice];

fn classes_of(kernel: &Kernel) -> &'static [Class] {
    let op_type = kernel.op_type.to_lowercase();
    // The row of a whole delegate stands for many ops.
    if op_type.contains("delegate") {
        return &[];
    }
    WORDS.iter().find(|(word, _)| op_type.contains(word)).map_or(OTHERWISE, |(_, classes)| classes)
}

/// Pairs of a kernel and an op, both in their order: the most that there can be, with products before the others.
pub fn align(graph: &Graph, kernels: &[Kernel], owners: &IdVec<OpIndex, Option<usize>>) -> Vec<(usize, OpIndex)> {
    let rows: Vec<usize> = (0..kernels.len()).filter(|&row| kernels[row].key.is_none()).collect();
    let ops: Vec<OpIndex> = owners.ids().filter(|&op| owners[op].is_none()).collect();
    if rows.is_empty() || rows.len() * ops.len() > MAX_PAIRS {
        return Vec::new();
    }
    let classes: Vec<&[Class]> = rows.iter().map(|&row| classes_of(&kernels[row])).collect();
    let op_classes: Vec<Class> = ops.iter().map(|&op| graph.class(op)).collect();
    let worth = |row: usize, op: usize| match op_classes[op] {
        class if !classes[row].contains(&class) => 0,
        class if is_heavy(class) => 4,
        _ => 1,
    };
    // The most that the rows and the ops from some places on are worth.
    let mut best = vec![vec![0u32; ops.len() + 1]; rows.len() + 1];
    for row in (0..rows.len()).rev() {
        for op in (0..ops.len()).rev() {
            best[row][op] = (best[row + 1][op + 1] + worth(row, op)).max(best[row + 1][op]).max(best[row][op + 1]);
        }
    }
    let mut pairs = Vec::new();
    let mut row = 0;
    let mut op = 0;
    while row < rows.len() && op < ops.len() {
        if worth(row, op) > 0 && best[row][op] == best[row + 1][op + 1] + worth(row, op) {
            pairs.push((rows[row], ops[op]));
            row += 1;
            op += 1;
        } else if best[row][op] == best[row][op + 1] {
            op += 1;
        } else {
            row += 1;
        }
    }
    pairs
}
