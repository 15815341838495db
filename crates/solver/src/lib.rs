//! Placement problems as plain numbers, what a placement of one costs, and the solvers that find the best.
//!
//! This crate is a part of [opplace](https://docs.rs/opplace), whose API is the one to use. Nothing here knows of
//! programs, files or diagnostics.
//!
//! [`problem`] has the numbers, the one [check](problem::Problem::check) that a placement is legal, and its
//! [cost](problem::Problem::cost_of) under each goal. [`solve::solve`] is the entry to all solvers.

// Whatever no other crate can reach says so, which keeps the API easy to see.
#![warn(unreachable_pub)]

pub mod brute_force;
pub mod problem;
pub mod solve;
#[cfg(test)]
mod testing;
