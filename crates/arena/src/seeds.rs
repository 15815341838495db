//! The seeds of the property tests of every crate.

use std::ops::Range;

/// How many seeds a property test takes. `OPPLACE_SEEDS` multiplies it, for a longer hunt.
pub fn seeds(count: u64) -> Range<u64> {
    0..count * std::env::var("OPPLACE_SEEDS").ok().and_then(|factor| factor.parse().ok()).unwrap_or(1)
}
