//! Runs the `// RUN:` lines of the files under `tests/mlir`, with as much of LLVM's FileCheck as they need:
//! `CHECK`, `CHECK-LABEL`, `CHECK-NEXT`, `CHECK-NOT`, `{{regex}}` and `--check-prefix`.

use std::fs;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use regex_lite::Regex;

struct Check<'a> {
    suffix: &'a str,
    text: &'a str,
    pattern: Regex,
}

fn checks<'a>(source: &'a str, prefix: &str) -> Vec<Check<'a>> {
    let check = |line: &'a str| {
        let (suffix, text) = line.trim().strip_prefix("// ")?.strip_prefix(prefix)?.split_once(": ")?;
        let parts = text.split("{{").flat_map(|part| part.splitn(2, "}}")).enumerate();
        let pattern: String =
            parts.map(|(index, part)| if index % 2 == 0 { regex_lite::escape(part) } else { part.into() }).collect();
        Some(Check { suffix, text, pattern: Regex::new(&pattern).unwrap() })
    };
    source.lines().filter_map(check).collect()
}

/// The first check that fails. Labels are found first, and the checks after one look no further than the next.
fn first_failure<'a>(checks: &[Check<'a>], mut output: &str) -> Option<&'a str> {
    let mut blocks = checks.chunk_by(|_, next| next.suffix != "-LABEL").peekable();
    while let Some(block) = blocks.next() {
        let end =
            blocks.peek().and_then(|next| next[0].pattern.find(output)).map_or(output.len(), |label| label.start());
        let mut rest = &output[..end];
        let mut absent = Vec::<&Check>::new();
        for check in block {
            if check.suffix == "-NOT" {
                absent.push(check);
                continue;
            }
            let is_placed =
                |found: &regex_lite::Match| check.suffix != "-NEXT" || rest[..found.start()].matches('\n').count() == 1;
            let Some(found) = check.pattern.find(rest).filter(is_placed) else { return Some(check.text) };
            if let Some(present) = absent.drain(..).find(|each| each.pattern.is_match(&rest[..found.start()])) {
                return Some(present.text);
            }
            rest = &rest[found.end()..];
        }
        if let Some(present) = absent.iter().find(|each| each.pattern.is_match(rest)) {
            return Some(present.text);
        }
        output = &output[end..];
    }
    None
}

/// Splits at spaces outside single quotes.
fn words(command: &str) -> Vec<String> {
    let word = Regex::new(r"(?:'[^']*'|\S)+").unwrap();
    word.find_iter(command).map(|found| found.as_str().replace('\'', "")).collect()
}

fn run_line(path: &Path, source: &str, line: &str) -> Result<(), String> {
    let (commands, checker) = line.split_once(" | FileCheck %s").unwrap();
    let mut output = Vec::new();
    for command in commands.split(" | ") {
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(&output).and_then(|()| input.rewind()).unwrap();
        let filled = |word: &String| word.replace("%s", path.file_name().unwrap().to_str().unwrap()).replace("%S", ".");
        let mut opplace = Command::new(env!("CARGO_BIN_EXE_opplace"));
        let run = opplace.args(words(command)[1..].iter().map(filled)).current_dir(path.parent().unwrap()).stdin(input);
        let run = run.output().unwrap();
        if !run.status.success() {
            return Err(String::from_utf8_lossy(&run.stderr).into());
        }
        output = run.stdout;
    }
    let checks = checks(source, checker.strip_prefix(" --check-prefix=").unwrap_or("CHECK"));
    assert!(!checks.is_empty(), "{line} checks nothing");
    let output = String::from_utf8(output).unwrap();
    first_failure(&checks, &output).map_or(Ok(()), |text| Err(format!("`{text}` fails on\n{output}")))
}

fn run_folder(folder: &str) {
    let mut failures = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let source = fs::read_to_string(&path).unwrap();
        let lines: Vec<&str> = source.lines().filter_map(|line| line.strip_prefix("// RUN: ")).collect();
        assert_eq!(lines.is_empty(), path.extension().unwrap() != "mlir", "{}", path.display());
        for line in lines {
            failures
                .extend(run_line(&path, &source, line).err().map(|why| format!("{}: {line}\n{why}", path.display())));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn passes() {
    run_folder("tests/mlir/passes");
}

#[test]
fn tensorflow() {
    run_folder("tests/mlir/tensorflow");
}

#[test]
fn rewrites() {
    run_folder("tests/mlir/rewrites");
}

#[test]
fn each_kind_of_check_can_fail() {
    let checks =
        checks("// C-LABEL: one\n// C-NEXT: a{{[0-9]}}\n// C-NOT: b\n// C: c\n// C-LABEL: two\n// C-NOT: d", "C");
    let cases = [
        ("one\na1 c b two", None),
        ("one\n\na1 c two", Some("a{{[0-9]}}")),
        ("one\na1 b c two", Some("b")),
        ("one\na1 two c", Some("c")),
        ("one\na1 c", Some("two")),
        ("one\na1 c two d", Some("d")),
    ];
    for (output, failure) in cases {
        assert_eq!(first_failure(&checks, output), failure, "{output}");
    }
}
