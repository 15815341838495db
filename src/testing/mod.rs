//! What the unit tests share: loading text, and random scenarios.

pub mod gguf;
mod goal_tests;
mod random;
mod scratch;

pub use opplace_arena::seeds;
pub use opplace_solver::brute_force::brute_force;

pub use self::random::random_scenario;
pub use self::scratch::{Case, Scratch};
use crate::{Error, Input, Model, Priced, Pricing, SearchOptions};

pub fn load(text: &str) -> Result<Priced, Error> {
    let name = if text.starts_with('{') { "scenario.json" } else { "scenario.yaml" };
    Case { input: Input::bytes(name, text), pricing: Pricing::default() }.price()
}

/// Prices MLIR text under `phone`.
pub fn load_mlir(text: &str) -> Result<Priced, Error> {
    Model::from_bytes("model.mlir", text)?.price(&Pricing { cost_model: Some("phone".into()), ..Pricing::default() })
}

pub fn exactly() -> SearchOptions {
    SearchOptions { gap: 0.0, time_limit: std::time::Duration::from_secs(600), ..SearchOptions::default() }
}

pub fn is_close(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() <= 1e-7 * a.abs().min(b.abs())
}
