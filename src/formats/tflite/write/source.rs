//! The file that a program was read from, indexed once so that the writer never searches it.

use foldhash::{HashMap, HashSet};
use opplace_graph::source::{Fallible, Position, Text};

use crate::formats::tflite::flatbuffer::{Table, entry};
use crate::formats::tflite::model::{Code, ModelFile};
use crate::formats::tflite::schema::{operator, subgraph, tensor};

/// A tensor of the source, by its number within its subgraph.
#[derive(Clone, Copy)]
pub struct Origin {
    pub subgraph: usize,
    pub tensor: i32,
}

pub struct Source<'a> {
    pub model: &'a ModelFile<'a>,
    graphs: Vec<SourceGraph<'a>>,
    pub tensor_names: HashSet<Text>,
    /// The number of each function's subgraph.
    pub numbers: HashMap<Text, usize>,
}

struct SourceGraph<'a> {
    inputs: Vec<i32>,
    tensors: Vec<Table<'a>>,
    names: Vec<Text>,
    /// Each operator's table and output tensors.
    operators: Vec<(Table<'a>, Vec<i32>)>,
    /// The tensors that operators write, by the operator's number and the tensor's name.
    outputs: HashMap<(u32, Text), i32>,
}

/// The operator of the source that an op was read from.
#[derive(Clone, Copy)]
pub struct SourceOperator<'a> {
    pub subgraph: usize,
    pub table: Table<'a>,
    pub code: &'a Code,
}

impl<'a> Source<'a> {
    pub fn new(model: &'a ModelFile<'a>) -> Fallible<Self> {
        let graphs = model.subgraphs.iter().map(SourceGraph::new).collect::<Fallible<Vec<_>>>()?;
        let tensor_names = graphs.iter().flat_map(|graph| &graph.names).cloned().collect();
        Ok(Self { model, graphs, tensor_names, numbers: model.names.iter().cloned().zip(0..).collect() })
    }

    pub fn tensor(&self, origin: Origin) -> Fallible<Table<'a>> {
        entry(&self.graphs[origin.subgraph].tensors, origin.tensor, "tensor").copied()
    }

    /// The tensor at one position among a subgraph's inputs.
    pub fn input(&self, subgraph: usize, position: usize) -> Option<Origin> {
        Some(Origin { subgraph, tensor: *self.graphs[subgraph].inputs.get(position)? })
    }

    pub fn operator(&self, position: Position) -> Fallible<Option<SourceOperator<'a>>> {
        let Position::Operator { graph, index } = position else { return Ok(None) };
        let table = entry(&self.graphs[graph as usize].operators, index, "operator")?.0;
        let code = entry(&self.model.codes, table.get::<u32>(operator::CODE)?, "operator code")?;
        Ok(Some(SourceOperator { subgraph: graph as usize, table, code }))
    }

    /// The output of an operator that has a result's name. A rewrite may have moved it from its `place`.
    pub fn output(&self, position: Position, place: usize, name: Option<&Text>) -> Option<Origin> {
        let Position::Operator { graph: number, index } = position else { return None };
        let graph = &self.graphs[number as usize];
        let (_, outputs) = graph.operators.get(index as usize)?;
        let tensor = match outputs.get(place) {
            Some(&output) if graph.names[output as usize] == name.map_or("", |name| name) => output,
            _ => *graph.outputs.get(&(index, name?.clone()))?,
        };
        Some(Origin { subgraph: number as usize, tensor })
    }
}

impl<'a> SourceGraph<'a> {
    fn new(table: &Table<'a>) -> Fallible<Self> {
        let tensors = table.tables(subgraph::TENSORS)?;
        let names =
            tensors.iter().map(|table| Ok(table.text(tensor::NAME)?.into())).collect::<Fallible<Vec<Text>>>()?;
        let mut operators = Vec::new();
        let mut outputs = HashMap::default();
        for (operator, index) in table.tables(subgraph::OPERATORS)?.into_iter().zip(0..) {
            let own = operator.numbers::<i32>(operator::OUTPUTS)?;
            for &output in &own {
                outputs.entry((index, entry(&names, output, "tensor")?.clone())).or_insert(output);
            }
            operators.push((operator, own));
        }
        Ok(Self { inputs: table.numbers(subgraph::INPUTS)?, tensors, names, operators, outputs })
    }
}
