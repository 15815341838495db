//! Energy is latency at other rates, so the same solvers prove it. A limit on latency is replaced by a price on time,
//! and branch and bound closes what that leaves open.

use std::collections::BTreeMap;

use ordered_float::OrderedFloat;

use super::candidates::{Candidates, ties};
use super::part::cheapest;
use super::progress::Progress;
use super::sequence::each_grouping;
use super::{Options, TOLERANCE};
use crate::problem::{Placement, Problem, Rates};

/// A placement, with what it takes of both.
#[derive(Clone)]
pub struct Point {
    pub latency: f64,
    pub energy: f64,
    pub placement: Placement,
}

/// Also gives the least that any of `candidates` can cost, at so much for a microjoule and so much for a microsecond.
fn best_at(
    problem: &Problem,
    candidates: &Candidates,
    [energy, time]: [f64; 2],
    progress: &mut Progress,
) -> (Option<Point>, f64) {
    let options = progress.options_for_part(progress.allowance(0.1));
    let part = cheapest(problem, candidates, &Rates::blend(&problem.machine, energy, time), &options, progress);
    let point = part.placement.map(|placement| Point {
        latency: placement.breakdown(problem).total(),
        energy: Rates::power(&problem.machine).breakdown(problem, &placement).total(),
        placement,
    });
    (point, part.bound)
}

/// The price of time at which two points cost the same.
fn price_between(fast: &Point, frugal: &Point) -> f64 {
    ((fast.energy - frugal.energy) / (frugal.latency - fast.latency)).max(0.0)
}

fn is_below(point: &Point, other: &Point, price: f64) -> bool {
    point.energy + price * point.latency < (other.energy + price * other.latency) * (1.0 - TOLERANCE)
}

pub fn run(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> String {
    let Some(limit) = problem.goal.max_latency() else {
        let part = cheapest(problem, candidates, &Rates::power(&problem.machine), progress.options(), progress);
        if let Some(placement) = part.placement {
            progress.offer(placement);
        }
        progress.raise_bound(part.bound);
        return part.method;
    };
    progress.exact_until = if problem.op_count() <= 100 { progress.allowance(0.03) } else { 0 };
    let search = Search { problem, limit: limit * (1.0 + TOLERANCE) };
    let mut floor = f64::INFINITY;
    let root = Node { candidates: candidates.clone(), bound: 0.0, fast: None, frugal: None };
    let mut open = BTreeMap::from([((OrderedFloat(0.0), 0), root)]);
    let mut created = 0;
    // The open nodes end the search before they pass about a gigabyte.
    let max_open = 10_000_000 / problem.op_count().max(1);
    while !progress.is_settled()
        && open.len() <= max_open
        && let Some((_, mut node)) = open.pop_first()
    {
        let children = search.explore(&mut node, progress);
        floor = floor.min(if children.is_empty() { node.bound } else { f64::INFINITY });
        for child in children {
            created -= 1;
            open.insert((child.bound.into(), created), child);
        }
        progress.raise_bound(open.first_key_value().map_or(floor, |(_, node)| node.bound.min(floor)));
    }
    format!("a price on time{}", if created < 0 { ", branch and bound" } else { "" })
}

struct Node {
    candidates: Candidates,
    bound: f64,
    /// The best placements known among the candidates, within the limit and over it.
    fast: Option<Point>,
    frugal: Option<Point>,
}

struct Search<'a> {
    problem: &'a Problem,
    limit: f64,
}

impl Search<'_> {
    /// Raises the node's bound, and gives its children unless that closes it.
    fn explore(&self, node: &mut Node, progress: &mut Progress) -> Vec<Node> {
        if node.frugal.is_none() {
            self.probe(node, [1.0, 0.0], progress);
        }
        if node.fast.is_none() && node.bound < progress.cutoff() {
            self.probe(node, [0.0, 1.0], progress);
        }
        while node.bound < progress.cutoff()
            && progress.limit().is_none()
            && let (Some(fast), Some(frugal)) = (&node.fast, &node.frugal)
        {
            if !self.probe(node, [1.0, price_between(fast, frugal)], progress) {
                break;
            }
        }
        if node.bound < progress.cutoff() { self.branch(node, progress) } else { Vec::new() }
    }

    /// Says whether these rates gave a new point.
    fn probe(&self, node: &mut Node, rates @ [energy, time]: [f64; 2], progress: &mut Progress) -> bool {
        let (point, least) = best_at(self.problem, &node.candidates, rates, progress);
        let excess = least - time * self.limit;
        node.bound = node.bound.max(if energy == 0.0 && excess > 0.0 { f64::INFINITY } else { excess });
        let Some(point) = point else { return false };
        progress.offer(point.placement.clone());
        let side = if point.latency <= self.limit { &mut node.fast } else { &mut node.frugal };
        let is_new = side.as_ref().is_none_or(|old| energy > 0.0 && is_below(&point, old, time));
        is_new.then(|| *side = Some(point)).is_some()
    }

    fn branch(&self, node: &mut Node, progress: &mut Progress) -> Vec<Node> {
        let problem = self.problem;
        let candidates = &node.candidates;
        let [fast, frugal] =
            [&node.fast, &node.frugal].map(|point| point.as_ref().map(|point| &point.placement.choices));
        let differing: Vec<_> =
            problem.ops().filter(|&op| fast.zip(frugal).is_some_and(|(a, b)| a[op] != b[op])).collect();
        let middle = differing.get(differing.len() / 2).copied();
        let Some(op) = middle.or_else(|| problem.ops().find(|&op| candidates[op].len() > 1)) else {
            // Only the grouping is left to choose.
            let choices = problem.ops().map(|op| candidates[op][0]).collect();
            if each_grouping(problem, choices, |placement| progress.offer(placement)) {
                node.bound = node.bound.max(progress.cost());
            }
            return Vec::new();
        };
        let taken = fast.map_or(candidates[op][0], |choices| choices[op]);
        let ties = ties(problem);
        let child = |takes: bool| {
            let candidates = candidates
                .retain(|each, _, choice| each != op || (*choice == taken) == takes)
                .consistent(problem, &ties)?;
            let [fast, frugal] = [&node.fast, &node.frugal]
                .map(|point| point.as_ref().filter(|point| (point.placement.choices[op] == taken) == takes).cloned());
            Some(Node { candidates, bound: node.bound, fast, frugal })
        };
        let children: Vec<Node> = [false, true].into_iter().filter_map(child).collect();
        node.bound = f64::INFINITY;
        children
    }
}

/// The placements that are best at some price of time, fastest first. Also says whether those are all of them.
pub fn trade_off(problem: &Problem, options: &Options) -> (Vec<Point>, bool) {
    const MAX_POINTS: usize = 64;
    let Some(candidates) = Candidates::of(problem) else { return (Vec::new(), true) };
    let mut progress = Progress::new(problem, options);
    let mut is_proved = true;
    let mut probe = |rates @ [energy, time]: [f64; 2], progress: &mut Progress| {
        let (point, least) = best_at(problem, &candidates, rates, progress);
        is_proved &= point.as_ref().is_some_and(|point| {
            least >= (energy * point.energy + time * point.latency) * (1.0 - options.gap - TOLERANCE)
        });
        point
    };
    let mut points: Vec<Point> =
        [[0.0, 1.0], [1.0, 0.0]].into_iter().filter_map(|rates| probe(rates, &mut progress)).collect();
    // The widest stretch goes first, so that a curve that is cut short is still even.
    let mut stretches = if points.len() == 2 { vec![(0, 1)] } else { Vec::new() };
    while points.len() < MAX_POINTS
        && progress.limit().is_none()
        && let Some((fast, frugal)) = stretches.pop()
    {
        let price = price_between(&points[fast], &points[frugal]);
        if price > 0.0
            && price.is_finite()
            && let Some(point) =
                probe([1.0, price], &mut progress).filter(|point| is_below(point, &points[fast], price))
        {
            stretches.extend([(fast, points.len()), (points.len(), frugal)]);
            points.push(point);
            stretches.sort_by_key(|&(a, b)| {
                OrderedFloat((points[b].latency - points[a].latency) * (points[a].energy - points[b].energy))
            });
        }
    }
    points.sort_by_key(|point| [point.latency, point.energy].map(OrderedFloat));
    points.dedup_by(|slower, faster| !is_below(slower, faster, 0.0));
    (points, is_proved && stretches.is_empty())
}
