//! The goal as people state it: an objective's name, and conditions that may or may not belong to it.

use opplace_graph::source::{Fallible, choose};
use opplace_solver::problem::Goal;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Objective {
    #[default]
    Latency,
    Energy,
    Makespan,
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

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StatedGoal {
    pub objective: Objective,
    pub contiguous: bool,
    pub max_latency: Option<f64>,
    pub is_workload: bool,
}

impl StatedGoal {
    pub fn goal(self) -> Goal {
        let Self { contiguous, max_latency, .. } = self;
        match self.objective {
            Objective::Latency | Objective::Makespan if self.is_workload => Goal::Calls { contiguous },
            Objective::Latency => Goal::Latency,
            Objective::Makespan => Goal::Makespan,
            Objective::Energy => Goal::Energy { max_latency },
            Objective::Throughput => Goal::Throughput { contiguous },
        }
    }
}
