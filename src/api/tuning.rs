//! Measuring a model or a machine in real runtimes.

use std::fmt;
use std::path::Path;

use opplace_graph::source::Error;

use super::in_memory;
use crate::report::Medium;
use crate::{Candidate, Input, MeasuredDevice, Plan, Pricing, TuneOptions, Tuning, report};

/// Finds the quickest way to run a `.onnx` or `.tflite` model on this machine, and writes it into a folder for Python's
/// `opplace.load`. With no model, it writes a cost model of the machine there.
///
/// For a `.gguf` model it runs llama.cpp's tools, and writes the quickest flags that it finds beside the cost model.
///
/// Any other model it runs in Python processes, which need numpy and the runtimes. A cost model in `pricing` gives
/// limits and back ends, and its costs are replaced by measured ones.
///
/// ```no_run
/// use opplace::{Input, Pricing, TuneOptions};
///
/// let options = TuneOptions { inputs: Some("inputs.npz".into()), ..TuneOptions::default() };
/// let tuning = opplace::tune(Some(&Input::file("model.onnx")), &Pricing::default(), &options, "tuned".as_ref())?;
/// println!("{} is the quickest", tuning.candidates()[0].name);
/// # Ok::<(), opplace::Error>(())
/// ```
pub fn tune(model: Option<&Input>, pricing: &Pricing, options: &TuneOptions, folder: &Path) -> Result<Tuning, Error> {
    crate::tune::tune(model, pricing, options, folder)
}

impl Tuning {
    /// The winner's plan, under the cost model that was written. A machine has none.
    pub fn plan(&self) -> Option<&Plan> {
        self.plan.as_ref()
    }

    /// The race, with the winner first. It is empty for a machine.
    pub fn candidates(&self) -> &[Candidate] {
        &self.candidates
    }

    /// What was measured of each device of a machine. It is empty for a model.
    pub fn devices(&self) -> &[MeasuredDevice] {
        &self.devices
    }

    /// What `opplace tune --json` prints.
    pub fn to_json(&self) -> String {
        in_memory(|out| report::tuning_json(self, out))
    }

    /// A page with the race and with predicted against measured times, which needs no network.
    pub fn to_html(&self) -> String {
        report::page(&report::tuning(self, Medium::Page))
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        report::tuning(self, Medium::Text).fmt(f)
    }
}
