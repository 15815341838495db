//! The file that a program was read from, indexed once so that the writer never searches it.

use foldhash::{HashMap, HashSet};
use opplace_graph::source::{Fallible, Position, Text};

use crate::formats::tflite::flatbuffer::{Table, entry};
use crate::formats::tflite::model::{Code, Model};
use crate::formats::tflite::schema::{operator, subgraph, tensor};

/// A tensor of the source: its subgraph, and its number there.
pub type Origin = (usize, i32);

pub struct Source<'a> {
    pub model: &'a Model<'a>,
    pub graphs: Vec<SourceGraph<'a>>,
    pub tensor_names: HashSet<Text>,
    /// Each function's subgraph.
    pub numbers: HashMap<Text, usize>,
}

pub struct SourceGraph<'a> {
    pub inputs: Vec<i32>,
    tensors: Vec<Table<'a>>,
    names: Vec<Text>,
    /// Each with its outputs.
    operators: Vec<(Table<'a>, Vec<i32>)>,
    /// By their operator and name.
    outputs: HashMap<(u32, Text), i32>,
}

#[derive(Clone, Copy)]
pub struct Operator<'a> {
    pub graph: usize,
    pub table: Table<'a>,
    pub code: &'a Code,
}

impl<'a> Source<'a> {
    pub fn new(model: &'a Model<'a>) -> Fallible<Self> {
        let graphs = model.subgraphs.iter().map(SourceGraph::new).collect::<Fallible<Vec<_>>>()?;
        let tensor_names = graphs.iter().flat_map(|graph| &graph.names).cloned().collect();
        Ok(Self { model, graphs, tensor_names, numbers: model.names.iter().cloned().zip(0..).collect() })
    }

    pub fn tensor(&self, (graph, index): Origin) -> Fallible<Table<'a>> {
        entry(&self.graphs[graph].tensors, index, "tensor").copied()
    }

    pub fn operator(&self, position: Position) -> Fallible<Option<Operator<'a>>> {
        let Position::Operator { graph, index } = position else { return Ok(None) };
        let table = entry(&self.graphs[graph as usize].operators, index, "operator")?.0;
        let code = entry(&self.model.codes, table.get::<u32>(operator::CODE)?, "operator code")?;
        Ok(Some(Operator { graph: graph as usize, table, code }))
    }

    /// The output of an operator that has a result's name. A rewrite may have moved it from its `place`.
    pub fn output(&self, position: Position, place: usize, name: Option<&Text>) -> Option<Origin> {
        let Position::Operator { graph: number, index } = position else { return None };
        let graph = &self.graphs[number as usize];
        let in_place = graph.operators.get(index as usize)?.1.get(place);
        let in_place = in_place.filter(|&&output| graph.names[output as usize] == name.map_or("", |name| name));
        Some((number as usize, *in_place.or_else(|| graph.outputs.get(&(index, name?.clone())))?))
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
