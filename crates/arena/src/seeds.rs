//! The seeds of the property tests of every crate.

use std::ops::Range;

/// The seeds for a property test that wants `count` of them. `OPPLACE_SEEDS` multiplies that, for a longer hunt.
pub fn seeds(count: u64) -> Range<u64> {
    let factor = std::env::var("OPPLACE_SEEDS").ok().and_then(|text| text.parse().ok()).unwrap_or(1);
    0..count * factor
}
