//! Runs the library away from Python's threads, so that those go on, Ctrl-C is heard, and no fault ends the process.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use opplace::{Error, ErrorKind, Observer};
use pyo3::prelude::*;

/// How often Python is asked whether a signal has come.
const POLL: Duration = Duration::from_millis(20);
/// How long interrupted work gets to clear up. What cannot be interrupted is then left to end by itself.
const GRACE: Duration = Duration::from_millis(500);
/// The readers' limits on nesting are made for the stack of a process's main thread.
const STACK_BYTES: usize = 8 << 20;

/// Does some work, which should heed the observer that it is given.
pub fn run<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(Observer) -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    run_with_grace(py, GRACE, work)
}

/// Like [`run`], for work that still has something to finish once it is interrupted.
pub fn run_with_grace<T: Send + 'static>(
    py: Python,
    grace: Duration,
    work: impl FnOnce(Observer) -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    opplace::word_settings(crate::wording::as_keyword);
    let observer = Observer::default();
    let interrupt = Arc::clone(&observer.interrupt);
    let (sender, receiver) = mpsc::channel();
    // Each call has its own threads. Those of a lasting pool would be missing after a fork, and work would wait for
    // ever.
    let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build();
    let pool = pool.map_err(|cause| raised(py, "no_verdict", format!("cannot start a thread: {cause}")))?;
    pool.spawn(move || {
        // Nobody listens after an interrupt.
        let _ = sender.send(catch_unwind(AssertUnwindSafe(|| work(observer))));
    });
    let receiver = Mutex::new(receiver);
    let wait = |time| py.detach(|| receiver.lock().ok()?.recv_timeout(time).ok());
    loop {
        match wait(POLL) {
            Some(Ok(result)) => return result.map_err(|error| translated(py, &error)),
            Some(Err(panic)) => return Err(raised(py, "no_verdict", bug(&*panic))),
            None => {}
        }
        if let Err(signal) = py.check_signals() {
            interrupt.store(true, Ordering::SeqCst);
            wait(grace);
            return Err(signal);
        }
    }
}

fn bug(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    format!("opplace has failed, which is a bug in it: {}", text.unwrap_or("no cause is known"))
}

fn translated(py: Python, error: &Error) -> PyErr {
    let kind = match error.kind() {
        ErrorKind::Illegal => "illegal",
        ErrorKind::BadInput => "bad_input",
        _ => "no_verdict",
    };
    let message = error.to_string();
    // A traceback already says that it is an error.
    raised(py, kind, message.strip_prefix("error: ").unwrap_or(&message).to_owned())
}

/// An `opplace.Error`.
fn raised(py: Python, kind: &str, message: String) -> PyErr {
    let made = py.import("opplace.runner.errors").and_then(|module| module.call_method1("Error", (kind, message)));
    made.map_or_else(|failure| failure, PyErr::from_value)
}
