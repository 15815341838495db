//! Reads the words by which people name objectives, solvers and the like.

use opplace_graph::source::{Error, Fallible, choose};
use opplace_solver::problem::InferenceType;
use opplace_solver::problem::generate::Family;
use opplace_solver::solve::Solver;

use crate::goal::Objective;

/// One of a few things that each have a name.
///
/// ```
/// use opplace::{Keyword, Objective};
///
/// assert_eq!(Objective::parse("Energy")?, Objective::Energy);
/// assert!(Objective::parse("enrgy").unwrap_err().to_string().contains("did you mean `energy`?"));
/// # Ok::<(), opplace::Error>(())
/// ```
pub trait Keyword: Copy {
    /// What messages call such a thing.
    const WHAT: &str;

    /// All that there are.
    fn all() -> Vec<Self>;

    /// This one's name.
    fn word(self) -> &'static str;

    /// Takes a name in any case. The error suggests the closest one.
    fn parse(text: &str) -> Result<Self, Error> {
        Ok(keyword(text)?)
    }
}

/// Like [`Keyword::parse`], with an error that can still be given a place.
pub fn keyword<K: Keyword>(text: &str) -> Fallible<K> {
    choose(K::WHAT, text, K::all(), K::word)
}

impl Keyword for Objective {
    const WHAT: &str = "objective";

    fn all() -> Vec<Self> {
        vec![Self::Latency, Self::Energy, Self::Makespan, Self::Throughput]
    }

    fn word(self) -> &'static str {
        self.name()
    }
}

impl Keyword for Solver {
    const WHAT: &str = "solver";

    fn all() -> Vec<Self> {
        Self::ALL.to_vec()
    }

    fn word(self) -> &'static str {
        self.name()
    }
}

impl Keyword for Family {
    const WHAT: &str = "family";

    fn all() -> Vec<Self> {
        Self::NAMED.map(|(_, family)| family).to_vec()
    }

    fn word(self) -> &'static str {
        self.name()
    }
}

impl Keyword for InferenceType {
    const WHAT: &str = "inference type";

    fn all() -> Vec<Self> {
        Self::ALL.to_vec()
    }

    fn word(self) -> &'static str {
        self.name()
    }
}
