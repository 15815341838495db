//! TAC's `.rtmeta` file: the device and the costs of each operator of a model.

use opplace_graph::ir::{Module, Op, keys};
use opplace_graph::source::Text;

use super::builder::{Field, Fields, bytes, finish, int, tables, vector};
use super::write::{operators, subgraph_order};

// The slots of the root table.
const HARDWARES: usize = 0;
const SUBGRAPHS: usize = 1;

// The slots of an operator's record.
const OP_INDEX: usize = 0;
const OP_HARDWARE: usize = 1;
const OP_COSTS: usize = 2;

/// The file's bytes. Subgraphs and operators are numbered as in the written model, which keeps the program's order of
/// functions if `keeps_order` is set, and otherwise puts `main` first.
pub fn runtime_metadata(module: &Module, keeps_order: bool) -> Vec<u8> {
    fn device(op: &Op) -> Option<&Text> {
        op.stated(&keys::DEVICE).filter(|_| op.kind.starts_with("tfl."))
    }
    let blocks = subgraph_order(module, keeps_order).into_iter().filter_map(|function| module[function].entry());
    let subgraphs: Vec<Vec<&Op>> =
        blocks.map(|block| operators(module, block).map(|op| &module[op]).collect()).collect();
    let mut names: Vec<&Text> = Vec::new();
    for name in subgraphs.iter().flatten().filter_map(|op| device(op)) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let record = |(index, op): (usize, &&Op)| -> Option<Fields> {
        let hardware = names.iter().position(|&name| Some(name) == device(op))?;
        let cost = |name: &&Text| {
            Some((op.get(&keys::PER_DEVICE_COSTS)?.as_dictionary()?.get(name)?.as_number()? as f32).to_le_bytes())
        };
        let mut fields = vec![(OP_INDEX, int(index as i32)), (OP_HARDWARE, int(hardware as i32))];
        if let Some(costs) = names.iter().map(cost).collect::<Option<Vec<_>>>() {
            fields.push((OP_COSTS, vector(costs)));
        }
        Some(fields)
    };
    // A subgraph's records and the devices' names are each the only field of their table.
    let subgraphs = subgraphs.iter().map(|ops| vec![(0, tables(ops.iter().enumerate().filter_map(record)))]);
    let hardwares = vec![(0, Field::List(names.iter().map(|name| bytes(name.as_bytes())).collect()))];
    finish(&vec![(HARDWARES, Field::Table(hardwares)), (SUBGRAPHS, tables(subgraphs))], &[])
}
