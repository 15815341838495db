//! Reads an op as the table of forms describes it.

use super::grammar::{FORMAT_KEYS, Form, NO_FAST_MATH, Piece, RANGE_KEYS, Spelling, Types};
use crate::dialects::hlo;
use crate::ir::{Attribute, Scalar, Type, TypeKind};
use crate::mlir::parser::{Parsed, Parser};
use crate::mlir::scopes::Use;
use crate::source::Fallible;

/// The values of [`FORMAT_KEYS`] in a word such as `e5m10`.
fn float_format(word: &str) -> Option<[i32; 2]> {
    let (exponent, mantissa) = word.strip_prefix('e')?.split_once('m')?;
    Some([exponent.parse().ok()?, mantissa.parse().ok()?])
}

impl<'a> Parser<'a> {
    pub(super) fn listed_form(&mut self, form: Form, mut parsed: Parsed<'a>) -> Fallible<Parsed<'a>> {
        for &piece in form.pieces {
            self.piece(piece, &mut parsed)?;
        }
        self.piece(Piece::Attributes, &mut parsed)?;
        let is_typed = match form.types {
            Types::Absent => false,
            Types::Return | Types::Pairwise => !parsed.operands.is_empty(),
            _ => true,
        };
        if is_typed {
            self.scan.expect(":")?;
            (parsed.operand_types, parsed.result_types) = self.listed_types(form.types, parsed.operands.len())?;
        } else if form.types == Types::Pairwise {
            self.expect_words("()")?;
        }
        if form.types == Types::Return {
            // Each dialect has its own place for a terminator's attributes.
            self.piece(Piece::Attributes, &mut parsed)?;
        }
        Ok(parsed)
    }

    /// Any number of operands. A comma that leads to something else is left for that.
    pub(super) fn operands(&mut self) -> Fallible<Vec<Use<'a>>> {
        let mut operands = Vec::new();
        loop {
            let start = self.scan.offset;
            let is_separated = operands.is_empty() || self.scan.eat(",");
            if !is_separated || !self.scan.at("%") {
                self.scan.offset = start;
                return Ok(operands);
            }
            operands.push(self.operand()?);
        }
    }

    pub(super) fn expect_words(&mut self, words: &str) -> Fallible<()> {
        for word in words.split_whitespace() {
            self.scan.expect(word)?;
        }
        Ok(())
    }

    /// Steps over the words only if all of them follow.
    pub(super) fn eat_words(&mut self, words: &str) -> bool {
        let start = self.scan.offset;
        let found = words.split_whitespace().all(|word| self.scan.eat(word));
        if !found {
            self.scan.offset = start;
        }
        found
    }

    pub(super) fn integers(&mut self) -> Fallible<Vec<i64>> {
        self.list("[", "]", |parser| parser.scan.integer())
    }

    fn piece(&mut self, piece: Piece, parsed: &mut Parsed<'a>) -> Fallible<()> {
        let op = &mut parsed.op;
        match piece {
            Piece::Operands => parsed.operands = self.operands()?,
            Piece::Words(words) => self.expect_words(words)?,
            Piece::Value(key, spelling) => {
                op.properties.set(self.texts.intern(key), self.spelled(op.dialect(), spelling)?)
            }
            Piece::Clause(word, key, spelling) => {
                self.expect_words(&format!(", {word} ="))?;
                self.piece(Piece::Value(key, spelling), parsed)?;
            }
            Piece::Optional(pieces) => {
                let start = self.scan.offset;
                let is_present = match pieces[0] {
                    Piece::Clause(word, ..) => self.eat_words(&format!(", {word}")),
                    _ => self.scan.at(","),
                };
                self.scan.offset = start;
                if is_present {
                    for &piece in pieces {
                        self.piece(piece, parsed)?;
                    }
                }
            }
            Piece::Attributes => op.attributes.extend(self.optional_dictionary()?.entries()),
            Piece::Ranges => {
                let ranges = self.list("[", "]", Self::range)?;
                for (position, key) in RANGE_KEYS.into_iter().enumerate() {
                    let list = hlo::integer_list(op.dialect(), ranges.iter().map(|range| range[position]));
                    op.properties.set(key.into(), list);
                }
            }
            Piece::DotDimensions => self.dot_dimensions(op)?,
            Piece::ConvolutionDimensions => self.convolution_dimensions(op)?,
            Piece::FloatFormat => {
                let start = self.scan.start();
                let Some(bits) = float_format(self.scan.word()) else {
                    return Err(self.scan.error_at(start, "expected a format such as `e5m10`"));
                };
                for (key, bits) in FORMAT_KEYS.into_iter().zip(bits) {
                    op.properties.set(key.into(), Attribute::Integer(bits.into(), Scalar::I32));
                }
            }
            Piece::FastMath => {
                let flags = if self.scan.eat_word("fastmath") {
                    self.spelled("arith", Spelling::Bracketed("fastmath"))?
                } else {
                    Attribute::Opaque(NO_FAST_MATH.into())
                };
                op.properties.set("fastmath".into(), flags);
            }
        }
        Ok(())
    }

    /// `1:8` or `1:8:2`, as one entry for each of [`RANGE_KEYS`].
    fn range(&mut self) -> Fallible<[i64; 3]> {
        let start = self.scan.integer()?;
        self.scan.expect(":")?;
        let limit = self.scan.integer()?;
        let stride = if self.scan.eat(":") { self.scan.integer()? } else { 1 };
        Ok([start, limit, stride])
    }

    fn spelled(&mut self, dialect: &str, spelling: Spelling) -> Fallible<Attribute> {
        Ok(match spelling {
            Spelling::Integer(scalar) => Attribute::Integer(self.number_bits(scalar)? as i64, scalar),
            Spelling::Integers => hlo::integer_list(dialect, self.integers()?),
            Spelling::Enumerator(kind) => match self.scan.word() {
                "" => return Err(self.scan.expected(&format!("a {}", kind.replace('_', " ")))),
                word => Attribute::Opaque(arcstr::format!("#{dialect}<{kind} {word}>")),
            },
            Spelling::Enumerators(kind) => {
                Attribute::array(self.list("[", "]", |parser| parser.spelled(dialect, Spelling::Enumerator(kind)))?)
            }
            Spelling::Bracketed(kind) => {
                Attribute::Opaque(arcstr::format!("#{dialect}.{kind}{}", self.bracketed("<")?))
            }
            Spelling::Symbol => Attribute::String(self.symbol()?),
            Spelling::Literal if self.scan.at("\"") => Attribute::from_bytes(&self.scan.string()?),
            Spelling::Literal => Attribute::bool(self.number_bits(Scalar::BOOL)? != 0),
        })
    }

    /// The types of the operands, of which there are `count`, and those of the results.
    fn listed_types(&mut self, types: Types, count: usize) -> Fallible<(Vec<Type>, Vec<Type>)> {
        if types == Types::Function || self.scan.at("(") {
            return self.signature();
        }
        let start = self.scan.start();
        let listed = self.separated(Self::ty)?;
        let operands = match (types, &listed[..]) {
            (Types::Return, _) => return Ok((listed, Vec::new())),
            (Types::Pairwise, _) => return Ok((listed.clone(), listed)),
            (Types::Arrow, _) => return Ok((listed, self.result_types()?)),
            (Types::Same, [ty]) => vec![ty.clone(); count],
            (Types::Select, [condition, ty]) => vec![condition.clone(), ty.clone(), ty.clone()],
            (Types::Complex, [ty]) if let TypeKind::Complex(part) = &**ty.element() => {
                vec![ty.with_element(part.clone()); 2]
            }
            (Types::Tuple, [ty]) if let TypeKind::Tuple(members) = &**ty => members.clone(),
            _ => return Err(self.scan.error_at(start, "these types do not suit the op")),
        };
        Ok((operands, vec![listed[listed.len() - 1].clone()]))
    }
}
