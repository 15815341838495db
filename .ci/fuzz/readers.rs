//! Fuzzes the reader that `READER` names. `docs/internals/testing.md` says how to run it.

#![no_main]

use std::sync::LazyLock;

use opplace::fuzzing::{READERS, Reader};

static READER: LazyLock<Reader> = LazyLock::new(|| {
    let name = std::env::var("READER").unwrap_or_default();
    let found = READERS.into_iter().find(|(known, _)| *known == name);
    found.unwrap_or_else(|| panic!("set READER to one of {:?}", READERS.map(|(name, _)| name))).1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    READER(bytes);
});
