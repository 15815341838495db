//! `-verify-diagnostics`: comments such as `// expected-error @+1 {{text}}` say what a run has to report.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use opplace_graph::source::{Diagnostic, Fallible, Position, Severity, SourceFile, Span};
use regex_lite::Regex;

static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"expected-(?<severity>error|warning|remark|note)(?<re>-re)? *",
        r"(?:@(?<place>[+-][0-9]+|above|below|unknown))? *",
        r"\{\{(?<text>.*)\}\}\s*$",
    );
    Regex::new(pattern).expect("the pattern is sound")
});

/// Lines count from 1, so an expectation on this one is never met.
const NO_SUCH_LINE: usize = 0;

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
        let met = expected
            .iter()
            .position(|each| each.line == line && each.severity == severity && each.pattern.is_match(message));
        if let Some(met) = met {
            expected.remove(met);
            continue;
        }
        let error = Diagnostic::new(format!("unexpected {}: {message}", severity.name()));
        errors.push(match diagnostic.span() {
            Some(span) => error.at(span.clone()),
            None => error,
        });
    }
    for Expectation { severity, text, span, .. } in expected {
        errors.push(span.error(format!("expected {} \"{text}\" was not produced", severity.name())));
    }
    Ok(errors)
}

fn read(file: &Arc<SourceFile>, part: Range<usize>) -> Fallible<Vec<Expectation>> {
    let first_line = file.span(Position::offset(part.start)).line_number().unwrap_or(1);
    let mut expected = Vec::<Expectation>::new();
    // The expectations with `@below`, which wait for the next line that has none.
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
        let line = match found.name("place").map(|place| place.as_str()) {
            None => Some(line),
            Some("unknown") => None,
            Some("above") => Some(last_plain.unwrap_or(NO_SUCH_LINE)),
            Some("below") => {
                waiting.push(expected.len());
                Some(NO_SUCH_LINE)
            }
            Some(distance) => Some(
                distance.parse().ok().and_then(|distance| line.checked_add_signed(distance)).unwrap_or(NO_SUCH_LINE),
            ),
        };
        let severity =
            Severity::ALL.into_iter().find(|each| each.name() == &found["severity"]).unwrap_or(Severity::Error);
        let text = &found["text"];
        let pattern = if found.name("re").is_some() { with_expressions(text) } else { regex_lite::escape(text) };
        let pattern =
            Regex::new(&pattern).map_err(|cause| span.error(format!("this is no regular expression: {cause}")))?;
        expected.push(Expectation { severity, line, text: text.into(), pattern, span });
    }
    Ok(expected)
}

/// The pattern for the text of a comment with `-re`, in which further double braces hold regular expressions.
fn with_expressions(mut text: &str) -> String {
    let mut pattern = String::new();
    while let Some((plain, rest)) = text.split_once("{{")
        && let Some((expression, rest)) = rest.split_once("}}")
    {
        pattern += &format!("{}(?:{expression})", regex_lite::escape(plain));
        text = rest;
    }
    pattern + &regex_lite::escape(text)
}
