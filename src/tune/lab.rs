//! What all steps of one tuning share: its settings, its clock, its temporary files, and the way to start a worker.

use std::cell::RefCell;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::time::Duration;

use opplace_graph::source::{Diagnostic, Error, ErrorKind, Fallible, path_error, setting};
use opplace_solver::solve::{Observer, SearchOptions};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::TuneOptions;
use super::clock::Clock;
use super::worker::{Failure, Worker};
use crate::formats::manifest::worker_script;
use crate::formats::pieces::File;
use crate::output::Scratch;

const DEFAULT_PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
const SCRIPT: &str = "worker.py";
/// The seconds that Python gets to start and to import a runtime, which is slow from a cold disk.
const STARTING_PATIENCE: f64 = 60.0;
/// One solve gets at most this share of the budget, within these seconds.
const SOLVE_SHARE: f64 = 0.03;
const SOLVE_SECONDS: [f64; 2] = [0.5, 10.0];

pub struct Lab<'a> {
    pub options: &'a TuneOptions,
    pub clock: Clock<'a>,
    pub scratch: Scratch,
    /// What measurements depend on besides the model: the processor, and the versions of the runtimes.
    pub machine: Value,
    python: &'a Path,
    script: PathBuf,
    notes: RefCell<Vec<String>>,
}

impl<'a> Lab<'a> {
    pub fn new(options: &'a TuneOptions, default_budget: Duration) -> Result<Self, Error> {
        let clock = Clock::start(options, options.budget.unwrap_or(default_budget));
        let scratch = Scratch::new()?;
        let script = scratch.folder(&[File::new(SCRIPT, worker_script())], &options.interrupt)?.join(SCRIPT);
        let python = options.python.as_deref().unwrap_or(DEFAULT_PYTHON.as_ref());
        let mut lab = Self { options, clock, scratch, machine: Value::Null, python, script, notes: RefCell::default() };
        lab.clock.begin("starting Python");
        lab.machine = lab.ask_once(&json!({"do": "machine"})).map_err(|failure| match failure {
            Failure::Interrupted => interrupted(),
            _ => {
                let error = path_error(python, format!("this Python cannot run a model: {failure}"));
                error.help(format!("`{}` names another", setting("python"))).into()
            }
        })?;
        Ok(lab)
    }

    pub fn worker(&self) -> Result<Worker, Failure> {
        if self.clock.is_interrupted() {
            return Err(Failure::Interrupted);
        }
        Worker::start(self.python, &self.script, &self.scratch).map_err(|error| Failure::Lost(error.message().into()))
    }

    /// Asks a worker of its own for something that runs no model.
    pub fn ask_once<T: DeserializeOwned>(&self, request: &Value) -> Result<T, Failure> {
        self.worker()?.ask(request, STARTING_PATIENCE, &self.clock)
    }

    /// A new temporary folder with these files.
    pub fn folder(&self, files: &[File]) -> Result<PathBuf, Error> {
        let made = self.scratch.folder(files, &self.options.interrupt);
        made.map_err(|error| if self.clock.is_interrupted() { interrupted() } else { error.into() })
    }

    /// No interrupt ends these searches, since the best plan so far has to be solved again to be written.
    pub fn search(&self) -> SearchOptions {
        let seconds = (SOLVE_SHARE * self.clock.budget()).clamp(SOLVE_SECONDS[0], SOLVE_SECONDS[1]);
        let time_limit = Duration::from_secs_f64(if self.clock.is_interrupted() { SOLVE_SECONDS[0] } else { seconds });
        SearchOptions { time_limit, observer: Observer::default(), ..SearchOptions::default() }
    }

    /// A failure in words, without the temporary files that a runtime names.
    pub fn reason(&self, failure: &Failure) -> String {
        let mut failure = failure.clone();
        if let Failure::Refused(refusal) = &mut failure {
            let root = self.script.ancestors().nth(2).unwrap_or(&self.script).display().to_string();
            let mut parts = refusal.message.split(&root);
            let mut message = parts.next().unwrap_or_default().to_owned();
            for part in parts {
                let rest = part.splitn(3, MAIN_SEPARATOR).last().unwrap_or(part);
                let without_file = rest.split_once(": ").filter(|(file, _)| message.is_empty() && !file.contains(' '));
                message += without_file.map_or(rest, |(_, rest)| rest);
            }
            refusal.message = message;
        }
        failure.to_string()
    }

    /// Adds to what the report says, unless that has it already.
    pub fn note(&self, note: String) {
        let mut notes = self.notes.borrow_mut();
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.borrow().clone()
    }
}

pub fn interrupted() -> Error {
    Error::custom(ErrorKind::NoVerdict, "it was interrupted before any plan had been timed", None)
}

/// A path as a request has it.
pub fn path_text(path: &Path) -> Fallible<&str> {
    path.to_str().ok_or_else(|| Diagnostic::new(format!("the path `{}` is not valid Unicode", path.display())))
}
