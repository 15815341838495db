//! `tf_device.replicate([%a, %b] as %x: T, %p as %y: T) {n = 2 : i32} {..}`.

use super::Parameter;
use crate::dialects::tf::{self, Replicate};
use crate::ir::{OpId, ValueId};
use crate::mlir::parser::{Parsed, Parser, TOO_MANY_VALUES};
use crate::mlir::printer::Printer;
use crate::mlir::scopes::Use;
use crate::source::Fallible;

/// An argument of the region, with the operands that it stands for.
struct Input<'a> {
    /// Whether all replicas share one operand.
    is_packed: bool,
    operands: Vec<Use<'a>>,
    parameter: Parameter<'a>,
}

impl<'a> Parser<'a> {
    pub(super) fn replicate_form(&mut self, mut parsed: Parsed<'a>) -> Fallible<Parsed<'a>> {
        let start = self.scan.start();
        let input = |parser: &mut Self| {
            let is_packed = !parser.scan.at("[");
            let operands = if is_packed { vec![parser.operand()?] } else { parser.list("[", "]", Self::operand)? };
            parser.scan.expect("as")?;
            Ok(Input { is_packed, operands, parameter: parser.typed_parameter()? })
        };
        let mut inputs = if self.scan.at("(") { self.list("(", ")", input)? } else { Vec::new() };
        inputs.sort_by_key(|input| input.is_packed);
        parsed.op.attributes = self.dictionary()?;
        let replicas = tf::replica_count(&parsed.op, "n").map_err(|cause| self.scan.error_at(start, cause))?;

        let mut replicated = 0;
        let mut packed = 0;
        let mut parameters = Vec::new();
        for Input { is_packed, operands, parameter } in inputs {
            if is_packed {
                packed += 1;
            } else if operands.len() == replicas {
                replicated += replicas;
            } else {
                let message = format!("`{}` needs {replicas} operands, one for each replica", parameter.name.text);
                return Err(self.scan.error_at(parameter.name.offset, message));
            }
            parsed.operand_types.extend(operands.iter().map(|_| parameter.ty.clone()));
            parsed.operands.extend(operands);
            parameters.push(parameter);
        }
        parsed.op.properties.set(tf::SEGMENTS, tf::segments(replicated, packed));
        let region = self.region_with(&parameters)?;
        let returned = self.handed_back(&region, tf::RETURN);
        if returned.len().saturating_mul(replicas) > self.room_for_values() {
            return Err(self.scan.error_at(start, TOO_MANY_VALUES));
        }
        parsed.result_types = returned.into_iter().flat_map(|ty| vec![ty; replicas]).collect();
        parsed.op.regions = Box::new([region]);
        Ok(parsed)
    }
}

impl Printer<'_> {
    pub(super) fn replicate_form(&mut self, id: OpId) -> Option<()> {
        let module = self.module;
        let op = &self.module[id];
        let replicate = Replicate::of(module, id).ok()?;
        let are_like =
            |values: &[ValueId], one: ValueId| values.iter().all(|&value| module[value].ty == module[one].ty);
        let mut inputs = Vec::new();
        for (argument, operands) in &replicate.inputs {
            if !are_like(operands, *argument) {
                return None;
            }
            let listed = self.values(operands);
            let listed = if operands.len() == 1 { listed } else { format!("[{listed}]") };
            inputs.push(format!("{listed} as {}: {}", self.names[*argument], module[*argument].ty));
        }
        if !replicate.outputs.iter().all(|(returned, results)| are_like(results, *returned)) {
            return None;
        }
        self.put(&op.kind);
        if !inputs.is_empty() {
            self.put(format_args!("({})", inputs.join(", ")));
        }
        self.other_attributes(" ", op, &[&tf::SEGMENTS])?;
        self.put(" ");
        self.region(op, &op.regions[0], false).ok()
    }
}
