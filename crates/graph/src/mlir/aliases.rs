//! Defines and expands aliases. None is printed, so they are expanded even in what is kept as text.

use foldhash::HashMap;

use super::literals::{Literals, quoted};
use super::locations::LocationName;
use super::parser::Parser;
use super::scanner::Scanner;
use crate::ir::{Attribute, Type};
use crate::source::{Fallible, Text};

/// Aliases can stand for far more than the file holds. A larger file is its own limit.
const MAX_EXPANSION: usize = 1 << 28;

#[derive(Default)]
pub struct Aliases<'a> {
    /// By name, with its sigil. That of a type holds an [`Attribute::Type`].
    values: HashMap<&'a str, (Attribute, Extent)>,
    pub locations: HashMap<&'a str, LocationName<'a>>,
    /// The bytes that all uses so far stand for.
    expansion: usize,
}

/// What an alias stands for once it is expanded.
#[derive(Clone, Copy)]
struct Extent {
    bytes: usize,
    levels: usize,
}

impl Parser<'_> {
    /// `#name = ATTRIBUTE` or `!name = TYPE`.
    pub fn define_alias(&mut self, sigil: &str) -> Fallible<()> {
        let offset = self.scan.start();
        let name = self.scan.name(sigil, "the name of an alias")?;
        if self.aliases.values.contains_key(name) || self.aliases.locations.contains_key(name) {
            return Err(self.scan.error_at(offset, format!("`{name}` is defined twice")));
        }
        self.scan.expect("=")?;
        if sigil == "#" && self.scan.at("loc") {
            let location = self.optional_location()?;
            self.aliases.locations.insert(name, location);
            return Ok(());
        }
        let start = self.scan.start();
        let expanded = self.aliases.expansion;
        self.scan.deepest = 0;
        let value = if sigil == "!" { Attribute::Type(self.ty()?) } else { self.attribute()? };
        let bytes = self.scan.offset - start + self.aliases.expansion - expanded;
        self.aliases.values.insert(name, (value, Extent { bytes, levels: self.scan.deepest }));
        Ok(())
    }

    /// What a name stands for, if it is an alias.
    pub fn aliased(&mut self, name: &str) -> Fallible<Option<Attribute>> {
        let Some((value, extent)) = self.aliases.values.get(name).cloned().or_else(|| self.as_attribute(name)) else {
            return Ok(None);
        };
        self.scan.reach(extent.levels - 1)?;
        self.count_expansion(extent.bytes)?;
        Ok(Some(value))
    }

    /// Notes that an alias stood for so many bytes, and refuses a file that grows too far.
    pub fn count_expansion(&mut self, bytes: usize) -> Fallible<()> {
        let limit = MAX_EXPANSION.max(self.scan.text.len());
        self.aliases.expansion += bytes;
        if self.aliases.expansion > limit {
            let message = format!("aliases expand to more than the limit of {} MiB", limit >> 20);
            return Err(self.scan.error_at(self.scan.offset, message));
        }
        Ok(())
    }

    pub fn aliased_type(&mut self, name: &str) -> Fallible<Option<Type>> {
        Ok(self.aliased(name)?.and_then(|value| value.as_type().cloned()))
    }

    /// Of a location's alias, only the name is known.
    fn as_attribute(&self, alias: &str) -> Option<(Attribute, Extent)> {
        let text = match self.aliases.locations.get(alias)? {
            LocationName::Name(name) => arcstr::format!("loc({})", quoted(name.as_bytes())),
            _ => arcstr::literal!("loc(unknown)"),
        };
        let extent = Extent { bytes: text.len(), levels: 1 };
        Some((Attribute::Opaque(text), extent))
    }

    /// The text from `start` to here, with its aliases written out.
    pub fn text_since(&mut self, start: usize) -> Fallible<Text> {
        let text = &self.scan.text[start..self.scan.offset];
        let mut scan = Scanner::new(text, None);
        let mut expanded = String::new();
        let mut copied = 0;
        loop {
            scan.take_while(|byte| !matches!(byte, b'"' | b'#' | b'!'));
            let at = scan.offset;
            let Some(mark) = text.get(at..at + 1) else { break };
            if mark == "\"" {
                // A comment may hold a lone quote, which is no fault.
                let _ = scan.string();
                continue;
            }
            scan.offset += 1;
            scan.suffix();
            if !scan.rest().starts_with('<')
                && let Some(value) = self.aliased(&text[at..scan.offset])?
            {
                let value = Literals::WHOLE.attribute(&value).to_string();
                // One location holds another without the keyword.
                let inner = value.strip_prefix("loc(").and_then(|rest| rest.strip_suffix(')'));
                expanded += &text[copied..at];
                expanded += match inner {
                    Some(inner) if text.starts_with("loc") => inner,
                    _ => &value,
                };
                copied = scan.offset;
            }
        }
        Ok(if copied == 0 { text.into() } else { (expanded + &text[copied..]).into() })
    }
}
