//! Parses types.

use super::literals::Literals;
use super::parser::Parser;
use crate::ir::{DYNAMIC, FloatKind, Quantized, Scalar, Shape, Signedness, Type, TypeKind};
use crate::source::{Fallible, did_you_mean};

impl Parser<'_> {
    /// Large programs repeat a few types, so equal ones share their storage.
    pub fn ty(&mut self) -> Fallible<Type> {
        let ty = self.unshared_type()?;
        if let Some(known) = self.types.get(&ty) {
            return Ok(known.clone());
        }
        self.types.insert(ty.clone());
        Ok(ty)
    }

    pub fn unshared_type(&mut self) -> Fallible<Type> {
        self.scan.enter()?;
        let ty = match self.scan.peek() {
            Some(b'(') => self.function_type(),
            Some(b'!') => self.dialect_type(),
            _ => self.builtin_type(),
        };
        self.scan.leave();
        ty
    }

    fn function_type(&mut self) -> Fallible<Type> {
        let (inputs, results) = self.signature()?;
        Ok(TypeKind::Function { inputs, results }.into())
    }

    /// `(A, B) -> C` or `(A) -> (B, C)`.
    pub fn signature(&mut self) -> Fallible<(Vec<Type>, Vec<Type>)> {
        if self.scan.at("!") {
            let start = self.scan.start();
            let ty = self.ty()?;
            return match ty.signature() {
                Some((inputs, results)) => Ok((inputs.to_vec(), results.to_vec())),
                None => Err(self.scan.error_at(start, format!("expected a function type, found `{ty}`"))),
            };
        }
        let inputs = self.list("(", ")", Self::ty)?;
        Ok((inputs, self.result_types()?))
    }

    /// `-> C` or `-> (B, C)`.
    pub fn result_types(&mut self) -> Fallible<Vec<Type>> {
        self.scan.expect("->")?;
        if self.scan.at("(") { self.list("(", ")", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    fn builtin_type(&mut self) -> Fallible<Type> {
        let start = self.scan.start();
        let word = self.scan.word();
        let kind = match word {
            "" => return Err(self.scan.expected("a type")),
            "tensor" => return self.tensor_type(),
            "none" => TypeKind::None,
            "token" => TypeKind::Opaque(word.into()),
            "tuple" => TypeKind::Tuple(self.list("<", ">", Self::ty)?),
            "complex" => {
                self.scan.expect("<")?;
                let part = self.ty()?;
                self.scan.expect(">")?;
                TypeKind::Complex(part)
            }
            "memref" | "vector" => {
                self.scan.skip_tokens()?;
                TypeKind::Opaque(self.text_since(start)?)
            }
            _ if let Some(scalar) = scalar_named(word) => TypeKind::Scalar(scalar),
            _ if let Some(bits) = opaque_float_bits(word) => TypeKind::OpaqueNumber(word.into(), bits),
            _ => {
                let error = self.scan.error_at(start, format!("unknown type `{word:.40}`"));
                return Err(error.maybe_help(type_help(word)));
            }
        };
        Ok(kind.into())
    }

    fn tensor_type(&mut self) -> Fallible<Type> {
        self.scan.expect("<")?;
        let start = self.scan.start();
        let shape = if self.scan.eat("*") {
            self.scan.expect("x")?;
            None
        } else {
            let shape = self.dimensions()?;
            Type::check_shape(&shape).map_err(|error| self.scan.error_at(start, error.message()))?;
            Some(shape)
        };
        let element = self.ty()?;
        if element.is_tensor() || element.is_none() || matches!(*element, TypeKind::Tuple(_)) {
            return Err(self.scan.error_at(start, format!("a tensor cannot hold elements of type `{element}`")));
        }
        let encoding = if shape.is_some() && self.scan.eat(",") { Some(self.attribute()?) } else { None };
        self.scan.expect(">")?;
        let encoding = encoding.map(|encoding| arcstr::format!("{}", Literals::WHOLE.attribute(&encoding)));
        Ok(Type::encoded(TypeKind::Tensor { shape, element }, encoding))
    }

    fn dimensions(&mut self) -> Fallible<Shape> {
        let mut shape = Shape::new();
        loop {
            match self.scan.peek() {
                Some(b'?') => {
                    self.scan.expect("?")?;
                    shape.push(DYNAMIC);
                }
                Some(b'0'..=b'9') => shape.push(self.scan.integer()?),
                Some(b'-') => return Err(self.scan.expected("a size").help("write `?` for a size that is not known")),
                _ => return Ok(shape),
            }
            self.scan.expect("x")?;
        }
    }

    fn dialect_type(&mut self) -> Fallible<Type> {
        let start = self.scan.start();
        let name = self.scan.name("!", "a type")?;
        let body = self.scan.offset;
        if !self.scan.rest().starts_with('<') {
            return match self.aliased_type(name)? {
                Some(ty) => Ok(ty),
                None if name.contains('.') => Ok(TypeKind::Opaque(name.into()).into()),
                None => Err(self.scan.error_at(start, format!("the type alias `{name}` is not defined"))),
            };
        }
        if name == "!quant.uniform"
            && let Some(quantized) = self.uniform_type()?
        {
            return Ok(TypeKind::Quantized(quantized).into());
        }
        self.scan.offset = body;
        self.scan.skip_brackets()?;
        let text = self.text_since(start)?;
        if !name.starts_with("!quant.") {
            return Ok(TypeKind::Opaque(text).into());
        }
        // Other quantized types all begin with their storage, as in `!quant.any<i8:f32>`.
        let storage = text[name.len() + 1..].trim_start_matches(|first: char| !first.is_ascii_digit());
        let bits = storage.split(|next: char| !next.is_ascii_digit()).next().and_then(|bits| bits.parse().ok());
        Ok(TypeKind::OpaqueNumber(text, bits.unwrap_or(32)).into())
    }

    /// `<i8<-127:127>:f32:0, {0.5,0.25:3}>`. Blockwise types and float storage give `None` and stay as text.
    fn uniform_type(&mut self) -> Fallible<Option<Quantized>> {
        self.scan.expect("<")?;
        let storage = self.scan.word();
        let signed = !storage.starts_with('u');
        let Ok(bits @ 1..=32) = storage.trim_start_matches(['s', 'u', 'i']).parse::<u16>() else { return Ok(None) };
        let mut range = None;
        if self.scan.eat("<") {
            let low = self.scan.integer()?;
            self.scan.expect(":")?;
            let full = if signed { (-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) };
            let high = self.scan.integer()?;
            if (low, high) != full {
                range = Some((low, high));
            }
            self.scan.expect(">")?;
        }
        self.scan.expect(":")?;
        let Some(Scalar::Float(expressed)) = scalar_named(self.scan.word()) else { return Ok(None) };
        let per_axis = self.scan.eat(":");
        if self.scan.at("{") {
            return Ok(None);
        }
        let axis = if per_axis { Some(self.scan.integer()?) } else { None };
        self.scan.expect(",")?;
        let scales = if per_axis { self.list("{", "}", Self::scale)? } else { vec![self.scale()?] };
        self.scan.expect(">")?;
        Ok(Some(Quantized { bits, signed, range, expressed, axis, scales }))
    }

    fn scale(&mut self) -> Fallible<(u64, i64)> {
        let scale = self.number_bits(Scalar::Float(FloatKind::F64))?;
        Ok((scale, if self.scan.eat(":") { self.scan.integer()? } else { 0 }))
    }
}

fn scalar_named(word: &str) -> Option<Scalar> {
    let integer = |prefix: &str, signedness| {
        let bits = word.strip_prefix(prefix)?.parse().ok().filter(|&bits| bits > 0)?;
        Some(Scalar::Integer(bits, signedness))
    };
    let float = FloatKind::ALL.into_iter().find(|kind| kind.name() == word).map(Scalar::Float);
    float
        .or_else(|| integer("i", Signedness::Signless))
        .or_else(|| integer("ui", Signedness::Unsigned))
        .or_else(|| integer("si", Signedness::Signed))
        .or((word == "index").then_some(Scalar::Index))
}

fn opaque_float_bits(word: &str) -> Option<u16> {
    match word {
        "tf32" => Some(32),
        "f80" | "f128" => word[1..].parse().ok(),
        _ => word.strip_prefix('f')?.split_once('E')?.0.parse().ok().filter(|bits| [4, 6, 8].contains(bits)),
    }
}

/// A suggestion for a type that is spelled as other tools do, such as `float32`.
fn type_help(word: &str) -> Option<String> {
    let respelled = word.replace("float", "f").replace("uint", "ui").replace("int", "i").replace("fp", "f");
    let respelled = if respelled == "bool" { "i1".to_owned() } else { respelled.replace("u8", "ui8") };
    did_you_mean(&respelled, ["tensor", "f32", "f16", "bf16", "f64", "i1", "i8", "ui8", "i16", "i32", "i64"])
}
