//! The dearest transfers of a plan, each with the op that it is made for.

use opplace_solver::problem::OpIndex;

use super::figures::{Transfer, transfers};
use crate::stages::Plan;

/// One hop, with the op that it is made for.
#[derive(serde::Serialize)]
pub struct Caused<'a> {
    pub tensor: String,
    pub from: &'a str,
    pub to: &'a str,
    pub bytes: u64,
    /// How often it moves in one inference.
    pub times: f64,
    pub cost: f64,
    pub op: &'a str,
    pub cause: String,
    /// The op that is named, and the one that makes the tensor.
    #[serde(skip)]
    pub op_index: OpIndex,
    #[serde(skip)]
    pub maker: Option<OpIndex>,
}

/// The dearest first.
pub fn largest_transfers(plan: &Plan, most: usize) -> Vec<Caused<'_>> {
    let rates = plan.problem().rates();
    let mut hops = transfers(plan);
    for hop in &mut hops {
        hop.cost *= rates.links[hop.from][hop.to];
    }
    hops.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    hops.iter().take(most).filter_map(|hop| caused(plan, hop)).collect()
}

/// The cause is an end that cannot be on the other's device, or else the reader.
fn caused<'a>(plan: &'a Plan, hop: &Transfer) -> Option<Caused<'a>> {
    let problem = plan.problem();
    let choices = &plan.placement().choices;
    let name = |id| problem.machine.devices[id].name.as_str();
    let tensor = &problem.tensors[hop.tensor];
    let source = tensor.producer.map_or(problem.home_of(tensor), |op| choices[op].device);
    let remote = || problem.readers[hop.tensor].iter().copied().filter(|&op| choices[op].device != source);
    let mut reader = remote().find(|&op| choices[op].device == hop.to);
    if reader.is_none() && !tensor.is_output {
        // The tensor only passes through the host.
        reader = remote().next();
    }
    let (op, cause) = match (tensor.producer, reader) {
        (Some(_), Some(reader)) if !problem.can_run(reader, source) => {
            (reader, format!("reads it, and cannot run on {}", name(source)))
        }
        (Some(maker), Some(reader)) if !problem.can_run(maker, choices[reader].device) => {
            (maker, format!("makes it, and cannot run on {}", name(choices[reader].device)))
        }
        (Some(_), Some(reader)) => (reader, format!("reads it on {}", name(choices[reader].device))),
        (None, Some(reader)) => (reader, format!("reads this input on {}", name(choices[reader].device))),
        (Some(maker), None) => (maker, "makes this output".into()),
        (None, None) => return None,
    };
    Some(Caused {
        tensor: plan.priced.program.value_name(plan.priced.annotation.values[hop.tensor]).to_string(),
        from: name(hop.from),
        to: name(hop.to),
        bytes: plan.priced.units().tensor_bytes(tensor.bytes).unwrap_or(0.0) as u64,
        times: tensor.frequency,
        cost: hop.cost,
        op: plan.priced.op(op).name(),
        cause,
        op_index: op,
        maker: tensor.producer,
    })
}
