//! Outputs when the disk is full, the process is killed, or the reader has gone.
#![cfg(target_os = "linux")]

#[expect(dead_code, reason = "no placement is read here")]
mod common;
#[path = "common/listing.rs"]
mod listing;
#[path = "common/shell.rs"]
mod shell;

use std::fs;

use common::Folder;
use listing::listing;
use shell::run_in;

/// Past this size of file, a write kills the process, or fails if that signal is ignored.
const KILLED: &str = r#"ulimit -c 0; ulimit -f 8; exec "$@""#;
const FULL: &str = r#"trap '' XFSZ; ulimit -f 8; exec "$@""#;

#[test]
fn a_full_disk_or_a_kill_leaves_files_as_they_were() {
    let folder = Folder::with(&[("page.html", "old"), ("graph.dot", "old")]);
    for (script, status) in [(FULL, 2), (KILLED, -1)] {
        for arguments in ["place @tac_chain --dot graph.dot --html page.html", "generate nas -o new.yaml"] {
            let run = run_in(&folder, script, arguments);
            assert_eq!((run.status, run.stderr.contains("cannot write")), (status, status == 2), "{}", run.stderr);
        }
    }
    assert_eq!(folder.run("place @tac_chain --dot graph.dot -o nowhere/placed.mlir").status, 2);
    assert!(listing(&folder, "").iter().filter(|name| !name.starts_with('.')).eq(["graph.dot", "page.html"]));
    assert_eq!(["page.html", "graph.dot"].map(|name| fs::read_to_string(folder.path(name)).unwrap()), ["old"; 2]);
}

#[test]
fn a_split_that_is_cut_short_leaves_no_folder_and_the_next_clears_up() {
    let program = r#"func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
        %y = "tfl.tanh"(%x) : (tensor<4xf32>) -> tensor<4xf32>
        return %y : tensor<4xf32> }"#;
    let folder = Folder::with(&[("m.mlir", program)]);
    let split = "split m.tflite -c phone -o pieces";
    folder.ok("translate m.mlir -input-mlir -device-specs=GPU -o m.tflite");
    assert_eq!(run_in(&folder, FULL, split).status, 2);
    assert_eq!(listing(&folder, ""), ["m.mlir", "m.tflite"]);
    assert_eq!(run_in(&folder, KILLED, split).status, -1);
    assert!(!folder.path("pieces").exists());
    folder.ok(split);
    assert_eq!(listing(&folder, ""), ["m.mlir", "m.tflite", "pieces"]);
    let whole = listing(&folder, "pieces");
    assert_eq!(run_in(&folder, FULL, split).status, 2);
    assert_eq!(listing(&folder, "pieces"), whole);
}

#[test]
fn no_file_that_was_read_is_overwritten() {
    let files = [
        ("s.yaml", "{graph: {ops: []}, cost_model: a.yaml}"),
        ("a.yaml", "extends: b.yaml"),
        ("b.yaml", "extends: phone"),
    ];
    let folder = Folder::with(&files);
    std::os::unix::fs::symlink("b.yaml", folder.path("link.yaml")).unwrap();
    for arguments in ["annotate s.yaml -o ./b.yaml", "place s.yaml --dot link.yaml", "compare s.yaml --csv a.yaml"] {
        assert!(folder.run(arguments).stderr.contains("is an input"), "{arguments}");
    }
    assert!(folder.run("place s.yaml --dot out --html ./out").stderr.contains("two outputs"));
    for (name, text) in files.iter() {
        assert_eq!(fs::read_to_string(folder.path(name)).unwrap(), *text);
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_one_is_not() {
    let folder = Folder::with(&[]);
    let commands =
        ["generate nas", "generate nas -o /dev/stdout", "place @tac_chain", "completions zsh", "schema", "--help"];
    for arguments in commands {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_opplace"));
        command.stdout(writer);
        let run = folder.finish(command, arguments);
        assert_eq!((run.status, &*run.stderr), (0, ""), "{arguments}");
    }
    assert_eq!(run_in(&folder, r#""$@" > /dev/full"#, "place @tac_chain").status, 2);
    assert_eq!(run_in(&folder, r#""$@" 2> /dev/full"#, "place nothing.yaml").status, 2);
}

#[test]
fn colours_are_for_those_who_want_them() {
    let is_coloured = |variables: &str| {
        let script = format!(r#"unset NO_COLOR CLICOLOR_FORCE; {variables} "$@""#);
        ["place nothing.yaml", "plaec"]
            .map(|arguments| run_in(&Folder::with(&[]), &script, arguments).stderr.contains('\x1b'))
    };
    assert_eq!(
        ["", "CLICOLOR_FORCE=1", "CLICOLOR_FORCE=1 NO_COLOR=1"].map(is_coloured),
        [[false; 2], [true; 2], [false; 2]]
    );
}

#[test]
fn each_shell_gets_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = Folder::with(&[]).ok(&format!("completions {shell}"));
        assert!(script.contains("calibrate") && script.contains("time-limit"), "{shell}");
    }
}
