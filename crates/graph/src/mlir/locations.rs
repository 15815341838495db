//! Parses locations, of which only the name is kept.

use super::parser::Parser;
use crate::ir::MAX_NESTING;
use crate::source::{Fallible, Text};

/// The name that a location gives an op or an argument, if any.
#[derive(Clone)]
pub enum LocationName<'a> {
    Absent,
    Name(Text),
    /// An alias may be defined after its use.
    Alias(&'a str),
}

impl<'a> Parser<'a> {
    /// `loc(...)`, if present.
    pub fn optional_location(&mut self) -> Fallible<LocationName<'a>> {
        if !self.scan.eat_word("loc") {
            return Ok(LocationName::Absent);
        }
        self.scan.expect("(")?;
        let name = self.location()?;
        self.scan.expect(")")?;
        Ok(name)
    }

    fn location(&mut self) -> Fallible<LocationName<'a>> {
        self.scan.enter()?;
        let name = if self.scan.at("#") {
            let alias = self.scan.name("#", "a location")?;
            self.aliased_location(alias)?.unwrap_or(LocationName::Alias(alias))
        } else if self.scan.at("\"") {
            self.quoted_location()?
        } else if self.scan.eat_word("fused") {
            if self.scan.at("<") {
                self.scan.skip_tokens()?;
            }
            fused_name(self.list("[", "]", Self::location)?)
        } else if self.scan.eat_word("callsite") {
            // The callee names the op. The callers are not parsed, as a stack may be deeper than the limit.
            let bracket = self.scan.start();
            self.scan.skip_tokens()?;
            let end = std::mem::replace(&mut self.scan.offset, bracket + 1);
            let callee = self.location()?;
            self.scan.offset = end;
            callee
        } else if self.scan.eat_word("unknown") {
            LocationName::Absent
        } else {
            return Err(self.scan.expected("a location"));
        };
        self.scan.leave();
        Ok(name)
    }

    /// A name, or a file with a position in it.
    fn quoted_location(&mut self) -> Fallible<LocationName<'a>> {
        let text = self.scan.text_string()?;
        if !self.scan.at(":") {
            if self.scan.at("(") {
                self.scan.skip_tokens()?;
            }
            return Ok(LocationName::Name(text.into()));
        }
        // Lines and columns follow, as in `:1:2 to 3:4` or `:1:2 to :5`.
        loop {
            let is_range = self.scan.eat_word("to");
            if !self.scan.eat(":") && !is_range {
                return Ok(LocationName::Absent);
            }
            self.scan.number()?;
        }
    }

    fn aliased_location(&mut self, alias: &str) -> Fallible<Option<LocationName<'a>>> {
        let location = self.aliases.locations.get(alias).cloned();
        if let Some(LocationName::Name(name)) = &location {
            self.count_expansion(name.len())?;
        }
        Ok(location)
    }

    /// The name behind an alias, once the whole file is read.
    pub fn aliased_name(&mut self, mut alias: &'a str) -> Fallible<Option<Text>> {
        for _ in 0..MAX_NESTING {
            match self.aliased_location(alias)? {
                None | Some(LocationName::Absent) => break,
                Some(LocationName::Name(name)) => return Ok(Some(name)),
                Some(LocationName::Alias(next)) => alias = next,
            }
        }
        Ok(None)
    }
}

/// The first part's name. TensorFlow, though, puts a node's kind first: `fused["MatMul:", "node@function"]`.
fn fused_name(parts: Vec<LocationName>) -> LocationName {
    match &parts[..] {
        [LocationName::Name(kind), LocationName::Name(node), ..] if kind.ends_with(':') => {
            LocationName::Name(node.split('@').next().unwrap_or_default().into())
        }
        _ => parts.into_iter().next().unwrap_or(LocationName::Absent),
    }
}
