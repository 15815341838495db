//! `opplace generate`.

use std::path::PathBuf;

use clap::Args;
use opplace::{Error, Family, Generated, Override, Syntax};

use super::examples;
use crate::cli::output::write;
use crate::cli::values::{change, keyword, op_count};

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace generate transformer --ops 5000 --seed 1 -o large.json",
    "opplace generate nas --set devices.TPU.launch=300us -o nas.yaml",
]))]
pub struct Generate {
    /// chain, residual, transformer, moe, nas, training or tangle
    #[arg(value_parser = keyword::<Family>)]
    kind: Family,
    /// How many ops
    #[arg(long, default_value = "100", value_parser = op_count)]
    ops: usize,
    /// The same seed gives the same graph
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Override a key of the cost model; `total_weights` is the bytes of all weights
    #[arg(long, value_name = "PATH=VALUE", value_parser = change)]
    set: Vec<Override>,
    /// A .yaml or .json file [default: JSON, which is also YAML, on standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
}

pub fn run(Generate { kind, ops, seed, set, output }: &Generate) -> Result<(), Error> {
    let graph = Generated { family: *kind, ops: *ops, seed: *seed, set: set.clone() };
    write(output, graph.to_scenario(Syntax::of(output).unwrap_or(Syntax::Json))?)
}
