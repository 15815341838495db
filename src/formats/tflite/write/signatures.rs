//! Writes a model's signatures: the source's if there is one, and else those that the functions' attributes describe.

use foldhash::HashMap;
use opplace_graph::ir::{Attribute, Op};
use opplace_graph::source::{Diagnostic, Fallible};

use super::Writer;
use super::graph::Written;
use crate::formats::tflite::builder::{Field, Fields, bytes, int, tables};
use crate::formats::tflite::flatbuffer::Table;
use crate::formats::tflite::model::ModelFile;
use crate::formats::tflite::schema::{model, signature, subgraph, tensor_map};

pub fn write(writer: &Writer, written: &[Written]) -> Fallible<Vec<Fields>> {
    let mut signatures = Vec::new();
    if let Some(source) = writer.source {
        for table in source.model.root.tables(model::SIGNATURES)? {
            signatures.push(copied(writer, source.model, &table, written)?);
        }
    } else {
        for (index, (subgraph, written)) in writer.subgraphs.iter().zip(written).enumerate() {
            signatures.extend(described(&writer.module[subgraph.owner], index, written));
        }
    }
    Ok(signatures)
}

fn entry(name: &[u8], tensor: i32) -> Fields {
    vec![(tensor_map::NAME, bytes(name)), (tensor_map::TENSOR, int(tensor))]
}

/// One signature for each name under which `function` is exported. `index` is its subgraph.
fn described(function: &Op, index: usize, written: &Written) -> Vec<Fields> {
    let items = |key: &str| function.get(key).map_or(&[][..], Attribute::items);
    let signature = |key: &[u8]| {
        vec![
            (signature::INPUTS, named_tensors(items("arg_attrs"), &written.inputs)),
            (signature::OUTPUTS, named_tensors(items("res_attrs"), &written.outputs)),
            (signature::KEY, bytes(key)),
            (signature::SUBGRAPH, int(index as i32)),
        ]
    };
    items("tf_saved_model.exported_names").iter().filter_map(Attribute::as_bytes).map(signature).collect()
}

/// Pairs each tensor with the name that the attributes of its argument or result give it.
fn named_tensors(attributes: &[Attribute], tensors: &[i32]) -> Field {
    tables(attributes.iter().zip(tensors).filter_map(|(attributes, &tensor)| {
        let path = attributes.as_dictionary()?.get("tf_saved_model.index_path")?;
        Some(entry(path.items().first()?.as_bytes()?, tensor))
    }))
}

/// A signature of the source, with the new numbers of its subgraph and tensors.
fn copied(writer: &Writer, source: &ModelFile, table: &Table, written: &[Written]) -> Fallible<Fields> {
    let old = table.get::<u32>(signature::SUBGRAPH)? as usize;
    let key = table.text(signature::KEY)?;
    let lost = || Diagnostic::new(format!("the signature `{key}` names a tensor that is no input or output"));
    let index = *source.names.get(old).and_then(|name| writer.function_indices.get(name)).ok_or_else(lost)?;
    let mut fields =
        vec![(signature::KEY, bytes(table.bytes(signature::KEY)?)), (signature::SUBGRAPH, int(index as i32))];
    for (slot, subgraph_slot, new) in [
        (signature::INPUTS, subgraph::INPUTS, &written[index].inputs),
        (signature::OUTPUTS, subgraph::OUTPUTS, &written[index].outputs),
    ] {
        let listed = source.subgraphs[old].numbers::<i32>(subgraph_slot)?;
        // The pairs are reversed so that a tensor which is listed twice keeps its first number.
        let renumbered: HashMap<i32, i32> = listed.into_iter().zip(new.iter().copied()).rev().collect();
        let renumber = |map: &Table| {
            let tensor = *renumbered.get(&map.get(tensor_map::TENSOR)?).ok_or_else(lost)?;
            Ok(entry(map.bytes(tensor_map::NAME)?, tensor))
        };
        fields.push((slot, tables(table.tables(slot)?.iter().map(renumber).collect::<Fallible<Vec<_>>>()?)));
    }
    Ok(fields)
}
