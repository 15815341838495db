//! Finds a plan that is still legal once it is cut into pieces.
//!
//! Cutting can cost more than a solver sees. Gathering the ops that share state may part another device's subgraph in
//! two, and each piece holds its own copy of a weight that several read. So the plan is put in the order of its pieces
//! and verified again. If that breaks a device's limit, the search is repeated with less room there.

use std::sync::Arc;

use foldhash::HashSet;
use opplace_arena::IdVec;
use opplace_graph::source::{Diagnostic, Error, ErrorKind};
use opplace_solver::problem::{BrokenRule, DeviceId, OpIndex, Placement, Problem};
use opplace_solver::solve::{SearchOptions, Solution, Stop};

use super::order::Order;
use super::restrict::Whole;
use crate::cost::{show_bytes, show_time};
use crate::stages::Plan;

/// Each search rules out the answer of the one before, and one or two more are usual.
const MAX_SEARCHES: usize = 12;
/// Copies of weights up to this share of a memory are made room for. Larger ones are avoided, by having fewer pieces.
const SMALL_SHARE: f64 = 0.1;

/// A verified plan whose subgraphs run in the order of its pieces.
#[derive(Clone)]
pub struct Arranged {
    pub plan: Plan,
    /// The entry function's ops, piece by piece.
    pub groups: Vec<Vec<OpIndex>>,
}

/// `found` is the plan to start from: `best` itself, or that of its problem with some placements ruled out.
pub fn arrange(best: &Plan, mut found: Plan, whole: &Whole, search: &SearchOptions) -> Result<Arranged, Error> {
    let problem = best.problem();
    let mut narrowed = found.priced.clone();
    let wanted = problem.cost_of(found.placement());
    let mut searches = 1;
    loop {
        let order = Order::of(problem, found.placement(), whole);
        let plain = legal_placement(problem, &order, whole);
        if order.is_free() {
            let tidied = order.tidied();
            if let Ok(placement) = legal_placement(problem, &tidied, whole)
                && !plain.as_ref().is_ok_and(|plain| problem.cost_of(plain) < problem.cost_of(&placement))
                && let Ok(plan) = with_placement(best, placement, wanted)
            {
                return Ok(Arranged { plan, groups: tidied.pieces() });
            }
        }
        let broken = match plain {
            Ok(placement) => {
                return Ok(Arranged { plan: with_placement(best, placement, wanted)?, groups: order.pieces() });
            }
            Err(broken) => broken,
        };
        let narrowed_problem = &mut Arc::make_mut(&mut narrowed.annotation).problem;
        let is_mended = searches <= MAX_SEARCHES / 2 && drop_halves(narrowed_problem, found.placement(), whole, broken);
        if searches == MAX_SEARCHES || !is_mended && !lower_limit(narrowed_problem, found.placement(), broken) {
            return Err(no_fit(problem, broken));
        }
        found = narrowed.place(search).map_err(|_| no_fit(problem, broken))?;
        searches += 1;
    }
}

/// The placement for an order, if it is legal with each piece holding its own weights.
fn legal_placement(problem: &Problem, order: &Order, whole: &Whole) -> Result<Placement, BrokenRule> {
    let placement = order.placement()?;
    let used = placement.memory_needed(problem);
    let copied = copied_weights(problem, &placement, &order.pieces(), whole);
    for (device, limits) in problem.machine.devices.entries() {
        let held = used[device] + copied[device];
        if let Some(memory) = limits.memory
            && limits.spill.is_none()
            && copied[device] > 0.0
            && held > memory
        {
            return Err(BrokenRule::Memory { device, held, memory });
        }
    }
    Ok(placement)
}

/// For each device, the bytes of weights that its pieces hold beyond one copy of each.
fn copied_weights(
    problem: &Problem,
    placement: &Placement,
    groups: &[Vec<OpIndex>],
    whole: &Whole,
) -> IdVec<DeviceId, f64> {
    let mut piece_of = IdVec::<OpIndex, usize>::filled(0, problem.op_count());
    for (piece, group) in groups.iter().enumerate() {
        for &op in group.iter().flat_map(|&top| &whole.within[top]) {
            piece_of[op] = piece;
        }
    }
    let mut copied = problem.machine.per_device(0.0);
    for weight in &problem.shared_weights {
        let mut holders: Vec<(DeviceId, usize)> =
            weight.readers.iter().map(|&op| (placement.choices[op].device, piece_of[op])).collect();
        holders.sort_unstable();
        holders.dedup();
        for on_one_device in holders.chunk_by(|a, b| a.0 == b.0) {
            copied[on_one_device[0].0] += weight.bytes * (on_one_device.len() - 1) as f64;
        }
    }
    copied
}

/// Where gathering the state has parted a device's subgraphs and broken its cap, takes that device from the halves that
/// gain less by it: those before the state, or those after. False if that changes nothing.
fn drop_halves(problem: &mut Problem, placement: &Placement, whole: &Whole, broken: BrokenRule) -> bool {
    let BrokenRule::Cap { device, .. } = broken else { return false };
    let host = problem.machine.host;
    let mut before: Vec<OpIndex> = Vec::new();
    let mut after: Vec<OpIndex> = Vec::new();
    for (subgraph, members) in placement.members().entries() {
        let outermost = members.iter().filter(|&&op| problem.parent(op).is_none());
        let (later, earlier): (Vec<OpIndex>, Vec<OpIndex>) = outermost.partition(|&&op| whole.follows_state[op]);
        if placement.subgraphs[subgraph].target.0 == device && !earlier.is_empty() && !later.is_empty() {
            before.extend(earlier);
            after.extend(later);
        }
    }
    let gain = |ops: &[OpIndex]| -> f64 {
        let of_one = |op| {
            let is_bound =
                device == host || problem.pins.iter().any(|pin| pin.op == op && !pin.devices.contains(&host));
            let on_the_host = problem.least_cost(op, host).filter(|_| !is_bound);
            on_the_host.map_or(f64::INFINITY, |cost| cost - placement.choices[op].cost)
        };
        ops.iter().copied().map(of_one).sum()
    };
    let dropped = if gain(&before) <= gain(&after) { before } else { after };
    if dropped.is_empty() || gain(&dropped).is_infinite() {
        return false;
    }
    let dropped: HashSet<OpIndex> = dropped.into_iter().collect();
    problem.keep_choices(|op, choice| choice.device != device || !dropped.contains(&op));
    true
}

/// Lowers a device's limit so that a placement whose pieces break it is no longer legal. False if no limit would.
fn lower_limit(problem: &mut Problem, placement: &Placement, broken: BrokenRule) -> bool {
    let counts = placement.subgraph_counts(problem);
    match broken {
        BrokenRule::Cap { device, subgraphs, cap } => {
            problem.machine.devices[device].max_subgraphs = Some(counts[device].saturating_sub(subgraphs - cap));
        }
        BrokenRule::Memory { device, held, memory } => {
            let copied = held - placement.memory_needed(problem)[device];
            if copied <= SMALL_SHARE * memory {
                problem.machine.devices[device].memory = Some(memory - copied);
            } else {
                problem.machine.devices[device].max_subgraphs = Some(counts[device] / 2);
            }
        }
        _ => return false,
    }
    true
}

/// The plan for another placement of the same problem, verified from scratch. The bound still holds.
/// `wanted` is the cost of the plan before it was arranged.
fn with_placement(best: &Plan, placement: Placement, wanted: f64) -> Result<Plan, Error> {
    let old = best.placement();
    if placement.choices.iter().eq(old.choices.iter()) && placement.subgraph_of.iter().eq(old.subgraph_of.iter()) {
        return Ok(best.clone());
    }
    let cost = best.problem().cost_of(&placement);
    let is_dearer = cost > best.solution.cost;
    let lower_bound = best.solution.lower_bound.min(cost);
    let stop = if is_dearer { Stop::Finished } else { best.solution.stop };
    let solution = Solution { placement, cost, lower_bound, stop, ..Solution::clone(&best.solution) };
    let plan = best.with_solution(solution)?;
    if cost > wanted {
        return Ok(plan.with_note(
            "shared state has to be in one piece, and each piece holds its own weights; the bound leaves that out",
        ));
    }
    Ok(plan)
}

fn no_fit(problem: &Problem, broken: BrokenRule) -> Error {
    let name = |device: DeviceId| &problem.machine.devices[device].name;
    let cause = match broken {
        BrokenRule::Cap { device, subgraphs, cap } => format!(
            "with the ops that share state in one piece, {} has {subgraphs} subgraphs, and its `max_subgraphs` is {cap}",
            name(device)
        ),
        BrokenRule::Memory { device, held, memory } => format!(
            "each piece holds its own weights, so {} holds {}, and it has {} of `memory`",
            name(device),
            show_bytes(held),
            show_bytes(memory)
        ),
        BrokenRule::TooSlow { latency, limit } => format!(
            "with the ops that share state in one piece, it takes {}, over the limit of {}",
            show_time(latency),
            show_time(limit)
        ),
        _ => "the ops that share state cannot be gathered into one piece".to_owned(),
    };
    let error = Diagnostic::new(format!("no placement was found that is still legal as pieces: {cause}"));
    Error::new(ErrorKind::NoVerdict, vec![error])
}
