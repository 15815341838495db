//! Passes as mlir-opt's command line spells them: `-PASS='key=value'` and `--pass-pipeline`.

use opplace_graph::ir::Module;
use opplace_graph::source::{Diagnostic, Fallible, choose, did_you_mean, one_of, setting};

use super::{Context, passes};

/// A pass with its options.
pub struct Step {
    pub run: Box<StepFn>,
    /// The built-in cost model that the pass uses unless it is given another.
    pub cost_model: Option<&'static str>,
}

type StepFn = dyn Fn(&mut Module, &mut Context) -> Fallible<()>;

/// The built-in that the steps price ops with, unless they are given another.
pub fn default_cost_model(steps: &[Step]) -> Fallible<&'static str> {
    let mut wanted = steps.iter().filter_map(|step| step.cost_model);
    let first = wanted.next().unwrap_or("tac");
    if let Some(other) = wanted.find(|&other| other != first) {
        let error = Diagnostic::new(format!("some of these passes use the cost model `{first}`, and some `{other}`"));
        return Err(error.help("run them in two commands"));
    }
    Ok(first)
}

/// The keys and values that one pass was given, in order.
pub struct PassOptions<'a>(Vec<(&'a str, &'a str)>);

impl PassOptions<'_> {
    /// The last value given.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(name, _)| *name == key).map(|(_, value)| *value)
    }

    /// A flag that is not given is false.
    pub fn flag(&self, key: &str) -> Fallible<bool> {
        Ok(self.given_flag(key)?.unwrap_or(false))
    }

    /// A flag, if it is given. A key without a value is true.
    pub fn given_flag(&self, key: &str) -> Fallible<Option<bool>> {
        let Some(word) = self.text(key) else { return Ok(None) };
        let word = if word.is_empty() { "true" } else { word };
        let words = [("true", true), ("false", false), ("1", true), ("0", false)];
        let (_, flag) = choose(&format!("`{key}` value"), word, words, |(word, _)| word)?;
        Ok(Some(flag))
    }

    /// The items of every value given.
    pub fn list(&self, key: &str) -> Vec<String> {
        let items = self.0.iter().filter(|(name, _)| *name == key).flat_map(|(_, value)| value.split(','));
        items.map(|item| unwrapped(item.trim()).to_owned()).filter(|item| !item.is_empty()).collect()
    }
}

/// The text without one pair of braces or quotes around it.
fn unwrapped(text: &str) -> &str {
    let inner = |(open, close)| text.strip_prefix(open)?.strip_suffix(close);
    [('{', '}'), ('"', '"'), ('\'', '\'')].into_iter().find_map(inner).unwrap_or(text)
}

/// Splits where `is_separator` holds outside all brackets and quotes, and leaves out what is empty.
fn split_outside(text: &str, is_separator: fn(char) -> bool) -> Fallible<Vec<&str>> {
    let mut parts = Vec::new();
    let mut start = 0;
    // The characters that will close the brackets and quotes that are open.
    let mut open = Vec::new();
    for (at, next) in text.char_indices() {
        match (open.last(), next) {
            (Some(&close), _) if next == close => {
                open.pop();
            }
            (Some('"' | '\''), _) => {}
            (_, '(') => open.push(')'),
            (_, '{') => open.push('}'),
            (_, '"' | '\'') => open.push(next),
            (_, ')' | '}') => return Err(Diagnostic::new(format!("`{next}` closes nothing in `{text:.80}`"))),
            (None, _) if is_separator(next) => {
                parts.push(&text[start..at]);
                start = at + next.len_utf8();
            }
            _ => {}
        }
    }
    if let Some(close) = open.last() {
        return Err(Diagnostic::new(format!("`{close}` is missing from `{text:.80}`")));
    }
    parts.push(&text[start..]);
    Ok(parts.into_iter().map(str::trim).filter(|part| !part.is_empty()).collect())
}

pub fn parse_pass(name: &str, options: &str) -> Fallible<Step> {
    let Some(pass) = passes::all().find(|pass| pass.name == name) else {
        let help = did_you_mean(name, passes::all().map(|pass| pass.name));
        let error = Diagnostic::new(format!("unknown pass or flag `{name:.60}`"));
        return Err(error.help(help.unwrap_or_else(|| format!("`{}` lists them", setting("pass_help")))));
    };
    let known: Vec<&str> = pass.options.iter().filter_map(|option| option.split('=').next()).collect();
    let mut given = Vec::new();
    for option in split_outside(unwrapped(options), char::is_whitespace)? {
        let (key, value) = option.split_once('=').unwrap_or((option, ""));
        if !known.contains(&key) {
            let error = Diagnostic::new(format!("`{name}` has no option `{key:.60}`"));
            return Err(error.maybe_help((!known.is_empty()).then(|| one_of(key, &known))));
        }
        given.push((key, unwrapped(value)));
    }
    Ok(Step { cost_model: pass.cost_model, ..(pass.build)(&PassOptions(given))? })
}

/// Reads `builtin.module(func.func(PASS{key=value}), PASS)`. Each pass finds its own ops, so the nesting is checked
/// and then ignored.
pub fn parse_pipeline(text: &str) -> Fallible<Vec<Step>> {
    parse_nested(text, &["builtin.module", "func.func"])
}

/// `anchors` are the ops that may still be entered, from the outermost in.
fn parse_nested(text: &str, anchors: &[&str]) -> Fallible<Vec<Step>> {
    let mut steps = Vec::new();
    for part in split_outside(text, |next| next == ',')? {
        let (name, rest) = part.split_at(part.find(['(', '{']).unwrap_or(part.len()));
        let name = name.trim();
        let Some(inner) = rest.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) else {
            steps.push(parse_pass(name, rest)?);
            continue;
        };
        let level = anchors.iter().position(|anchor| *anchor == name || name == "any");
        let level = level.ok_or_else(|| {
            Diagnostic::new(format!("no pass runs on `{name:.60}` here"))
                .help("write `builtin.module(func.func(PASS), PASS)`")
        })?;
        steps.extend(parse_nested(inner, &anchors[level + 1..])?);
    }
    Ok(steps)
}
