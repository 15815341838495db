//! What can be asked of a priced model before it is placed.

use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::source::{Diagnostic, Error, setting, setting_to};

use crate::formats::{scenario, workload};
use crate::{Message, Objective, Priced, Syntax, report};

/// Something that only some plans have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extra {
    /// For [`Plan::with_trade_off`](crate::Plan::with_trade_off).
    TradeOff,
    /// For [`Plan::to_trace`](crate::Plan::to_trace).
    Trace,
    /// For [`Plan::to_split_file`](crate::Plan::to_split_file).
    SplitFile,
}

impl Priced {
    /// What the costs rest on, and what they leave out.
    pub fn notes(&self) -> Vec<String> {
        report::notes(self)
    }

    /// One for each soft pin that has given way.
    pub fn warnings(&self) -> Vec<Message> {
        Message::all(&self.warnings)
    }

    /// The program with `per_device_costs` on each op, as TAC writes them.
    pub fn to_mlir(&self) -> String {
        mlir::print(&self.program_with_costs(), PrintOptions::placed(false))
    }

    /// A scenario that needs no other file, because every op carries its own costs.
    pub fn to_scenario(&self, syntax: Syntax) -> Result<String, Error> {
        workload::rules::check_fits_scenario(self.problem())?;
        if self.served.is_some()
            || self.problem().scopes.iter().any(|scope| scope.parent.is_none() && scope.frequency > 1.0)
        {
            return Err(self
                .program
                .source
                .error("a scenario cannot hold the rules of a language model's runtime")
                .into());
        }
        let record = &self.record;
        Ok(scenario::export(
            &self.program,
            &self.annotation,
            &self.cost_model,
            record.goal,
            &record.constraints,
            &report::caveats_of_costs(self),
            syntax,
        ))
    }

    /// Fails if a plan of this will not have `extra`, so that a caller can know before any time is spent.
    pub fn check_has(&self, extra: Extra) -> Result<(), Error> {
        let needs = |objective: Objective| setting_to("objective", objective.name());
        let message = match extra {
            Extra::TradeOff if self.record.goal.objective != Objective::Energy => {
                format!("`{}` needs `{}`", setting("with_trade_off"), needs(Objective::Energy))
            }
            Extra::Trace if !self.problem().goal.has_schedule() => {
                format!("`{}` shows a schedule, which needs `{}`", setting("to_trace"), needs(Objective::Makespan))
            }
            Extra::SplitFile if !self.record.goal.is_workload => {
                format!("`{}` is for workloads; `{}` saves any placement", setting("to_split_file"), setting("to_json"))
            }
            _ => return Ok(()),
        };
        Err(Diagnostic::new(message).into())
    }
}
