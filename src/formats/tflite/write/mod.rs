//! Writes a program as a `.tflite` model.
//!
//! Where the program was read from one, each tensor and operator that is still as it was is copied from there, with
//! all that the dialect does not show: versions, default shapes, ranges, debug indices and packed files.

mod archive;
mod copy;
mod graph;
mod operator;
mod options;
mod pieces;
mod signatures;
mod source;
mod tensors;

use std::ops::Range;

use bytes::Bytes;
use foldhash::HashMap;
use opplace_graph::ir::{Attribute, BlockId, Module, OpId, Region, Symbols, ValueId};
use opplace_graph::mlir::Resources;
use opplace_graph::ops::{is_constant, wrapped_call};
use opplace_graph::source::{Diagnostic, Fallible, Position, Severity, Text};

use self::graph::{Graph, Written};
pub use self::pieces::write_pieces;
use self::source::Source;
use super::builder::{ALIGNMENT, Field, Fields, bytes, finish, int, ints, long, set, tables};
use super::flatbuffer::Buffer;
use super::model::{Code, Model};
use super::schema::{KINDS, MARK, SCHEMA_VERSION, buffer, metadata, model, operator_code};

/// Offsets within a flatbuffer end at 2 GiB, so more data than this goes after it.
const MAX_INLINE_DATA: usize = 3 << 29;
/// These list tensors or operators by number, and the numbers change.
const POSITIONAL_METADATA: [&str; 2] = ["OfflineMemoryAllocation", "model_control_dependencies"];

/// The model's bytes, and a warning for each thing left out. `source` is the file that the program was read from.
pub fn write(module: &Module, source: Option<&Bytes>) -> Fallible<(Vec<u8>, Vec<Diagnostic>)> {
    write_within(module, source, MAX_INLINE_DATA)
}

pub(super) fn write_within(
    module: &Module,
    source: Option<&Bytes>,
    max_inline: usize,
) -> Fallible<(Vec<u8>, Vec<Diagnostic>)> {
    let buffer = Buffer::new(source.map_or(&[], |bytes| bytes));
    let write = || {
        let model = source.map(|bytes| Model::open(bytes, &buffer)).transpose()?;
        let indexed = model.as_ref().map(Source::new).transpose()?;
        let symbols = module.symbols();
        let mut writer = Writer::new(module, &symbols, indexed.as_ref());
        for function in subgraph_order(module, source.is_some()) {
            writer.function_index(module[function].symbol().map_or("", |name| name))?;
        }
        writer.whole_model(max_inline)
    };
    write().map_err(|error| error.at(module.source.span(Position::WholeFile)))
}

/// The functions that become subgraphs. A runtime starts the first, which is `main` unless a source has set the order.
pub fn subgraph_order(module: &Module, keeps_order: bool) -> Vec<OpId> {
    let mut functions: Vec<OpId> = module.functions().filter(|&function| module[function].entry().is_some()).collect();
    let rank =
        |&function: &OpId| (module[function].symbol().is_none_or(|name| name != "main"), !module[function].is_public());
    if !keeps_order {
        functions.sort_by_key(rank);
    }
    functions
}

/// The ops of a block that become operators.
pub fn operators(module: &Module, block: BlockId) -> impl Iterator<Item = OpId> {
    module.inner_ops(block).iter().copied().filter(|&op| !is_constant(&module[op]))
}

/// A block that becomes a subgraph.
#[derive(Clone)]
struct Subgraph {
    name: Text,
    /// A function, or the op in whose region the block is.
    owner: OpId,
    block: BlockId,
    /// The values from outside that follow the block's arguments.
    captured: Vec<ValueId>,
    returns_captured: bool,
    /// Its number in the source.
    source: Option<usize>,
}

struct Writer<'a> {
    module: &'a Module,
    symbols: &'a Symbols,
    source: Option<&'a Source<'a>>,
    /// Whether the model keeps the source's list of the files that hold external buffers.
    has_external_files: bool,
    resources: Resources<'a>,
    subgraphs: Vec<Subgraph>,
    function_indices: HashMap<Text, usize>,
    /// The index of each operator code, by its number, custom name and version.
    codes: HashMap<(i32, Text, i32), i32>,
    buffers: Vec<Bytes>,
    buffer_indices: HashMap<Bytes, i32>,
    /// The new index of each stretch of the source's data, which spares hashing it for each tensor that shares it.
    copied_buffers: HashMap<Range<*const u8>, i32>,
}

impl<'a> Writer<'a> {
    fn new(module: &'a Module, symbols: &'a Symbols, source: Option<&'a Source<'a>>) -> Self {
        Self {
            module,
            symbols,
            resources: Resources::of(module),
            source,
            has_external_files: true,
            subgraphs: Vec::new(),
            function_indices: HashMap::default(),
            codes: HashMap::default(),
            // By convention the first buffer is empty, and stands for none.
            buffers: vec![Bytes::new()],
            buffer_indices: [(Bytes::new(), 0)].into_iter().collect(),
            copied_buffers: HashMap::default(),
        }
    }

    /// An operator keeps its version. A new one gets the lowest, which LiteRT's kernels run whatever the types.
    fn code(&mut self, builtin: i32, custom: Text, source: Option<&Code>) -> i32 {
        let version = match source {
            Some(code) => code.version,
            None if KINDS.get(builtin as usize).is_some_and(|kind| kind == "tfl.broadcast_to") => 2,
            None => 1,
        };
        let next = self.codes.len() as i32;
        *self.codes.entry((builtin, custom, version)).or_insert(next)
    }

    fn buffer(&mut self, data: Bytes) -> i32 {
        *self.buffer_indices.entry(data.clone()).or_insert_with(|| {
            self.buffers.push(data);
            self.buffers.len() as i32 - 1
        })
    }

    fn copy_buffer(&mut self, model: &Model, old: u32) -> Fallible<i32> {
        let data = model.data(old)?;
        if let Some(&new) = self.copied_buffers.get(&data.as_ptr_range()) {
            return Ok(new);
        }
        model.buffer.charge(data.len())?;
        let new = self.buffer(data.clone());
        self.copied_buffers.insert(data.as_ptr_range(), new);
        Ok(new)
    }

    /// A function becomes a subgraph when it is first asked for.
    fn function_index(&mut self, name: &str) -> Fallible<usize> {
        if let Some(&index) = self.function_indices.get(name) {
            return Ok(index);
        }
        let owner = self.symbols.get(name).copied().filter(|&function| self.module[function].entry().is_some());
        let owner = owner.ok_or_else(|| Diagnostic::new(format!("`@{name}` has no body")))?;
        let &[block] = &self.module[owner].regions[0][..] else {
            return Err(self.module.error(owner, "a subgraph has just one block"));
        };
        let source = self.source.and_then(|source| source.numbers.get(name)).copied();
        self.function_indices.insert(name.into(), self.subgraphs.len());
        self.subgraphs.push(Subgraph {
            name: name.into(),
            owner,
            block,
            captured: Vec::new(),
            returns_captured: false,
            source,
        });
        Ok(self.subgraphs.len() - 1)
    }

    /// The subgraph for each of an op's regions. One that is no function yet is written in its turn.
    fn region_indices(&mut self, owner: OpId, captured: &[ValueId]) -> Fallible<Vec<usize>> {
        let module = self.module;
        let op = &self.module[owner];
        let index = |(position, region): (usize, &Region)| {
            let &[block] = &region[..] else { return Err(Diagnostic::new("each of its regions needs just one block")) };
            if let Some(name) =
                wrapped_call(module, block).and_then(|call| call.callee()).filter(|_| captured.is_empty())
            {
                return self.function_index(name);
            }
            let name = arcstr::format!("{}_{}", op.name(), self.subgraphs.len());
            let returns_captured = op.kind.ends_with(".while") && position == 1;
            self.subgraphs.push(Subgraph {
                name,
                owner,
                block,
                captured: captured.to_vec(),
                returns_captured,
                source: None,
            });
            Ok(self.subgraphs.len() - 1)
        };
        op.regions.iter().enumerate().map(index).collect()
    }

    fn whole_model(mut self, max_inline: usize) -> Fallible<(Vec<u8>, Vec<Diagnostic>)> {
        let written = self.write_subgraphs(Vec::new())?;
        let (mut root, warnings) = self.metadata()?;
        root.push((model::SIGNATURES, tables(signatures::write(&self, &written)?)));
        let mut file = self.finish(root, written, max_inline);
        file.extend(self.source.and_then(|source| archive::moved(source.model.bytes, file.len())).unwrap_or_default());
        Ok((file, warnings))
    }

    /// Writes those that are not yet among `written`, and all that they call.
    fn write_subgraphs(&mut self, mut written: Vec<Written>) -> Fallible<Vec<Written>> {
        while let Some(subgraph) = self.subgraphs.get(written.len()).cloned() {
            written.push(Graph::write(self, &subgraph)?);
        }
        Ok(written)
    }

    fn finish(&self, mut root: Fields, written: Vec<Written>, max_inline: usize) -> Vec<u8> {
        let code = |(builtin, custom, version): &(i32, Text, i32)| {
            let numbers = [
                (operator_code::OLD_CODE, *builtin.min(&127)),
                (operator_code::CODE, *builtin),
                (operator_code::VERSION, *version),
            ];
            let custom = (!custom.is_empty()).then(|| (operator_code::CUSTOM_CODE, bytes(custom.as_bytes())));
            numbers.into_iter().map(|(slot, number)| (slot, int(number))).chain(custom).collect()
        };
        let mut codes: Vec<_> = self.codes.keys().collect();
        codes.sort_by_cached_key(|&code| self.codes[code]);
        root.extend([
            (model::VERSION, int(SCHEMA_VERSION as i32)),
            (model::OPERATOR_CODES, tables(codes.into_iter().map(code))),
            (model::SUBGRAPHS, tables(written.into_iter().map(|subgraph| subgraph.fields))),
        ]);
        lay_out(root, &self.buffers, max_inline)
    }

    fn metadata_entries(&mut self, entries: Vec<(Text, Bytes)>) -> Field {
        let describe = |(name, data): (Text, Bytes)| {
            vec![(metadata::NAME, bytes(name.as_bytes())), (metadata::BUFFER, int(self.buffer(data)))]
        };
        tables(entries.into_iter().map(describe))
    }

    /// The fields of the root table that describe the model, and a warning for each entry that is dropped.
    fn metadata(&mut self) -> Fallible<(Fields, Vec<Diagnostic>)> {
        let module = self.module;
        let root = &self.module[self.module.root];
        let source = self.source.map(|source| source.model);
        let mut fields = source.map(|model| copy::copy(&model.root, copy::MODEL)).transpose()?.unwrap_or_default();
        fields.extend(
            root.get("tfl.description").and_then(Attribute::as_bytes).map(|text| (model::DESCRIPTION, bytes(text))),
        );
        let stated = root.get("tfl.metadata").and_then(Attribute::as_dictionary).into_iter().flat_map(|all| all.iter());
        let stated = stated.filter_map(|(name, data)| Some((name.clone(), Bytes::copy_from_slice(data.as_bytes()?))));
        let entries = source.map_or_else(|| Ok(stated.collect()), Model::metadata)?;
        let (dropped, kept): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|(name, _)| POSITIONAL_METADATA.contains(&name.as_str()));
        fields.push((model::METADATA, self.metadata_entries(kept)));
        if let Some(model) = source {
            let renumber = |index| self.copy_buffer(model, index);
            let unnamed =
                model.root.numbers(model::METADATA_BUFFERS)?.into_iter().map(renumber).collect::<Fallible<Vec<_>>>()?;
            if !unnamed.is_empty() {
                fields.push((model::METADATA_BUFFERS, ints(&unnamed)));
            }
        }
        let warn = |(name, _)| {
            module
                .source
                .error(format!("the metadata `{name}` is left out, as it refers to the old numbering"))
                .lowered_to(Severity::Warning)
        };
        Ok((fields, dropped.into_iter().map(warn).collect()))
    }
}

/// Adds the buffers to the root table, and gives the whole file.
fn lay_out(mut root: Fields, buffers: &[Bytes], max_inline: usize) -> Vec<u8> {
    let mut with_buffers = |describe: &mut dyn FnMut(&Bytes) -> Fields| {
        set(
            &mut root,
            model::BUFFERS,
            tables(buffers.iter().map(|data| if data.is_empty() { Fields::new() } else { describe(data) })),
        );
        finish(&root, MARK)
    };
    if buffers.iter().map(Bytes::len).sum::<usize>() <= max_inline {
        return with_buffers(&mut |data| vec![(buffer::DATA, Field::Vector(data.len(), data.clone()))]);
    }
    // The flatbuffer's length does not depend on the offsets in it, so a first layout tells where the data starts.
    let mut appended_after = |mut end: usize| {
        with_buffers(&mut |data| {
            let start = end.next_multiple_of(ALIGNMENT);
            end = start + data.len();
            vec![(buffer::OFFSET, long(start as u64)), (buffer::SIZE, long(data.len() as u64))]
        })
    };
    let length = appended_after(0).len();
    let mut file = appended_after(length);
    for data in buffers.iter().filter(|data| !data.is_empty()) {
        file.resize(file.len().next_multiple_of(ALIGNMENT), 0);
        file.extend_from_slice(data);
    }
    file
}
