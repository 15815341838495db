//! The built-in cost models, with a line for each.

use super::Table;
use crate::cost::CostModel;
use crate::formats::cost_model::{self, BUILT_INS};

/// Its kinds of device, such as `CPU, 4 x GPU`.
fn describe_machine(model: &CostModel) -> String {
    let kinds = model.kinds.iter().map(|kind| match kind.instances.len() {
        1 => kind.name.to_string(),
        count => format!("{count} x {}", kind.name),
    });
    kinds.collect::<Vec<_>>().join(", ")
}

pub fn built_in_list() -> String {
    let mut table = Table::new("<<<");
    for &(name, _) in BUILT_INS {
        let model = cost_model::load(&name.into(), &[]).expect("a built-in loads");
        table.row(&[name, &describe_machine(&model), model.description.as_deref().unwrap_or_default()]);
    }
    table.to_string()
}
