//! The shape of the code, as `docs/internals/architecture.md` states it.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// These are no layer of the library. The first two serve tests, and the compiler holds the last two to the public API.
const OUTSIDE: [&str; 5] = ["testing", "fuzzing", "lib", "main", "cli"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The Rust files in a folder and below it.
fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|extension| extension == "rs") => vec![path.to_owned()],
        Err(_) => Vec::new(),
    }
}

/// A file's code without its comments and its tests.
fn code(path: &Path) -> String {
    if path.to_string_lossy().ends_with("tests.rs") {
        return String::new();
    }
    let text = fs::read_to_string(path).unwrap();
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    code.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// Fails at the first place where the code of these folders matches a pattern.
fn assert_never(folders: &[&str], pattern: &str, exceptions: &[&str]) {
    let pattern = Regex::new(pattern).unwrap();
    for folder in folders {
        let paths = sources(&root().join(folder));
        assert!(!paths.is_empty(), "`{folder}` holds no code");
        for path in paths {
            if !exceptions.iter().any(|exception| path.starts_with(root().join(exception))) {
                let code = code(&path);
                assert_eq!(pattern.find(&code).map(|found| found.as_str()), None, "in {}", path.display());
            }
        }
    }
}

/// A row of the code map.
struct Layer {
    parts: Vec<String>,
    never_knows: Vec<String>,
}

fn code_map() -> Vec<Layer> {
    let page = fs::read_to_string(root().join("docs/internals/architecture.md")).unwrap();
    let table = page.split("| Part of `src/` |").nth(1).unwrap().split("\n\n").next().unwrap();
    let names = |cell: &str| {
        let quoted = cell.split('`').skip(1).step_by(2);
        quoted.map(|name| name.trim_end_matches(".rs").trim_end_matches('/').into()).collect()
    };
    let mut layers = Vec::new();
    for line in table.lines().filter(|line| line.starts_with("| `")) {
        let cells: Vec<&str> = line.split('|').collect();
        layers.push(Layer { parts: names(cells[1]), never_knows: names(cells[3]) });
    }
    layers
}

/// The top-level modules and items that some code names, from a file that is `depth` modules deep.
fn used_from_the_root(code: &str, depth: usize) -> Vec<String> {
    let paths = Regex::new(&format!(r"(?:\bcrate::|(?:super::){{{depth}}})(?:\{{([^;]*)\}};|(\w+))")).unwrap();
    let paths = paths.captures_iter(code).flat_map(|found| found.get(1).or(found.get(2)).unwrap().as_str().split(','));
    paths.map(|path| path.trim().split("::").next().unwrap().to_owned()).filter(|name| !name.is_empty()).collect()
}

#[test]
fn a_part_uses_only_those_above_it() {
    let map = code_map();
    let src = root().join("src");
    let row_of = |name: &str| map.iter().position(|layer| layer.parts.iter().any(|part| part == name));
    for path in sources(&src) {
        let within = path.strip_prefix(&src).unwrap().with_extension("");
        let part = within.iter().next().unwrap().to_str().unwrap();
        if OUTSIDE.contains(&part) {
            continue;
        }
        let row = row_of(part).unwrap_or_else(|| panic!("`{part}` is not in the code map"));
        let code = code(&path);
        for used in used_from_the_root(&code, within.iter().filter(|part| *part != "mod").count()) {
            // Only the last layer may take things by their public names, which hide where they are from.
            let is_above = row_of(&used).map_or(row + 1 == map.len(), |other| other <= row);
            assert!(is_above, "{} uses `{used}`", path.display());
        }
        for unknown in &map[row].never_knows {
            assert!(!code.contains(&format!("::{unknown}::")), "{} uses `{unknown}`", path.display());
        }
    }
}

#[test]
fn only_the_edges_touch_files() {
    let edges = ["crates/graph/src/source", "src/output", "src/analysis/bench.rs", "src/testing", "src/fuzzing"];
    assert_never(&["src", "crates"], r"\b(std::fs|fs::|File::(open|create))", &edges);
}

#[test]
fn the_command_goes_round_the_library_to_no_other_crate() {
    assert_never(&["src/cli", "src/main.rs"], r"\bopplace_\w+", &[]);
}

#[test]
fn only_the_command_spells_its_flags() {
    // A flag after the name of a program, as in `mlir-opt --flag`, belongs to a whole command line.
    let flags_of_other_programs =
        ["src/tune/language", "src/report/language.rs", "src/formats/cost_model/this_machine.rs"];
    assert_never(&["src", "crates"], r#"[`"]--[a-z]|`-[co]`"#, &[&["src/cli"], &flags_of_other_programs[..]].concat());
}

#[test]
fn pricing_outlining_and_verifying_spell_no_ops_name() {
    assert_never(&["src/cost", "src/outline", "src/verify"], r#""(tfl|onnx|tf|tf_device|stablehlo|mhlo)\.\w"#, &[]);
}

#[test]
fn the_verifier_works_without_what_annotating_found() {
    assert_never(&["src/verify"], r"\b(Annotation|annotate|Problem|Placement)\b", &[]);
}

#[test]
fn every_file_says_what_it_is_for_and_is_short() {
    for path in ["src", "crates", "tests", "benches"].into_iter().flat_map(|folder| sources(&root().join(folder))) {
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.starts_with("//! "), "{} has no header", path.display());
        assert!(text.lines().count() <= 500, "{} should be split", path.display());
    }
}
