//! A placement by the names of its ops and devices, as `place --json` saves it. It can be laid on another cost model.

use foldhash::{HashMap, HashSet};
use opplace_graph::source::{Fallible, Text, setting};
use opplace_solver::problem::InferenceType;

use super::document::{Document, Node, Syntax};
use crate::input::Input;
use crate::keyword::keyword;

/// The version of `place --json` that this release writes, and the newest that it reads.
pub const FORMAT: usize = 1;

pub struct Saved {
    pub ops: HashMap<Text, SavedOp>,
}

pub struct SavedOp {
    pub device: Text,
    pub inference_type: InferenceType,
    pub is_rewritten: bool,
    /// Its subgraph's place in the running order.
    pub subgraph: usize,
}

impl Saved {
    pub fn read(input: &Input) -> Fallible<Self> {
        let document = Document::parse(&input.read_text()?, Syntax::Json)?;
        let root = document.root();
        let (Some(format), Some(ops), Some(subgraphs)) = (root.get("format"), root.get("ops"), root.get("subgraphs"))
        else {
            return Err(document
                .file
                .error("this is not a saved placement")
                .help(format!("`{}` writes one", setting("Plan::to_json"))));
        };
        if format.whole_number(1..=FORMAT).is_err() {
            return Err(format.error(format!("this version of opplace reads placements of format {FORMAT}")));
        }
        let text = |node: Node, key: &str| node.required(node.get(key), key)?.text().map(|text| Text::from(&*text));
        let ranks = subgraphs.list()?.zip(0..).map(|(subgraph, rank)| Ok((text(subgraph, "name")?, rank)));
        let ranks: HashMap<Text, usize> = ranks.collect::<Fallible<_>>()?;
        let rewritten = root.get("rewritten").into_iter().flat_map(Node::one_or_more).map(|op| text(op, "name"));
        let rewritten = rewritten.collect::<Fallible<HashSet<Text>>>()?;
        let mut saved = Self { ops: HashMap::default() };
        for op in ops.list()? {
            let name = text(op, "name")?;
            let subgraph = text(op, "subgraph")?;
            let entry = SavedOp {
                device: text(op, "device")?,
                inference_type: op.locate(keyword::<InferenceType>(&text(op, "inference_type")?))?,
                is_rewritten: rewritten.contains(&name),
                subgraph: *ranks
                    .get(&subgraph)
                    .ok_or_else(|| op.error(format!("`{subgraph}` is not among the `subgraphs`")))?,
            };
            if saved.ops.insert(name.clone(), entry).is_some() {
                return Err(op.error(format!("the op `{name}` is listed twice")));
            }
        }
        Ok(saved)
    }
}
