//! Language models in GGUF, which llama.cpp runs.

use opplace_graph::source::Fallible;

use super::{Imported, Importer};
use crate::formats::gguf::Gguf;
use crate::input::Input;
use crate::language::read::from_gguf;

pub const IMPORTER: Importer = Importer { extensions: &["gguf"], read };

fn read(input: &Input) -> Fallible<Imported> {
    from_gguf(&Gguf::read(input)?).map(Imported::language_model)
}
