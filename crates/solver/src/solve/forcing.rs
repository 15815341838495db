//! What can be said at once about forcing any one op onto any one device.

use opplace_arena::{Id, IdVec, Lists};

use super::SearchOptions;
use super::candidates::Candidates;
use super::progress::Progress;
use super::search::{Forced, forced, only_first_twins, pooled, set_of, twin_sets};
use crate::problem::{Choice, Choices, DeviceId, OpIndex, Placement, Problem, Rates, WorkingSets, ties};

/// A tensor with more readers than this is not routed again for each of them, which would take quadratic time.
const MAX_READERS: usize = 200;

/// Bounds on what it costs to force each op onto each device.
pub struct Forcing {
    /// Every device, in sets of twins. Forcing an op onto any device of a set costs the same.
    pub twins: Vec<Vec<DeviceId>>,
    /// For each op and set, the least that a placement can cost with the op there. Infinite where it plainly cannot be.
    pub least: Lists<OpIndex, f64>,
    /// What some placement with the op there costs at the most. Infinite where none is known.
    pub most: Lists<OpIndex, f64>,
    /// The place among the sets of each device's own.
    pub set_of: IdVec<DeviceId, usize>,
}

/// One pass back over the tables of an elimination gives every op's answer. Limits make those answers lower bounds, and
/// the upper bounds then come from moving each op alone in `placement`. Under a goal that is no sum, or on a graph that
/// is too wide to eliminate, the lower bounds are zero.
pub fn forcing(problem: &Problem, placement: &Placement, options: &SearchOptions) -> Forcing {
    let candidates = Candidates::of(problem);
    let twins = match &candidates {
        // The cards of a language model differ by their places in the line.
        Some(candidates) if problem.offload.is_none() => twin_sets(problem, candidates),
        _ => problem.machine.devices.ids().map(|id| vec![id]).collect(),
    };
    let unknown: Lists<OpIndex, f64> = problem.ops().map(|_| twins.iter().map(|_| f64::INFINITY)).collect();
    let mut forcing = Forcing { least: unknown.clone(), most: unknown, set_of: set_of(&twins), twins };
    let Some(candidates) = candidates else { return forcing };

    let rates = problem.rates();
    let firsts = only_first_twins(&candidates, &forcing.twins);
    let mut bounds = None;
    if problem.goal.is_sum() && !options.is_over() {
        let pooled = rates.apply(pooled(problem, &firsts, &forcing.twins, 1.0));
        let options = SearchOptions { gap: 0.0, observer: options.observer.silent(), ..*options };
        bounds = forced(&pooled, &Candidates(pooled.choices.clone()), &mut Progress::new(&pooled, &options));
    }
    for op in problem.ops() {
        for (label, choice) in firsts[op].iter().enumerate() {
            let entry = &mut forcing.least[op][forcing.set_of[choice.device]];
            *entry = entry.min(bounds.as_ref().map_or(0.0, |bounds| bounds.least[op.index()][label]));
        }
    }
    if problem.goal.is_sum() && problem.goal.max_latency().is_none() && problem.offload.is_none() {
        if !problem.machine.has_limits() && matches!(bounds, Some(Forced { is_exact: true, .. })) {
            forcing.most = forcing.least.clone();
        } else {
            let scaled = rates.apply(problem.with_choices(firsts.0));
            LoneMoves::new(&scaled, placement, &rates).cost_each(&mut forcing);
        }
    }
    forcing
}

/// Moves one op of a placement into a subgraph of its own, and leaves all others as they are.
struct LoneMoves<'a> {
    /// Its choices are those on the first of each set of twins.
    problem: &'a Problem,
    placement: Placement,
    working_sets: WorkingSets,
    /// For each device, what counts against its memory, and its subgraphs.
    held: IdVec<DeviceId, f64>,
    subgraphs: IdVec<DeviceId, usize>,
}

impl<'a> LoneMoves<'a> {
    fn new(problem: &'a Problem, placement: &Placement, rates: &Rates) -> Self {
        let mut placement = placement.clone();
        for choice in placement.choices.iter_mut() {
            choice.cost *= rates.devices[choice.device];
        }
        Self {
            problem,
            working_sets: WorkingSets::new(problem),
            held: placement.memory_needed(problem),
            subgraphs: placement.subgraph_counts(problem),
            placement,
        }
    }

    fn cost_each(&self, forcing: &mut Forcing) {
        let problem = self.problem;
        let cost = problem.cost_of(&self.placement);
        let weights = problem.weights_read();
        let mut is_bound = IdVec::<OpIndex, bool>::filled(false, problem.op_count());
        let nested = problem.ops().filter_map(|op| Some([op, problem.parent(op)?])).flatten();
        let fused = problem.kernels.iter().flat_map(|kernel| kernel.ops());
        for op in ties(problem).into_iter().flatten().chain(nested).chain(fused) {
            is_bound[op] = true;
        }
        let mut choices = self.placement.choices.clone();
        let emptiest =
            |twins: &Vec<DeviceId>| twins.iter().copied().min_by(|&a, &b| self.held[a].total_cmp(&self.held[b]));
        let emptiest: Vec<DeviceId> = forcing.twins.iter().filter_map(emptiest).collect();
        for (op, choice) in problem.choices.pairs() {
            let set = forcing.set_of[choice.device];
            let choice = Choice { device: emptiest[set], ..*choice };
            let is_quick = self.working_sets.0[op].iter().all(|&id| problem.readers[id].len() <= MAX_READERS);
            if !is_bound[op]
                && is_quick
                && choice.device != choices[op].device
                && self.has_room(op, &choice, weights[op])
            {
                let entry = &mut forcing.most[op][set];
                *entry = entry.min(cost + self.change(op, choice, &mut choices));
            }
        }
    }

    fn has_room(&self, op: OpIndex, choice: &Choice, weights: f64) -> bool {
        let devices = &self.problem.machine.devices;
        let from = self.placement.choices[op].device;
        let mut needed = self.held[choice.device] + weights;
        if devices[choice.device].counts_activations {
            needed += self.problem.bytes_within(op, choice);
            needed += self.working_sets.0[op].iter().map(|&id| self.problem.tensors[id].largest_bytes()).sum::<f64>();
        }
        devices[choice.device].spill_cost(needed) == 0.0
            && [from, choice.device].iter().all(|&id| !devices[id].is_over_cap(self.subgraphs[id] + 1))
    }

    /// The most that the move adds. The op's old subgraph may have to be cut in two.
    fn change(&self, op: OpIndex, choice: Choice, choices: &mut Choices) -> f64 {
        let problem = self.problem;
        let own_cost = |choices: &Choices| {
            let mut cost = choices[op].cost;
            for &id in &self.working_sets.0[op] {
                let (source, targets) = problem.sites(id, choices);
                cost += problem.route_cost(&problem.tensors[id], source, &targets);
            }
            cost
        };
        let before = own_cost(choices);
        let old = std::mem::replace(&mut choices[op], choice);
        let after = own_cost(choices);
        choices[op] = old;
        let launches = problem.machine.devices[old.device].launch + problem.machine.devices[choice.device].launch;
        after - before + launches * problem.frequency(op)
    }
}
