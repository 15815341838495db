//! `-verify-diagnostics`: comments such as `// expected-error @+1 {{text}}` say what a run has to report.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use opplace_graph::source::{Diagnostic, Fallible, Position, Severity, SourceFile, Span};
use regex_lite::Regex;

static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"expected-(error|warning|remark|note)(-re)? *(?:@([+-][0-9]+|above|below|unknown))? *\{\{(.*)\}\}\s*$";
    Regex::new(pattern).expect("the pattern is sound")
});

struct Expectation {
    severity: Severity,
    /// `None` for a diagnostic without a line.
    line: Option<usize>,
    text: String,
    pattern: Regex,
    span: Span,
}

/// An error for each diagnostic that no comment in the part expects, and for each comment that none meets.
pub fn mismatches(file: &Arc<SourceFile>, part: Range<usize>, said: &[Diagnostic]) -> Fallible<Vec<Diagnostic>> {
    let mut expected = read(file, part)?;
    let mut errors = Vec::new();
    for diagnostic in said {
        let line = diagnostic.span().and_then(Span::line_number);
        let severity = diagnostic.severity();
        let message = diagnostic.message();
        match expected
            .iter()
            .position(|each| (each.line, each.severity) == (line, severity) && each.pattern.is_match(message))
        {
            Some(met) => drop(expected.remove(met)),
            None => {
                let error = Diagnostic::new(format!("unexpected {}: {message}", severity.name()));
                errors.push(diagnostic.span().cloned().into_iter().fold(error, Diagnostic::at));
            }
        }
    }
    let unmet = |each: &Expectation| {
        each.span.error(format!("expected {} \"{}\" was not produced", each.severity.name(), each.text))
    };
    Ok(errors.into_iter().chain(expected.iter().map(unmet)).collect())
}

fn read(file: &Arc<SourceFile>, part: Range<usize>) -> Fallible<Vec<Expectation>> {
    let first_line = file.span(Position::offset(part.start)).line_number().unwrap_or(1);
    let mut expected = Vec::<Expectation>::new();
    let mut waiting = Vec::<usize>::new();
    let mut last_plain = None;
    let mut offset = part.start;
    for (text, line) in file.text[part].split_inclusive('\n').zip(first_line..) {
        let start = offset;
        offset += text.len();
        let comment = if text.contains("expected-") { COMMENT.captures(text) } else { None };
        let Some(found) = comment else {
            for index in waiting.drain(..) {
                expected[index].line = Some(line);
            }
            last_plain = Some(line);
            continue;
        };
        let span = file.span(Position::offset(start + found.get(0).map_or(0, |whole| whole.start())));
        let line = match found.get(3).map(|place| place.as_str()) {
            None => Some(line),
            Some("unknown") => None,
            Some("above") => last_plain.or(Some(0)),
            Some("below") => {
                waiting.push(expected.len());
                Some(0)
            }
            Some(distance) => distance.parse().ok().and_then(|distance| line.checked_add_signed(distance)).or(Some(0)),
        };
        let severity = Severity::ALL.into_iter().find(|each| each.name() == &found[1]).unwrap_or(Severity::Error);
        let pattern = Regex::new(&pattern(&found[4], found.get(2).is_some()));
        let pattern = pattern.map_err(|cause| span.error(format!("this is no regular expression: {cause}")))?;
        expected.push(Expectation { severity, line, text: found[4].into(), pattern, span });
    }
    Ok(expected)
}

/// With `-re`, what stands between further double braces is a regular expression.
fn pattern(mut text: &str, has_expressions: bool) -> String {
    let mut pattern = String::new();
    while let Some((plain, rest)) = text.split_once("{{").filter(|_| has_expressions)
        && let Some((expression, rest)) = rest.split_once("}}")
    {
        pattern += &format!("{}(?:{expression})", regex_lite::escape(plain));
        text = rest;
    }
    pattern + &regex_lite::escape(text)
}
