//! Finds the ops and devices that pins and colocations name.

use super::{Annotator, Tie};
use crate::arena::Id;
use crate::cost::{Constraints, Named, OpNames, devices_named};
use crate::problem::{OpIndex, Pin};
use crate::source::did_you_mean;

impl Annotator<'_> {
    pub(super) fn constrain(&mut self, constraints: &Constraints) {
        if constraints.is_empty() {
            return;
        }
        let names = OpNames::new(self.out.ops.iter().map(|&op| self.module[op].name().as_str()).collect());
        for (position, rule) in constraints.pins.iter().enumerate() {
            let devices =
                devices_named(&self.model.machine, &rule.device).map_err(|error| error.at(rule.device_span.clone()));
            let devices = self.faults.keep(devices).unwrap_or_default();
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
        let (selected, name) = (names.select(&wanted.pattern), wanted.pattern.text());
        if selected.is_empty() && !self.faults.is_full() {
            let is_weight = self.out.folded.iter().any(|&op| wanted.pattern.matches(self.module[op].name()));
            let help = is_weight.then(|| "it is a weight, which lives with the ops that read it".to_owned());
            let error = wanted.span.error(format!("`{name}` names no op"));
            self.faults.push(error.maybe_help(help.or_else(|| did_you_mean(name, &names.names))));
        }
        selected.into_iter().map(OpIndex::new).collect()
    }
}
