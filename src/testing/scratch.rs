//! A folder with a model and a cost model, for the stages that read files.

use std::path::PathBuf;

use prost::Message;

use crate::formats::onnx::builder::Model;
use crate::pipeline::Request;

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

    /// Each flag is `KIND NAME VALUE`.
    pub fn request(&self, input: PathBuf, flags: &[&str]) -> Request {
        let assumptions = flags
            .iter()
            .map(|flag| flag.split(' ').map(String::from).collect::<Vec<_>>().try_into().unwrap())
            .collect();
        let cost_model = Some(self.0.path().join("costs.yaml").display().to_string());
        Request { input, cost_model, assumptions, ..Request::default() }
    }

    pub fn onnx(&self, model: &Model, flags: &[&str]) -> Request {
        self.request(self.write("model.onnx", model.encode_to_vec()), flags)
    }
}
