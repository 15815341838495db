//! MLIR text, as LiteRT, TensorFlow and JAX print it.

use opplace_graph::mlir;
use opplace_graph::source::Fallible;

use super::{Imported, Importer};
use crate::input::Input;
use crate::lower::lower;

pub const IMPORTER: Importer = Importer { extensions: &["mlir"], read };

fn read(input: &Input) -> Fallible<Imported> {
    let mut program = mlir::parse(&input.read_text()?)?;
    lower(&mut program)?;
    Ok(Imported::plain(program))
}
