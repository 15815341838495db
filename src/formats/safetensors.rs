//! The headers of safetensors files, and the index that lists those of one model.

use std::collections::BTreeMap;
use std::path::Path;

use opplace_graph::source::{Fallible, SourceFile, path_error};
use serde::Deserialize;

use super::{Document, Syntax};
use crate::input::Input;

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;
/// A file starts with the length of its header, in so many bytes.
const LENGTH_BYTES: usize = 8;
const MAX_TENSOR_BYTES: u64 = 1 << 42;
const METADATA: &str = "__metadata__";

pub struct Tensor {
    pub name: String,
    /// The outermost size comes first.
    pub shape: Vec<u64>,
    pub bytes: u64,
}

#[derive(Deserialize)]
struct Record {
    shape: Vec<u64>,
    data_offsets: [u64; 2],
}

/// The tensors of one file, of which only the header need be there.
pub fn read_tensors(input: &Input) -> Fallible<Vec<Tensor>> {
    let error = |message: String| path_error(input.path(), message);
    let bytes = input.read_start(MAX_HEADER_BYTES + LENGTH_BYTES as u64)?;
    let (length, rest) = bytes.split_first_chunk::<LENGTH_BYTES>().unwrap_or((&[0; LENGTH_BYTES], &[]));
    let length = u64::from_le_bytes(*length);
    if length > MAX_HEADER_BYTES || !rest.starts_with(b"{") {
        return Err(error("this is no safetensors file: it does not start with a length and a `{`".into()));
    }
    let header = rest.get(..length as usize).ok_or_else(|| error("the file ends within its header".into()))?;
    let records: BTreeMap<String, &serde_json::value::RawValue> =
        serde_json::from_slice(header).map_err(|cause| error(format!("the header is malformed: {cause}")))?;
    let mut tensors = Vec::new();
    for (name, record) in records.into_iter().filter(|(name, _)| name != METADATA) {
        let malformed = |cause: String| error(format!("the record of the tensor `{name:.80}` is malformed: {cause}"));
        let Record { shape, data_offsets: [start, end] } =
            serde_json::from_str(record.get()).map_err(|cause| malformed(cause.to_string()))?;
        let elements = shape.iter().fold(1, |product: u64, &size| product.saturating_mul(size.max(1)));
        let Some(bytes) = end.checked_sub(start).filter(|&bytes| bytes.max(elements) <= MAX_TENSOR_BYTES) else {
            return Err(malformed("its size cannot be true".into()));
        };
        tensors.push(Tensor { name, shape, bytes });
    }
    Ok(tensors)
}

/// What `model.safetensors.index.json` says.
pub struct Index {
    /// Each tensor's name, with that of its file.
    pub files: Vec<(String, String)>,
    pub total_bytes: Option<f64>,
}

impl Index {
    pub fn read(path: &Path) -> Fallible<Self> {
        let document = Document::parse(&SourceFile::read(path)?, Syntax::Json)?;
        let root = document.root();
        let map = root.required(root.get("weight_map"), "weight_map")?;
        if !map.is_mapping() {
            return Err(map.expected("a file for each tensor"));
        }
        let mut files = Vec::new();
        for (name, node) in map.pairs() {
            let file = node.text()?;
            if Path::new(&*file).file_name() != Some(file.as_ref().as_ref()) {
                return Err(node.error("this is not the name of a file in the model's folder"));
            }
            files.push((name.text()?.into(), file.into()));
        }
        let total = root.get("metadata").and_then(|metadata| metadata.get("total_size"));
        Ok(Self { files, total_bytes: total.map(|node| node.number()).transpose()? })
    }
}
