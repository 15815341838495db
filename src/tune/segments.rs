//! The model cut into many short runs of ops. Their times show how a back end's time divides where it has no profile,
//! and what a cut costs. Those that it cannot load show which ops it lacks.

use std::path::PathBuf;

use opplace_arena::IdVec;
use opplace_graph::source::Error;
use opplace_solver::problem::{OpIndex, ties};

use super::lab::Lab;
use super::subject::Subject;
use crate::measure::Graph;
use crate::pieces::{Arranged, Extras};

pub struct Segments<'a> {
    lab: &'a Lab<'a>,
    pub folder: PathBuf,
    /// The ops of each, with those in their bodies.
    pub ops: Vec<Vec<OpIndex>>,
}

/// The tensors that go from one segment to another, or to and from the caller.
pub struct Crossings {
    /// For each segment, the bytes that it takes and gives.
    pub bytes_at: Vec<f64>,
    /// What crosses a link if first the even segments and then the odd ones are on another device.
    pub tensors: f64,
    pub bytes: f64,
}

/// For each place among the entry function's ops, whether a cut before it would part none of the ops that belong
/// together.
pub fn free_places(subject: &Subject, kernels: impl Iterator<Item = Vec<OpIndex>>) -> Vec<bool> {
    let top = subject.splitter.top_ops();
    let mut is_free = vec![true; top.len()];
    for group in ties(subject.splitter.priced.problem()).into_iter().chain(kernels) {
        let places = group.iter().filter_map(|op| top.binary_search(op).ok());
        if let (Some(first), Some(last)) = (places.clone().min(), places.max()) {
            is_free[first + 1..=last].fill(false);
        }
    }
    is_free
}

/// Where about `count` segments start that are alike in their time and their products. Most start with a product, since
/// a runtime fuses that with what follows it.
pub fn even_starts(subject: &Subject, graph: &Graph, is_free: &[bool], count: usize) -> Vec<usize> {
    let top = subject.splitter.top_ops();
    let within = graph.priced.problem().within();
    let all_time: f64 = graph.guesses.iter().sum();
    let products = top.iter().filter(|&&op| graph.is_heavy(op)).count().max(1);
    let mut starts = vec![0];
    // In segments.
    let mut filled = 0.0;
    for (place, &op) in top.iter().enumerate() {
        if is_free[place] && filled >= if graph.is_heavy(op) { 0.75 } else { 2.0 } {
            starts.push(place);
            filled = 0.0;
        }
        let time = within[op].iter().map(|&each| graph.guesses[each]).sum::<f64>() / all_time;
        filled += count as f64 * time.midpoint(f64::from(graph.is_heavy(op)) / products as f64);
    }
    starts
}

impl<'a> Segments<'a> {
    /// `starts` are places among the entry function's ops, in rising order from 0.
    pub fn write(lab: &'a Lab, subject: &Subject, starts: &[usize]) -> Result<Self, Error> {
        let top = subject.splitter.top_ops();
        let ends = starts.iter().copied().skip(1).chain([top.len()]);
        let groups: Vec<Vec<OpIndex>> = starts.iter().zip(ends).map(|(&start, end)| top[start..end].to_vec()).collect();
        let within = subject.largest().problem().within();
        let ops = groups.iter().map(|group| group.iter().flat_map(|&op| &within[op]).copied().collect()).collect();
        let pieces =
            subject.splitter.write(Arranged { plan: subject.unsplit.plan.clone(), groups }, Extras::default())?;
        Ok(Self { lab, folder: lab.folder(&pieces.files)?, ops })
    }

    pub fn crossings(&self, graph: &Graph) -> Crossings {
        let problem = graph.priced.problem();
        let mut segment_of = IdVec::<OpIndex, Option<usize>>::filled(None, problem.op_count());
        for (segment, ops) in self.ops.iter().enumerate() {
            for &op in ops {
                segment_of[op] = Some(segment);
            }
        }
        let mut crossings = Crossings { bytes_at: vec![0.0; self.ops.len()], tensors: 0.0, bytes: 0.0 };
        for (id, tensor) in problem.tensors.entries() {
            // The caller is `None`.
            let mut ends: Vec<Option<usize>> = problem.readers[id].iter().map(|&op| segment_of[op]).collect();
            ends.push(tensor.producer.and_then(|op| segment_of[op]));
            ends.extend(tensor.is_output.then_some(None));
            ends.sort_unstable();
            ends.dedup();
            for &segment in ends.iter().flatten().filter(|_| ends.len() > 1) {
                crossings.bytes_at[segment] += tensor.bytes;
            }
            for parity in [0, 1] {
                let is_there = |end: &Option<usize>| end.is_some_and(|segment| segment % 2 == parity);
                if ends.iter().any(is_there) && !ends.iter().all(is_there) {
                    crossings.tensors += 1.0;
                    crossings.bytes += tensor.bytes;
                }
            }
        }
        crossings
    }
}

impl Drop for Segments<'_> {
    fn drop(&mut self) {
        self.lab.scratch.remove(&self.folder);
    }
}
