//! What the unit tests share: loading text, random scenarios, and a solver too simple to be wrong.

mod goal_tests;
mod random;
mod scratch;

use std::path::Path;

pub use opplace_arena::seeds;
use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::source::{Error, SourceFile};
pub use opplace_solver::brute_force::brute_force;
use opplace_solver::problem::Problem;
use opplace_solver::problem::generate::{self, Family};
use opplace_solver::solve::Options;

pub use self::random::random_scenario;
pub use self::scratch::Scratch;
use crate::formats::scenario::{self, Graph, Scenario};
use crate::formats::{Document, ModelFile, Syntax, cost_model};
use crate::pipeline::{Annotated, Placed, Request, parse_settings};

pub fn load(text: &str) -> Result<Annotated, Error> {
    let syntax = if text.starts_with('{') { Syntax::Json } else { Syntax::Yaml };
    let document = Document::parse(&SourceFile::new("scenario", text), syntax)?;
    Annotated::new(Request::default().complete(scenario::from_document(&document, Path::new(""), None, &[])?)?)
}

/// Loads MLIR under `phone`. Each assumption is its kind, name and value.
pub fn load_mlir(text: &str, assumptions: &[[&str; 3]]) -> Result<Annotated, Error> {
    load_mlir_under("phone", text, assumptions)
}

pub fn load_mlir_under(cost_model: &str, text: &str, assumptions: &[[&str; 3]]) -> Result<Annotated, Error> {
    let graph = Graph::Open(ModelFile::Mlir(SourceFile::new("model", text)));
    let cost_model = cost_model::load(cost_model, &[])?;
    let constraints = Default::default();
    let request =
        Request { assumptions: assumptions.iter().map(|each| each.map(str::to_owned)).collect(), ..Request::default() };
    Annotated::new(request.complete(Scenario {
        graph,
        cost_model,
        goal: Default::default(),
        constraints,
        assumptions: Default::default(),
    })?)
}

pub fn generated(family: Family, ops: usize, seed: u64, settings: &[[&str; 2]]) -> Problem {
    let settings: Vec<[String; 2]> = settings.iter().map(|each| each.map(str::to_owned)).collect();
    let text = scenario::write_generated(
        &generate::Graph::generate(family, ops, seed),
        &parse_settings(&settings).unwrap(),
        Syntax::Json,
        "",
    );
    load(&text.unwrap()).unwrap().annotation.problem
}

pub fn exactly() -> Options {
    Options { gap: 0.0, time_limit: std::time::Duration::from_secs(600), ..Options::default() }
}

pub fn placed_text(placed: &Placed) -> String {
    mlir::print(&placed.program.module, PrintOptions::placed(false))
}

pub fn is_close(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() <= 1e-7 * a.abs().min(b.abs())
}
