//! The built-in cost models and the catalogue's parts, with a line for each.

use super::Table;
use crate::cost::CostModel;
use crate::formats::cost_model::{self, BUILT_INS, Part};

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

pub fn part_list() -> String {
    let mut cards = Table::new("<<>>>");
    cards.row(&["card", "", "memory", "bandwidth", "f16"]);
    for card in Part::cards() {
        let name = if card.is_unified() { format!("{}, a whole machine", card.get("name")) } else { card.get("name") };
        cards.row(&[&card.key(), &name, &card.get("memory"), &card.get("bandwidth"), &card.get("f16")]);
    }
    let mut hosts = Table::new("<<>");
    hosts.row(&["host", "", "bandwidth"]);
    for host in Part::hosts() {
        hosts.row(&[&host.key(), &host.get("name"), &host.get("bandwidth")]);
    }
    let default = Part::default_host().key();
    format!(
        "`auto` is this machine. Any other is named by its parts, as in `rtx-3090+rtx-3060+ddr4-3200`. The default host is `{default}`.\n\n{cards}\n{hosts}"
    )
}
