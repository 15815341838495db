//! The cheapest grouping of given choices.
//!
//! Where the subgraphs of only one target count, typed fusion is optimal. Several targets have to share one running
//! order, which is a shortest common supersequence problem, so that order is searched: each step of the search picks
//! the target that runs next, and lets it run all the ops that are ready.

use foldhash::HashMap;
use opplace_arena::{Id, IdVec};

use super::frontier::{Frontier, OpenNode};
use super::progress::Progress;
use crate::problem::{Choices, Device, Grouping, OpIndex, Placement, Problem, ScopeId, Target};

/// How many ops the search may visit before it settles for a bound.
const MAX_WORK: u64 = 20_000_000;
/// How many states [`each_grouping`] may visit, and how many ops in all of them. Each grouping is costed in full, so it
/// gets a tenth of the work.
const MAX_VISITED_STATES: usize = 4096;
const MAX_VISITED_OPS: usize = MAX_WORK as usize / 10;

pub(crate) struct Sequenced {
    /// It may break a cap, where no grouping that was tried keeps it.
    pub placement: Placement,
    /// No grouping's launches cost less. Infinite if none keeps the caps.
    pub least_launches: f64,
    pub work: u64,
}

/// Groups the ops so that their launches cost least. Groupings whose launches reach `cutoff` are of no interest.
pub(crate) fn sequence(problem: &Problem, choices: Choices, cutoff: f64) -> Sequenced {
    let placement = Placement::grouped(problem, choices);
    let launches = placement.launches(problem);
    let targets = counted_targets(problem, &placement);
    if targets.len() <= 1 {
        return Sequenced { placement, least_launches: launches, work: problem.op_count() as u64 };
    }
    Sequencer::new(problem, &placement.choices, targets).improve(placement, launches.min(cutoff))
}

/// Offers some choices in their cheapest grouping, and counts the work of finding that.
pub(crate) fn offer_in_sequence(problem: &Problem, choices: Choices, progress: &mut Progress) {
    let sequenced = sequence(problem, choices, f64::INFINITY);
    progress.work += sequenced.work;
    progress.offer(sequenced.placement);
}

/// Visits enough groupings that any other has at least as many subgraphs on every device as one of them. That is for
/// the goals that do not just add the launches up. Says whether it came to the end.
pub(crate) fn each_grouping(problem: &Problem, choices: Choices, mut visit: impl FnMut(Placement)) -> bool {
    let placement = Placement::grouped(problem, choices.clone());
    let targets = counted_targets(problem, &placement);
    visit(placement);
    if targets.len() <= 1 {
        return true;
    }
    let sequencer = Sequencer::new(problem, &choices, targets);
    let mut pending = vec![sequencer.start()];
    for _ in 0..MAX_VISITED_STATES.min(MAX_VISITED_OPS / problem.op_count()) {
        let Some(state) = pending.pop() else { break };
        match sequencer.ready_classes(&state) {
            Some((scope, classes)) => {
                for class in classes {
                    pending.push(sequencer.launch(&state, scope, class));
                }
            }
            None => visit(grouped_by(problem, choices.clone(), &state.turns)),
        }
    }
    pending.is_empty()
}

/// The targets in use whose subgraphs have a cost or a cap.
fn counted_targets(problem: &Problem, placement: &Placement) -> Vec<Target> {
    let is_counted = |&(device, _): &Target| problem.machine.devices[device].counts_subgraphs();
    let mut targets: Vec<Target> = placement.subgraphs.iter().map(|each| each.target).filter(is_counted).collect();
    targets.sort_unstable();
    targets.dedup();
    targets
}

fn grouped_by(problem: &Problem, choices: Choices, turns: &Turns) -> Placement {
    // Ops that cost nothing to launch stay apart here, each in its place, and are merged afterwards.
    let rank = |op: OpIndex| {
        let within_turn = if turns[op].is_multiple_of(2) { op.index() } else { 0 };
        turns[op] as usize * turns.len() + within_turn
    };
    Placement::from_grouping(problem, choices, Grouping::from_ranks(&problem.scope_of, rank))
}

/// When each op runs. An odd turn is one subgraph that counts, and an even turn is all that runs between two such.
type Turns = IdVec<OpIndex, u32>;
const NOT_YET: u32 = u32::MAX;

/// The start of a running order.
#[derive(Clone)]
struct State {
    turns: Turns,
    next_turn: u32,
    /// What the launches so far cost.
    cost: f64,
    /// The subgraphs so far of each class.
    counts: Vec<usize>,
}

struct Node {
    state: State,
    bound: f64,
}

impl OpenNode for Node {
    fn bound(&self) -> f64 {
        self.bound
    }

    /// The search goes depth first, since its work may run out and a grouping is worth more than a bound.
    fn depth(&self) -> usize {
        self.state.next_turn as usize
    }
}

/// All of a state that bears on how it can go on. Of two states that agree in this, only the cheaper matters.
#[derive(PartialEq, Eq, Hash)]
struct Outlook {
    is_left: Vec<bool>,
    /// The subgraphs so far of the classes that have a cap.
    capped_counts: Vec<usize>,
}

/// The rules by which a running order grows. A *class* is a counted target, by its place among `targets`.
struct Sequencer<'a> {
    problem: &'a Problem,
    targets: Vec<Target>,
    /// `None` for an op whose subgraph does not count.
    class_of: IdVec<OpIndex, Option<usize>>,
    /// For each class and op, the most subgraphs of that class that a path from the op on needs.
    ahead: Vec<IdVec<OpIndex, u32>>,
}

impl<'a> Sequencer<'a> {
    fn new(problem: &'a Problem, choices: &Choices, targets: Vec<Target>) -> Self {
        let class = |op: OpIndex| match problem.holder(op, choices) {
            Some(_) => None,
            None => targets.iter().position(|&target| target == choices[op].target()),
        };
        let class_of: IdVec<OpIndex, Option<usize>> = problem.ops().map(class).collect();
        let subgraphs_ahead = |class: usize| {
            let is_in = |op: OpIndex| class_of[op] == Some(class);
            let mut ahead: IdVec<OpIndex, u32> = problem.ops().map(|op| is_in(op).into()).collect();
            for op in problem.ops().rev() {
                for &before in &problem.predecessors[op] {
                    ahead[before] = ahead[before].max(ahead[op] + u32::from(is_in(before) && !is_in(op)));
                }
            }
            ahead
        };
        let ahead = (0..targets.len()).map(subgraphs_ahead).collect();
        Self { problem, targets, class_of, ahead }
    }

    fn device(&self, class: usize) -> &Device {
        &self.problem.machine.devices[self.targets[class].0]
    }

    /// Looks for a grouping of the placement's choices whose launches cost less than `best_cost`.
    fn improve(&self, placement: Placement, mut best_cost: f64) -> Sequenced {
        let mut best_turns = None;
        let mut work = 0;
        let mut cheapest: HashMap<Outlook, f64> = HashMap::default();
        // Each node is paid for in work, so the limit on that keeps the frontier small.
        let mut frontier = Frontier::new();
        frontier.push(self.node(self.start()));
        while work < MAX_WORK
            && let Some(Node { state, bound }) = frontier.pop()
        {
            if bound >= best_cost {
                continue;
            }
            let Some((scope, classes)) = self.ready_classes(&state) else {
                best_cost = state.cost;
                best_turns = Some(state.turns);
                continue;
            };
            for class in classes {
                let next = self.launch(&state, scope, class);
                // A launch and its outlook take three passes over the ops, and the bound one for each class.
                work += (self.problem.op_count() * (3 + self.targets.len())) as u64;
                let known = cheapest.entry(self.outlook(&next)).or_insert(f64::INFINITY);
                if next.cost < *known {
                    *known = next.cost;
                    frontier.push(self.node(next));
                }
            }
        }
        let placement = match best_turns {
            Some(turns) => grouped_by(self.problem, placement.choices, &turns),
            None => placement,
        };
        Sequenced { placement, least_launches: frontier.bound().min(best_cost), work }
    }

    fn start(&self) -> State {
        let mut start = State {
            turns: IdVec::filled(NOT_YET, self.problem.op_count()),
            next_turn: 0,
            cost: 0.0,
            counts: vec![0; self.targets.len()],
        };
        self.take_turn(&mut start, |op| self.class_of[op].is_none());
        start
    }

    fn node(&self, state: State) -> Node {
        Node { bound: self.bound(&state), state }
    }

    fn outlook(&self, state: &State) -> Outlook {
        let capped = (0..self.targets.len()).filter(|&class| self.device(class).max_subgraphs.is_some());
        Outlook {
            is_left: state.turns.iter().map(|&turn| turn == NOT_YET).collect(),
            capped_counts: capped.map(|class| state.counts[class]).collect(),
        }
    }

    fn is_ready(&self, state: &State, op: OpIndex) -> bool {
        state.turns[op] == NOT_YET && self.problem.predecessors[op].iter().all(|&before| state.turns[before] != NOT_YET)
    }

    /// Runs all the `wanted` ops that are ready, or that become so in the same turn.
    fn take_turn(&self, state: &mut State, wanted: impl Fn(OpIndex) -> bool) {
        for op in self.problem.ops() {
            if wanted(op) && self.is_ready(state, op) {
                state.turns[op] = state.next_turn;
            }
        }
        state.next_turn += 1;
    }

    /// The first scope that has ops left, and the classes that could run next in it. Scopes are independent, so they
    /// are finished one at a time. `None` once all ops have run.
    fn ready_classes(&self, state: &State) -> Option<(ScopeId, Vec<usize>)> {
        let ready = self.problem.ops().filter(|&op| self.is_ready(state, op));
        let scope = ready.clone().map(|op| self.problem.scope_of[op]).min()?;
        let mut classes: Vec<usize> =
            ready.filter(|&op| self.problem.scope_of[op] == scope).filter_map(|op| self.class_of[op]).collect();
        classes.sort_unstable();
        classes.dedup();
        Some((scope, classes))
    }

    /// The state after one more subgraph of a class. It takes all the ops that it can, which never hurts.
    fn launch(&self, state: &State, scope: ScopeId, class: usize) -> State {
        let mut next = state.clone();
        self.take_turn(&mut next, |op| self.class_of[op] == Some(class) && self.problem.scope_of[op] == scope);
        self.take_turn(&mut next, |op| self.class_of[op].is_none());
        next.cost += self.problem.scopes[scope].frequency * self.device(class).launch;
        next.counts[class] += 1;
        next
    }

    /// The cost so far, plus what each class would still need if it were the only one. Infinite if that breaks a cap.
    fn bound(&self, state: &State) -> f64 {
        let problem = self.problem;
        let mut cost = state.cost;
        let mut counts = problem.machine.per_device(0);
        for (class, &(device, _)) in self.targets.iter().enumerate() {
            let mut needed = IdVec::<ScopeId, u32>::filled(0, problem.scopes.len());
            for op in problem.ops().filter(|&op| state.turns[op] == NOT_YET) {
                let scope = problem.scope_of[op];
                needed[scope] = needed[scope].max(self.ahead[class][op]);
            }
            let runs = needed.entries().map(|(scope, &count)| f64::from(count) * problem.scopes[scope].frequency);
            cost += runs.map(|runs| runs * self.device(class).launch).sum::<f64>();
            counts[device] += state.counts[class] + needed.iter().sum::<u32>() as usize;
        }
        if problem.machine.breaks_a_cap(&counts) { f64::INFINITY } else { cost }
    }
}
