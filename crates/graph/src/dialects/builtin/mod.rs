//! The ops that a program of any dialect may hold: MLIR's modules, functions and constants, and opplace's own ops.

use arcstr::literal;

use super::{Classes, Dialect, Properties, ShortForm};
use crate::ir::{Op, RETURN, Shape};
use crate::ops::Class;
use crate::ops::shape::Query;
use crate::source::Text;

/// Stands where an input starts or an output ends, if that is not simply the host. It takes no time.
pub const BOUNDARY: Text = literal!("opplace.boundary");
/// Shows one hop of a tensor in a placed program. Its result is its operand.
pub const TRANSFER: Text = literal!("opplace.transfer");
/// Ends the body of a scenario's op.
pub const YIELD: Text = literal!("opplace.yield");
/// A constant of no particular dialect.
pub(super) const CONSTANT: Text = literal!("opplace.constant");

const ONLY_CONSTANT: Classes = &[(Class::Constant, "constant")];

const FUNC_PROPERTIES: Properties =
    &[("call", "callee"), ("func", "sym_name sym_visibility function_type arg_attrs res_attrs")];

pub(super) struct Builtin;

impl Dialect for Builtin {
    fn namespaces(&self) -> &'static [(&'static str, Classes)] {
        &[("opplace", ONLY_CONSTANT), ("func", ONLY_CONSTANT), ("arith", ONLY_CONSTANT), ("builtin", &[])]
    }

    fn shapes(&self, query: &Query) -> Option<Vec<Shape>> {
        if query.op.kind == BOUNDARY { query.shapes() } else { None }
    }

    fn is_terminator(&self, op: &Op) -> bool {
        op.kind == RETURN || op.kind == YIELD
    }

    fn properties(&self) -> &'static [(&'static str, Properties)] {
        &[
            ("func", FUNC_PROPERTIES),
            ("arith", &[("constant", "value")]),
            ("builtin", &[("module", "sym_name sym_visibility")]),
        ]
    }

    fn short_form(&self, kind: &str) -> Option<ShortForm> {
        (kind == "arith.constant").then_some(ShortForm::Constant)
    }
}
