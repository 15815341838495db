//! Questions that take many placements to answer.

pub mod bench;
pub mod compare;
pub mod explain;
mod parallel;
pub mod robust;
pub mod sweep;
pub mod variants;
