//! The rules that only workload files have: accelerators that run indivisible calls, and the backward ops of training.
//!
//! The rest of the crate meets them through [`Goal::Calls`](super::Goal::Calls), and through the edges that a line of
//! stages must respect.

mod calls;
mod training;

pub(crate) use self::calls::Calls;
