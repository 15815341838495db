//! What a person at a terminal sees of a long search, and their way to end it.

use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use opplace::Observer;

/// A search that ends sooner shows nothing.
const PAUSE: Duration = Duration::from_millis(200);
/// What a shell reports for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Whether Ctrl-C ends the process at once, and not just the work in hand.
static ENDS_PROCESS: AtomicBool = AtomicBool::new(false);

/// A line on standard error that is rewritten in place. It stays empty unless that is a terminal.
pub struct StatusLine {
    started: Instant,
    /// When the line was last drawn, and how wide.
    drawn: Mutex<(Instant, usize)>,
}

impl StatusLine {
    pub fn new() -> Self {
        Self { started: Instant::now(), drawn: Mutex::new((Instant::now(), 0)) }
    }

    pub fn show(&self, text: impl FnOnce() -> String) {
        if let Ok(mut drawn) = self.drawn.try_lock()
            && drawn.0.elapsed() >= PAUSE
            && std::io::stderr().is_terminal()
        {
            let line = format!("{:.1} s: {}", self.started.elapsed().as_secs_f64(), text());
            let _ = write!(std::io::stderr(), "\r{line:<width$}", width = drawn.1);
            *drawn = (Instant::now(), line.chars().count().max(drawn.1));
        }
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        if let Ok(&mut (_, width @ 1..)) = self.drawn.get_mut() {
            let _ = write!(std::io::stderr(), "\r{:width$}\r", "");
        }
    }
}

/// Shows a search's progress until it is dropped. From now on Ctrl-C ends the search, and a second one the process.
pub fn observer() -> Observer {
    let line = StatusLine::new();
    let on_progress = move |cost: f64, bound: f64| {
        let effect = if ENDS_PROCESS.load(Ordering::Relaxed) { "stops" } else { "takes it" };
        line.show(|| match cost {
            f64::INFINITY => "no legal placement yet; Ctrl-C stops".into(),
            _ => format!("the best so far is within {:.2}%; Ctrl-C {effect}", 100.0 * (1.0 - bound / cost)),
        });
    };
    Observer { on_progress: Some(Arc::new(on_progress)), interrupt: interrupt_flag() }
}

/// From now on Ctrl-C sets this, and a second one ends the process.
pub fn interrupt_flag() -> Arc<AtomicBool> {
    let flag = Arc::new(AtomicBool::new(false));
    let interrupt = Arc::clone(&flag);
    // Where no handler can be set, Ctrl-C simply ends the process.
    let _ = ctrlc::set_handler(move || {
        if interrupt.swap(true, Ordering::SeqCst) || ENDS_PROCESS.load(Ordering::SeqCst) {
            std::process::exit(INTERRUPTED);
        }
    });
    flag
}

/// Shows how much of a budget is spent, and on what, until it is dropped.
pub fn progress_bar() -> Arc<impl Fn(f64, &str) + Send + Sync> {
    const WIDTH: usize = 20;
    let line = StatusLine::new();
    Arc::new(move |share: f64, step: &str| {
        line.show(|| format!("[{:<WIDTH$}] {step:.42}", "=".repeat((share * WIDTH as f64) as usize)));
    })
}

/// Does work that leaves nothing behind, during which Ctrl-C ends the process at once.
pub fn abandoned_at_interrupt<T>(work: impl FnOnce() -> T) -> T {
    ENDS_PROCESS.store(true, Ordering::SeqCst);
    let result = work();
    ENDS_PROCESS.store(false, Ordering::SeqCst);
    result
}

/// Ends the process if Ctrl-C has set `interrupt`.
pub fn exit_if_interrupted(interrupt: &AtomicBool) {
    if interrupt.load(Ordering::SeqCst) {
        std::process::exit(INTERRUPTED);
    }
}
