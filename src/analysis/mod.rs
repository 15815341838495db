//! Questions that take many placements to answer.

pub mod bench;
