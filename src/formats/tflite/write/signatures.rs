//! Writes a model's signatures: the source's if there is one, and else those that the functions' attributes describe.

use foldhash::HashMap;
use opplace_graph::ir::{Attribute, Op};
use opplace_graph::source::{Diagnostic, Fallible};

use super::Writer;
use super::graph::Written;
use crate::formats::tflite::builder::{Fields, bytes, int, tables};
use crate::formats::tflite::flatbuffer::Table;
use crate::formats::tflite::model::Model;
use crate::formats::tflite::schema::{model, signature, subgraph, tensor_map};

/// For inputs and then outputs: the slot in a signature, the slot in a subgraph, and the function's attribute.
const ENDS: [(usize, usize, &str); 2] =
    [(signature::INPUTS, subgraph::INPUTS, "arg_attrs"), (signature::OUTPUTS, subgraph::OUTPUTS, "res_attrs")];

pub fn write(writer: &Writer, written: &[Written]) -> Fallible<Vec<Fields>> {
    let Some(source) = writer.source else {
        let each = writer.subgraphs.iter().zip(written).enumerate();
        return Ok(each
            .flat_map(|(index, (subgraph, written))| described(&writer.module[subgraph.owner], index, written))
            .collect());
    };
    source
        .model
        .root
        .tables(model::SIGNATURES)?
        .iter()
        .map(|table| copied(writer, source.model, table, written))
        .collect()
}

fn entry(name: &[u8], tensor: i32) -> Fields {
    vec![(tensor_map::NAME, bytes(name)), (tensor_map::TENSOR, int(tensor))]
}

fn described(function: &Op, index: usize, written: &Written) -> Vec<Fields> {
    let named = |(attributes, &tensor): (&Attribute, &i32)| {
        let path = attributes.as_dictionary()?.get("tf_saved_model.index_path")?;
        Some(entry(path.items().first()?.as_bytes()?, tensor))
    };
    let ends = ENDS.iter().zip(&written.ends).map(|(&(slot, _, key), tensors)| {
        (slot, tables(function.get(key).map_or(&[][..], Attribute::items).iter().zip(tensors).filter_map(named)))
    });
    let keys = function
        .get("tf_saved_model.exported_names")
        .map_or(&[][..], Attribute::items)
        .iter()
        .filter_map(Attribute::as_bytes);
    keys.map(|key| {
        ends.clone().chain([(signature::KEY, bytes(key)), (signature::SUBGRAPH, int(index as i32))]).collect()
    })
    .collect()
}

fn copied(writer: &Writer, source: &Model, table: &Table, written: &[Written]) -> Fallible<Fields> {
    let old = table.get::<u32>(signature::SUBGRAPH)? as usize;
    let key = table.text(signature::KEY)?;
    let lost = || Diagnostic::new(format!("the signature `{key}` names a tensor that is no input or output"));
    let index = *source.names.get(old).and_then(|name| writer.function_indices.get(name)).ok_or_else(lost)?;
    let mut fields =
        vec![(signature::KEY, bytes(table.bytes(signature::KEY)?)), (signature::SUBGRAPH, int(index as i32))];
    for ((slot, listed, _), new) in ENDS.into_iter().zip(&written[index].ends) {
        let listed = source.subgraphs[old].numbers::<i32>(listed)?;
        let renumbered: HashMap<i32, i32> = listed.into_iter().zip(new.iter().copied()).rev().collect();
        let renumber = |map: &Table| {
            let tensor = *renumbered.get(&map.get(tensor_map::TENSOR)?).ok_or_else(lost)?;
            Ok(entry(map.bytes(tensor_map::NAME)?, tensor))
        };
        fields.push((slot, tables(table.tables(slot)?.iter().map(renumber).collect::<Fallible<Vec<_>>>()?)));
    }
    Ok(fields)
}
