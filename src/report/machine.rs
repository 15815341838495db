//! A cost model in one line.

use crate::cost::CostModel;

/// Its kinds of device, such as `CPU, 4 x GPU`.
pub fn describe_machine(model: &CostModel) -> String {
    let kinds = model.kinds.iter().map(|kind| match kind.instances.len() {
        1 => kind.name.to_string(),
        count => format!("{count} x {}", kind.name),
    });
    kinds.collect::<Vec<_>>().join(", ")
}
