//! Questions that take many placements to answer.

pub mod bench;
pub mod compare;
pub mod explain;
mod parallel;
pub mod robust;
pub mod sweep;
pub mod variants;

use std::sync::atomic::Ordering;

use opplace_solver::solve::SearchOptions;

/// Whether the caller wants the work to end with what has been found so far.
fn is_cancelled(search: &SearchOptions) -> bool {
    search.observer.interrupt.load(Ordering::Relaxed)
}
