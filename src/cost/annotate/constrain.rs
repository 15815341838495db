//! Finds the ops and devices that pins and colocations name.

use opplace_arena::Id;
use opplace_solver::problem::{OpIndex, Pin};

use super::{Annotator, Tie};
use crate::cost::{Constraints, Named, OpNames};

impl Annotator<'_> {
    pub(super) fn constrain(&mut self, constraints: &Constraints) {
        if constraints.is_empty() {
            return;
        }
        let names = OpNames::new(self.out.ops.iter().map(|&op| self.module[op].name().as_str()).collect());
        for (position, rule) in constraints.pins.iter().enumerate() {
            let devices = self.faults.keep(rule.devices(&self.model.machine)).unwrap_or_default();
            for op in self.select(&names, &rule.ops) {
                self.out.problem.pins.push(Pin { op, devices: devices.clone() });
                self.out.pin_rules.push(position);
            }
        }
        for (position, colocation) in constraints.colocations.iter().enumerate() {
            let mut members: Vec<OpIndex> =
                colocation.members.iter().flat_map(|member| self.select(&names, member)).collect();
            members.sort_unstable();
            members.dedup();
            self.out.problem.colocations.push(members);
            self.out.ties.push(Tie::Colocation(position));
        }
    }

    fn select(&mut self, names: &OpNames, wanted: &Named) -> Vec<OpIndex> {
        if self.faults.is_full() {
            return Vec::new();
        }
        let selected = names.find(&wanted.pattern).map_err(|error| {
            let is_weight = self.out.folded.iter().any(|&op| wanted.pattern.matches(self.module[op].name()));
            let help = is_weight.then(|| "it is a weight, which lives with the ops that read it".to_owned());
            error.at(wanted.span.clone()).maybe_help(help)
        });
        self.faults.keep(selected).into_iter().flatten().map(OpIndex::new).collect()
    }
}
