//! Reads times and sizes as cost models write them.

use opplace_graph::source::Error;

use crate::cost::{Dimension, parse_quantity};

/// A time with its unit, such as `3 ms`, in microseconds. A bare number is microseconds already.
pub fn parse_time(text: &str) -> Result<f64, Error> {
    Ok(parse_quantity(text, Dimension::TIME)?)
}

/// A size with its unit, such as `2 GiB`, in bytes. A bare number is bytes already.
pub fn parse_size(text: &str) -> Result<f64, Error> {
    Ok(parse_quantity(text, Dimension::BYTES)?)
}
