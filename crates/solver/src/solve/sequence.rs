//! The cheapest grouping of given choices.
//!
//! Where the subgraphs of only one target count, typed fusion is optimal. Several targets have to share one running
//! order, which is a shortest common supersequence problem, so that order is searched.

use foldhash::HashMap;
use opplace_arena::{Id, IdVec};

use crate::problem::{Choices, Grouping, OpIndex, Placement, Problem, ScopeId, Target};

/// How many ops the search may visit before it settles for a bound.
const MAX_WORK: u64 = 20_000_000;

pub struct Sequenced {
    /// It may break a cap, where no grouping that was tried keeps it.
    pub placement: Placement,
    /// No grouping's launches cost less. Infinite if none keeps the caps.
    pub least_launches: f64,
    pub work: u64,
}

/// `cutoff` is a cost of launches that is of no interest.
pub fn sequence(problem: &Problem, choices: Choices, cutoff: f64) -> Sequenced {
    let placement = Placement::grouped(problem, choices);
    let launches = placement.launches(problem);
    let size = problem.op_count() as u64;
    let targets = counted_targets(problem, &placement);
    if targets.len() <= 1 {
        return Sequenced { placement, least_launches: launches, work: size };
    }
    let mut search = Search::new(problem, &placement.choices, targets, launches.min(cutoff));
    let least_launches = search.run();
    let best = search.best_steps;
    let work = search.work;
    let placement = best.map(|steps| grouped_by(problem, placement.choices.clone(), &steps)).unwrap_or(placement);
    Sequenced { placement, least_launches, work }
}

/// Visits groupings among which each device's counts are the least that they can be together, for the objectives that
/// do not just add the launches up. Says whether it came to the end.
pub fn each_grouping(problem: &Problem, choices: Choices, mut visit: impl FnMut(Placement)) -> bool {
    const MAX_STATES: usize = 4096;
    let placement = Placement::grouped(problem, choices.clone());
    let targets = counted_targets(problem, &placement);
    visit(placement);
    if targets.len() <= 1 {
        return true;
    }
    let search = Search::new(problem, &choices, targets, f64::INFINITY);
    let mut pending = vec![search.start()];
    for _ in 0..MAX_STATES.min(MAX_WORK as usize / 10 / problem.op_count()) {
        let Some(state) = pending.pop() else { break };
        match search.next_classes(&state) {
            Some((scope, classes)) => {
                pending.extend(classes.into_iter().map(|class| search.launch(&state, scope, class)))
            }
            None => visit(grouped_by(problem, choices.clone(), &state.steps)),
        }
    }
    pending.is_empty()
}

fn counted_targets(problem: &Problem, placement: &Placement) -> Vec<Target> {
    let counted = |target: &Target| problem.machine.devices[target.0].counts_subgraphs();
    let mut targets: Vec<Target> = placement.subgraphs.iter().map(|subgraph| subgraph.target).filter(counted).collect();
    targets.sort_unstable();
    targets.dedup();
    targets
}

fn grouped_by(problem: &Problem, choices: Choices, steps: &Steps) -> Placement {
    // Ops that cost nothing to launch stay apart here, each in its place, and are merged afterwards.
    let rank =
        |op: OpIndex| steps[op] as usize * steps.len() + if steps[op].is_multiple_of(2) { op.index() } else { 0 };
    Placement::from_grouping(problem, choices, Grouping::from_ranks(&problem.scope_of, rank))
}

/// When each op runs: at an odd step in a subgraph that counts, and at an even one between two such.
type Steps = IdVec<OpIndex, u32>;
const NOT_YET: u32 = u32::MAX;

#[derive(Clone)]
struct State {
    steps: Steps,
    step: u32,
    cost: f64,
    /// The subgraphs so far of each target.
    counts: Vec<usize>,
}

struct Search<'a> {
    problem: &'a Problem,
    targets: Vec<Target>,
    /// Each op's place among `targets`, if its subgraph counts.
    class: IdVec<OpIndex, Option<usize>>,
    /// For each target, the most times that a path from each op on is in that target afresh.
    ahead: Vec<IdVec<OpIndex, u32>>,
    best_cost: f64,
    best_steps: Option<Steps>,
    work: u64,
}

impl<'a> Search<'a> {
    fn new(problem: &'a Problem, choices: &Choices, targets: Vec<Target>, best_cost: f64) -> Self {
        let class_of = |op| {
            targets
                .iter()
                .position(|&target| target == choices[op].target())
                .filter(|_| problem.holder(op, choices).is_none())
        };
        let class: IdVec<OpIndex, Option<usize>> = problem.ops().map(class_of).collect();
        let runs_ahead = |target: usize| {
            let is_in = |op: OpIndex| class[op] == Some(target);
            let mut ahead: IdVec<OpIndex, u32> = problem.ops().map(|op| is_in(op).into()).collect();
            for op in problem.ops().rev() {
                for &before in &problem.predecessors[op] {
                    ahead[before] = ahead[before].max(ahead[op] + u32::from(is_in(before) && !is_in(op)));
                }
            }
            ahead
        };
        Self {
            problem,
            ahead: (0..targets.len()).map(runs_ahead).collect(),
            targets,
            class,
            best_cost,
            best_steps: None,
            work: 0,
        }
    }

    fn start(&self) -> State {
        let mut start = State {
            steps: IdVec::filled(NOT_YET, self.class.len()),
            step: 0,
            cost: 0.0,
            counts: vec![0; self.targets.len()],
        };
        self.run_ready(&mut start, |op| self.class[op].is_none());
        start
    }

    /// Depth first, cheapest first. Gives a bound on the launches.
    fn run(&mut self) -> f64 {
        let start = self.start();
        let mut pending = vec![(self.bound(&start), start)];
        let mut seen: HashMap<(Vec<bool>, Vec<usize>), f64> = HashMap::default();
        while self.work < MAX_WORK
            && let Some((bound, state)) = pending.pop()
        {
            if bound >= self.best_cost {
                continue;
            }
            let Some((scope, classes)) = self.next_classes(&state) else {
                self.best_cost = state.cost;
                self.best_steps = Some(state.steps);
                continue;
            };
            let siblings = pending.len();
            for class in classes {
                let next = self.launch(&state, scope, class);
                self.work += (self.class.len() * (3 + self.targets.len())) as u64;
                let is_capped =
                    |class: usize| self.problem.machine.devices[self.targets[class].0].max_subgraphs.is_some();
                let capped =
                    next.counts.iter().enumerate().filter(|&(class, _)| is_capped(class)).map(|(_, &count)| count);
                let cheapest = seen
                    .entry((next.steps.iter().map(|&step| step == NOT_YET).collect(), capped.collect()))
                    .or_insert(f64::INFINITY);
                if next.cost < *cheapest {
                    *cheapest = next.cost;
                    pending.push((self.bound(&next), next));
                }
            }
            pending[siblings..].sort_by(|a, b| b.0.total_cmp(&a.0));
        }
        pending.iter().map(|(bound, _)| *bound).fold(self.best_cost, f64::min)
    }

    fn is_ready(&self, state: &State, op: OpIndex) -> bool {
        state.steps[op] == NOT_YET && self.problem.predecessors[op].iter().all(|&before| state.steps[before] != NOT_YET)
    }

    fn run_ready(&self, state: &mut State, wanted: impl Fn(OpIndex) -> bool) {
        for op in self.problem.ops() {
            if wanted(op) && self.is_ready(state, op) {
                state.steps[op] = state.step;
            }
        }
        state.step += 1;
    }

    /// Scopes are independent, so they are finished one at a time.
    fn next_classes(&self, state: &State) -> Option<(ScopeId, Vec<usize>)> {
        let ready = self.problem.ops().filter(|&op| self.is_ready(state, op));
        let scope = ready.clone().map(|op| self.problem.scope_of[op]).min()?;
        let mut classes: Vec<usize> =
            ready.filter(|&op| self.problem.scope_of[op] == scope).filter_map(|op| self.class[op]).collect();
        classes.sort_unstable();
        classes.dedup();
        Some((scope, classes))
    }

    /// Running all that is ready never hurts.
    fn launch(&self, state: &State, scope: ScopeId, class: usize) -> State {
        let mut next = state.clone();
        self.run_ready(&mut next, |op| self.class[op] == Some(class) && self.problem.scope_of[op] == scope);
        self.run_ready(&mut next, |op| self.class[op].is_none());
        next.cost += self.problem.scopes[scope].frequency * self.problem.machine.devices[self.targets[class].0].launch;
        next.counts[class] += 1;
        next
    }

    /// The cost so far, and what each target would still need on its own.
    fn bound(&self, state: &State) -> f64 {
        let devices = &self.problem.machine.devices;
        let mut cost = state.cost;
        let mut counts = self.problem.machine.per_device(0);
        for (class, &(device, _)) in self.targets.iter().enumerate() {
            let mut needed = IdVec::<ScopeId, u32>::filled(0, self.problem.scopes.len());
            for op in self.problem.ops().filter(|&op| state.steps[op] == NOT_YET) {
                needed[self.problem.scope_of[op]] = needed[self.problem.scope_of[op]].max(self.ahead[class][op]);
            }
            cost += needed
                .entries()
                .map(|(scope, &runs)| f64::from(runs) * self.problem.scopes[scope].frequency * devices[device].launch)
                .sum::<f64>();
            counts[device] += state.counts[class] + needed.iter().sum::<u32>() as usize;
        }
        if devices.entries().any(|(id, device)| device.max_subgraphs.is_some_and(|cap| counts[id] > cap)) {
            f64::INFINITY
        } else {
            cost
        }
    }
}
