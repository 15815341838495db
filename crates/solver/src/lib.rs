//! Placement problems as plain numbers, what a placement of one costs, and the solvers that find the best.
//!
//! This crate is a part of [opplace](https://docs.rs/opplace), whose API is the one to use. Nothing here knows of
//! programs, files or diagnostics.

pub mod brute_force;
pub mod problem;
pub mod solve;
#[cfg(test)]
mod testing;
