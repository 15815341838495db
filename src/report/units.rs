//! Figures in the units that the input and the goal give them.

use crate::cost::{show_energy, show_time};
use crate::goal::Objective;
use crate::stages::Priced;

/// A time without a unit is shown with this many digits.
const PLAIN_DIGITS: f64 = 6.0;

#[derive(Clone, Copy)]
pub struct Units {
    objective: Objective,
    /// A workload's times are in a unit that it does not name, and its tensors have no real sizes.
    is_physical: bool,
}

impl Priced {
    pub(crate) fn units(&self) -> Units {
        Units { objective: self.record.goal.objective, is_physical: !self.record.goal.is_workload }
    }
}

impl Units {
    pub fn physical(objective: Objective) -> Self {
        Self { objective, is_physical: true }
    }

    pub fn is_physical(self) -> bool {
        self.is_physical
    }

    pub fn time(self, time: f64) -> String {
        if self.is_physical {
            return show_time(time);
        }
        let decimals =
            if time > 0.0 { (PLAIN_DIGITS - 1.0 - time.log10().floor()).clamp(0.0, 9.0) as usize } else { 0 };
        format!("{time:.decimals$}")
    }

    /// A value of the objective.
    pub fn cost(self, cost: f64) -> String {
        if self.objective == Objective::Energy { show_energy(cost) } else { self.time(cost) }
    }

    /// The size of tensors, if they have a real one.
    pub fn tensor_bytes(self, bytes: f64) -> Option<f64> {
        self.is_physical.then_some(bytes)
    }
}
