//! Exact minimisation of a factor graph by variable elimination.
//!
//! Eliminating a variable replaces the factors that mention it by one message: their least sum over its labels, for
//! each labelling of their other variables. Model graphs are thin, so these tables stay small. The order and the
//! index arithmetic are worked out once, and can then be run on any values.

mod compile;
mod order;

use opplace_arena::{Id, Lists};

pub(crate) use self::compile::Elimination;
use self::compile::Input;
use super::candidates::Label;

impl Elimination {
    /// The least total. `values` holds the factors' tables, and the messages are added after them.
    pub(crate) fn minimise(&self, values: &mut Vec<f64>) -> f64 {
        values.reserve_exact(self.value_count - values.len());
        values.resize(self.value_count, 0.0);
        let mut sums = Vec::new();
        for (index, bucket) in self.buckets.iter().enumerate() {
            let (known, message) = values.split_at_mut(bucket.message as usize);
            for block in 0..bucket.blocks as usize {
                self.sum_block(&self.inputs[index], block, known, &mut sums);
                let rows = &mut message[block * sums.len() / bucket.labels as usize..];
                match bucket.labels {
                    2 => least_of_rows(&sums, 2, rows),
                    3 => least_of_rows(&sums, 3, rows),
                    labels => least_of_rows(&sums, labels as usize, rows),
                }
            }
        }
        self.totals.iter().fold(0.0, |sum, &offset| sum + values[offset as usize])
    }

    /// Sums a bucket's inputs over one block of its joint table.
    fn sum_block(&self, inputs: &[Input], block: usize, values: &[f64], sums: &mut Vec<f64>) {
        let gather = |input: &Input| {
            let table = &values[self.block_start(input, block)..];
            self.patterns[input.within].iter().map(move |&offset| table[offset as usize])
        };
        // Every variable has at least its own table. Two inputs at a time halve the passes over the sums.
        let (pairs, odd) = inputs[1..].as_chunks();
        sums.clear();
        match odd {
            [last] => sums.extend(gather(&inputs[0]).zip(gather(last)).map(|(a, b)| a + b)),
            _ => sums.extend(gather(&inputs[0])),
        }
        for [first, second] in pairs {
            for (sum, (a, b)) in sums.iter_mut().zip(gather(first).zip(gather(second))) {
                *sum += a + b;
            }
        }
    }

    /// Where the entries of an input that one block reads begin among the values.
    fn block_start(&self, input: &Input, block: usize) -> usize {
        input.table as usize + if block == 0 { 0 } else { self.patterns[input.blocks][block] as usize }
    }

    /// A labelling that reaches the least total, from the values that [`Self::minimise`] left. The first label wins a
    /// tie.
    pub(crate) fn labels(&self, values: &[f64]) -> Vec<Label> {
        let mut labels = vec![0; self.domains.len()];
        for (index, bucket) in self.buckets.iter().enumerate().rev() {
            // The separator's variables were eliminated later, so they have their labels. Those pick one row.
            let mut row = 0;
            for other in &self.separators[index] {
                row = row * self.domains[other.index()] as usize + usize::from(labels[other.index()]);
            }
            let start = row * bucket.labels as usize;
            let size = bucket.block_size as usize;
            // Most tables are one block, and the test saves them a division.
            let (block, start) = if start < size { (0, start) } else { (start / size, start % size) };
            let total = |label: usize| {
                let entry = |input: &Input| {
                    values[self.block_start(input, block) + self.patterns[input.within][start + label] as usize]
                };
                self.inputs[index].iter().fold(0.0, |sum, input| sum + entry(input))
            };
            let mut best_label = 0;
            let mut best_total = f64::INFINITY;
            for label in 0..bucket.labels as usize {
                let total = total(label);
                if total < best_total {
                    best_label = label as Label;
                    best_total = total;
                }
            }
            labels[bucket.variable.index()] = best_label;
        }
        labels
    }

    /// For each label of each variable, how much the least total rises if it is forced.
    pub(crate) fn regrets(&self, values: &[f64]) -> Lists<usize, f64> {
        let mut regrets: Lists<usize, f64> =
            self.domains.iter().map(|&labels| std::iter::repeat_n(0.0, labels as usize)).collect();
        // For each entry of a message, by how much the best labelling that uses it is above the least total.
        let mut through = vec![f64::INFINITY; values.len()];
        for &offset in &self.totals {
            through[offset as usize] = 0.0;
        }
        let mut sums = Vec::new();
        for (index, bucket) in self.buckets.iter().enumerate().rev() {
            let own = &mut regrets[bucket.variable.index()];
            let labels = bucket.labels as usize;
            own.fill(f64::INFINITY);
            for block in 0..bucket.blocks as usize {
                self.sum_block(&self.inputs[index], block, values, &mut sums);
                let first_row = bucket.message as usize + block * sums.len() / labels;
                for (row, totals) in (first_row..).zip(sums.chunks_exact_mut(labels)) {
                    // What the rest of the graph adds to the entries of this row.
                    let outside = if values[row].is_finite() { through[row] - values[row] } else { f64::INFINITY };
                    for (total, regret) in totals.iter_mut().zip(own.iter_mut()) {
                        *total += outside;
                        *regret = regret.min(*total);
                    }
                }
                let is_message = |input: &&Input| input.table >= self.buckets[0].message;
                for input in self.inputs[index].iter().filter(is_message) {
                    let table = &mut through[self.block_start(input, block)..];
                    for (&total, &offset) in sums.iter().zip(&self.patterns[input.within]) {
                        table[offset as usize] = table[offset as usize].min(total);
                    }
                }
            }
        }
        regrets
    }
}

/// Inlined, so that the common widths get loops of their own.
#[inline(always)]
fn least_of_rows(table: &[f64], width: usize, out: &mut [f64]) {
    for (entry, row) in out.iter_mut().zip(table.chunks_exact(width)) {
        *entry = least(row);
    }
}

pub(crate) fn least(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::INFINITY, lesser)
}

/// No value is NaN, so this needs none of the care that `f64::min` takes.
pub(crate) fn lesser(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}
