//! llama.cpp's flags, bare, for a shell's `$(...)`.

use opplace_graph::source::Error;

use super::{ExportOptions, Form};
use crate::language::{Runtime, llama_cpp_flags};
use crate::stages::Plan;

pub const FORM: Form = Form { name: "llama.cpp", gloss: Some("its flags"), extension: "txt", write };

fn write(plan: &Plan, _: ExportOptions) -> Result<String, Error> {
    let flags = plan
        .llama_cpp_args()
        .ok_or_else(|| plan.priced.program.source.error("llama.cpp's flags are for a `.gguf` model"))?;
    Ok(flags.join(" ") + "\n")
}

impl Plan {
    /// For a `.gguf` model, the words that make llama.cpp follow the plan.
    pub fn llama_cpp_args(&self) -> Option<Vec<String>> {
        let served = self.priced.served.as_ref().filter(|served| served.model.runtime == Runtime::LlamaCpp)?;
        Some(self.kept_args.clone().unwrap_or_else(|| llama_cpp_flags(served, &self.priced.cost_model, &self.layout())))
    }
}
