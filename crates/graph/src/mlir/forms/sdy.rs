//! What JAX makes of a `shard_map`. It is printed in generic form.

use crate::ir::Attribute;
use crate::mlir::parser::{Parsed, Parser};
use crate::source::Fallible;

impl<'a> Parser<'a> {
    /// `(%a) in_shardings=[..] out_shardings=[..] manual_axes={..} (%x: T) {..} : TYPE`.
    pub(super) fn manual_computation_form(&mut self, mut parsed: Parsed<'a>) -> Fallible<Parsed<'a>> {
        parsed.operands = self.list("(", ")", Self::operand)?;
        for (key, start, bracket) in [
            ("in_shardings", "#sdy.sharding_per_value<", "["),
            ("out_shardings", "#sdy.sharding_per_value<", "["),
            ("manual_axes", "#sdy<manual_axes", "{"),
        ] {
            self.expect_words(&format!("{key} ="))?;
            let value = Attribute::Opaque(arcstr::format!("{start}{}>", self.bracketed(bracket)?));
            parsed.op.properties.set(key.into(), value);
        }
        let parameters = self.list("(", ")", Self::typed_parameter)?;
        parsed.op.regions = Box::new([self.region_with(&parameters)?]);
        self.attributes_and_signature(parsed)
    }
}
