//! Lays out a language model under its runtime's rules. `docs/internals/solvers.md` explains the method.

mod case;
mod filling;
#[cfg(test)]
mod tests;
mod ways;

use self::case::{Case, Path, Tables, Ways};
use self::filling::fill;
use self::ways::{Pricer, Way};
use super::candidates::Candidates;
use super::progress::Progress;
use super::{ROUNDING, TOLERANCE};
use crate::problem::{Offload, Placement, Problem};

/// The first pass over a case merges starts that differ by this share of its bound, and each later pass by so many
/// times less.
const FIRST_SLACK: f64 = 0.01;
const REFINEMENT: f64 = 8.0;
/// Until so much work is done, the search tries for the optimum itself.
const EXACT_WORK: u64 = 1_500_000;
/// How many prices of the host's memory are tried, where that is short.
const HOST_PRICES: usize = 8;
/// At the highest of those, so many bytes are worth more than any layout costs.
const DECISIVE_BYTES: f64 = 1.0;

/// Gives the name of its method.
pub(super) fn run(problem: &Problem, offload: &Offload, candidates: &Candidates, progress: &mut Progress) -> String {
    let pricer = Pricer::new(problem, offload, candidates);
    let all_ends = pricer.ends();
    let mut all_ways: Vec<Ways> = Vec::new();
    for ends in &all_ends {
        let mut scratch = ends.choices.clone();
        let mut of_layer = |layer| (0..pricer.line.len()).map(|core| pricer.ways(layer, core, &mut scratch)).collect();
        all_ways.push((0..offload.layers.len()).map(&mut of_layer).collect());
    }
    let mut cases = Vec::new();
    for (ends, ways) in all_ends.iter().zip(&all_ways) {
        for lent in sizes(ways, |way| way.lent) {
            let case = Case { pricer: &pricer, ends, ways, lent, host_buffer: f64::INFINITY, host_price: 0.0 };
            cases.push(Tables::new(case));
        }
    }
    // The likeliest cases go first, so that their answers rule the others out.
    cases.sort_by(|a, b| a.bound().total_cmp(&b.bound()));
    if progress.options().gap <= super::SearchOptions::default().gap {
        progress.exact_until = EXACT_WORK;
    }
    let mut bound = f64::INFINITY;
    for tables in &cases {
        bound = bound.min(search_case(tables, progress));
    }
    progress.raise_bound(bound);
    "filling the cards".into()
}

/// The distinct sizes of some buffer among all ways.
fn sizes(ways: &Ways, size: impl Fn(&Way) -> f64) -> Vec<f64> {
    let mut sizes: Vec<f64> = ways.iter().flatten().flatten().map(size).collect();
    sizes.sort_by(f64::total_cmp);
    sizes.dedup();
    sizes
}

/// Offers the best layout of a case, and gives a bound on it.
fn search_case(tables: &Tables, progress: &mut Progress) -> f64 {
    let case = tables.case;
    let machine = &case.pricer.problem.machine;
    let host = &machine.devices[machine.host];
    let of_ends = case.ends.shares[machine.host].buffer;
    let is_over = |memory: f64| tables.least_host_bytes() + of_ends > memory * (1.0 + ROUNDING);
    if host.spill.is_none() && host.memory.is_some_and(is_over) {
        return f64::INFINITY;
    }
    let (path, bound) = refine(tables, 0.0, progress);
    let (Some(path), Some(memory)) = (path, host.memory) else { return bound };
    let buffer = path.iter().map(|(_, way)| way.host.buffer).fold(of_ends, f64::max);
    if case.host_bytes(&path) + buffer <= memory || bound >= progress.cutoff() {
        return bound;
    }
    let mut least = f64::INFINITY;
    for host_buffer in sizes(case.ways, |way| way.host.buffer.max(of_ends)) {
        least = least.min(search_with_prices(Case { host_buffer, ..case }, memory - host_buffer, progress));
    }
    bound.max(least)
}

/// Meets the host's limit of `room` bytes by charging for them. Each price gives a bound, and some give layouts that
/// fit.
fn search_with_prices(case: Case, room: f64, progress: &mut Progress) -> f64 {
    let machine = &case.pricer.problem.machine;
    let spill = machine.devices[machine.host].spill;
    let dearest = dearest_cost(&Tables::new(case));
    let mut bound = 0.0;
    // The cost and the host's bytes of the latest layout that was over the limit, and of the latest within it.
    let mut over: Option<(f64, f64)> = None;
    let mut within: Option<(f64, f64)> = None;
    for round in 0..HOST_PRICES {
        let host_price = match (over, within) {
            _ if round == 0 => 0.0,
            // Where the two cost the same, a third may beat both.
            (Some(over), Some(within)) => ((within.0 - over.0) / (over.1 - within.1)).max(0.0),
            (Some(_), None) if round == 1 => f64::INFINITY,
            _ => break,
        };
        let decisive = dearest / DECISIVE_BYTES;
        let host_price = host_price.min(spill.map_or(decisive, |rate| 1.0 / rate));
        let tables = Tables::new(Case { host_price, ..case });
        let (path, own_bound) = if spill.is_none() && host_price == decisive {
            find_room(&tables, room, dearest, progress)
        } else {
            refine(&tables, host_price * room, progress)
        };
        // At a high price the two terms are so large that their rounding matters.
        bound = f64::max(bound, own_bound * (1.0 - ROUNDING) - host_price * room);
        let Some(path) = path.filter(|_| bound < progress.cutoff()) else { break };
        let bytes = case.host_bytes(&path);
        let placement = Placement::grouped(case.pricer.problem, case.choices(&path));
        let terms = placement.breakdown(case.pricer.problem);
        let found = Some((terms.compute + terms.transfer + terms.launch, bytes));
        if bytes > room { over = found } else { within = found }
    }
    if spill.is_none() && bound > dearest { f64::INFINITY } else { bound }
}

/// Makes ever finer passes at the decisive price, only until a layout fits the host or none can. Gives that layout, and
/// a bound.
fn find_room(tables: &Tables, room: f64, dearest: f64, progress: &mut Progress) -> (Option<Path>, f64) {
    // What costs more than this is over the limit by more than any rounding.
    let cutoff = (2.0 * dearest + tables.case.host_price * room) * (1.0 + 2.0 * ROUNDING);
    let mut bound = tables.bound();
    let mut share = FIRST_SLACK;
    while bound < cutoff {
        let slack = if share > TOLERANCE { share * cutoff } else { 0.0 };
        let Some(filled) = fill(tables, slack, cutoff, progress) else { break };
        bound = bound.max(filled.bound);
        if let Some((mut path, _)) = filled.best.filter(|(path, _)| tables.case.host_bytes(path) <= room) {
            offer(&tables.case, &mut path, progress);
            return (Some(path), bound);
        } else if slack == 0.0 {
            break;
        }
        share /= REFINEMENT;
    }
    (None, bound)
}

/// No layout of a case costs more, as long as the host does not spill.
fn dearest_cost(tables: &Tables) -> f64 {
    let ways = tables.case.ways.iter().map(|layer| layer.iter().flatten().map(|way| way.cost).fold(0.0, f64::max));
    let steps = tables
        .steps
        .iter()
        .map(|step| step.iter().flatten().copied().filter(|cost| cost.is_finite()).fold(0.0, f64::max));
    (tables.cost_of_ends() + ways.chain(steps).sum::<f64>()).max(f64::MIN_POSITIVE)
}

/// Makes ever finer passes, until the case has no layout left that is worth finding. Gives the best one, and a bound.
/// The costs of this case are `offset` above those of the problem.
fn refine(tables: &Tables, offset: f64, progress: &mut Progress) -> (Option<Path>, f64) {
    let mut bound = tables.bound();
    let mut best: Option<(Path, f64)> = None;
    let mut share = FIRST_SLACK;
    loop {
        let own_cutoff = best.as_ref().map_or(f64::INFINITY, |(_, cost)| progress.cutoff_for(*cost));
        let cutoff = own_cutoff.min(progress.cutoff() + offset);
        if bound >= cutoff {
            break;
        }
        let scale = best.as_ref().map_or(bound.abs(), |(_, cost)| *cost);
        let slack = if share > TOLERANCE { share * scale } else { 0.0 };
        let Some(filled) = fill(tables, slack, cutoff, progress) else { break };
        bound = bound.max(filled.bound);
        if let Some((mut path, cost)) = filled.best
            && best.as_ref().is_none_or(|(_, known)| cost < *known)
        {
            offer(&tables.case, &mut path, progress);
            best = Some((path, cost));
        }
        if slack == 0.0 {
            break;
        }
        share /= REFINEMENT;
    }
    (best.map(|(path, _)| path), bound)
}

fn offer(case: &Case, path: &mut Path, progress: &mut Progress) {
    tidy(case, path);
    let placement = Placement::grouped(case.pricer.problem, case.choices(path));
    // A layout that is better only by rounding does not displace the runtime's own.
    if case.pricer.problem.cost_of(&placement) < progress.cost() * (1.0 - ROUNDING) {
        progress.offer(placement);
    }
}

/// Lets layers that are alike swap their ways, so that the first on each card leave most to the host. A layout is then
/// shorter to write down.
fn tidy(case: &Case, path: &mut Path) {
    let own = |layer: usize, core: usize, like: &Way| {
        case.ways[layer][core].iter().copied().find(|way| way.moved == like.moved && !way.overflows)
    };
    for first in 0..path.len() {
        for second in first + 1..path.len() {
            let ((core, a), (other_core, b)) = (path[first], path[second]);
            if core != other_core || a.overflows || b.overflows || a.moved >= b.moved {
                continue;
            }
            let (Some(old_a), Some(old_b)) = (own(first, core, &a), own(second, core, &b)) else { continue };
            let (Some(new_a), Some(new_b)) = (own(first, core, &b), own(second, core, &a)) else { continue };
            let buffers = |x: &Way, y: &Way| {
                [x.card.buffer.max(y.card.buffer), x.host.buffer.max(y.host.buffer), x.lent.max(y.lent)]
            };
            if new_a.card.held + new_b.card.held == old_a.card.held + old_b.card.held
                && buffers(&new_a, &new_b) == buffers(&old_a, &old_b)
                && new_a.cost + new_b.cost <= (old_a.cost + old_b.cost) * (1.0 + ROUNDING)
            {
                (path[first].1, path[second].1) = (new_a, new_b);
            }
        }
    }
}
