//! Figures in the unit that the goal gives them.

use crate::cost::{show_energy, show_time};
use crate::goal::{Objective, StatedGoal};

/// A workload's times are in a unit that it does not name.
pub fn time(goal: &StatedGoal, time: f64) -> String {
    let decimals = if time > 0.0 { (5.0 - time.log10().floor()).clamp(0.0, 9.0) as usize } else { 0 };
    if goal.is_workload { format!("{time:.decimals$}") } else { show_time(time) }
}

pub fn cost(goal: &StatedGoal, cost: f64) -> String {
    if goal.objective == Objective::Energy { show_energy(cost) } else { time(goal, cost) }
}
