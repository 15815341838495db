//! Runs llama.cpp's own tools, which are found on the path.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use opplace_graph::source::{Diagnostic, Fallible};
use regex_lite::Regex;
use serde::Deserialize;

use crate::cost::MIB;
use crate::output::{Scratch, read_lossily};
use crate::tune::clock::Clock;

const BENCH: &str = "llama-bench";
const FIT: &str = "llama-fit-params";
/// The seconds that a tool gets beyond ten times what is expected, since it may first load a large model from a slow
/// disk.
const LOADING_PATIENCE: f64 = 300.0;
const POLL: Duration = Duration::from_millis(10);

/// A device as llama.cpp lists it.
pub struct Listed {
    pub name: String,
    pub description: String,
    pub free: f64,
}

impl Listed {
    pub fn is_remote(&self) -> bool {
        self.name.starts_with("RPC")
    }

    /// What `-ot` calls its memory. Each server numbers its own devices, and most have one.
    pub fn buffer(&self) -> String {
        if self.is_remote() { format!("RPC0[{}]", self.description) } else { self.name.clone() }
    }
}

/// One of llama-bench's tests.
#[derive(Deserialize)]
pub struct Timed {
    pub n_prompt: u64,
    pub n_gen: u64,
    pub n_depth: u64,
    samples_ns: Vec<f64>,
}

impl Timed {
    /// The microseconds of its quickest repetition, since other work on a machine only ever adds time.
    pub fn time(&self) -> f64 {
        self.samples_ns.iter().copied().fold(f64::INFINITY, f64::min) / 1e3
    }
}

pub struct Tools<'a> {
    pub clock: &'a Clock<'a>,
    pub scratch: &'a Scratch,
    /// The user's, which each tool gets.
    pub flags: &'a [String],
}

impl Tools<'_> {
    /// Gives what the tool prints. `expected` is seconds.
    fn run(&self, tool: &str, arguments: &[impl AsRef<OsStr>], expected: f64) -> Fallible<String> {
        let ((output, to_output), (log, to_log)) = (self.scratch.file("output")?, self.scratch.file("log")?);
        let mut command = Command::new(tool);
        // Servers have to be named before the flags that name their buffers.
        command.args(self.flags).args(arguments).stdin(Stdio::null()).stdout(to_output).stderr(to_log);
        let mut child = command.spawn().map_err(|cause| {
            Diagnostic::new(format!("cannot start `{tool}`: {cause}"))
                .help("it is one of llama.cpp's tools, and has to be on the path")
        })?;
        let started = Instant::now();
        let status = loop {
            if let Some(status) =
                child.try_wait().map_err(|cause| Diagnostic::new(format!("`{tool}` was lost: {cause}")))?
            {
                break status;
            }
            if self.clock.is_interrupted() || started.elapsed().as_secs_f64() > LOADING_PATIENCE + 10.0 * expected {
                let _ = child.kill();
                let _ = child.wait();
                let why = if self.clock.is_interrupted() { "was interrupted" } else { "hung" };
                return Err(Diagnostic::new(format!("`{tool}` {why}")));
            }
            self.clock.show();
            std::thread::sleep(POLL);
        };
        if status.success() {
            return Ok(read_lossily(&output));
        }
        let log = read_lossily(&log);
        let lines = || log.lines().map(str::trim).filter(|line| !line.is_empty());
        let said = lines().find(|line| line.contains("error")).or(lines().next_back()).unwrap_or("it said nothing");
        Err(Diagnostic::new(format!("`{tool}` failed ({status}): {said:.300}")))
    }

    /// Those that have a memory of their own, in llama.cpp's order.
    pub fn devices(&self) -> Fallible<Vec<Listed>> {
        static LINE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^\s*(\w+): (.*) \([1-9]\d* MiB, (\d+) MiB free\)").expect("it is a pattern")
        });
        let text = self.run(BENCH, &["--list-devices"], 0.0)?;
        let listed = |found: regex_lite::Captures| {
            Some(Listed {
                name: found[1].into(),
                description: found[2].into(),
                free: found[3].parse::<f64>().ok()? * MIB,
            })
        };
        Ok(LINE.captures_iter(&text).filter_map(listed).collect())
    }

    fn on_model(&self, tool: &str, model: &Path, flags: &[String], expected: f64) -> Fallible<String> {
        let mut arguments = vec!["-m".as_ref(), model.as_os_str()];
        arguments.extend(flags.iter().map(OsStr::new));
        self.run(tool, &arguments, expected)
    }

    /// The bytes that flags take of each device, by a dry run. The host's come last.
    pub fn memory(&self, model: &Path, flags: &[String]) -> Fallible<Vec<f64>> {
        let text = self.on_model(FIT, model, &[flags, &["-fitp".into(), "on".into()]].concat(), 0.0)?;
        let total = |line: &str| {
            let sizes: Vec<f64> =
                line.split_whitespace().skip(1).map(|word| word.parse().ok()).collect::<Option<_>>()?;
            (sizes.len() == 3).then(|| MIB * sizes.iter().sum::<f64>())
        };
        Ok(text.lines().filter_map(total).collect())
    }

    /// The flags that `--fit` adds to `given`, if it has to leave so many bytes free on each device.
    pub fn fit(&self, model: &Path, given: &[String], margins: &[f64]) -> Fallible<Vec<String>> {
        let margins: Vec<String> = margins.iter().map(|margin| (margin / MIB).ceil().max(0.0).to_string()).collect();
        let target = if margins.is_empty() { Vec::new() } else { vec!["-fitt".to_owned(), margins.join(",")] };
        let text = self.on_model(FIT, model, &[given, &target].concat(), 0.0)?;
        // A pattern matches as much without its `.*`, which a shell would take for files.
        let mut words: Vec<String> =
            text.split_whitespace().map(|word| word.trim_matches('"').replace(".*=", "=")).collect();
        if words.is_empty() || !words.len().is_multiple_of(2) {
            return Err(Diagnostic::new(format!("`{FIT}` printed no flags, but `{:.200}`", text.trim())));
        }
        if let Some(layers) = words.iter_mut().find(|word| *word == "-1") {
            *layers = "999".into();
        }
        let added = given.chunks(2).filter(|pair| !words.contains(&pair[0])).flatten().cloned().collect();
        Ok([words, added].concat())
    }

    /// `tests` are llama-bench's own flags, and `flags` are a server's.
    pub fn bench(&self, model: &Path, flags: &[String], tests: &str, expected: f64) -> Fallible<Vec<Timed>> {
        let mut arguments: Vec<String> = tests.split(' ').chain(["-o", "json"]).map(String::from).collect();
        for [flag, value] in flags.as_chunks().0 {
            // There a comma parts values that are to be tried in turn.
            let value = match flag.as_str() {
                "-c" | "-np" => continue,
                "-ts" => value.replace(',', "/"),
                "-ot" => value.replace(',', ";"),
                _ => value.clone(),
            };
            arguments.extend([flag.clone(), value]);
        }
        let text = self.on_model(BENCH, model, &arguments, expected)?;
        let timed: Vec<Timed> = serde_json::from_str(&text)
            .map_err(|cause| Diagnostic::new(format!("`{BENCH}` printed no times: {cause}")))?;
        if timed.is_empty() || timed.iter().any(|each| !each.time().is_normal() || each.time() < 0.0) {
            return Err(Diagnostic::new(format!("`{BENCH}` printed a test without a time")));
        }
        Ok(timed)
    }
}
