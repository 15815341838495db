//! Scenarios of any size.

use opplace_graph::source::Error;

use crate::formats::scenario;
use crate::{Family, Override, Syntax};

/// A graph of any size, made up from a seed.
///
/// ```
/// use opplace::{Family, Generated, Model, Pricing, Syntax};
///
/// let text = Generated { family: Family::Chain, ops: 50, seed: 1, set: Vec::new() }.to_scenario(Syntax::Json)?;
/// Model::from_bytes("chain.json", text)?.price(&Pricing::default())?;
/// # Ok::<(), opplace::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Generated {
    /// The graph's build.
    pub family: Family,
    /// How many ops it has, from 1 to [`Self::MAX_OPS`].
    pub ops: usize,
    /// The same seed gives the same graph.
    pub seed: u64,
    /// Changes to its cost model, in which `total_weights` is the bytes of all weights.
    pub set: Vec<Override>,
}

impl Generated {
    /// A larger scenario could not be read again.
    pub const MAX_OPS: usize = scenario::MAX_GENERATED_OPS;

    /// The graph with its cost model.
    pub fn to_scenario(&self, syntax: Syntax) -> Result<String, Error> {
        let Self { family, ops, seed, .. } = *self;
        let comment = format!("opplace generate {} --ops {ops} --seed {seed}", family.name());
        scenario::write_generated(family, ops, seed, &self.set, syntax, &comment)
    }
}
