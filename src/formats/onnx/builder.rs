//! Makes models for tests, from a line of text for each input, weight and node.
//!
//! ```text
//! input x batch 4         an f32 input, with named or fixed sizes
//! weight w 4 4            f32 zeros
//! ints sizes -1 2         a list of i64
//! y = Gemm x w transB=1   a node, named as its first output; `-` leaves an input out, and `a,b` are two outputs
//! output y                sizes may follow, as for an input
//! ```

use bytes::Bytes;
use prost::Message;

pub use super::proto::*;

// Element types.
const FLOAT: i32 = 1;
const INT64: i32 = 7;

// Types of attributes.
const INTEGER: i32 = 2;
const GRAPH: i32 = 5;
const INTEGERS: i32 = 7;

fn numbers(words: &[&str]) -> Vec<i64> {
    words.iter().map(|word| word.parse().unwrap()).collect()
}

pub fn info(name: &str, sizes: &[&str]) -> ValueInfo {
    let dimension = |word: &&str| Dimension {
        size: word.parse().ok(),
        name: word.parse::<i64>().is_err().then(|| word.to_string()),
    };
    let shape = Some(Shape { dimensions: sizes.iter().map(dimension).collect() });
    let ty = Type { tensor: Some(TensorType { element: FLOAT, shape }) }.encode_to_vec();
    ValueInfo { name: name.into(), ty: (!sizes.is_empty()).then(|| ty.into()), ..ValueInfo::default() }
}

fn tensor(name: &str, element: i32, sizes: Vec<i64>, raw: Vec<u8>) -> Bytes {
    Tensor { name: name.into(), element, sizes, raw: Some(raw.into()), ..Tensor::default() }.encode_to_vec().into()
}

fn node(outputs: &str, op_type: &str, rest: &[&str]) -> Node {
    let attribute = |word: &&str| {
        let (name, value) = word.split_once('=')?;
        let name = name.into();
        let integers = numbers(&value.split_terminator(',').collect::<Vec<_>>());
        Some(if value.contains(',') {
            Attribute { name, sort: INTEGERS, integers, ..Attribute::default() }
        } else {
            Attribute { name, sort: INTEGER, integer: Some(integers[0]), ..Attribute::default() }
        })
    };
    let (domain, op_type) = op_type.rsplit_once('.').unwrap_or(("", op_type));
    let outputs: Vec<String> = outputs.split(',').map(String::from).collect();
    Node {
        name: outputs[0].clone(),
        inputs: rest.iter().filter(|word| !word.contains('=')).map(|word| word.replace('-', "")).collect(),
        attributes: rest.iter().filter_map(attribute).collect(),
        op_type: op_type.into(),
        domain: domain.into(),
        outputs,
        ..Node::default()
    }
}

/// Lines may also end at a `;`.
pub fn graph(text: &str) -> Graph {
    let mut graph = Graph::default();
    for line in text.split(['\n', ';']) {
        match &line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            ["input", name, sizes @ ..] => graph.inputs.push(info(name, sizes)),
            ["output", name, sizes @ ..] => graph.outputs.push(info(name, sizes)),
            ["weight", name, sizes @ ..] => {
                let zeros = vec![0; 4 * numbers(sizes).iter().product::<i64>() as usize];
                graph.initializers.push(tensor(name, FLOAT, numbers(sizes), zeros));
            }
            ["ints", name, values @ ..] => {
                let raw = numbers(values).into_iter().flat_map(i64::to_le_bytes).collect();
                graph.initializers.push(tensor(name, INT64, vec![values.len() as i64], raw));
            }
            [outputs, "=", op_type, rest @ ..] => graph.nodes.push(node(outputs, op_type, rest)),
            _ => panic!("`{line}` is no line of a model"),
        }
    }
    graph
}

pub fn model(text: &str) -> Model {
    Model {
        ir_version: 10,
        opsets: vec![Opset { domain: String::new(), version: 21 }],
        graph: Some(graph(text)),
        ..Model::default()
    }
}

/// Gives the first node of an op type a graph for each attribute.
pub fn with_bodies(mut model: Model, op_type: &str, bodies: &[(&str, &str)]) -> Model {
    let node = model.graph.as_mut().unwrap().nodes.iter_mut().find(|node| node.op_type == op_type).unwrap();
    let attribute = |&(name, text): &(&str, &str)| Attribute {
        name: name.into(),
        sort: GRAPH,
        graph: Some(graph(text)),
        ..Attribute::default()
    };
    node.attributes.extend(bodies.iter().map(attribute));
    model
}
