//! One plan for several sizes of input: the best on average among those that fit the largest.
//!
//! The model is priced at each size. The problem that is solved has the memory of the largest, and the mean of each
//! time.

use std::collections::BTreeMap;
use std::sync::Arc;

use opplace_graph::ir::Module;
use opplace_graph::ops::Dims;
use opplace_graph::source::{Fallible, setting};
use opplace_solver::problem::{Choice, DeviceId, Kernel, KernelPart, OpIndex, Placement, Problem};
use opplace_solver::solve::Solution;

use super::{Plan, Priced};
use crate::cost::Annotation;

/// A model as it is priced at one of several sizes.
#[derive(Clone)]
pub struct AtSize {
    pub dims: Dims,
    pub program: Arc<Module>,
    pub annotation: Arc<Annotation>,
}

impl Priced {
    /// `all` are of one model, with the largest last.
    pub(super) fn mean_of(all: Vec<(Dims, Self)>) -> Fallible<Self> {
        let (largest_dims, largest) = all.last().expect("there is a size");
        if let Some(obstacle) = obstacle_to_means(largest.problem()) {
            let error = largest.program.source.error(format!("{obstacle} cannot go with several sizes"));
            return Err(error.help("give each dimension one size"));
        }
        if let Some((dims, _)) = all.iter().find(|(_, each)| !each.has_the_graph_of(largest)) {
            let message =
                format!("the model has different ops with {dims} and with {largest_dims}, so no one plan suits both");
            return Err(largest.program.source.error(message).help("place it for each of those by itself"));
        }
        let problems: Vec<&Problem> = all.iter().map(|(_, priced)| priced.problem()).collect();
        let mut mean = largest.clone();
        Arc::make_mut(&mut mean.annotation).problem = mean_problem(&problems);
        mean.seconds.annotate = all.iter().map(|(_, priced)| priced.seconds.annotate).sum();
        let at_size = |(dims, Self { program, annotation, .. })| AtSize { dims, program, annotation };
        mean.sizes = all.into_iter().map(at_size).collect();
        Ok(mean)
    }

    fn has_the_graph_of(&self, other: &Self) -> bool {
        let ours = self.problem();
        let theirs = other.problem();
        ours.op_count() == theirs.op_count()
            && ours.ops().all(|op| self.op(op).name() == other.op(op).name())
            && ours.scopes.len() == theirs.scopes.len()
            && ours.tensors.len() == theirs.tensors.len()
            && ours.readers.items() == theirs.readers.items()
    }

    /// The model at each of its sizes, with the largest last. It is only itself, unless it has several.
    pub(crate) fn at_each_size(&self) -> Vec<Self> {
        if self.sizes.is_empty() {
            return vec![self.clone()];
        }
        let priced = |size: &AtSize| Self {
            program: Arc::clone(&size.program),
            annotation: Arc::clone(&size.annotation),
            sizes: Arc::default(),
            ..self.clone()
        };
        self.sizes.iter().map(priced).collect()
    }
}

/// What makes the cost under the mean times differ from the mean of the costs, if anything.
///
/// Throughput differs too, but rightly: in a stream of mixed sizes, it is a stage's mean load that holds the others up.
fn obstacle_to_means(problem: &Problem) -> Option<String> {
    if problem.goal.max_latency().is_some() {
        return Some(format!("`{}`", setting("max_latency")));
    } else if problem.goal.has_schedule() {
        return Some("makespan".into());
    }
    let spilling = problem.machine.devices.iter().find(|device| device.counts_activations && device.spill.is_some())?;
    Some(format!("{}, which spills its activations,", spilling.name))
}

/// A solution of the mean problem, with the costs that it has at one size.
pub(super) fn solution_at(problem: &Problem, solution: &Solution) -> Solution {
    let placement = placement_at(problem, &solution.placement);
    Solution { cost: problem.cost_of(&placement), placement, ..solution.clone() }
}

pub fn placement_at(problem: &Problem, placement: &Placement) -> Placement {
    let own = |(op, choice)| *choice_like(problem, op, choice).expect("the mean has only choices that all sizes have");
    Placement { choices: placement.choices.entries().map(own).collect(), ..placement.clone() }
}

impl Plan {
    /// Empty unless the plan is for several sizes.
    pub(crate) fn costs_by_size(&self) -> Vec<(&Dims, f64)> {
        let sizes = self.priced.sizes.iter();
        sizes.map(|size| (&size.dims, solution_at(&size.annotation.problem, &self.solution).cost)).collect()
    }
}

fn choice_like<'p>(problem: &'p Problem, op: OpIndex, choice: &Choice) -> Option<&'p Choice> {
    problem.choices[op].iter().find(|own| own.is_like(choice))
}

/// The largest is last.
fn mean_problem(problems: &[&Problem]) -> Problem {
    let mean_of = |value: &dyn Fn(&Problem) -> f64| {
        problems.iter().map(|problem| value(problem)).sum::<f64>() / problems.len() as f64
    };
    let mut mean = problems[problems.len() - 1].clone();
    // An op can go only where it runs at every size.
    let averaged = |op: OpIndex, choice: &Choice| {
        let all: Option<f64> = problems.iter().map(|problem| Some(choice_like(problem, op, choice)?.cost)).sum();
        Some(Choice { cost: all? / problems.len() as f64, ..*choice })
    };
    let common =
        |(op, choices): (OpIndex, &[Choice])| choices.iter().filter_map(|each| averaged(op, each)).collect::<Vec<_>>();
    mean.choices = mean.choices.entries().map(common).collect();
    mean.given = mean.given.and_then(|given| given.entries().map(|(op, choice)| averaged(op, choice)).collect());
    for id in mean.scopes.ids() {
        mean.scopes[id].frequency = mean_of(&|problem| problem.scopes[id].frequency);
    }
    for id in mean.tensors.ids() {
        let tensor = &mut mean.tensors[id];
        tensor.bytes = problems.iter().map(|problem| problem.tensors[id].bytes).fold(0.0, f64::max);
        tensor.stays = problems.iter().any(|problem| problem.tensors[id].stays);
        tensor.frequency = mean_of(&|problem| problem.tensors[id].frequency);
        if tensor.frequency > 0.0 {
            let moved = mean_of(&|problem| problem.tensors[id].frequency * problem.tensors[id].bytes);
            tensor.mean_bytes = Some(moved / tensor.frequency);
        }
    }
    mean.kernels = mean_kernels(problems);
    mean
}

/// Sizes may differ in what they fuse. A kernel that only some have loses less on average.
fn mean_kernels(problems: &[&Problem]) -> Vec<Kernel> {
    let mut kernels = BTreeMap::<(Vec<OpIndex>, DeviceId), Kernel>::new();
    for kernel in problems.iter().flat_map(|problem| &problem.kernels) {
        let parts = kernel.parts.iter().map(|&part| KernelPart { loss: 0.0, ..part }).collect();
        let key = (kernel.ops().collect(), kernel.device);
        let mean = kernels.entry(key).or_insert(Kernel { device: kernel.device, parts });
        for (mean, part) in mean.parts.iter_mut().zip(&kernel.parts) {
            mean.loss += part.loss / problems.len() as f64;
        }
    }
    kernels.into_values().collect()
}
