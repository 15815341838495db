//! What `calibrate` matched and fitted, and how well.

use opplace_graph::source::plural;

use super::Table;
use crate::cost::fit::{Fit, Group};
use crate::cost::{show_rate, show_time};
use crate::formats::cost_model::CalibratedLink;
use crate::measure::{Calibration, Matched};

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn rate(microseconds_each: f64, unit: &str) -> String {
    if microseconds_each > 0.0 { show_rate(microseconds_each.recip(), unit) } else { "-".into() }
}

fn matched_row(table: &mut Table, each: &Matched) {
    let parts = [(each.folded, "in folded ops"), (each.fallen_back, "fell back to the CPU")];
    let parts = parts.into_iter().filter(|part| each.share(part.0) >= 0.001);
    let notes: Vec<String> = parts.map(|(time, what)| format!("{} {what}", percent(each.share(time)))).collect();
    table.row(&[
        &each.device,
        &each.file.name,
        &each.ops.to_string(),
        &percent(each.share(each.matched)),
        &notes.join(", "),
    ]);
}

pub fn calibration(calibration: &Calibration) -> String {
    let mut profiles = Table::new("<<>><");
    let mut classes = Table::new("<<>>>>>");
    let mut pieces = Table::new("<>>>>");
    let mut links = Table::new("<>>");
    profiles.row(&["device", "profile", "ops", "time matched"]);
    for each in &calibration.matched {
        matched_row(&mut profiles, each);
    }
    classes.row(&["device", "class", "ops", "time", "compute", "memory", "fit error"]);
    pieces.row(&["device", "timed", "scale", "launch", "fit error"]);
    for device in &calibration.model.devices {
        let mut row = |class: &str, ops: usize, time: f64, compute: &str, memory: &str, error: f64| {
            classes.row(&[
                &device.kind,
                class,
                &ops.to_string(),
                &show_time(time),
                compute,
                memory,
                &percent(error / time.max(1e-9)),
            ]);
        };
        let mut all_ops = 0;
        let mut all_time = 0.0;
        let mut all_error = 0.0;
        for Fit { group, inference_type, per_flop, per_byte, ops, time, error, .. } in
            device.measured.iter().flat_map(|measured| &measured.fits)
        {
            let Group::Class(class) = group else { continue };
            let name = inference_type.map_or(class.name().into(), |own| format!("{}, {own}", class.name()));
            row(&name, *ops, *time, &rate(*per_flop, "FLOP"), &rate(*per_byte, "B"), *error);
            all_ops += ops;
            all_time += time;
            all_error += error;
        }
        if device.measured.is_some() {
            row("all", all_ops, all_time, "", "", all_error);
        }
        for fit in calibration.piece_fits.iter().filter(|fit| fit.kind == device.kind) {
            let scale = format!("{:.3}", device.scale.unwrap_or(1.0));
            let launch = show_time(device.launch.unwrap_or(0.0));
            pieces.row(&[&device.kind, &plural(fit.pieces, "piece"), &scale, &launch, &percent(fit.error)]);
        }
    }
    links.row(&["link", "latency", "bandwidth"]);
    for CalibratedLink { from, to, link } in &calibration.model.links {
        links.row(&[&format!("{from} to {to}"), &show_time(link.latency), &rate(link.bandwidth.recip(), "B")]);
    }
    let filled = [profiles, classes, pieces, links].into_iter().filter(Table::has_body);
    filled.map(|table| table.to_string()).collect::<Vec<_>>().join("\n")
}
