//! The forms of `tf_executor`. Most leave out the types that follow from one type, or from a region.

use crate::dialects::tf;
use crate::dialects::tf::DEFAULT_PARALLEL_ITERATIONS;
use crate::ir::{Attribute, Op, OpId, Scalar, Type, TypeKind, ValueId};
use crate::mlir::literals::quoted;
use crate::mlir::parser::{Parsed, Parser, TOO_MANY_VALUES};
use crate::mlir::printer::Printer;
use crate::source::Fallible;

/// The operand and result types that one type stands for. Controls are left out.
fn implied(name: &str, op: &Op, ty: &Type, most_outputs: usize) -> Option<(Vec<Type>, Vec<Type>)> {
    let scalar = |scalar| Type::tensor(&[], scalar);
    let own = ty.clone();
    let token = TypeKind::Opaque("!tf_executor.token".into()).into();
    Some(match name {
        "Switch" => (vec![own.clone(), scalar(Scalar::BOOL)], vec![own; 2]),
        "_SwitchN" => {
            let outputs = usize::try_from(op.integer("num_outs")?).ok().filter(|&outputs| outputs <= most_outputs)?;
            (vec![own.clone(), scalar(Scalar::I32)], vec![own; outputs])
        }
        "Merge" => (vec![own.clone(); 2], vec![own, scalar(Scalar::I32)]),
        "Enter" | "Exit" | "LoopCond" => (vec![own.clone()], vec![own]),
        "NextIteration.Source" => (Vec::new(), vec![own, token]),
        "NextIteration.Sink" => (vec![token, own], Vec::new()),
        _ => return None,
    })
}

/// Whether an op of this name ends its results with a control.
fn gives_control(name: &str) -> bool {
    name != "NextIteration.Sink" && name != "graph"
}

impl<'a> Parser<'a> {
    pub(super) fn executor_form(&mut self, name: &str, parsed: Parsed<'a>) -> Option<Fallible<Parsed<'a>>> {
        let parsed = match name {
            "graph" | "island" | "ControlTrigger" => self.node_of_controls(name, parsed),
            "Switch"
            | "_SwitchN"
            | "Merge"
            | "Enter"
            | "Exit"
            | "LoopCond"
            | "NextIteration.Source"
            | "NextIteration.Sink" => self.node_of_data(name, parsed),
            _ => return None,
        };
        Some(parsed.and_then(|mut parsed| {
            parsed.op.attributes.extend(self.optional_dictionary()?.entries());
            Ok(parsed)
        }))
    }

    fn node_of_controls(&mut self, name: &str, mut parsed: Parsed<'a>) -> Fallible<Parsed<'a>> {
        if name == "ControlTrigger" {
            // With no operands, a value on the next line is the next op's result.
            let is_last = self.scan.rest().trim_start_matches([' ', '\t']).starts_with(['\n', '\r']);
            parsed.operands = if is_last { Vec::new() } else { self.operands()? };
        } else {
            if self.scan.at("(") {
                parsed.operands = self.list("(", ")", Self::operand)?;
            }
            let (region, types) = if name == "island" && self.scan.eat_word("wraps") {
                self.wrapped_op(tf::ISLAND_YIELD)?
            } else {
                let region = self.region_with(&[])?;
                let types = self.handed_back(&region, if name == "graph" { tf::FETCH } else { tf::ISLAND_YIELD });
                (region, types)
            };
            parsed.op.regions = Box::new([region]);
            parsed.result_types = types.into_iter().filter(|ty| !tf::is_control(ty)).collect();
        }
        parsed.operand_types = vec![tf::control_type(); parsed.operands.len()];
        if gives_control(name) {
            parsed.result_types.push(tf::control_type());
        }
        Ok(parsed)
    }

    fn node_of_data(&mut self, name: &str, mut parsed: Parsed<'a>) -> Fallible<Parsed<'a>> {
        if name == "NextIteration.Sink" {
            parsed.operands = self.list("[", "]", Self::operand)?;
        }
        parsed.operands.extend(self.operands()?);
        let mut set = |key: &str, value| parsed.op.properties.set(key.into(), value);
        if name == "_SwitchN" {
            self.scan.expect("of")?;
            set("num_outs", Attribute::i64(self.scan.integer()?));
            if self.scan.at("(") {
                parsed.operands.extend(self.list("(", ")", Self::operand)?);
            }
        } else if name == "Enter" {
            self.scan.expect("frame")?;
            set("frame_name", Attribute::from_bytes(&self.scan.string()?));
            let iterations = if self.scan.eat_word("parallel_iterations") {
                self.scan.integer()?
            } else {
                DEFAULT_PARALLEL_ITERATIONS
            };
            set("parallel_iterations", Attribute::i64(iterations));
            set("is_constant", Attribute::bool(self.scan.eat_word("constant")));
        }
        self.scan.expect(":")?;
        let start = self.scan.start();
        let ty = self.ty()?;
        if let Some((inputs, results)) = ty.signature() {
            parsed.operand_types = inputs.to_vec();
            parsed.result_types = results.to_vec();
        } else {
            let types = implied(name, &parsed.op, &ty, self.room_for_values());
            (parsed.operand_types, parsed.result_types) =
                types.ok_or_else(|| self.scan.error_at(start, TOO_MANY_VALUES))?;
            if gives_control(name) {
                parsed.result_types.push(tf::control_type());
            }
        }
        parsed.operand_types.resize(parsed.operands.len().max(parsed.operand_types.len()), tf::control_type());
        Ok(parsed)
    }
}

impl Printer<'_> {
    pub(super) fn executor_form(&mut self, name: &str, id: OpId) -> Option<()> {
        let module = self.module;
        let op = &self.module[id];
        let is_control = |value: &ValueId| tf::is_control(&module[*value].ty);
        let data = op.operands.iter().take_while(|value| !is_control(value)).count();
        let mut results: Vec<Type> = module.result_types(id).cloned().collect();
        if !op.operands[data..].iter().all(is_control) || gives_control(name) && results.pop()? != tf::control_type() {
            return None;
        }
        self.put(&op.kind);
        let shown: &[&str] = match name {
            "graph" | "island" if data == 0 => {
                self.node_with_region(name, op, &results)?;
                &[]
            }
            "ControlTrigger" if data == 0 && results.is_empty() && op.regions.is_empty() && !op.operands.is_empty() => {
                self.put(format!(" {}", self.values(&op.operands)));
                &[]
            }
            _ if op.regions.is_empty() => self.node_of_data(name, id, data, &results)?,
            _ => return None,
        };
        self.other_attributes(" ", op, shown)
    }

    fn node_with_region(&mut self, name: &str, op: &Op, results: &[Type]) -> Option<()> {
        let module = self.module;
        let block = op.only_block()?;
        let end = &module[*module[block].ops.last()?];
        let returned = module.returned(block);
        let handed = returned.iter().map(|&value| &module[value].ty).filter(|ty| !tf::is_control(ty));
        let terminator = if name == "graph" { tf::FETCH } else { tf::ISLAND_YIELD };
        if end.kind != terminator || !handed.eq(results) || !module[block].arguments.is_empty() {
            return None;
        }
        if !op.operands.is_empty() {
            self.put(format!("({})", self.values(&op.operands)));
        }
        let is_bare = op.location.name.is_none() && op.all_attributes().chain(end.all_attributes()).next().is_none();
        // The short form has no names for the op's results.
        let reads_itself = |inner| module.uses(inner).any(|value| module.defining_op(value) == Some(inner));
        match tf::wrapped(module, op).filter(|&inner| is_bare && !reads_itself(inner)) {
            Some(inner) => {
                self.put(" wraps ");
                self.generic_form(inner).ok()?;
                self.put(self.location(module[inner].location.name.as_ref()));
            }
            None => {
                self.put(" ");
                self.region(op, &op.regions[0], false).ok()?;
            }
        }
        Some(())
    }

    /// Prints a node whose first `data` operands are no controls. Gives the attributes that it has shown.
    fn node_of_data(&mut self, name: &str, id: OpId, data: usize, results: &[Type]) -> Option<&'static [&'static str]> {
        let module = self.module;
        let op = &self.module[id];
        let ty = results.first().or_else(|| module.operand_types(id).nth(1))?;
        let (inputs, outputs) = implied(name, op, ty, results.len())?;
        let is_short =
            module.operand_types(id).take(data).eq(&inputs) && outputs == results && ty.signature().is_none();
        let operands = self.values(&op.operands);
        let mut shown = &[][..];
        match name {
            "_SwitchN" if is_short => {
                self.put(format!(" {} of {}", self.values(&op.operands[..2]), outputs.len()));
                if op.operands.len() > 2 {
                    self.put(format!(" ({})", self.values(&op.operands[2..])));
                }
                shown = &["num_outs"];
            }
            "NextIteration.Sink" if is_short => {
                self.put(format!("[{}] {}", self.names[op.operands[0]], self.values(&op.operands[1..])));
            }
            "NextIteration.Source" if is_short && operands.is_empty() => {}
            "Enter" => {
                self.put(format_args!(" {operands} frame {}", quoted(op.text("frame_name")?.as_bytes())));
                if let Some(count) = op.integer("parallel_iterations")
                    && count != DEFAULT_PARALLEL_ITERATIONS
                {
                    self.put(format_args!(" parallel_iterations {count}"));
                }
                if op.flag("is_constant") {
                    self.put(" constant ");
                }
                shown = &["frame_name", "parallel_iterations", "is_constant"];
            }
            "Switch" | "Merge" | "LoopCond" => self.put(format_args!(" {operands}")),
            "Exit" if is_short => self.put(format_args!(" {operands}")),
            _ => return None,
        }
        if is_short {
            self.put(format_args!(" : {ty}"));
        } else {
            self.signature(id).ok()?;
        }
        Some(shown)
    }
}
