//! The shape of the code, as `docs/architecture.md` states it.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// These serve tests, and so may use everything.
const SCAFFOLDING: [&str; 4] = ["testing", "fuzzing", "lib", "main"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => {
            path.extension().filter(|extension| *extension == "rs").map(|_| path.to_owned()).into_iter().collect()
        }
    }
}

/// A file's code without its comments and its tests.
fn code(path: &Path) -> String {
    let text =
        if path.to_string_lossy().ends_with("tests.rs") { String::new() } else { fs::read_to_string(path).unwrap() };
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    code.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// The rows of the code map: the folders, and what they never know.
fn code_map() -> Vec<[Vec<String>; 2]> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let table = page.split("## Code map").nth(1).unwrap().split("\n## ").next().unwrap();
    let names = |cell: &str| {
        cell.split('`')
            .skip(1)
            .step_by(2)
            .map(|name| name.trim_end_matches(".rs").trim_end_matches('/').into())
            .collect()
    };
    let rows = table.lines().filter(|line| line.starts_with("| `")).map(|line| line.split('|').collect::<Vec<_>>());
    rows.map(|cells| [names(cells[1]), names(cells[3])]).collect()
}

/// The top-level modules that some code names.
fn modules_used(code: &str, depth: usize) -> Vec<String> {
    let start = format!(r"(?:\bcrate::|(?:super::){{{depth}}})(?:\{{([^;]*)\}};|(\w+))");
    let paths = Regex::new(&start).unwrap();
    let paths = paths.captures_iter(code).flat_map(|found| found.get(1).or(found.get(2)).unwrap().as_str().split(','));
    paths.map(|path| path.trim().split("::").next().unwrap().to_owned()).collect()
}

#[test]
fn a_folder_uses_only_those_above_it() {
    let map = code_map();
    let src = root().join("src");
    let row_of = |name: &str| map.iter().position(|[folders, _]| folders.iter().any(|folder| folder == name));
    for path in sources(&src) {
        let within = path.strip_prefix(&src).unwrap().with_extension("");
        let folder = within.iter().next().unwrap().to_str().unwrap();
        if SCAFFOLDING.contains(&folder) {
            continue;
        }
        let row = row_of(folder).unwrap_or_else(|| panic!("`{folder}` is not in the code map"));
        let code = code(&path);
        for used in modules_used(&code, within.iter().filter(|part| *part != "mod").count()) {
            let is_allowed = row_of(&used).is_some_and(|other| other <= row) && !map[row][1].contains(&used);
            assert!(is_allowed, "{} uses `{used}`", path.display());
        }
        let touches_files = Regex::new(r"\b(std::fs|fs::|File::(open|create))").unwrap().is_match(&code);
        let may = ["source", "cli", "analysis/bench"].iter().any(|edge| within.starts_with(edge));
        assert!(may || !touches_files, "{} opens files itself", path.display());
    }
}

#[test]
fn the_verifier_works_without_what_annotating_found() {
    for path in sources(&root().join("src/verify")) {
        let found = Regex::new(r"\b(Annotation|annotate|Problem|Placement)\b").unwrap().is_match(&code(&path));
        assert!(!found, "{}", path.display());
    }
}

#[test]
fn every_file_says_what_it_is_for_and_is_short() {
    for path in ["src", "tests", "benches"].into_iter().flat_map(|folder| sources(&root().join(folder))) {
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.starts_with("//! "), "{} has no header", path.display());
        assert!(text.lines().count() <= 500, "{} should be split", path.display());
    }
}
