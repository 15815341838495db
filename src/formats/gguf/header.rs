//! Reads the header of one GGUF file: its keys, and the records of its tensors. No data is looked at.

use std::ops::Range;
use std::path::PathBuf;

use bytes::Bytes;
use foldhash::HashSet;
use opplace_graph::source::{Diagnostic, Fallible, path_error};

use super::ElementType;
use crate::input::Input;

pub const MAGIC: &[u8] = b"GGUF";
/// The largest vocabularies take a tenth of this.
const MAX_HEADER_BYTES: u64 = 1 << 27;
const MAX_KEYS: u64 = 1 << 16;
pub const MAX_TENSORS: u64 = 1 << 16;
const MAX_NAME_BYTES: u64 = 1 << 10;
/// A longer list is no list of layers, so only its length is kept.
const MAX_KEPT_ITEMS: u64 = 1 << 10;
/// Up to this, the bytes of all tensors add up exactly in a float.
const MAX_ELEMENTS: u64 = 1 << 40;
const MAX_RANK: u32 = 4;
const DEFAULT_ALIGNMENT: u64 = 32;

pub const U32: u32 = 4;
const STRING: u32 = 8;
pub const ARRAY: u32 = 9;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A truth is 0 or 1.
    Number(f64),
    Text(Bytes),
    Numbers(Vec<f64>),
    /// A list of texts, or a long one of numbers.
    Skipped,
}

pub struct Entry {
    pub key: String,
    pub value: Value,
    /// Where the file has the key and its value.
    pub range: Range<usize>,
}

#[derive(Clone)]
pub struct Tensor {
    pub name: String,
    /// The innermost size comes first.
    pub shape: Vec<u64>,
    pub element: ElementType,
    pub bytes: u64,
    /// From the start of the file's data.
    pub offset: u64,
}

pub struct Header {
    pub path: PathBuf,
    /// The start of the file.
    pub bytes: Bytes,
    pub entries: Vec<Entry>,
    pub tensors: Vec<Tensor>,
    pub alignment: u64,
    /// Where in the file the data starts.
    pub data_start: u64,
}

impl Header {
    pub fn read(input: &Input) -> Fallible<Self> {
        let bytes = input.read_start(MAX_HEADER_BYTES)?;
        let mut reader = Reader { input, bytes: &bytes, position: 0, what: "the file's start".into() };
        if !bytes.starts_with(MAGIC) {
            let is_pointer = bytes.starts_with(b"version https://git-lfs");
            let help = is_pointer.then(|| "it is a Git LFS pointer; fetch the model with `git lfs pull`".to_owned());
            return Err(
                path_error(input.path(), "this is no GGUF file: it does not start with `GGUF`").maybe_help(help)
            );
        }
        reader.take(MAGIC.len() as u64)?;
        match reader.u32()? {
            2 | 3 => {}
            version if [2, 3].contains(&version.swap_bytes()) => return Err(reader.error("the file is big-endian")),
            version => return Err(reader.error(format!("the version is {version}, and opplace reads 2 and 3"))),
        }
        let tensor_count = reader.count("tensors", MAX_TENSORS)?;
        let key_count = reader.count("keys", MAX_KEYS)?;

        let mut entries = Vec::new();
        let mut keys = HashSet::default();
        for number in 0..key_count {
            let start = reader.position;
            reader.what = format!("key {number}");
            let key = reader.name()?;
            reader.what = format!("the key `{key:.80}`");
            if !keys.insert(key.clone()) {
                return Err(reader.error("it is there twice"));
            }
            let kind = reader.u32()?;
            entries.push(Entry { key, value: reader.value(kind)?, range: start..reader.position });
        }
        let tensors = (0..tensor_count).map(|number| reader.tensor(number)).collect::<Fallible<_>>()?;
        let alignment = match entries.iter().find(|entry| entry.key == "general.alignment").map(|entry| &entry.value) {
            None => DEFAULT_ALIGNMENT,
            Some(&Value::Number(number)) if (number as u32).is_power_of_two() => number as u64,
            Some(_) => return Err(path_error(input.path(), "`general.alignment` is no power of two")),
        };
        let data_start = (reader.position as u64).next_multiple_of(alignment);
        Ok(Self { path: input.path().to_owned(), bytes, entries, tensors, alignment, data_start })
    }
}

struct Reader<'a> {
    input: &'a Input,
    bytes: &'a Bytes,
    position: usize,
    /// What is being read.
    what: String,
}

impl<'a> Reader<'a> {
    fn error(&self, cause: impl AsRef<str>) -> Diagnostic {
        path_error(self.input.path(), format!("at byte {}, in {}: {}", self.position, self.what, cause.as_ref()))
    }

    fn take(&mut self, count: u64) -> Fallible<&'a [u8]> {
        let end = count.saturating_add(self.position as u64);
        if end > MAX_HEADER_BYTES {
            return Err(self.error(format!("the header would be over the limit of {} MiB", MAX_HEADER_BYTES >> 20)));
        }
        let Some(taken) = self.bytes.get(self.position..end as usize) else {
            let help = "if this is the start of a download, fetch more of it; 20 MB are enough for most models";
            return Err(self.error("the file ends within its header").help(help));
        };
        self.position = end as usize;
        Ok(taken)
    }

    fn array<const N: usize>(&mut self) -> Fallible<[u8; N]> {
        Ok(self.take(N as u64)?.try_into().expect("so many were taken"))
    }

    fn u32(&mut self) -> Fallible<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Fallible<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn count(&mut self, of: &str, limit: u64) -> Fallible<u64> {
        let count = self.u64()?;
        if count > limit {
            return Err(self.error(format!("{count} {of} are over the limit of {limit}")));
        }
        Ok(count)
    }

    fn text(&mut self) -> Fallible<&'a [u8]> {
        let length = self.u64()?;
        self.take(length)
    }

    fn name(&mut self) -> Fallible<String> {
        let length = self.count("bytes of a name", MAX_NAME_BYTES)?;
        let bytes = self.take(length)?;
        str::from_utf8(bytes).map(String::from).map_err(|_| self.error("the name is not UTF-8"))
    }

    fn number(&mut self, kind: u32) -> Fallible<f64> {
        Ok(match kind {
            0 | 7 => u8::from_le_bytes(self.array()?).into(),
            1 => i8::from_le_bytes(self.array()?).into(),
            2 => u16::from_le_bytes(self.array()?).into(),
            3 => i16::from_le_bytes(self.array()?).into(),
            U32 => self.u32()?.into(),
            5 => i32::from_le_bytes(self.array()?).into(),
            6 => f32::from_le_bytes(self.array()?).into(),
            10 => self.u64()? as f64,
            11 => i64::from_le_bytes(self.array()?) as f64,
            12 => f64::from_le_bytes(self.array()?),
            ARRAY => return Err(self.error("a list holds lists, which llama.cpp does not read")),
            _ => return Err(self.error(format!("{kind} is no type of value"))),
        })
    }

    fn value(&mut self, kind: u32) -> Fallible<Value> {
        if kind == STRING {
            return Ok(Value::Text(self.bytes.slice_ref(self.text()?)));
        } else if kind != ARRAY {
            return self.number(kind).map(Value::Number);
        }
        let kind = self.u32()?;
        let count = self.count("items", MAX_HEADER_BYTES)?;
        if kind == STRING {
            for _ in 0..count {
                self.text()?;
            }
        } else if count <= MAX_KEPT_ITEMS {
            return (0..count).map(|_| self.number(kind)).collect::<Fallible<_>>().map(Value::Numbers);
        } else {
            let start = self.position;
            self.number(kind)?;
            self.take((self.position - start) as u64 * (count - 1))?;
        }
        Ok(Value::Skipped)
    }

    fn tensor(&mut self, number: u64) -> Fallible<Tensor> {
        self.what = format!("tensor {number}");
        let name = self.name()?;
        self.what = format!("the tensor `{name:.80}`");
        let rank = self.u32()?;
        if rank > MAX_RANK {
            return Err(self.error(format!("it has {rank} dimensions, and GGUF allows {MAX_RANK}")));
        }
        let shape: Vec<u64> = (0..rank).map(|_| self.count("elements", MAX_ELEMENTS)).collect::<Fallible<_>>()?;
        let elements = shape.iter().fold(1, |product: u64, &size| product.saturating_mul(size));
        if elements > MAX_ELEMENTS {
            return Err(self.error(format!("it is over the limit of {MAX_ELEMENTS} elements")));
        }
        let id = self.u32()?;
        let element =
            ElementType::numbered(id).ok_or_else(|| self.error(format!("its type, {id}, is of unknown size")))?;
        let row = shape.first().copied().unwrap_or(1);
        if !row.is_multiple_of(element.block_elements) {
            return Err(self.error(format!("its rows of {row} elements are no whole blocks of {}", element.name)));
        }
        let bytes = elements / element.block_elements * element.block_bytes;
        Ok(Tensor { name, shape, element, bytes, offset: self.u64()? })
    }
}
