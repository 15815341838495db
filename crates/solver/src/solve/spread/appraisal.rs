//! The true loads of an assignment, worked out in steps of rising cost, so that a bad move is refused at the cheapest.

use opplace_arena::IdVec;

use super::audit::Audit;
use super::{Ledger, Score, Units};
use crate::problem::{DeviceId, Placement, Problem};
use crate::solve::ROUNDING;

/// The work of grouping some choices and costing them in full: so much for each op, one more for each op and device,
/// and so much in any case.
pub(crate) const COSTING_WORK_PER_OP: u64 = 20;
const FIXED_COSTING_WORK: u64 = 200;

pub(crate) fn costing_work(problem: &Problem) -> u64 {
    FIXED_COSTING_WORK + (COSTING_WORK_PER_OP + problem.machine.devices.len() as u64) * problem.op_count() as u64
}

/// In a larger graph, most moves that are taken are a new best, and one launch is a small part of the cost.
const MAX_CONFIRMED_OPS: usize = 1_000;

/// A placement on the devices of an assignment, with likely inference types and a simple grouping.
pub(crate) fn quick_placement(ledger: &Ledger) -> Option<Placement> {
    Some(Placement::grouped(ledger.units.problem, ledger.choices()?))
}

#[derive(Clone)]
pub(crate) struct Appraiser {
    /// `None` where it would not know what a body does.
    audit: Option<Audit>,
    /// What each device takes beyond the ledger's load.
    extra: IdVec<DeviceId, f64>,
    /// The least cost that has been worked out in full.
    least: f64,
}

impl Appraiser {
    pub(crate) fn new(units: &Units) -> Self {
        let audit = if units.problem.has_bodies() { None } else { Some(Audit::new(units)) };
        Self { audit, extra: units.problem.machine.per_device(0.0), least: f64::INFINITY }
    }

    /// `score` is given what each device takes beyond the ledger's load, and must not fall as that rises. A height
    /// above `limit` need not be exact.
    pub(crate) fn appraise(&mut self, ledger: &Ledger, limit: f64, score: impl Fn(&[f64]) -> Score) -> Score {
        let units = ledger.units;
        let problem = units.problem;
        self.extra.fill(0.0);
        let mut known = score(&self.extra);
        if units.is_exact || known.height > limit {
            return known;
        }
        if let Some(audit) = &mut self.audit {
            let mut overflow = 0.0;
            for (id, device) in problem.machine.devices.entries() {
                let extras = audit.extras(ledger, id);
                self.extra[id] = extras.launches;
                overflow += device.overflow((ledger.held(id) + extras.peak) * (1.0 - ROUNDING));
            }
            known = Score { overflow, work: std::mem::take(&mut audit.work), ..score(&self.extra) };
            // An audit can miss a launch, so it is not trusted with a new best.
            let needs_confirming = known.cost < self.least && problem.op_count() <= MAX_CONFIRMED_OPS;
            if known.height > limit || units.is_audited && !needs_confirming {
                return known;
            }
        }
        if known.overflow > 0.0 || ledger.overflow() > 0.0 {
            return known;
        }
        let work = known.work + costing_work(problem);
        let Some(placement) = quick_placement(ledger) else {
            return Score { height: f64::INFINITY, cost: f64::INFINITY, overflow: 0.0, work };
        };
        for (id, load) in placement.loads(problem).entries() {
            self.extra[id] = load.total() - ledger.load(id);
        }
        let full = Score { work, ..score(&self.extra) };
        if full.height <= limit {
            self.least = self.least.min(full.cost);
        }
        full
    }
}
