//! Finds the data of `dense_resource` constants in a module's trailer.

use foldhash::HashMap;

use super::scanner::{Scanner, hex_bytes};
use crate::ir::Module;

/// Each resource's hexadecimal text, by name.
pub struct Resources<'a>(HashMap<&'a str, &'a str>);

impl<'a> Resources<'a> {
    /// The resources in a module's trailer. One that has no trailer has none.
    pub fn of(module: &'a Module) -> Self {
        let mut scan = Scanner::new(module.trailer.as_deref().unwrap_or_default(), None);
        let tokens: Vec<_> = std::iter::from_fn(|| token(&mut scan)).collect();
        let entries = tokens.array_windows().filter(|[_, colon, value]| *colon == ":" && value.starts_with('"'));
        Self(entries.map(|[name, _, value]| (name.trim_matches('"'), value.trim_matches('"'))).collect())
    }

    /// The data under a name, less the four bytes that give its alignment.
    pub fn data(&self, name: &str) -> Option<Vec<u8>> {
        let text = self.0.get(name.trim_matches('"'))?;
        Some(hex_bytes(text.as_bytes())?.get(4..)?.to_vec())
    }
}

/// A string, a word, or one other character.
fn token<'a>(scan: &mut Scanner<'a>) -> Option<&'a str> {
    let start = scan.start();
    if scan.at("\"") {
        scan.string().ok()?;
    } else if scan.word().is_empty() {
        scan.offset += scan.rest().chars().next()?.len_utf8();
    }
    Some(&scan.text[start..scan.offset])
}
