//! What a placement is to minimise.

use crate::source::{Fallible, choose};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Objective {
    /// The time of one inference when subgraphs run one after another.
    #[default]
    Latency,
}

impl Objective {
    pub fn name(self) -> &'static str {
        "latency"
    }

    pub fn parse(text: &str) -> Fallible<Self> {
        choose("objective", text, [Self::Latency], Self::name)
    }
}
