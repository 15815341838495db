//! What a placement is to minimise. `docs/reference/objectives.md` defines each goal.

use super::legality::check_latency;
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
    /// A workload file's latency, in which an accelerator runs indivisible calls.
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
    pub(crate) fn is_sum(self) -> bool {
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
    /// What a placement costs under the goal. Infinite where it breaks a limit of a device or of the goal. Pins, the
    /// activations in its own running order, and the other rules that change no cost are for [`Self::check`] to tell.
    pub fn cost_of(&self, placement: &Placement) -> f64 {
        let latency = placement.breakdown(self).total();
        if latency.is_infinite() {
            return f64::INFINITY;
        }
        let cost = match self.goal {
            Goal::Latency => Some(latency),
            Goal::Energy { max_latency } => match max_latency {
                Some(limit) if check_latency(latency, limit).is_err() => None,
                _ => Some(Rates::power(&self.machine).breakdown(self, placement).total()),
            },
            Goal::Makespan => Some(Schedule::of(self, placement).end),
            Goal::Throughput { contiguous } => self.bottleneck(placement, contiguous),
            Goal::Calls { .. } => Calls::new(self).schedule(placement).map(|schedule| schedule.end),
        };
        cost.unwrap_or(f64::INFINITY)
    }

    /// The load of the busiest device. `None` if the devices must form a line of stages, and do not.
    fn bottleneck(&self, placement: &Placement, contiguous: bool) -> Option<f64> {
        if contiguous && self.line_of_stages(&placement.choices).is_none() {
            return None;
        }
        Some(placement.loads(self).iter().fold(0.0, |most, load| load.total().max(most)))
    }

    /// The placement with the subgraphs that the goal prescribes. Only a workload's latency prescribes any: its calls,
    /// which do not exist if they would wait for each other.
    pub(crate) fn regrouped(&self, placement: Placement) -> Option<Placement> {
        match self.goal {
            Goal::Calls { .. } => Calls::new(self).placement(placement.choices),
            _ => Some(placement),
        }
    }

    /// What turns the times of a placement's parts into their costs.
    pub fn rates(&self) -> Rates {
        match self.goal {
            Goal::Energy { .. } => Rates::power(&self.machine),
            _ => Rates::time(&self.machine),
        }
    }

    /// When each subgraph runs. `None` where the goal has no start times, or a workload's calls wait for each other.
    pub fn schedule(&self, placement: &Placement) -> Option<Schedule> {
        match self.goal {
            Goal::Calls { .. } => Calls::new(self).schedule(placement),
            Goal::Makespan => Some(Schedule::of(self, placement)),
            _ => None,
        }
    }
}
