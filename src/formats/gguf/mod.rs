//! GGUF, the format of llama.cpp's models, in one file or in shards.

mod excerpt;
mod header;
mod types;

use std::path::PathBuf;

use foldhash::HashSet;
use opplace_graph::source::{Diagnostic, Fallible, path_error};

use self::header::{Header, MAX_TENSORS};
pub use self::header::{MAGIC, Tensor, Value};
pub use self::types::ElementType;
use crate::input::Input;

const MAX_SHARDS: u64 = 1000;
/// No count or size of a model comes near this.
const MAX_WHOLE_NUMBER: f64 = u32::MAX as f64;

/// The headers of all of a model's files.
pub struct Gguf {
    /// The first has the keys.
    shards: Vec<Header>,
}

impl Gguf {
    /// Any one of the shards stands for them all.
    pub fn read(input: &Input) -> Fallible<Self> {
        let given = Self { shards: vec![Header::read(input)?] };
        let count = given.whole_number("split.count")?.unwrap_or(1);
        let whole = if count > 1 { given.with_other_shards(input, count)? } else { given };
        let mut names = HashSet::default();
        if let Some(tensor) = whole.tensors().find(|tensor| !names.insert(&tensor.name)) {
            return Err(whole.error(format!("the tensor `{:.80}` is there twice", tensor.name)));
        }
        Ok(whole)
    }

    fn with_other_shards(&self, input: &Input, count: u64) -> Fallible<Self> {
        if count > MAX_SHARDS {
            return Err(self.error(format!("{count} shards are over the limit of {MAX_SHARDS}")));
        }
        let ending = |number: u64| format!("-{:05}-of-{count:05}.gguf", number + 1);
        let own_ending = ending(self.whole_number("split.no")?.unwrap_or(0));
        let name = input.path().file_name().unwrap_or_default().to_string_lossy();
        let Some(stem) = name.strip_suffix(&own_ending) else {
            let error =
                self.error(format!("this is one of {count} shards, but its name does not end in `{own_ending}`"));
            return Err(error.help("the others are found by their names, as llama.cpp finds them"));
        };
        let mut whole = Self { shards: Vec::new() };
        for number in 0..count {
            let path = input.folder().join(format!("{stem}{}", ending(number)));
            if !path.exists() {
                let error = path_error(&path, format!("shard {} of {count} is missing", number + 1));
                return Err(error.help("each shard lists its own tensors; its first megabytes are enough"));
            }
            let shard = Self { shards: vec![Header::read(&input.named(path))?] };
            if shard.whole_number("split.no")? != Some(number) || shard.whole_number("split.count")? != Some(count) {
                return Err(shard.error(format!("by its keys, this is not shard {} of {count}", number + 1)));
            }
            whole.shards.extend(shard.shards);
            if whole.tensors().count() as u64 > MAX_TENSORS {
                return Err(self.error(format!("the shards are over the limit of {MAX_TENSORS} tensors")));
            }
        }
        let found = whole.tensors().count() as u64;
        match whole.whole_number("split.tensors.count")? {
            Some(stated) if stated != found => {
                Err(whole.error(format!("the shards have {found} tensors, but `split.tensors.count` is {stated}")))
            }
            _ => Ok(whole),
        }
    }

    /// The file that llama.cpp is to be given.
    pub fn path(&self) -> &PathBuf {
        &self.shards[0].path
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        path_error(self.path(), message)
    }

    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.shards.iter().flat_map(|shard| &shard.tensors)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.shards[0].entries.iter().map(|entry| entry.key.as_str())
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.shards[0].entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    pub fn text(&self, key: &str) -> Fallible<Option<&str>> {
        match self.get(key) {
            None => Ok(None),
            Some(Value::Text(bytes)) if let Ok(text) = str::from_utf8(bytes) => Ok(Some(text)),
            Some(_) => Err(self.error(format!("the key `{key:.120}` is not text"))),
        }
    }

    pub fn whole_number(&self, key: &str) -> Fallible<Option<u64>> {
        match self.get(key) {
            None => Ok(None),
            Some(&Value::Number(number)) => self.whole(key, number).map(Some),
            Some(_) => Err(self.error(format!("the key `{key:.120}` is not a number"))),
        }
    }

    /// For a key that holds one number, or one for each layer.
    pub fn whole_number_for(&self, key: &str, layer: usize) -> Fallible<Option<u64>> {
        let Some(Value::Numbers(numbers)) = self.get(key) else { return self.whole_number(key) };
        let number = numbers.get(layer);
        let number = number.ok_or_else(|| self.error(format!("the key `{key:.120}` has no item for layer {layer}")))?;
        self.whole(key, *number).map(Some)
    }

    fn whole(&self, key: &str, number: f64) -> Fallible<u64> {
        if number.fract() == 0.0 && (0.0..=MAX_WHOLE_NUMBER).contains(&number) {
            return Ok(number as u64);
        }
        Err(self
            .error(format!("the key `{key:.120}` is {number}, and not a whole number from 0 to {MAX_WHOLE_NUMBER}")))
    }
}

/// The layer of a tensor such as `blk.7.ffn_up.weight`, and the rest of its name.
pub fn in_layer(name: &str) -> Option<(usize, &str)> {
    let (number, rest) = name.strip_prefix("blk.")?.split_once('.')?;
    Some((number.parse().ok().filter(|layer: &usize| layer.to_string() == number)?, rest))
}
