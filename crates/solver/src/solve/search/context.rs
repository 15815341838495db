//! What all nodes of a search share, and the true cost of choices that the relaxation proposes.

use super::limits::{Limits, Usage};
use crate::problem::{Breakdown, Choices, OpIndex, Problem, ties};
use crate::solve::candidates::Candidates;
use crate::solve::progress::Progress;
use crate::solve::sequence::sequence;

/// The ceiling is this many times the dearest that a placement could be, plus one, to stay clear of rounding and of
/// zero.
const CEILING_MARGIN: f64 = 1.01;
/// A message has a value for every few entries, each of two nodes has its own, and regrets double them.
const BYTES_PER_ENTRY: usize = 12;

pub(crate) struct Context<'a> {
    pub problem: &'a Problem,
    pub ties: Vec<Vec<OpIndex>>,
    pub limits: Limits<'a>,
    /// No legal placement costs this much, so a bound that reaches it proves that there is none.
    pub ceiling: f64,
    /// The most entries that an elimination has the memory for.
    pub max_entries: u64,
}

impl<'a> Context<'a> {
    pub(crate) fn new(problem: &'a Problem, candidates: &Candidates, progress: &Progress) -> Self {
        Self {
            problem,
            ties: ties(problem),
            limits: Limits::new(problem, candidates),
            ceiling: ceiling(problem, candidates),
            max_entries: (progress.room() / BYTES_PER_ENTRY) as u64,
        }
    }

    /// Whatever cannot cost less than this needs no closer look.
    pub(crate) fn cutoff(&self, progress: &Progress) -> f64 {
        progress.cutoff().min(self.ceiling)
    }

    /// What choices cost without the limits. Infinite if they break a tie, or leave an op's body behind.
    pub(crate) fn unlimited_cost(&self, choices: &Choices) -> f64 {
        let problem = self.problem;
        if problem.parted_colocation(choices).is_some() || problem.torn_op(choices).is_some() {
            return f64::INFINITY;
        }
        Breakdown::without_limits(problem, choices).total()
    }

    /// Offers the best placement with these choices. Gives a lower bound on its cost.
    pub(crate) fn try_choices(&self, choices: &Choices, progress: &mut Progress) -> f64 {
        self.try_costed(choices, self.unlimited_cost(choices), progress)
    }

    /// Like [`Self::try_choices`], for choices whose [cost without limits](Self::unlimited_cost) is known.
    pub(crate) fn try_costed(&self, choices: &Choices, unlimited_cost: f64, progress: &mut Progress) -> f64 {
        let Usage { launches, used } = self.limits.usage(choices);
        let cost = unlimited_cost + self.limits.penalty(&used);
        if cost + launches >= progress.cost() {
            return cost + launches;
        }
        let sequenced = sequence(self.problem, choices.clone(), progress.cost() - cost);
        progress.work += sequenced.work;
        let total = cost + sequenced.placement.launches(self.problem);
        progress.offer_costed(sequenced.placement, total);
        cost + sequenced.least_launches.max(launches)
    }
}

/// Every op at its dearest, unfused and in a subgraph of its own, every read over the worst link, and every byte
/// spilled.
fn ceiling(problem: &Problem, candidates: &Candidates) -> f64 {
    fn most(values: impl Iterator<Item = f64>) -> f64 {
        values.fold(0.0, f64::max)
    }
    let machine = &problem.machine;
    let devices = problem.machine.devices.iter();
    let launch = most(devices.clone().map(|device| device.launch));
    let convert = most(devices.clone().map(|device| device.convert));
    let latency = most(machine.links().map(|(.., link)| link.latency));
    let per_byte = most(machine.links().map(|(.., link)| link.bandwidth.recip()));
    let spill_per_byte = devices.filter_map(|device| device.spill).map(f64::recip).sum::<f64>();
    let frequency = most(problem.scopes.iter().map(|scope| scope.frequency));
    let ops =
        problem.ops().map(|op| most(candidates[op].iter().map(|choice| choice.cost)) + problem.frequency(op) * launch);
    let tensors = problem.tensors.entries().map(|(id, tensor)| {
        let step = latency + tensor.bytes * per_byte + tensor.conversion.map_or(0.0, |each| each.elements) * convert;
        // There is a step for each reader, one to reach the host, and one to restore the tensor.
        frequency * step * (problem.readers[id].len() + 2) as f64 + tensor.largest_bytes() * spill_per_byte
    });
    let weights = problem.own_weights.iter().copied().chain(problem.shared_weights.iter().map(|weight| weight.bytes));
    let losses = problem.kernels.iter().flat_map(|kernel| &kernel.parts).map(|part| part.loss);
    1.0 + CEILING_MARGIN
        * ops.chain(losses).chain(tensors).chain(weights.map(|bytes| bytes * spill_per_byte)).sum::<f64>()
}
