//! The built-in cost models, and those of machines that are named by their parts.

use opplace_graph::source::{Error, choose};

use crate::formats::cost_model::{BUILT_INS, from_parts};
use crate::report::{self};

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
