//! Parses attributes and locations.

use std::sync::Arc;

use super::parser::Parser;
use crate::ir::{Attribute, Dictionary, FloatKind, Scalar, TypeKind};
use crate::source::{Fallible, Text};

/// The name that a location gives an op, if any.
#[derive(Clone)]
pub enum LocationName<'a> {
    Absent,
    Name(Text),
    /// An alias may be defined after its use.
    Alias(&'a str),
}

impl<'a> Parser<'a> {
    pub fn attribute(&mut self) -> Fallible<Attribute> {
        self.scan.enter()?;
        let attribute = match self.scan.peek() {
            Some(b'"') => self.string_attribute(),
            Some(b'[') => self.list("[", "]", Self::attribute).map(Attribute::array),
            Some(b'{') => self.dictionary().map(|entries| Attribute::Dictionary(Arc::new(entries))),
            Some(b'@') => self.symbol_attribute(),
            Some(b'#') => self.dialect_attribute(),
            Some(b'-' | b'0'..=b'9') => self.number_attribute(),
            _ => self.keyword_attribute(),
        };
        self.scan.leave();
        attribute
    }

    pub fn dictionary(&mut self) -> Fallible<Dictionary> {
        let mut entries = self.list("{", "}", |parser| {
            let start = parser.scan.start();
            let key = parser.bare_or_quoted("the name of an attribute")?;
            Ok((key, start, if parser.scan.eat("=") { parser.attribute()? } else { Attribute::Unit }))
        })?;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some([_, (key, start, _)]) = entries.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(self.scan.error_at(*start, format!("duplicate attribute `{key}`")));
        }
        Ok(entries.into_iter().map(|(key, _, value)| (key, value)).collect())
    }

    pub fn optional_dictionary(&mut self) -> Fallible<Dictionary> {
        if self.scan.at("{") { self.dictionary() } else { Ok(Dictionary::default()) }
    }

    /// `<{...}>`, if present.
    pub fn optional_properties(&mut self) -> Fallible<Dictionary> {
        if !self.scan.eat("<") {
            return Ok(Dictionary::default());
        }
        let properties = self.dictionary()?;
        self.scan.expect(">")?;
        Ok(properties)
    }

    fn bare_or_quoted(&mut self, what: &str) -> Fallible<Text> {
        if self.scan.at("\"") {
            let text = self.scan.text_string()?;
            return Ok(self.intern(&text));
        }
        match self.scan.word() {
            "" => Err(self.scan.expected(what)),
            word => Ok(self.intern(word)),
        }
    }

    pub fn symbol(&mut self) -> Fallible<Text> {
        self.scan.expect("@")?;
        self.bare_or_quoted("the name of a function")
    }

    fn symbol_attribute(&mut self) -> Fallible<Attribute> {
        let start = self.scan.start();
        let mut attribute = Attribute::Symbol(self.symbol()?);
        while self.scan.eat("::") {
            self.symbol()?;
            attribute = self.opaque_since(start);
        }
        Ok(attribute)
    }

    fn string_attribute(&mut self) -> Fallible<Attribute> {
        let start = self.scan.start();
        let bytes = self.scan.string()?;
        if self.eat_type_suffix() {
            return Ok(self.opaque_since(start));
        }
        Ok(str::from_utf8(&bytes)
            .map_or_else(|_| Attribute::from_bytes(&bytes), |text| Attribute::String(self.intern(text))))
    }

    /// Steps over `: TYPE` if it follows, and otherwise stays just after the last token.
    fn eat_type_suffix(&mut self) -> bool {
        let end = self.scan.offset;
        let found = self.scan.eat(":") && self.ty().is_ok();
        if !found {
            self.scan.offset = end;
        }
        found
    }

    pub fn opaque_since(&self, start: usize) -> Attribute {
        Attribute::Opaque(self.scan.text[start..self.scan.offset].into())
    }

    fn dialect_attribute(&mut self) -> Fallible<Attribute> {
        let start = self.scan.start();
        let name = self.scan.name("#", "an attribute")?;
        if self.scan.rest().starts_with('<') {
            self.scan.skip_brackets()?;
        } else if let Some((attribute, extent)) = self.attribute_aliases.get(name).cloned() {
            return self.charge_alias(extent).map(|()| attribute);
        } else if !name.contains('.') {
            return Err(self.scan.error_at(start, format!("the attribute alias `{name}` is not defined")));
        }
        self.eat_type_suffix();
        Ok(self.opaque_since(start))
    }

    fn number_attribute(&mut self) -> Fallible<Attribute> {
        let start = self.scan.start();
        let literal = self.scan.number()?;
        let scalar = if self.scan.eat(":") {
            match *self.ty()? {
                TypeKind::Scalar(scalar) if scalar.bits() <= 64 => scalar,
                _ => return Ok(self.opaque_since(start)),
            }
        } else if literal.contains('.') {
            Scalar::Float(FloatKind::F64)
        } else {
            Scalar::I64
        };
        Ok(number_attribute(self.literal_bits(literal, start, scalar)?, scalar))
    }

    /// Reads a number or a boolean of a known type.
    pub fn number_bits(&mut self, scalar: Scalar) -> Fallible<u64> {
        let start = self.scan.start();
        if scalar.bits() == 1 && matches!(self.scan.peek(), Some(b't' | b'f')) {
            let value = self.scan.word().parse::<bool>();
            return value.map(u64::from).map_err(|_| self.scan.error_at(start, "expected `true` or `false`"));
        }
        let literal = self.scan.number()?;
        self.literal_bits(literal, start, scalar)
    }

    /// Floats give their bits, and integers their value in 64 bits. In a float, hexadecimal is a bit pattern.
    fn literal_bits(&self, literal: &str, start: usize, scalar: Scalar) -> Fallible<u64> {
        let width = scalar.bits().min(64);
        let magnitude = literal.trim_start_matches('-');
        let integer = match magnitude.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => magnitude.parse().ok(),
        };
        let integer = integer.map(|value| if magnitude == literal { i128::from(value) } else { -i128::from(value) });
        let lowest = if scalar.is_unsigned() { 0 } else { -(1 << (width - 1)) };
        let integer = integer.filter(|value| (lowest..1 << width).contains(value)).map(|value| value as u64);
        let bits = match scalar {
            Scalar::Float(_) if literal.starts_with("0x") => integer,
            Scalar::Float(kind) => literal.parse().ok().map(|value| kind.encode(value)),
            Scalar::BOOL => integer.map(|value| value & 1),
            _ if scalar.is_unsigned() => integer,
            _ => integer.map(|value| ((value << (64 - width)) as i64 >> (64 - width)) as u64),
        };
        bits.ok_or_else(|| self.scan.error_at(start, format!("`{literal:.40}` is not a value of type {scalar}")))
    }

    fn keyword_attribute(&mut self) -> Fallible<Attribute> {
        let start = self.scan.start();
        match self.scan.word() {
            "true" => Ok(Attribute::bool(true)),
            "false" => Ok(Attribute::bool(false)),
            "unit" => Ok(Attribute::Unit),
            "dense" => self.dense(start),
            "dense_resource" => self.dense_resource(),
            "array" => self.dense_array(),
            "sparse" | "affine_map" | "affine_set" | "strided" | "loc" => {
                self.scan.skip_brackets()?;
                self.eat_type_suffix();
                Ok(self.opaque_since(start))
            }
            "" if !self.scan.at("!") && !self.scan.at("(") => Err(self.scan.expected("an attribute")),
            _ => {
                self.scan.offset = start;
                self.ty().map(Attribute::Type)
            }
        }
    }

    fn dense_array(&mut self) -> Fallible<Attribute> {
        self.scan.expect("<")?;
        let start = self.scan.start();
        let TypeKind::Scalar(scalar) = *self.ty()? else {
            return Err(self.scan.error_at(start, "an array holds integers or floats"));
        };
        let item = |parser: &mut Self| Ok(number_attribute(parser.number_bits(scalar)?, scalar));
        let items = if self.scan.eat(">") { Vec::new() } else { self.list(":", ">", item)? };
        Ok(Attribute::DenseArray(scalar, Arc::new(items)))
    }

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
            LocationName::Alias(self.scan.name("#", "a location")?)
        } else if self.scan.at("\"") {
            let text = self.scan.text_string()?;
            if self.scan.eat(":") {
                self.scan.take_while(|byte| byte.is_ascii_digit() || b": to".contains(&byte));
                LocationName::Absent
            } else {
                if self.scan.at("(") {
                    self.scan.skip_brackets()?;
                }
                LocationName::Name(text.into())
            }
        } else if self.scan.eat_word("fused") {
            if self.scan.at("<") {
                self.scan.skip_brackets()?;
            }
            self.list("[", "]", Self::location)?.into_iter().next().unwrap_or(LocationName::Absent)
        } else if self.scan.eat_word("callsite") {
            self.scan.skip_brackets().map(|()| LocationName::Absent)?
        } else if self.scan.eat_word("unknown") {
            LocationName::Absent
        } else {
            return Err(self.scan.expected("a location"));
        };
        self.scan.leave();
        Ok(name)
    }
}

pub fn number_attribute(bits: u64, scalar: Scalar) -> Attribute {
    match scalar {
        Scalar::Float(kind) => Attribute::Float(bits, kind),
        _ => Attribute::Integer(bits as i64, scalar),
    }
}
