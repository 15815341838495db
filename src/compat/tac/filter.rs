//! `tfl-tac-filter`: marks functions and ops, by their names, so that annotation passes them over.

use std::path::Path;
use std::sync::Arc;

use opplace_graph::ir::{Attribute, Module, OpId, comma_separated, keys};
use opplace_graph::source::{Fallible, Severity, SourceFile};
use regex_lite::Regex;

use super::compute_ops;
use crate::compat::Context;
use crate::formats::text_proto::{self, Field};

/// What TAC's own tests filter by.
const TEST_SETTING: &str = r#"
    tac_filters { function_filter { function_name_pattern: "^testFunction" } }
    tac_filters { function_filter { function_name_pattern: "testFunctionInclude" filter_type: INCLUDE_TARGET_ANNOTATION } }
    tac_filters { op_filter { op_name_pattern: "^test_op" } }
"#;
const SKIP_FUNCTION: &str = "SKIP_TARGET_ANNOTATION";
const INCLUDE_FUNCTION: &str = "INCLUDE_TARGET_ANNOTATION";

#[derive(Clone, Copy, PartialEq)]
enum Action {
    SkipFunction,
    IncludeFunction,
    Op {
        inverts: bool,
        /// A filter for any other device selects nothing, as TAC leaves it to a hook that only its C++ callers have.
        is_for_host: bool,
    },
}

impl Action {
    /// Filters apply in this order, so that a later kind overrules an earlier one.
    fn rank(self) -> u8 {
        match self {
            Self::SkipFunction => 0,
            Self::IncludeFunction => 1,
            Self::Op { .. } => 2,
        }
    }
}

#[derive(Default)]
pub struct Filters(Vec<(Action, Regex)>);

impl Filters {
    /// The filters in a file, or none.
    pub fn load(config: Option<&Path>) -> Fallible<Self> {
        let mut filters = Self::default();
        if let Some(path) = config {
            filters.add(&SourceFile::read(path)?)?;
        }
        Ok(filters)
    }

    pub fn add_test_setting(&mut self) -> Fallible<()> {
        self.add(&SourceFile::new("the test setting", TEST_SETTING))
    }

    fn add(&mut self, file: &Arc<SourceFile>) -> Fallible<()> {
        for filter in &text_proto::parse(file)? {
            self.0.push(read_filter(filter)?);
        }
        self.0.sort_by_key(|(action, _)| action.rank());
        Ok(())
    }

    pub fn apply(&self, module: &mut Module, context: &mut Context) {
        for (number, (action, pattern)) in self.0.iter().enumerate() {
            let kind = match action {
                Action::SkipFunction => format!("function filter {SKIP_FUNCTION}"),
                Action::IncludeFunction => format!("function filter {INCLUDE_FUNCTION}"),
                Action::Op { .. } => "op filter".into(),
            };
            let description = format!("Tac filter ({number}): filter type: {kind}, filter_pattern: \"{pattern}\"");
            context.say(Severity::Remark, module, module.root, description);
            let said = context.said.len();
            for function in module.functions().collect::<Vec<_>>() {
                let Some(ops) = selected(module, function, *action, pattern) else { continue };
                let remark = match action {
                    Action::Op { .. } => {
                        let kinds = comma_separated(ops.iter().map(|&op| format!("\"{}\"", module[op].kind)));
                        format!("all ops filtered by tac filter ({number}): {kinds}")
                    }
                    _ => format!("filtered by tac filter ({number})"),
                };
                context.say(Severity::Remark, module, function, remark);
                for op in ops {
                    module[op].attributes.remove(&keys::SKIP_ANNOTATION);
                    if *action != Action::IncludeFunction {
                        module[op].attributes.set(keys::SKIP_ANNOTATION, Attribute::Unit);
                    }
                }
            }
            if context.said.len() == said {
                context.say(
                    Severity::Remark,
                    module,
                    module.root,
                    format!("Tac filter ({number}) specified but not applied to any op"),
                );
            }
        }
    }
}

/// The ops of a function that a filter applies to, if it applies there at all.
fn selected(module: &Module, function: OpId, action: Action, pattern: &Regex) -> Option<Vec<OpId>> {
    let Action::Op { inverts, is_for_host } = action else {
        let block = module[function].entry()?;
        if !pattern.is_match(module[function].symbol()?) {
            return None;
        }
        return Some(module[block].ops.clone());
    };
    let mut ops = compute_ops(module, function);
    ops.retain(|&op| {
        is_for_host && module[op].location.name.as_ref().is_some_and(|name| pattern.is_match(name) != inverts)
    });
    if ops.is_empty() { None } else { Some(ops) }
}

/// Whether a field has the `other` of an enum's two values. One that is absent has the `default`.
fn is_other(field: Option<&Field>, default: &str, other: &str) -> Fallible<bool> {
    let Some(field) = field else { return Ok(false) };
    Ok(field.enumerator(&[default, other])? == 1)
}

fn read_filter(filter: &Field) -> Fallible<(Action, Regex)> {
    filter.position_among(&["tac_filters"])?;
    let (action, pattern) = match filter.fields(["function_filter", "op_filter"])? {
        [Some(function), None] => {
            let [pattern, ty] = function.fields(["function_name_pattern", "filter_type"])?;
            let includes = is_other(ty, SKIP_FUNCTION, INCLUDE_FUNCTION)?;
            (if includes { Action::IncludeFunction } else { Action::SkipFunction }, pattern)
        }
        [None, Some(op)] => {
            let [pattern, matching, device, ..] =
                op.fields(["op_name_pattern", "match_type", "device_type", "tag", "custom_options"])?;
            let inverts = is_other(matching, "MATCH", "INVERT_MATCH")?;
            let is_for_host = !is_other(device, "CPU", "OTHER")?;
            (Action::Op { inverts, is_for_host }, pattern)
        }
        _ => return Err(filter.error("a filter has either a `function_filter` or an `op_filter`")),
    };
    let compiled = Regex::new(pattern.map_or(Ok(""), Field::text)?)
        .map_err(|cause| pattern.unwrap_or(filter).error(format!("this is no regular expression: {cause}")))?;
    Ok((action, compiled))
}
