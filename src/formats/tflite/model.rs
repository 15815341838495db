//! The model as a whole: its tables, one function for each subgraph, and its signatures.

use std::path::Path;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};

use super::flatbuffer::{Buffer, Table, entry};
use super::graph::Graph;
use super::operators::Calls;
use super::schema::{
    KINDS, MARK, SCHEMA_VERSION, metadata, model, operator_code, signature, subgraph, tensor, tensor_map,
};
use super::tensors::default_shape;
use crate::ir::{Attribute, DYNAMIC, Module, OpId, Scalar, Shape, ValueId};
use crate::source::{Diagnostic, Fallible, Position, SourceFile, Text};

/// Reads a model, and the default shapes of those inputs that have open dimensions.
pub fn read(path: &Path, bytes: Bytes) -> Fallible<(Module, Vec<(ValueId, Shape)>)> {
    let file = SourceFile::new(path.display().to_string(), "");
    if bytes.get(4..8) != Some(MARK) {
        let error = file.error("this is not a TFLite model: it does not carry the mark `TFL3`");
        return Err(
            error.maybe_help(bytes.starts_with(b"version https://git-lfs").then(|| "run `git lfs pull`".into()))
        );
    }
    let buffer = Buffer::new(&bytes);
    let mut module = Module::new(file.clone());
    let defaults = Model::open(&bytes, &buffer).and_then(|model| model.import(&mut module));
    Ok((module, defaults.map_err(|error| error.at(file.span(Position::WholeFile)))?))
}

pub struct Model<'a> {
    pub bytes: &'a Bytes,
    pub buffer: &'a Buffer<'a>,
    pub root: Table<'a>,
    pub buffers: Vec<Table<'a>>,
    pub subgraphs: Vec<Table<'a>>,
    /// Each operator code's kind, and a custom op's name.
    pub codes: Vec<(Text, Text)>,
    /// Each subgraph's function.
    pub names: Vec<Text>,
}

impl<'a> Model<'a> {
    pub fn open(bytes: &'a Bytes, buffer: &'a Buffer<'a>) -> Fallible<Self> {
        let root = buffer.root()?;
        let version = root.get::<u32>(model::VERSION)?;
        if version != SCHEMA_VERSION {
            return Err(Diagnostic::new(format!(
                "the model has schema version {version}, and LiteRT reads only {SCHEMA_VERSION}"
            )));
        }
        let (buffers, subgraphs) = (root.tables(model::BUFFERS)?, root.tables(model::SUBGRAPHS)?);
        let codes = root.tables(model::OPERATOR_CODES)?.iter().map(read_code).collect::<Fallible<_>>()?;
        let mut model = Self { bytes, buffer, root, buffers, subgraphs, codes, names: Vec::new() };
        // A cut-off file may have lost only weights, or only metadata.
        model.buffers.iter().try_for_each(|table| model.buffer_data(table).map(drop))?;
        model.names = model.function_names()?;
        Ok(model)
    }

    fn function_names(&self) -> Fallible<Vec<Text>> {
        let signatures = self.root.tables(model::SIGNATURES)?;
        let mut names = self.subgraphs.iter().map(|table| table.text(subgraph::NAME)).collect::<Fallible<Vec<_>>>()?;
        match names.first_mut() {
            None => return Err(Diagnostic::new("the model has no subgraph")),
            Some(first) => *first = "main".into(),
        }
        for table in signatures.iter().filter(|_| signatures.len() > 1) {
            let index = table.get::<u32>(signature::SUBGRAPH)?;
            entry(&names, index, "subgraph")?;
            names[index as usize] = table.text(signature::KEY)?;
        }
        let mut taken = HashSet::default();
        let unique = |(index, name): (usize, &str)| {
            let mut name = if name.is_empty() { format!("subgraph_{index}") } else { name.to_owned() };
            while !taken.insert(name.clone()) {
                name = format!("{name}_{index}");
            }
            Text::from(name)
        };
        Ok(names.iter().map(AsRef::as_ref).enumerate().map(unique).collect())
    }

    fn import(&self, module: &mut Module) -> Fallible<Vec<(ValueId, Shape)>> {
        let (mut functions, mut calls) = (Vec::new(), Calls::default());
        for index in 0..self.subgraphs.len() {
            functions.push(Graph::import(self, module, index, &mut calls)?);
        }
        calls.add_regions(module, &functions);
        let mut defaults = Vec::new();
        for (index, &function) in functions.iter().enumerate() {
            if index > 0 && calls.called.contains(&index) {
                module[function].make_private();
            } else {
                defaults.extend(self.describe_entry(module, function, index)?);
            }
        }
        for table in self.root.tables(model::SIGNATURES)? {
            let index = table.get::<u32>(signature::SUBGRAPH)?;
            self.describe_signature(
                module,
                *entry(&functions, index, "subgraph")?,
                &self.subgraphs[index as usize],
                &table,
            )?;
        }
        let (body, root) = (module.body(), module.root);
        module[body].ops = functions;
        module[root].set("tfl.schema_version".into(), Attribute::Integer(SCHEMA_VERSION.into(), Scalar::I32));
        if let description @ [_, ..] = self.root.bytes(model::DESCRIPTION)? {
            module[root].set("tfl.description".into(), Attribute::from_bytes(description));
        }
        let entries = self.metadata()?.into_iter().map(|(name, data)| (name, Attribute::from_bytes(&data)));
        if entries.len() > 0 {
            module[root].set("tfl.metadata".into(), Attribute::dictionary(entries));
        }
        Ok(defaults)
    }

    pub fn metadata(&self) -> Fallible<Vec<(Text, Bytes)>> {
        let read = |table: &Table| {
            let data = self.buffer_data(entry(&self.buffers, table.get::<u32>(metadata::BUFFER)?, "buffer")?)?;
            // Any number of entries may share one buffer, so this counts as reading it.
            self.buffer.read(0, data.len())?;
            Ok((table.text(metadata::NAME)?.into(), data))
        };
        self.root.tables(model::METADATA)?.iter().map(read).collect()
    }

    /// Records the names of an entry's inputs and outputs, and gives its default shapes.
    fn describe_entry(&self, module: &mut Module, function: OpId, index: usize) -> Fallible<Vec<(ValueId, Shape)>> {
        let (graph, block) = (&self.subgraphs[index], module[function].entry().expect("it was just built"));
        let tensors = graph.tables(subgraph::TENSORS)?;
        let ends = |slot| {
            graph
                .numbers::<i32>(slot)?
                .into_iter()
                .map(|at| entry(&tensors, at, "tensor"))
                .collect::<Fallible<Vec<_>>>()
        };
        let names = |slot| {
            let names = ends(slot)?.iter().map(|table| table.text(tensor::NAME)).collect::<Fallible<Vec<_>>>()?;
            Ok::<_, Diagnostic>(Attribute::string(names.join(",")))
        };
        let listed = [("inputs".into(), names(subgraph::INPUTS)?), ("outputs".into(), names(subgraph::OUTPUTS)?)];
        module[function].set("tf.entry_function".into(), Attribute::dictionary(listed));
        let mut defaults = Vec::new();
        for (&input, table) in module[block].arguments.iter().zip(ends(subgraph::INPUTS)?) {
            let shape = default_shape(table)?;
            defaults.extend(
                (module[input].ty.static_shape().is_none() && !shape.contains(&DYNAMIC)).then_some((input, shape)),
            );
        }
        Ok(defaults)
    }

    /// Records a signature as TensorFlow's saved models do.
    fn describe_signature(&self, module: &mut Module, function: OpId, graph: &Table, table: &Table) -> Fallible<()> {
        let mut described = Vec::new();
        for (key, ends, maps) in
            [("arg_attrs", subgraph::INPUTS, signature::INPUTS), ("res_attrs", subgraph::OUTPUTS, signature::OUTPUTS)]
        {
            let read = |map: &Table| {
                Ok((map.get::<i32>(tensor_map::TENSOR)?, Attribute::from_bytes(map.bytes(tensor_map::NAME)?)))
            };
            let paths: HashMap<i32, Attribute> = table.tables(maps)?.iter().map(read).collect::<Fallible<_>>()?;
            let path = |end| {
                Some(Attribute::dictionary([(
                    "tf_saved_model.index_path".into(),
                    Attribute::array([paths.get(&end)?.clone()]),
                )]))
            };
            // The dialect wants every input and output named, or none.
            let Some(all) = graph.numbers::<i32>(ends)?.into_iter().map(path).collect::<Option<Vec<_>>>() else {
                return Ok(());
            };
            described.extend((!all.is_empty()).then(|| (key.into(), Attribute::array(all))));
        }
        module[function].properties.extend(described);
        module[function].properties.remove("sym_visibility");
        let exported = Attribute::array([Attribute::from_bytes(table.bytes(signature::KEY)?)]);
        module[function].set("tf_saved_model.exported_names".into(), exported);
        let root = module.root;
        module[root].set("tf_saved_model.semantics".into(), Attribute::Unit);
        Ok(())
    }
}

fn read_code(table: &Table) -> Fallible<(Text, Text)> {
    // Codes outgrew their byte. The old field holds at most 127, and the new one is absent from old files.
    let code = table.get::<i32>(operator_code::CODE)?.max(table.get::<i8>(operator_code::OLD_CODE)?.into());
    let kind = usize::try_from(code).ok().and_then(|code| KINDS.get(code).cloned());
    Ok((kind.unwrap_or_else(|| arcstr::format!("tfl.builtin_{code}")), table.text(operator_code::CUSTOM_CODE)?.into()))
}
