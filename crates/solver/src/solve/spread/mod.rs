//! What the searches share whose devices work side by side: those for throughput, makespan and a workload's latency.
//! The search for latency uses it too, to anneal an answer on twins.
//!
//! They search over *assignments*, which give each unit a device and nothing more. Their model never overstates a load:
//! each op is at its cheapest on its device, nothing is converted, and a device that is used is launched once. Every
//! answer is then costed in full.

mod anneal;
mod appraisal;
mod audit;
mod balance;
mod exhaust;
mod ledger;
mod moves;
mod units;

pub(crate) use self::anneal::{Heat, Score, Scorer, anneal};
pub(crate) use self::appraisal::{Appraiser, COSTING_WORK_PER_OP, costing_work, quick_placement};
pub(crate) use self::balance::{Busy, balance};
pub(crate) use self::exhaust::{Explorer, exhaust};
pub(crate) use self::ledger::{Assignment, Ledger, Undo};
pub(crate) use self::moves::Mover;
pub(crate) use self::units::{HopTimes, NetId, Unit, Units};
