//! The placements that people have without a solver.

use opplace_arena::Lists;

use super::candidates::{Candidates, ties};
use crate::problem::{Choice, Choices, OpIndex, Placement, Problem};

/// Every op on the host, in its own inference type where the host has that. It may still break the host's limits.
pub fn host_only(problem: &Problem, candidates: &Candidates) -> Option<Placement> {
    let choices: Option<Choices> =
        problem.ops().map(|op| Some(candidates[op][0]).filter(|first| first.device == problem.machine.host)).collect();
    Some(Placement::grouped(problem, choices?))
}

/// The placement that the input came with, unless its choices are illegal. It may still break a device's limits.
pub fn given(problem: &Problem) -> Option<Placement> {
    let choices = problem.given.as_ref()?;
    problem.check_choices(choices).ok()?;
    Some(Placement::grouped(problem, choices.clone()))
}

/// What runtimes do: each op goes to the first accelerator that supports it, the groups with most ops stay under a
/// cap, and then ops go back to the host until the placement is legal. `None` if it cannot be made so.
pub fn greedy(problem: &Problem, candidates: &Candidates) -> Option<Placement> {
    let host = problem.machine.host;
    let first_accelerator =
        |op| *candidates[op].iter().find(|choice| choice.device != host).unwrap_or(&candidates[op][0]);
    let ties = ties(problem);
    let tie_of = Lists::from_pairs(
        problem.op_count(),
        ties.iter().enumerate().flat_map(|(tie, ops)| ops.iter().map(move |&op| (op, tie))),
    );
    let mut state =
        Greedy { problem, candidates, choices: problem.ops().map(first_accelerator).collect(), ties: &ties, tie_of };
    state.follow_holders();
    loop {
        let placement = Placement::grouped(problem, state.choices.clone());
        if !(state.mend_ties() || state.mend_caps(&placement) || state.mend_memory()) {
            return (state.is_whole() && placement.launches(problem).is_finite()).then_some(placement);
        }
    }
}

struct Greedy<'a> {
    problem: &'a Problem,
    candidates: &'a Candidates,
    choices: Choices,
    ties: &'a [Vec<OpIndex>],
    tie_of: Lists<OpIndex, usize>,
}

/// Each `mend_` method says whether it moved anything.
impl Greedy<'_> {
    fn follow_holders(&mut self) {
        for op in self.problem.ops() {
            let Some(holder) = self.problem.holder(op, &self.choices) else { continue };
            let same = self.candidates[op].iter().find(|choice| choice.target() == self.choices[holder].target());
            self.choices[op] = *same.expect("a holder's candidates suit its whole body");
        }
    }

    fn host_choice(&self, op: OpIndex) -> Option<Choice> {
        Some(self.candidates[op][0]).filter(|first| first.device == self.problem.machine.host)
    }

    /// Sends an op back to the host with the ops that are tied to it or hold it, unless one of them cannot go.
    fn evict(&mut self, op: OpIndex) -> Vec<(OpIndex, Choice)> {
        let mut pending = vec![op];
        let mut moved = Vec::new();
        let mut seen_ties = Vec::new();
        while let Some(op) = pending.pop() {
            if self.choices[op].device == self.problem.machine.host {
                continue;
            }
            let Some(choice) = self.host_choice(op) else {
                for (op, old) in moved.drain(..) {
                    self.choices[op] = old;
                }
                break;
            };
            moved.push((op, std::mem::replace(&mut self.choices[op], choice)));
            pending.extend(self.problem.parent(op));
            for &tie in self.tie_of[op].iter().filter(|tie| !seen_ties.contains(*tie)).collect::<Vec<_>>() {
                seen_ties.push(tie);
                pending.extend(&self.ties[tie]);
            }
        }
        moved
    }

    fn evict_all(&mut self, ops: impl IntoIterator<Item = OpIndex>) -> bool {
        ops.into_iter().fold(false, |moved, op| !self.evict(op).is_empty() | moved)
    }

    fn is_split(&self, tie: &[OpIndex]) -> bool {
        tie.iter().any(|&op| self.choices[op].device != self.choices[tie[0]].device)
    }

    fn mend_ties(&mut self) -> bool {
        let split: Vec<OpIndex> = self.ties.iter().filter(|tie| self.is_split(tie)).flatten().copied().collect();
        self.evict_all(split)
    }

    fn mend_caps(&mut self, placement: &Placement) -> bool {
        let mut moved = false;
        for (id, device) in self.problem.machine.devices.entries() {
            let Some(cap) = device.max_subgraphs else { continue };
            let members = placement.members();
            let mut groups: Vec<&[OpIndex]> =
                members.entries().map(|(_, ops)| ops).filter(|ops| placement.choices[ops[0]].device == id).collect();
            // A group that cannot leave has to be among those that stay.
            groups.sort_by_cached_key(|ops| {
                (ops.iter().all(|&op| self.host_choice(op).is_some()), usize::MAX - ops.len())
            });
            moved |= self.evict_all(groups.into_iter().skip(cap).flatten().copied());
        }
        moved
    }

    /// The last ops leave first, which opens no gap in a subgraph.
    fn mend_memory(&mut self) -> bool {
        let problem = self.problem;
        let mut moved = false;
        for (id, device) in
            problem.machine.devices.entries().filter(|(_, device)| device.memory.is_some() && device.spill.is_none())
        {
            let mut held = problem.memory_used(&self.choices)[id];
            let shared = problem.shared_weights.iter().enumerate();
            let shared_of = Lists::from_pairs(
                problem.op_count(),
                shared.flat_map(|(index, weight)| weight.readers.iter().map(move |&op| (op, index))),
            );
            let on_device = |readers: &[OpIndex]| readers.iter().filter(|&&op| self.choices[op].device == id).count();
            let mut readers_left: Vec<usize> =
                problem.shared_weights.iter().map(|weight| on_device(&weight.readers)).collect();
            for op in problem.ops().rev() {
                if device.spill_cost(held).is_finite() || self.choices[op].device != id {
                    continue;
                }
                for (op, _) in self.evict(op).into_iter().filter(|(_, old)| old.device == id) {
                    moved = true;
                    held -= problem.own_weights[op];
                    for &weight in &shared_of[op] {
                        readers_left[weight] -= 1;
                        held -= if readers_left[weight] == 0 { problem.shared_weights[weight].bytes } else { 0.0 };
                    }
                }
            }
        }
        moved
    }

    fn is_whole(&self) -> bool {
        let held = self.problem.memory_used(&self.choices);
        let fits = self.problem.machine.devices.entries().all(|(id, device)| device.spill_cost(held[id]).is_finite());
        fits && !self.ties.iter().any(|tie| self.is_split(tie))
    }
}
