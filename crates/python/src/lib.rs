//! The module `opplace._native`: the library's public API for Python, and the command for the wheel.
//!
//! It is thin. `python/opplace/` checks arguments, and makes typed objects of the JSON that results give.

mod calls;
#[path = "../../../src/cli/mod.rs"]
mod cli;
mod requests;
mod results;
mod wording;
mod worker;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::calls::{
        annotate, built_in_cost_model, calibrate, compare, explain, place, split, tune, verify, write_file,
    };
    #[pymodule_export]
    use crate::results::{Calibration, Comparison, Explanation, Plan, Tuning};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command, and gives its exit status. It takes over the process's handling of Ctrl-C, and may end the
    /// process.
    #[pyfunction]
    fn command(launcher: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
        crate::cli::run(&launcher, arguments)
    }
}
