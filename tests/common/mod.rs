//! Runs the command in a scratch folder.

use std::process::Command;

pub struct Run {
    /// -1 if a signal ended it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, text) in files.iter() {
            std::fs::write(folder.path(name), text).unwrap();
        }
        folder
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    /// Arguments are split at spaces. `@name` is one of the repository's scenarios.
    pub fn run(&self, arguments: &str) -> Run {
        self.finish(Command::new(env!("CARGO_BIN_EXE_opplace")), arguments)
    }

    pub fn finish(&self, mut command: Command, arguments: &str) -> Run {
        let argument = |text: &str| {
            text.strip_prefix('@')
                .map_or(text.to_owned(), |name| format!("{}/scenarios/{name}.yaml", env!("CARGO_MANIFEST_DIR")))
        };
        let output = command.args(arguments.split(' ').map(argument)).current_dir(&self.0).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { status: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        let run = self.run(arguments);
        assert_eq!(run.status, 0, "{arguments}: {}", run.stderr);
        run.stdout
    }

    #[track_caller]
    pub fn place(&self, arguments: &str) -> serde_json::Value {
        serde_json::from_str(&self.ok(&format!("place {arguments} --json"))).unwrap()
    }
}
