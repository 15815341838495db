//! The goal as people state it: an objective's name, and conditions that may or may not belong to it.

use opplace_solver::problem::Goal;

/// What to minimise. `docs/reference/objectives.md` defines each exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Objective {
    /// The time of one inference when subgraphs run one after another.
    #[default]
    Latency,
    /// The terms of the latency, each multiplied by the power of its device or link.
    Energy,
    /// The time of one inference when devices work side by side.
    Makespan,
    /// The load of the busiest device in a pipeline.
    Throughput,
}

impl Objective {
    /// Its name in scenarios and reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Latency => "latency",
            Self::Energy => "energy",
            Self::Makespan => "makespan",
            Self::Throughput => "throughput",
        }
    }
}

/// What a scenario, a placed program or a caller says about the goal. Pricing refuses a condition that does not belong
/// to the objective.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StatedGoal {
    pub objective: Objective,
    pub contiguous: bool,
    pub max_latency: Option<f64>,
    /// The input is a workload file, which has units and a latency of its own.
    pub is_workload: bool,
}

impl StatedGoal {
    /// What the solvers and the verifier are given.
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
