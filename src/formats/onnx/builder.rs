//! Makes models from a line of text for each input, weight and node. The text is never a user's, so a fault in it
//! panics.
//!
//! ```text
//! input x batch 4         an f32 input, with named or fixed sizes
//! indices ids 1 8         an i64 input
//! weight w 4 4            f32 zeros
//! noise w f32 0.1 4 4     numbers up to this far from zero, as f32, i8 or i32
//! scalar c f32 0.5        one number, as f32, i8 or i64
//! ints sizes -1 2         a list of i64
//! y = Gemm x w transB=1   a node, named as its first output; `-` leaves an input out, and `a,b` are two outputs
//! output y                sizes may follow, as for an input
//! ```

use bytes::Bytes;
use prost::Message;

pub use super::proto::*;

/// Noise repeats after so many numbers. As a prime, it lines up with no row.
const NOISE_PERIOD: usize = 4099;

// Element types.
const FLOAT: i32 = 1;
const INT8: i32 = 3;
const INT32: i32 = 6;
const INT64: i32 = 7;

fn numbers(words: &[&str]) -> Vec<i64> {
    words.iter().map(|word| word.parse().unwrap()).collect()
}

pub fn info(name: &str, sizes: &[&str]) -> ValueInfo {
    typed_info(name, FLOAT, sizes)
}

fn typed_info(name: &str, element: i32, sizes: &[&str]) -> ValueInfo {
    let dimension = |word: &&str| Dimension {
        size: word.parse().ok(),
        name: word.parse::<i64>().is_err().then(|| word.to_string()),
    };
    let shape = Some(Shape { dimensions: sizes.iter().map(dimension).collect() });
    let ty = Type { tensor: Some(TensorType { element, shape }) }.encode_to_vec();
    ValueInfo { name: name.into(), ty: (!sizes.is_empty()).then(|| ty.into()), ..ValueInfo::default() }
}

fn tensor(name: &str, element: i32, sizes: Vec<i64>, raw: Vec<u8>) -> Bytes {
    Tensor { name: name.into(), element, sizes, raw: Some(raw.into()), ..Tensor::default() }.encode_to_vec().into()
}

/// Its numbers repeat after `values`.
fn filled(name: &str, element: &str, sizes: Vec<i64>, values: impl Iterator<Item = f64>) -> Bytes {
    let (code, bytes): (i32, Vec<u8>) = match element {
        "f32" => (FLOAT, values.flat_map(|value| (value as f32).to_le_bytes()).collect()),
        "i8" => (INT8, values.flat_map(|value| (value as i8).to_le_bytes()).collect()),
        "i32" => (INT32, values.flat_map(|value| (value as i32).to_le_bytes()).collect()),
        "i64" => (INT64, values.flat_map(|value| (value as i64).to_le_bytes()).collect()),
        _ => panic!("`{element}` is no type of a weight"),
    };
    let width = if element == "i8" {
        1
    } else if element == "i64" {
        8
    } else {
        4
    };
    let length = width * sizes.iter().product::<i64>() as usize;
    let mut raw = bytes.repeat(length.div_ceil(bytes.len()));
    raw.truncate(length);
    tensor(name, code, sizes, raw)
}

fn node(outputs: &str, op_type: &str, rest: &[&str]) -> Node {
    let attribute = |word: &&str| {
        let (name, value) = word.split_once('=')?;
        let name = name.into();
        Some(if value.contains(',') {
            let integers = numbers(&value.split_terminator(',').collect::<Vec<_>>());
            Attribute { name, sort: attribute_type::INTEGERS, integers, ..Attribute::default() }
        } else if let Ok(integer) = value.parse() {
            Attribute { name, sort: attribute_type::INTEGER, integer: Some(integer), ..Attribute::default() }
        } else if let Ok(real) = value.parse() {
            Attribute { name, sort: attribute_type::FLOAT, float: Some(real), ..Attribute::default() }
        } else {
            Attribute {
                name,
                sort: attribute_type::STRING,
                string: Some(value.to_owned().into()),
                ..Attribute::default()
            }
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
            ["indices", name, sizes @ ..] => graph.inputs.push(typed_info(name, INT64, sizes)),
            ["noise", name, element, most, sizes @ ..] => {
                let mut rng = fastrand::Rng::with_seed(graph.initializers.len() as u64);
                let most: f64 = most.parse().unwrap();
                let values = (0..NOISE_PERIOD).map(|_| most * (2.0 * rng.f64() - 1.0));
                graph.initializers.push(filled(name, element, numbers(sizes), values));
            }
            ["scalar", name, element, value] => {
                graph.initializers.push(filled(name, element, Vec::new(), value.parse().into_iter()));
            }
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
#[cfg(test)]
pub fn with_bodies(mut model: Model, op_type: &str, bodies: &[(&str, &str)]) -> Model {
    let node = model.graph.as_mut().unwrap().nodes.iter_mut().find(|node| node.op_type == op_type).unwrap();
    let attribute = |&(name, text): &(&str, &str)| Attribute {
        name: name.into(),
        sort: attribute_type::GRAPH,
        graph: Some(graph(text)),
        ..Attribute::default()
    };
    node.attributes.extend(bodies.iter().map(attribute));
    model
}
