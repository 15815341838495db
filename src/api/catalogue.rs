//! What opplace can tell without placing anything: its built-ins, generated scenarios, units and TensorFlow's devices.

use opplace_graph::mlir;
use opplace_graph::source::{Diagnostic, Error, choose, setting};

use crate::cost::{Dimension, parse_quantity};
use crate::formats::cost_model::{BUILT_INS, from_parts};
use crate::formats::scenario;
use crate::report::{self, devices};
use crate::{Family, Input, Override, Syntax, device};

/// A built-in cost model as YAML, with the source of each figure.
pub fn built_in_cost_model(name: &str) -> Result<&'static str, Error> {
    let (_, text) = choose("built-in cost model", name, BUILT_INS, |(name, _)| name)?;
    Ok(text)
}

/// Like [`built_in_cost_model`], but it also takes `auto`, and parts of the catalogue such as `rtx-3090+rtx-3060`.
pub fn named_cost_model(name: &str) -> Result<String, Error> {
    match from_parts(name) {
        Some(text) => Ok(text?),
        None => built_in_cost_model(name).map(String::from),
    }
}

/// Tables of the built-in cost models with their devices, and of the catalogue's parts.
pub fn describe_cost_models() -> String {
    format!("{}\n{}", report::built_in_list(), report::part_list())
}

/// A time with its unit, such as `3 ms`, in microseconds. A bare number is microseconds already.
pub fn parse_time(text: &str) -> Result<f64, Error> {
    Ok(parse_quantity(text, Dimension::TIME)?)
}

/// A size with its unit, such as `2 GiB`, in bytes. A bare number is bytes already.
pub fn parse_size(text: &str) -> Result<f64, Error> {
    Ok(parse_quantity(text, Dimension::BYTES)?)
}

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

/// Where each TPU cluster of a TensorFlow program compiles and runs, as tables or as JSON.
pub fn tpu_clusters(program: &Input, as_json: bool) -> Result<String, Error> {
    let program = mlir::parse(&program.read_text()?)?;
    let clusters = device::assignments(&program)?;
    Ok(if as_json { format!("{:#}\n", devices::assignments_json(&clusters)) } else { devices::assignments(&clusters) })
}

/// What one of TensorFlow's device names means, or how two of them merge.
pub fn device_names_json(names: &[String]) -> Result<String, Error> {
    if !(1..=2).contains(&names.len()) {
        return Err(Diagnostic::new(format!("`{}` can be given once or twice", setting("names"))).into());
    }
    Ok(format!("{:#}\n", devices::names_json(names)))
}
