//! What a placement is to minimise. `docs/objectives.md` defines each goal.

use super::{Calls, Placement, Problem, Rates, Schedule};

/// What to minimise, with the conditions that belong to it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Goal {
    /// The time of one inference when subgraphs run one after another.
    #[default]
    Latency,
    /// The terms of the latency, each multiplied by the power of its device or link.
    Energy {
        /// The most that an inference may take.
        max_latency: Option<f64>,
    },
    /// The time of one inference when devices work side by side.
    Makespan,
    /// The load of the busiest device in a pipeline.
    Throughput {
        /// Whether the devices must form a line of stages in which no edge goes back.
        contiguous: bool,
    },
    /// A workload file's latency, in which an accelerator runs indivisible [`Calls`].
    Calls {
        /// Whether each accelerator is called only once.
        contiguous: bool,
    },
}

impl Goal {
    /// Whether each device must hold one unbroken part of the graph.
    pub fn is_contiguous(self) -> bool {
        matches!(self, Self::Throughput { contiguous: true } | Self::Calls { contiguous: true })
    }

    /// The most that an inference may take, if there is a limit.
    pub fn max_latency(self) -> Option<f64> {
        match self {
            Self::Energy { max_latency } => max_latency,
            _ => None,
        }
    }

    /// Whether the cost is a workload's latency.
    pub fn counts_calls(self) -> bool {
        matches!(self, Self::Calls { .. })
    }

    /// Whether the cost is a sum of terms for ops, transfers and launches.
    pub fn is_sum(self) -> bool {
        matches!(self, Self::Latency | Self::Energy { .. })
    }

    /// Whether subgraphs have start times.
    pub fn has_schedule(self) -> bool {
        matches!(self, Self::Makespan | Self::Calls { .. })
    }

    /// Whether a loop or branch stays on one device with all of its bodies, even on the host.
    pub fn keeps_bodies_whole(self) -> bool {
        self.is_contiguous() || self.has_schedule()
    }
}

impl Problem {
    /// What a placement costs under the goal. Infinite where it breaks a limit.
    pub fn cost_of(&self, placement: &Placement) -> f64 {
        let latency = placement.breakdown(self).total();
        // Sums in different orders differ by rounding, and a limit is often a figure that was printed before.
        if latency.is_infinite() || self.goal.max_latency().is_some_and(|limit| latency > limit * (1.0 + 1e-9)) {
            return f64::INFINITY;
        }
        match self.goal {
            Goal::Latency => latency,
            Goal::Energy { .. } => Rates::power(&self.machine).breakdown(self, placement).total(),
            Goal::Makespan | Goal::Calls { .. } => {
                self.schedule(placement).map_or(f64::INFINITY, |schedule| schedule.end)
            }
            Goal::Throughput { contiguous: true } if self.stage_order(&placement.choices).is_none() => f64::INFINITY,
            Goal::Throughput { .. } => placement.loads(self).iter().fold(0.0, |most, load| load.total().max(most)),
        }
    }

    /// What turns the times of a placement's parts into their costs.
    pub fn rates(&self) -> Rates {
        match self.goal {
            Goal::Energy { .. } => Rates::power(&self.machine),
            _ => Rates::time(&self.machine),
        }
    }

    /// `None` where the goal has no start times, or a workload's calls wait for each other.
    pub fn schedule(&self, placement: &Placement) -> Option<Schedule> {
        match self.goal {
            Goal::Calls { .. } => Calls::new(self).schedule(placement),
            Goal::Makespan => Some(Schedule::of(self, placement)),
            _ => None,
        }
    }
}
