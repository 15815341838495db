//! What runtimes do: each op goes to the first accelerator that supports it, the groups with most ops stay under a
//! cap, and then ops go back to the host until the placement is legal.

use std::cmp::Reverse;

use opplace_arena::Lists;

use super::host_choice;
use crate::problem::{Choice, Choices, DeviceId, OpIndex, Placement, Problem};
use crate::solve::candidates::{Candidates, ties};

/// `None` if sending ops back to the host cannot make the placement legal.
pub(crate) fn greedy(problem: &Problem, candidates: &Candidates) -> Option<Placement> {
    let mut greedy = Greedy::new(problem, candidates);
    greedy.follow_holders();
    loop {
        let placement = Placement::grouped(problem, greedy.choices.clone());
        let has_moved = greedy.mend_ties() || greedy.mend_caps(&placement) || greedy.mend_memory();
        if !has_moved {
            let is_legal = greedy.parted_ops().is_empty() && problem.check_devices(&placement).is_ok();
            return if is_legal { Some(placement) } else { None };
        }
    }
}

/// The choices so far. Each `mend_` method says whether it moved anything.
struct Greedy<'a> {
    problem: &'a Problem,
    candidates: &'a Candidates,
    choices: Choices,
    ties: Vec<Vec<OpIndex>>,
    /// The tie that each op is in, if any, by its place among `ties`.
    tie_of: Lists<OpIndex, usize>,
}

impl<'a> Greedy<'a> {
    fn new(problem: &'a Problem, candidates: &'a Candidates) -> Self {
        let first_accelerator = |op: OpIndex| {
            let own = &candidates[op];
            *own.iter().find(|choice| choice.device != problem.machine.host).unwrap_or(&own[0])
        };
        let ties = ties(problem);
        let members = ties.iter().enumerate().flat_map(|(tie, ops)| ops.iter().map(move |&op| (op, tie)));
        let tie_of = Lists::from_pairs(problem.op_count(), members);
        Self { problem, candidates, choices: problem.ops().map(first_accelerator).collect(), ties, tie_of }
    }

    fn follow_holders(&mut self) {
        for op in self.problem.ops() {
            let Some(holder) = self.problem.holder(op, &self.choices) else { continue };
            let same = self.candidates[op].iter().find(|choice| choice.target() == self.choices[holder].target());
            self.choices[op] = *same.expect("a holder's candidates suit its whole body");
        }
    }

    /// Sends an op back to the host with the ops that are tied to it or hold it, unless one of them cannot go. Gives
    /// the ops that moved, each with the choice that it had.
    fn evict(&mut self, op: OpIndex) -> Vec<(OpIndex, Choice)> {
        let mut pending = vec![op];
        let mut moved = Vec::new();
        let mut seen_ties = Vec::new();
        while let Some(op) = pending.pop() {
            if self.choices[op].device == self.problem.machine.host {
                continue;
            }
            let Some(choice) = host_choice(self.problem, self.candidates, op) else {
                for (op, old) in moved {
                    self.choices[op] = old;
                }
                return Vec::new();
            };
            moved.push((op, self.choices[op]));
            self.choices[op] = choice;
            if let Some(parent) = self.problem.parent(op) {
                pending.push(parent);
            }
            for &tie in &self.tie_of[op] {
                if !seen_ties.contains(&tie) {
                    seen_ties.push(tie);
                    pending.extend(&self.ties[tie]);
                }
            }
        }
        moved
    }

    fn evict_all(&mut self, ops: &[OpIndex]) -> bool {
        let mut has_moved = false;
        for &op in ops {
            has_moved |= !self.evict(op).is_empty();
        }
        has_moved
    }

    /// The ops of the ties that are on several devices.
    fn parted_ops(&self) -> Vec<OpIndex> {
        let is_parted =
            |tie: &&Vec<OpIndex>| tie.iter().any(|&op| self.choices[op].device != self.choices[tie[0]].device);
        self.ties.iter().filter(is_parted).flatten().copied().collect()
    }

    fn mend_ties(&mut self) -> bool {
        self.evict_all(&self.parted_ops())
    }

    fn mend_caps(&mut self, placement: &Placement) -> bool {
        let mut has_moved = false;
        for (id, device) in self.problem.machine.devices.entries() {
            let Some(cap) = device.max_subgraphs else { continue };
            let members = placement.members();
            let mut groups: Vec<&[OpIndex]> =
                members.entries().map(|(_, ops)| ops).filter(|ops| placement.choices[ops[0]].device == id).collect();
            // The groups that cannot leave have to be among those that stay. After them come the largest.
            groups.sort_by_cached_key(|ops| {
                let can_leave = ops.iter().all(|&op| host_choice(self.problem, self.candidates, op).is_some());
                (can_leave, Reverse(ops.len()))
            });
            for group in groups.into_iter().skip(cap) {
                has_moved |= self.evict_all(group);
            }
        }
        has_moved
    }

    fn mend_memory(&mut self) -> bool {
        let mut has_moved = false;
        for (id, device) in self.problem.machine.devices.entries() {
            if let Some(memory) = device.hard_memory() {
                has_moved |= self.make_room(id, memory);
            }
        }
        has_moved
    }

    /// Evicts ops until the device's weights fit. The last ops leave first, which opens no gap in a subgraph.
    fn make_room(&mut self, device: DeviceId, memory: f64) -> bool {
        let problem = self.problem;
        let shared = problem.shared_weights.iter().enumerate();
        let reads = shared.flat_map(|(index, weight)| weight.readers.iter().map(move |&op| (op, index)));
        let shared_of = Lists::from_pairs(problem.op_count(), reads);
        let on_device = |readers: &[OpIndex]| readers.iter().filter(|&&op| self.choices[op].device == device).count();
        let mut readers_left: Vec<usize> = problem.shared_weights.iter().map(|each| on_device(&each.readers)).collect();

        let mut held = problem.memory_used(&self.choices)[device];
        let mut has_moved = false;
        for last in problem.ops().rev() {
            if held <= memory {
                break;
            }
            if self.choices[last].device != device {
                continue;
            }
            for (op, _) in self.evict(last).into_iter().filter(|(_, old)| old.device == device) {
                has_moved = true;
                held -= problem.own_weights[op];
                for &weight in &shared_of[op] {
                    readers_left[weight] -= 1;
                    if readers_left[weight] == 0 {
                        held -= problem.shared_weights[weight].bytes;
                    }
                }
            }
        }
        has_moved
    }
}
