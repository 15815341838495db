//! What a placement is to minimise. `docs/objectives.md` defines each objective.

use super::{Calls, Placement, Problem, Rates, Schedule};
use crate::source::{Fallible, choose};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Objective {
    /// The time of one inference when subgraphs run one after another.
    #[default]
    Latency,
    /// The same terms, each multiplied by the power of its device or link.
    Energy,
    /// The time of one inference when devices work side by side.
    Makespan,
    /// The load of the busiest device in a pipeline.
    Throughput,
}

impl Objective {
    pub const ALL: [Self; 4] = [Self::Latency, Self::Energy, Self::Makespan, Self::Throughput];

    pub fn name(self) -> &'static str {
        ["latency", "energy", "makespan", "throughput"][self as usize]
    }

    pub fn parse(text: &str) -> Fallible<Self> {
        choose("objective", text, Self::ALL, Self::name)
    }
}

/// An objective, with the conditions that belong to it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Goal {
    pub objective: Objective,
    /// The devices can be put in an order in which no edge goes back.
    pub contiguous: bool,
    /// Under energy, the most that an inference may take.
    pub max_latency: Option<f64>,
    /// The input is a workload file, which has a unit and a latency of its own.
    pub is_workload: bool,
}

impl Goal {
    /// Whether the cost is a workload's latency, in which an accelerator runs indivisible [`Calls`].
    pub fn counts_calls(&self) -> bool {
        self.is_workload && matches!(self.objective, Objective::Latency | Objective::Makespan)
    }

    /// Whether subgraphs have start times.
    pub fn has_schedule(&self) -> bool {
        self.objective == Objective::Makespan || self.counts_calls()
    }

    /// Whether a loop or branch stays on one device with all of its bodies, even on the host.
    pub fn keeps_bodies_whole(&self) -> bool {
        self.contiguous || self.has_schedule()
    }
}

impl Problem {
    /// What a placement costs under the goal. Infinite where it breaks a limit.
    pub fn cost_of(&self, placement: &Placement) -> f64 {
        let latency = placement.breakdown(self).total();
        // Sums in different orders differ by rounding, and a limit is often a figure that was printed before.
        if latency.is_infinite() || self.goal.max_latency.is_some_and(|limit| latency > limit * (1.0 + 1e-9)) {
            return f64::INFINITY;
        }
        match self.goal.objective {
            _ if self.goal.has_schedule() => self.schedule(placement).map_or(f64::INFINITY, |schedule| schedule.end),
            Objective::Energy => Rates::power(&self.machine).breakdown(self, placement).total(),
            Objective::Throughput if self.goal.contiguous && self.stage_order(&placement.choices).is_none() => {
                f64::INFINITY
            }
            Objective::Throughput => placement.loads(self).iter().fold(0.0, |most, load| load.total().max(most)),
            _ => latency,
        }
    }

    /// What turns the times of a placement's parts into their costs.
    pub fn rates(&self) -> Rates {
        if self.goal.objective == Objective::Energy { Rates::power(&self.machine) } else { Rates::time(&self.machine) }
    }

    /// `None` where the goal has no start times, or a workload's calls wait for each other.
    pub fn schedule(&self, placement: &Placement) -> Option<Schedule> {
        if self.goal.counts_calls() {
            Calls::new(self).schedule(placement)
        } else {
            self.goal.has_schedule().then(|| Schedule::of(self, placement))
        }
    }
}
