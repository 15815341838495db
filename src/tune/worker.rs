//! A Python process that runs back ends. `python/opplace/runner/measuring/worker.py` is the other end.

use std::fmt;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use opplace_graph::source::{Fallible, path_error, setting};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::clock::Clock;
use crate::output::{Scratch, read_lossily};

/// How often a wait looks whether it has been interrupted.
const POLL: Duration = Duration::from_millis(50);
/// A reason is cut to so many characters.
const MAX_REASON: usize = 400;

pub struct Worker {
    child: Child,
    requests: ChildStdin,
    answers: Receiver<String>,
    /// What it prints.
    log: PathBuf,
}

/// Why a request has no result.
#[derive(Clone, Debug)]
pub enum Failure {
    /// The worker has answered with an error, and can go on.
    Refused(Refusal),
    /// It has ended, or had to be ended, for this reason.
    Lost(String),
    Interrupted,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Refusal {
    /// That of an `opplace.Error`.
    pub kind: String,
    pub message: String,
    /// The names of the ops that a back end has left to the CPU, if that is the cause.
    pub ops: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer<T> {
    Ok(T),
    Error(Refusal),
}

impl Failure {
    pub fn is_of_kind(&self, kind: &str) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.kind == kind)
    }
}

impl fmt::Display for Failure {
    /// One line.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let text = match self {
            Self::Refused(refusal) => &refusal.message,
            Self::Lost(reason) => reason,
            Self::Interrupted => "it was interrupted",
        };
        // The runner's help is for those who load a folder.
        let words: Vec<&str> = text.split("\nhelp:").next().unwrap_or(text).split_whitespace().collect();
        let line = words.join(" ");
        write!(f, "{line:.MAX_REASON$}{}", if line.chars().count() > MAX_REASON { "..." } else { "" })
    }
}

impl Worker {
    pub fn start(python: &Path, script: &Path, scratch: &Scratch) -> Fallible<Self> {
        let (log, file) = scratch.file("log")?;
        let mut command = Command::new(python);
        command.arg("-B").arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(file);
        keep_from_interrupts(&mut command);
        let mut child = command.spawn().map_err(|cause| {
            path_error(python, format!("cannot start it: {cause}"))
                .help(format!("name one that has the runtimes with `{}`", setting("python")))
        })?;
        let requests = child.stdin.take().expect("it is piped");
        let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let (sender, answers) = mpsc::channel();
        // A hook in Python's start-up may print before the worker has taken over that channel.
        let is_answer = |line: &String| line.starts_with("{\"ok\"") || line.starts_with("{\"error\"");
        std::thread::spawn(move || {
            lines.map_while(Result::ok).filter(is_answer).try_for_each(|line| sender.send(line))
        });
        Ok(Self { child, requests, answers, log })
    }

    /// Waits for at most `patience` seconds.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &Value, patience: f64, clock: &Clock) -> Result<T, Failure> {
        // If it has ended, the wait says why.
        let _ = self.requests.write_all(format!("{request}\n").as_bytes());
        let started = Instant::now();
        let line = loop {
            match self.answers.recv_timeout(POLL) {
                Ok(line) => break line,
                Err(RecvTimeoutError::Disconnected) => return Err(self.cause_of_end()),
                Err(RecvTimeoutError::Timeout) => clock.show(),
            }
            if clock.is_interrupted() {
                self.end();
                return Err(Failure::Interrupted);
            } else if started.elapsed().as_secs_f64() > patience {
                self.end();
                let budget = setting("budget");
                return Err(Failure::Lost(format!(
                    "it hung, or needs over {patience:.0} s, which a larger `{budget}` gives it"
                )));
            }
        };
        match serde_json::from_str(&line) {
            Ok(Answer::Ok(result)) => Ok(result),
            Ok(Answer::Error(refusal)) => Err(Failure::Refused(refusal)),
            Err(cause) => Err(Failure::Lost(format!("its answer cannot be read: {cause}"))),
        }
    }

    fn end(&mut self) -> Option<ExitStatus> {
        let _ = self.child.kill();
        self.child.wait().ok()
    }

    fn cause_of_end(&mut self) -> Failure {
        // A process closes its files just before it is gone.
        let started = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && started.elapsed() < 20 * POLL {
            std::thread::sleep(POLL / 10);
        }
        let status = self.end().map(|status| status.to_string()).unwrap_or_default();
        let log = read_lossily(&self.log);
        let last_words = log.lines().rfind(|line| !line.trim().is_empty()).map(|line| format!(": {}", line.trim()));
        if status.contains("SIGKILL") {
            return Failure::Lost("it was killed, as a process is that runs out of memory".into());
        }
        let verb = if status.ends_with(": 0") { "ended" } else { "crashed" };
        Failure::Lost(format!("it {verb} with {status}{}", last_words.unwrap_or_default()))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}

/// A terminal sends Ctrl-C to a whole group of processes, and a worker that it ended would seem to have crashed.
fn keep_from_interrupts(command: &mut Command) {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(windows)]
    {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        std::os::windows::process::CommandExt::creation_flags(command, CREATE_NEW_PROCESS_GROUP);
    }
}
