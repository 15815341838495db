//! MLIR text: the generic form of any op, and the custom forms that LiteRT, TensorFlow and JAX print.

mod aliases;
mod attributes;
mod custom_forms;
mod dense;
mod forms;
mod literals;
mod locations;
mod parser;
mod printer;
mod properties;
mod resources;
mod scanner;
mod scopes;
#[cfg(test)]
mod tests;
mod types;
mod value_names;

pub use literals::{bytes_of, const_bytes};
pub use parser::{TypeParser, parse, parse_part, parse_type};
pub use printer::{PrintOptions, print};
pub use resources::Resources;
