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
const FUNCTION_FILTER_TYPES: [&str; 2] = ["SKIP_TARGET_ANNOTATION", "INCLUDE_TARGET_ANNOTATION"];

/// In the order in which they apply, so that a later kind overrules an earlier one.
#[derive(Clone, Copy, PartialEq)]
enum Action {
    SkipFunction,
    IncludeFunction,
    /// An op for another device than the host is left to a hook that only TAC's C++ callers have.
    Op {
        inverts: bool,
        is_for_host: bool,
    },
}

#[derive(Default)]
pub struct Filters(Vec<(Action, Regex)>);

impl Filters {
    pub fn load(config: Option<&Path>, uses_test_setting: bool) -> Fallible<Self> {
        let test_setting = uses_test_setting.then(|| Ok(SourceFile::new("the test setting", TEST_SETTING)));
        let files: Vec<Arc<SourceFile>> =
            config.map(SourceFile::read).into_iter().chain(test_setting).collect::<Fallible<_>>()?;
        let mut filters = Vec::new();
        for file in &files {
            filters.extend(text_proto::parse(file)?.iter().map(read_filter).collect::<Fallible<Vec<_>>>()?);
        }
        filters.sort_by_key(|(action, _)| {
            [Action::SkipFunction, Action::IncludeFunction].iter().position(|each| each == action).unwrap_or(2)
        });
        Ok(Self(filters))
    }

    pub fn apply(&self, module: &mut Module, context: &mut Context) {
        for (number, (action, pattern)) in self.0.iter().enumerate() {
            let kind = match action {
                Action::Op { .. } => "op filter".into(),
                _ => format!(
                    "function filter {}",
                    FUNCTION_FILTER_TYPES[usize::from(*action == Action::IncludeFunction)]
                ),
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
        let block = module[function]
            .entry()
            .filter(|_| module[function].symbol().is_some_and(|name| pattern.is_match(name)))?;
        return Some(module[block].ops.clone());
    };
    let mut ops = compute_ops(module, function);
    ops.retain(|&op| {
        is_for_host && module[op].location.name.as_ref().is_some_and(|name| pattern.is_match(name) != inverts)
    });
    Some(ops).filter(|ops| !ops.is_empty())
}

fn read_filter(filter: &Field) -> Fallible<(Action, Regex)> {
    filter.position_among(&["tac_filters"])?;
    let is_second = |field: Option<&Field>, names: [&str; 2]| {
        field.map_or(Ok(false), |field| field.enumerator(&names).map(|at| at == 1))
    };
    let (action, pattern) = match filter.fields(["function_filter", "op_filter"])? {
        [Some(function), None] => {
            let [pattern, ty] = function.fields(["function_name_pattern", "filter_type"])?;
            (
                if is_second(ty, FUNCTION_FILTER_TYPES)? { Action::IncludeFunction } else { Action::SkipFunction },
                pattern,
            )
        }
        [None, Some(op)] => {
            let [pattern, matching, device, ..] =
                op.fields(["op_name_pattern", "match_type", "device_type", "tag", "custom_options"])?;
            let inverts = is_second(matching, ["MATCH", "INVERT_MATCH"])?;
            let is_for_host = !is_second(device, ["CPU", "OTHER"])?;
            (Action::Op { inverts, is_for_host }, pattern)
        }
        _ => return Err(filter.error("a filter has either a `function_filter` or an `op_filter`")),
    };
    let compiled = Regex::new(pattern.map_or(Ok(""), Field::text)?);
    Ok((
        action,
        compiled.map_err(|cause| pattern.unwrap_or(filter).error(format!("this is no regular expression: {cause}")))?,
    ))
}
