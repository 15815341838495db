//! `opplace generate`.

use std::path::PathBuf;

use clap::Args;
use opplace_graph::source::Error;
use opplace_solver::problem::generate::{Family, Graph};

use super::examples;
use crate::cli::output::write;
use crate::cli::values::{family, first_pair, op_count};
use crate::formats::{Syntax, scenario};
use crate::pipeline::parse_settings;

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace generate transformer --ops 5000 --seed 1 -o large.json",
    "opplace generate nas --set devices.TPU.launch=300us -o nas.yaml",
]))]
pub struct Generate {
    /// chain, residual, transformer, moe, nas, training or tangle
    #[arg(value_parser = family)]
    kind: Family,
    /// How many ops
    #[arg(long, default_value = "100", value_parser = op_count)]
    ops: usize,
    /// The same seed gives the same graph
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Override a key of the cost model; `total_weights` is the bytes of all weights
    #[arg(long, value_name = "PATH=VALUE", value_parser = first_pair)]
    set: Vec<[String; 2]>,
    /// A .yaml or .json file [default: JSON, which is also YAML, on standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
}

pub fn run(Generate { kind, ops, seed, set, output }: &Generate) -> Result<(), Error> {
    let graph = Graph::generate(*kind, *ops, *seed);
    let comment = format!("opplace generate {} --ops {ops} --seed {seed}", kind.name());
    let syntax = Syntax::of(output).unwrap_or(Syntax::Json);
    Ok(write(output, scenario::write_generated(&graph, &parse_settings(set)?, syntax, &comment)?)?)
}
