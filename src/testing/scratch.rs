//! A folder with a model and a cost model, for the stages that read files.

use std::path::PathBuf;

use prost::Message;

use super::exactly;
use crate::formats::onnx::builder;
use crate::{Assumption, Error, Input, Model, Pieces, Priced, Pricing, SplitOptions};

/// The GPU is quick at `Sin` and `Gemm`, and has nothing else.
const COSTS: &str = "
devices:
  CPU: {host: true, ops: [{match: '*', cost: 100}]}
  GPU: {ops: [{match: [onnx.Sin, onnx.Gemm, tfl.sin], cost: 1}]}
links: [{between: [CPU, GPU], latency: 2}]";

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        scratch.write("costs.yaml", COSTS);
        scratch
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        // A file that is still mapped must not change under its reader.
        let _ = std::fs::remove_file(&path);
        std::fs::write(&path, contents).unwrap();
        path
    }

    /// Each assumption is `KIND NAME VALUE`.
    pub fn case(&self, input: PathBuf, assume: &[&str]) -> Case {
        let assume =
            assume.iter().map(|row| Assumption::from_row(&row.split(' ').collect::<Vec<_>>()).unwrap()).collect();
        let cost_model = Some(self.0.path().join("costs.yaml").display().to_string().into());
        Case { input: Input::file(input), pricing: Pricing { cost_model, assume, ..Pricing::default() } }
    }

    pub fn onnx(&self, model: &builder::Model, assume: &[&str]) -> Case {
        self.case(self.write("model.onnx", model.encode_to_vec()), assume)
    }
}

/// An input, and how to price it.
pub struct Case {
    pub input: Input,
    pub pricing: Pricing,
}

impl Case {
    pub fn model(&self) -> Result<Model, Error> {
        Model::read(&self.input, Some(&self.pricing))
    }

    pub fn price(&self) -> Result<Priced, Error> {
        self.model()?.into_priced(&self.pricing)
    }

    pub fn split(&self) -> Result<Pieces, Error> {
        self.model()?.split(&self.pricing, &SplitOptions::default(), &exactly())
    }
}
