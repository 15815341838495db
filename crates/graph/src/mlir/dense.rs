//! Parses constant tensors. Their type follows their data, so the data is read second.

use super::parser::Parser;
use super::scanner::hex_bytes;
use crate::ir::{Attribute, Dense, DenseData, Scalar, Type, TypeKind};
use crate::source::Fallible;

/// The bytes of one element, for the types whose hexadecimal data is read.
fn hex_width(ty: &Type) -> Option<usize> {
    match &**ty.element() {
        TypeKind::Scalar(scalar) if scalar.bits() <= 64 => Some(Dense::width(*scalar)),
        TypeKind::Complex(part) if let TypeKind::Scalar(scalar @ Scalar::Float(_)) = **part => {
            Some(2 * Dense::width(scalar))
        }
        TypeKind::OpaqueNumber(name, ..=8) if name.starts_with('f') => Some(1),
        _ => None,
    }
}

impl Parser<'_> {
    /// What follows the keyword `dense`, which began at `start`.
    pub fn dense(&mut self, start: usize) -> Fallible<Attribute> {
        let data_start = self.scan.start();
        if !self.scan.at("<") {
            return Err(self.scan.expected("`<`"));
        }
        self.scan.skip_tokens()?;
        let Some(ty) = self.constant_type()? else { return self.opaque_since(start) };
        let end = self.scan.offset;
        self.scan.offset = data_start + 1;
        let data = match ty.scalar().filter(|scalar| scalar.bits() <= 64) {
            _ if let Some(width) = hex_width(&ty)
                && self.scan.at("\"") =>
            {
                self.hex_data(&ty, width)?
            }
            Some(scalar) => {
                let mut bytes = Vec::new();
                self.elements(&ty, &mut |parser| {
                    // MLIR leaves the spare bits of a byte clear.
                    let bits = parser.number_bits(scalar)? & u64::MAX >> (64 - scalar.bits());
                    bytes.extend(&bits.to_le_bytes()[..Dense::width(scalar)]);
                    Ok(())
                })?;
                DenseData::Raw(bytes.into())
            }
            None if matches!(**ty.element(), TypeKind::Opaque(_)) => {
                let mut strings = Vec::new();
                self.elements(&ty, &mut |parser| {
                    strings.push(parser.scan.string()?);
                    Ok(())
                })?;
                DenseData::Strings(strings)
            }
            None => {
                self.scan.offset = end;
                return self.opaque_since(start);
            }
        };
        self.scan.expect(">")?;
        self.scan.offset = end;
        Ok(Dense { ty, data }.into())
    }

    pub fn dense_resource(&mut self, start: usize) -> Fallible<Attribute> {
        let name = self.bracketed("<")?;
        let data = DenseData::Resource(name[1..name.len() - 1].trim().into());
        match self.constant_type()? {
            Some(ty) => Ok(Dense { ty, data }.into()),
            None => self.opaque_since(start),
        }
    }

    /// `None` for a vector or a memref, whose constants stay as text.
    fn constant_type(&mut self) -> Fallible<Option<Type>> {
        self.scan.expect(":")?;
        let start = self.scan.start();
        let ty = self.ty()?;
        match &*ty {
            TypeKind::Tensor { .. } if ty.static_shape().is_some() => Ok(Some(ty)),
            TypeKind::Opaque(text) if text.starts_with("vector") || text.starts_with("memref") => Ok(None),
            _ => Err(self.scan.error_at(start, "a constant needs a tensor type with a static shape")),
        }
    }

    fn hex_data(&mut self, ty: &Type, width: usize) -> Fallible<DenseData> {
        let start = self.scan.start();
        let bytes = hex_bytes(&self.scan.string()?);
        let bytes = bytes.ok_or_else(|| self.scan.error_at(start, "expected `0x` and pairs of hexadecimal digits"))?;
        let count = ty.elements().unwrap_or_default() as usize;
        if bytes.len() == count * width || bytes.len() == width {
            Ok(DenseData::Raw(bytes.into()))
        } else if ty.scalar().is_some_and(|scalar| scalar.bits() == 1) && bytes.len() == count.div_ceil(8) {
            // Older versions of MLIR pack booleans.
            Ok(DenseData::Raw((0..count).map(|bit| bytes[bit / 8] >> (bit % 8) & 1).collect()))
        } else {
            Err(self.scan.error_at(start, format!("{} bytes of data do not make a `{ty}`", bytes.len())))
        }
    }

    /// One element for all, nested lists in the type's shape, or nothing for an empty tensor.
    fn elements(&mut self, ty: &Type, element: &mut dyn FnMut(&mut Self) -> Fallible<()>) -> Fallible<()> {
        if self.scan.at("[") {
            self.nested_elements(ty.shape().unwrap_or_default(), element)
        } else if self.scan.at(">") && ty.elements() == Some(0.0) {
            Ok(())
        } else {
            element(self)
        }
    }

    fn nested_elements(&mut self, shape: &[i64], element: &mut dyn FnMut(&mut Self) -> Fallible<()>) -> Fallible<()> {
        let Some((&size, inner)) = shape.split_first() else { return element(self) };
        let start = self.scan.start();
        self.scan.enter()?;
        let count = self.list("[", "]", |parser| parser.nested_elements(inner, element))?.len();
        self.scan.leave();
        if count as i64 != size {
            return Err(self.scan.error_at(start, format!("this list has {count} entries, but its type has {size}")));
        }
        Ok(())
    }
}
