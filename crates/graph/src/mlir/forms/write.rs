//! Prints an op as the table of forms describes it.

use super::grammar::{FORMAT_KEYS, Form, NO_FAST_MATH, Piece, RANGE_KEYS, Spelling, Types};
use crate::dialects::hlo;
use crate::ir::{Attribute, Op, OpId, Scalar, Type, TypeKind, comma_separated};
use crate::mlir::literals::bare_or_quoted;
use crate::mlir::printer::Printer;
use crate::mlir::scanner::is_bare_word;
use crate::ops::enumerator;

/// The attributes that have been printed.
pub(super) type Shown<'a> = Vec<&'a str>;

pub(super) fn integer_list(integers: &[i64]) -> String {
    format!("[{}]", comma_separated(integers))
}

/// The integers of an attribute that is spelled as reading them back would spell it.
pub(super) fn integers(op: &Op, key: &str) -> Option<Vec<i64>> {
    let attribute = op.get(key)?;
    let is_array = matches!(attribute, Attribute::DenseArray(Scalar::I64, _));
    if is_array || op.dialect() == "mhlo" && hlo::is_dense_list(attribute) { attribute.as_integers() } else { None }
}

impl<'a> Printer<'a> {
    pub(super) fn listed_form(&mut self, form: Form, id: OpId) -> Option<()> {
        let op = &self.module[id];
        let mut shown = Shown::new();
        let takes_operands = form.pieces.iter().any(|piece| matches!(piece, Piece::Operands));
        // With no operands, the results of the next op would be read as this one's.
        let is_open_ended = op.operands.is_empty() && form.types == Types::Pairwise;
        let is_odd_return = form.types == Types::Return && op.all_attributes().next().is_some();
        if !op.regions.is_empty() || !takes_operands && !op.operands.is_empty() || is_open_ended || is_odd_return {
            return None;
        }
        self.put(&op.kind);
        for &piece in form.pieces {
            self.piece(piece, op, &mut shown)?;
        }
        self.out.truncate(self.out.trim_end().len());
        if !form.pieces.iter().any(|piece| matches!(piece, Piece::Attributes)) {
            self.other_attributes(" ", op, &shown)?;
        }
        self.listed_types(form.types, id)
    }

    fn piece(&mut self, piece: Piece, op: &'a Op, shown: &mut Shown<'a>) -> Option<()> {
        match piece {
            Piece::Operands => self.put(self.values(&op.operands)),
            Piece::Words(words) => self.put(words),
            Piece::Value(key, spelling) => {
                shown.push(key);
                self.put(self.spelled(op, key, spelling)?);
            }
            Piece::Clause(word, key, spelling) if !op.operands.is_empty() => {
                self.put(format_args!(", {word} = "));
                self.piece(Piece::Value(key, spelling), op, shown)?;
            }
            Piece::Clause(..) => return None,
            Piece::Optional(pieces) => {
                let is_present =
                    matches!(pieces.last(), Some(Piece::Value(key, _) | Piece::Clause(_, key, _)) if op.has(key));
                if is_present {
                    for &piece in pieces {
                        self.piece(piece, op, shown)?;
                    }
                }
            }
            Piece::Attributes => self.other_attributes(" ", op, shown)?,
            Piece::Ranges => {
                let [start_key, limit_key, stride_key] = RANGE_KEYS;
                let starts = integers(op, start_key)?;
                let limits = integers(op, limit_key)?;
                let strides = integers(op, stride_key)?;
                if limits.len() != starts.len() || strides.len() != starts.len() {
                    return None;
                }
                let range = |((start, limit), stride)| match stride {
                    1 => format!("{start}:{limit}"),
                    _ => format!("{start}:{limit}:{stride}"),
                };
                self.put(format_args!("[{}]", comma_separated(starts.iter().zip(limits).zip(strides).map(range))));
                shown.extend(RANGE_KEYS);
            }
            Piece::DotDimensions => self.dot_dimensions(op, shown)?,
            Piece::ConvolutionDimensions => self.convolution_dimensions(op, shown)?,
            Piece::FloatFormat => {
                let [exponent_key, mantissa_key] = FORMAT_KEYS;
                let exponent = u16::try_from(op.integer(exponent_key)?).ok()?;
                let mantissa = u16::try_from(op.integer(mantissa_key)?).ok()?;
                self.put(format_args!("e{exponent}m{mantissa}"));
                shown.extend(FORMAT_KEYS);
            }
            Piece::FastMath => {
                if op.get("fastmath").is_some_and(|flags| flags.as_opaque() != Some(NO_FAST_MATH)) {
                    let flags = self.spelled(op, "fastmath", Spelling::Bracketed("fastmath"))?;
                    self.put(format_args!(" fastmath{flags}"));
                }
                shown.push("fastmath");
            }
        }
        Some(())
    }

    fn spelled(&self, op: &Op, key: &str, spelling: Spelling) -> Option<String> {
        let attribute = op.get(key)?;
        let word = |attribute| enumerator(attribute).filter(|word| is_bare_word(word));
        Some(match (spelling, attribute) {
            (Spelling::Integer(wanted), Attribute::Integer(value, scalar)) if wanted == *scalar => value.to_string(),
            (Spelling::Integers, _) => integer_list(&integers(op, key)?),
            (Spelling::Enumerator(_), Attribute::Opaque(_)) => word(attribute)?.to_owned(),
            (Spelling::Enumerators(_), Attribute::Array(items)) => {
                format!("[{}]", items.iter().map(word).collect::<Option<Vec<_>>>()?.join(", "))
            }
            (Spelling::Bracketed(kind), Attribute::Opaque(text)) => {
                let body = text.strip_prefix(&format!("#{}.{kind}", op.dialect()))?;
                if !body.starts_with('<') || !body.ends_with('>') {
                    return None;
                }
                body.to_owned()
            }
            (Spelling::Symbol, Attribute::String(name)) => format!("@{}", bare_or_quoted(name)),
            (Spelling::Literal, Attribute::String(_) | Attribute::Integer(_, Scalar::BOOL)) => {
                self.literals.attribute(attribute).to_string()
            }
            _ => return None,
        })
    }

    fn listed_types(&mut self, types: Types, id: OpId) -> Option<()> {
        let operands: Vec<Type> = self.module.operand_types(id).cloned().collect();
        let results: Vec<Type> = self.module.result_types(id).cloned().collect();
        let is_part = |ty: &Type, whole: &Type| ty.with_element(TypeKind::Complex(ty.element().clone())) == *whole;
        let listed = match (types, &operands[..], &results[..]) {
            _ if operands.iter().chain(&results).any(|ty| ty.signature().is_some()) => return None,
            (Types::Absent | Types::Return, [], []) => return Some(()),
            (Types::Absent | Types::Return, _, [_, ..]) | (Types::Arrow, [], _) => return None,
            (Types::Return, ..) => operands,
            (Types::Pairwise, ..) if operands == results => operands,
            (Types::Same, _, [ty]) if operands.iter().all(|operand| operand == ty) => results,
            (Types::Select, [_, first, second], [ty]) if first == ty && second == ty => operands[..2].to_vec(),
            (Types::Complex, [real, imaginary], [ty]) if real == imaginary && is_part(real, ty) => results,
            (Types::Tuple, _, [ty]) if **ty == TypeKind::Tuple(operands.clone()) => results,
            (Types::Arrow, ..) => {
                let given = comma_separated(&results);
                let given = if results.len() == 1 { given.to_string() } else { format!("({given})") };
                self.put(format_args!(" : {} -> {given}", comma_separated(&operands)));
                return Some(());
            }
            _ => return self.signature(id).ok(),
        };
        self.put(format_args!(" : {}", comma_separated(&listed)));
        Some(())
    }
}
