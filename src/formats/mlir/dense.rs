//! Parses constant tensors. Their type follows their data, so the data is read second.

use super::parser::Parser;
use super::scanner::hex_bytes;
use crate::ir::{Attribute, Dense, DenseData, Scalar, Type, TypeKind};
use crate::source::Fallible;

impl Parser<'_> {
    /// What follows the keyword `dense`, which began at `start`.
    pub fn dense(&mut self, start: usize) -> Fallible<Attribute> {
        let data_start = self.scan.start();
        if !self.scan.at("<") {
            return Err(self.scan.expected("`<`"));
        }
        self.scan.skip_brackets()?;
        let ty = self.constant_type()?;
        let whole = self.scan.offset;
        let scalar = ty.scalar().filter(|scalar| scalar.bits() <= 64);
        if scalar.is_none() && !matches!(**ty.element(), TypeKind::Opaque(_)) {
            return Ok(self.opaque_since(start));
        }
        self.scan.offset = data_start + 1;
        let data = match scalar {
            Some(scalar) if self.scan.at("\"") => self.hex_data(&ty, scalar)?,
            Some(scalar) => {
                let mut bytes = Vec::new();
                self.elements(&ty, &mut |parser| {
                    bytes.extend(&parser.number_bits(scalar)?.to_le_bytes()[..Dense::width(scalar)]);
                    Ok(())
                })?;
                DenseData::Raw(bytes.into())
            }
            None => {
                let mut strings = Vec::new();
                self.elements(&ty, &mut |parser| parser.scan.string().map(|string| strings.push(string)))?;
                DenseData::Strings(strings)
            }
        };
        self.scan.expect(">")?;
        self.scan.offset = whole;
        Ok(Dense { ty, data }.into())
    }

    pub fn dense_resource(&mut self) -> Fallible<Attribute> {
        self.scan.expect("<")?;
        let name = self.scan.take_while(|byte| byte != b'>').trim().into();
        self.scan.expect(">")?;
        Ok(Dense { ty: self.constant_type()?, data: DenseData::Resource(name) }.into())
    }

    fn constant_type(&mut self) -> Fallible<Type> {
        self.scan.expect(":")?;
        let start = self.scan.start();
        let ty = self.ty()?;
        if !ty.is_tensor() || ty.static_shape().is_none() {
            return Err(self.scan.error_at(start, "a constant needs a tensor type with a static shape"));
        }
        Ok(ty)
    }

    fn hex_data(&mut self, ty: &Type, scalar: Scalar) -> Fallible<DenseData> {
        let start = self.scan.start();
        let bytes = hex_bytes(&self.scan.string()?);
        let bytes = bytes.ok_or_else(|| self.scan.error_at(start, "expected `0x` and pairs of hexadecimal digits"))?;
        let (count, width) = (ty.elements().unwrap_or_default() as usize, Dense::width(scalar));
        if bytes.len() == count * width || bytes.len() == width && (scalar.bits() > 1 || count > 8) {
            Ok(DenseData::Raw(bytes.into()))
        } else if scalar.bits() == 1 && bytes.len() == count.div_ceil(8) {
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
