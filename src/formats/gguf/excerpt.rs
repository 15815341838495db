//! Writes a model's first layers as a model of their own, which is quicker to load and to time.

use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use opplace_graph::source::{Fallible, open_large, path_error};

use super::header::{ARRAY, Entry, Header, MAGIC, U32};
use super::{Gguf, Tensor, Value, in_layer};

const VERSION: u32 = 3;

impl Gguf {
    /// Fails if a file has less data than its header lists.
    pub fn check_has_data(&self) -> Fallible<()> {
        for shard in &self.shards {
            let ends = shard.tensors.iter().map(|tensor| tensor.offset.saturating_add(tensor.bytes));
            let needed = shard.data_start.saturating_add(ends.max().unwrap_or(0));
            let length = shard.path.metadata().map_or(0, |found| found.len());
            if length < needed {
                let message = format!("the file has {length} of its {needed} bytes, so llama.cpp cannot run it");
                return Err(path_error(&shard.path, message));
            }
        }
        Ok(())
    }

    /// It gives up once `is_wanted` says no, which it asks before each tensor.
    pub fn write_excerpt(&self, layers: usize, out: impl Write, is_wanted: impl Fn() -> bool) -> Fallible<()> {
        let architecture = self.text("general.architecture")?.unwrap_or_default();
        let all_layers = self.whole_number(&format!("{architecture}.block_count"))?.unwrap_or(0) as usize;
        let entry = |entry: &Entry| self.entry_in_excerpt(entry, architecture, layers, all_layers);
        let entries: Vec<Vec<u8>> = self.shards[0].entries.iter().filter_map(entry).collect();
        let mut tensors = Vec::new();
        for shard in &self.shards {
            let is_kept = |tensor: &&Tensor| in_layer(&tensor.name).is_none_or(|(layer, _)| layer < layers);
            tensors.extend(shard.tensors.iter().filter(is_kept).map(|tensor| (shard, tensor)));
        }
        write(out, &entries, &tensors, self.shards[0].alignment, is_wanted)
            .map_err(|cause| path_error(self.path(), format!("cannot write an excerpt of the model: {cause}")))
    }

    /// `None` for a key that the excerpt does without.
    fn entry_in_excerpt(&self, entry: &Entry, architecture: &str, layers: usize, all_layers: usize) -> Option<Vec<u8>> {
        let original = &self.shards[0].bytes[entry.range.clone()];
        let mut bytes = text(&entry.key);
        match (entry.key.strip_prefix(architecture), &entry.value) {
            _ if entry.key.starts_with("split.") => return None,
            (Some(".nextn_predict_layers"), _) => return None,
            (Some(".block_count"), _) => bytes.extend([U32, layers as u32].map(u32::to_le_bytes).as_flattened()),
            (Some(_), Value::Numbers(numbers)) if numbers.len() == all_layers => {
                // The list's own type and that of its items come before its length.
                let types_end = bytes.len() + 2 * size_of_val(&ARRAY);
                let items = &original[types_end + size_of::<u64>()..];
                bytes = original[..types_end].to_vec();
                bytes.extend((layers as u64).to_le_bytes());
                bytes.extend(&items[..items.len() / all_layers * layers]);
            }
            _ => return Some(original.to_vec()),
        }
        Some(bytes)
    }
}

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

fn write(
    out: impl Write,
    entries: &[Vec<u8>],
    tensors: &[(&Header, &Tensor)],
    alignment: u64,
    is_wanted: impl Fn() -> bool,
) -> io::Result<()> {
    let mut header = MAGIC.to_vec();
    header.extend(VERSION.to_le_bytes());
    header.extend([tensors.len() as u64, entries.len() as u64].map(u64::to_le_bytes).as_flattened());
    header.extend(entries.concat());
    let mut offset = 0u64;
    for (_, tensor) in tensors {
        header.extend(text(&tensor.name));
        header.extend((tensor.shape.len() as u32).to_le_bytes());
        header.extend(tensor.shape.iter().flat_map(|size| size.to_le_bytes()));
        header.extend(tensor.element.number().to_le_bytes());
        header.extend(offset.to_le_bytes());
        offset += tensor.bytes.next_multiple_of(alignment);
    }
    let mut out = BufWriter::new(out);
    let padding = |length: u64| io::repeat(0).take(length.next_multiple_of(alignment) - length);
    io::copy(&mut header.chain(padding(header.len() as u64)), &mut out)?;
    for (shard, tensor) in tensors {
        if !is_wanted() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let mut source = open_large(&shard.path).map_err(|error| io::Error::other(error.to_string()))?;
        source.seek(SeekFrom::Start(shard.data_start + tensor.offset))?;
        io::copy(&mut source.take(tensor.bytes).chain(padding(tensor.bytes)), &mut out)?;
    }
    out.flush()
}
