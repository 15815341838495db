//! The race of a tuned model, and what was measured of a tuned machine.

use std::io::{Result, Write};

use opplace_graph::source::{plural, printable};

use super::json::{Lines, placement_fields};
use super::summary::{devices, footnotes, subgraphs, title};
use super::{Table, caveats, language, plan_notes};
use crate::cost::show_time;
use crate::formats::manifest::COST_MODEL;
use crate::stages::Plan;
use crate::tune::{Candidate, FLAGS, Tuning};

/// Outputs that differ from the original's by less than this share differ only as floats do.
const NOTABLE_DIFFERENCE: f64 = 1e-3;

pub fn tuning_text(tuning: &Tuning) -> String {
    let Some(plan) = &tuning.plan else { return machine_text(tuning) };
    let winner = &tuning.candidates[0];
    let mut text = format!("{}\n\n{}", title(plan), race(&tuning.candidates));
    for Candidate { name, failure, .. } in &tuning.candidates {
        if let Some(failure) = failure {
            text += &printable(&format!("  {name}: {failure}"));
            text.push('\n');
        }
    }
    if plan.priced.served.is_some() {
        let notes = footnotes(&[plan_notes(plan), tuning.notes.clone()].concat());
        let path = printable(&tuning.folder.join(FLAGS).display().to_string());
        let kept = format!("kept {} after {:.0} s, and wrote its flags to {path}", winner.name, tuning.seconds);
        return format!(
            "{text}\n{}\n{}{notes}\n{kept}\n{}\n",
            language::kept_speeds(plan),
            language::devices(plan),
            language::command(plan)
        );
    }
    if winner.backends.len() > 1 {
        text += &format!("\n{}\n{}", subgraphs(plan), devices(plan));
    }
    text += &footnotes(&notes(tuning, plan));
    let folder = printable(&format!("{:?}", tuning.folder.display().to_string()));
    let kept = printable(&winner.name);
    text + &format!("\nkept {kept} after {:.0} s; run it with `opplace.load({folder}).run(inputs)`\n", tuning.seconds)
}

fn race(candidates: &[Candidate]) -> Table {
    let time = |time: Option<f64>| time.map_or("-".into(), show_time);
    let mut table = Table::new("<>>><<");
    table.row(&[
        "candidate",
        "predicted",
        "measured",
        "spread",
        "",
        if candidates[0].args.is_empty() { "back ends" } else { "" },
    ]);
    for candidate in candidates {
        let verdict = match candidate.measured.zip(candidates[0].measured) {
            _ if candidate.winner => "kept".to_owned(),
            Some((own, best)) => format!("{:.2}x as long", own / best),
            None => "see below".to_owned(),
        };
        let spread = candidate.spread.map_or("-".into(), |spread| format!("{:.1}%", 100.0 * spread));
        let backends = candidate.backends.join(" ");
        table.row(&[
            &candidate.name,
            &time(candidate.predicted),
            &time(candidate.measured),
            &spread,
            &verdict,
            &backends,
        ]);
    }
    table
}

fn notes(tuning: &Tuning, plan: &Plan) -> Vec<String> {
    let mut notes = tuning.notes.clone();
    if let Some(difference) = tuning.candidates[0].difference.filter(|&share| share > NOTABLE_DIFFERENCE) {
        notes.push(format!(
            "the winner's outputs differ from the original's by {:.1}% of their size",
            100.0 * difference
        ));
    }
    let caveats = caveats(plan);
    if !caveats.is_empty() {
        notes.push(format!("what the predictions rest on: {}", caveats.join("; ")));
    }
    notes
}

fn machine_text(tuning: &Tuning) -> String {
    let mut table = Table::new("<<>><");
    table.row(&["device", "back end", "models", "kernels"]);
    for device in &tuning.devices {
        let failure = device.failure.as_ref().map(|failure| format!("turned off: {failure}")).unwrap_or_default();
        table.row(&[
            &device.name,
            &device.backend,
            &device.models.len().to_string(),
            &device.kernels.to_string(),
            &failure,
        ]);
    }
    let path = printable(&tuning.folder.join(COST_MODEL).display().to_string());
    let count = plural(tuning.devices.iter().filter(|device| device.failure.is_none()).count(), "device");
    format!("{table}{}\nmeasured {count} in {:.0} s, and wrote {path}\n", footnotes(&tuning.notes), tuning.seconds)
}

pub fn tuning_json(tuning: &Tuning, out: &mut (impl Write + Send)) -> Result<()> {
    let mut json = Lines::start(out)?;
    if let Some(plan) = &tuning.plan {
        placement_fields(plan, &[plan_notes(plan), tuning.notes.clone()].concat(), &mut json)?;
        json.field("measured", tuning.candidates[0].measured)?;
        json.list("candidates", &tuning.candidates)?;
    } else {
        json.list("devices", &tuning.devices)?;
        json.list("notes", &tuning.notes)?;
    }
    json.field("cost_model", tuning.folder.join(COST_MODEL).display().to_string())?;
    json.finish()
}
