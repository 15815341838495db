//! The `device_map` of transformers' `from_pretrained`, as JSON.

use opplace_graph::source::Error;
use serde_json::Value;

use super::{ExportOptions, Form};
use crate::language::{Runtime, device_map};
use crate::stages::Plan;

pub const FORM: Form = Form { name: "device-map", gloss: Some("for transformers"), extension: "json", write };

fn write(plan: &Plan, _: ExportOptions) -> Result<String, Error> {
    let map = plan
        .device_map()
        .ok_or_else(|| plan.priced.program.source.error("a `device_map` is for a Hugging Face folder"))?;
    Ok(format!("{map:#}\n"))
}

impl Plan {
    pub(crate) fn device_map(&self) -> Option<Value> {
        let served = self.priced.served.as_ref().filter(|served| served.model.runtime == Runtime::Accelerate)?;
        let machine = &self.problem().machine;
        let needed = self.placement().memory_needed(self.problem())[machine.host];
        let over = machine.devices[machine.host].memory.map_or(0.0, |memory| needed - memory);
        Some(device_map(served, machine, &self.layout(), over).into())
    }
}
