//! A comparison for people and for programs.

mod data;
mod moves;
mod sweep;
mod tables;

pub use self::data::{comparison_csv, comparison_json};
pub use self::tables::comparison;
use super::figures::usages;
use super::{notes, plan_notes};
use crate::analysis::compare::Row;
use crate::analysis::robust::Robust;
use crate::analysis::sweep::BreakPoint;
use crate::stages::{Move, Plan};

/// Each device that has ops, with its share of them.
fn shares(plan: &Plan) -> String {
    let used = plan.priced.cost_model.machine.devices.iter().zip(usages(plan)).filter(|(_, load)| load.ops > 0);
    let share = |ops: usize| 100.0 * ops as f64 / plan.priced.annotation.ops.len() as f64;
    used.map(|(device, load)| format!("{} {:.0}%", device.name, share(load.ops))).collect::<Vec<_>>().join(", ")
}

fn row_notes(row: &Row) -> Vec<String> {
    row.plan().map_or_else(|| notes(&row.priced), plan_notes)
}

fn robust_verdict(Robust { best, lower_bound }: &Robust) -> String {
    match best {
        Some((_, worst)) if worst - lower_bound < 1e-9 => {
            format!("the least worst-case regret is {:.2}%, which is proved", 100.0 * worst)
        }
        Some((_, worst)) => format!(
            "the least worst-case regret that was found is {:.2}%; none is under {:.2}%",
            100.0 * worst,
            (1e4 * lower_bound).floor() / 100.0
        ),
        None if lower_bound.is_infinite() => "no placement is legal under all the cost models".into(),
        None => "no placement was found that is legal under all the cost models".into(),
    }
}

fn moves_at(row: &Row, point: &BreakPoint) -> Vec<Move> {
    match (&point.below.placement, &point.above.placement) {
        (Some(below), Some(above)) => row.priced.moves(below, above),
        _ => Vec::new(),
    }
}
