//! Reads the words by which people name the solver crate's enums.

use opplace_graph::source::{Fallible, choose};
use opplace_solver::problem::InferenceType;
use opplace_solver::problem::generate::Family;
use opplace_solver::solve::Solver;

/// One of a few things that each have a name.
pub trait Keyword: Sized {
    /// Takes the name in any case. The error suggests the closest one.
    fn parse(text: &str) -> Fallible<Self>;
}

impl Keyword for Solver {
    fn parse(text: &str) -> Fallible<Self> {
        choose("solver", text, Self::ALL, Self::name)
    }
}

impl Keyword for Family {
    fn parse(text: &str) -> Fallible<Self> {
        choose("family", text, Self::NAMED.map(|(_, family)| family), Self::name)
    }
}

impl Keyword for InferenceType {
    fn parse(text: &str) -> Fallible<Self> {
        choose("inference type", text, Self::ALL, Self::name)
    }
}
