//! What the unit tests share: loading text, random scenarios, and a solver too simple to be wrong.

pub mod gguf;
mod goal_tests;
mod random;
mod scratch;

pub use opplace_arena::seeds;
pub use opplace_solver::brute_force::brute_force;
use opplace_solver::problem::Problem;

pub use self::random::random_scenario;
pub use self::scratch::{Case, Scratch};
use crate::{Error, Family, Generated, Input, Model, Override, Priced, Pricing, SearchOptions, Syntax};

pub fn load(text: &str) -> Result<Priced, Error> {
    let name = if text.starts_with('{') { "scenario.json" } else { "scenario.yaml" };
    Case { input: Input::bytes(name, text), pricing: Pricing::default() }.price()
}

/// Prices MLIR text under `phone`.
pub fn load_mlir(text: &str) -> Result<Priced, Error> {
    Model::from_bytes("model.mlir", text)?.price(&Pricing { cost_model: Some("phone".into()), ..Pricing::default() })
}

pub fn generated(family: Family, ops: usize, seed: u64, set: &[[&str; 2]]) -> Problem {
    let set = set.iter().map(|&[path, value]| Override::new(path, value)).collect();
    let text = Generated { family, ops, seed, set }.to_scenario(Syntax::Json).unwrap();
    load(&text).unwrap().problem().clone()
}

pub fn exactly() -> SearchOptions {
    SearchOptions { gap: 0.0, time_limit: std::time::Duration::from_secs(600), ..SearchOptions::default() }
}

pub fn is_close(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() <= 1e-7 * a.abs().min(b.abs())
}
