//! The race of a tuned model, and what was measured of a tuned machine.

use std::io::{Result, Write};

use opplace_graph::source::plural;

use super::description::{Description, Medium, Part};
use super::headline::title;
use super::json::placement_fields;
use super::json_lines::Lines;
use super::summary::{devices, subgraphs};
use super::{Table, caveats, language, plan_notes};
use crate::cost::show_time;
use crate::formats::manifest::COST_MODEL;
use crate::stages::Plan;
use crate::tune::{Candidate, FLAGS, Tuning};

/// Outputs that differ from the original's by less than this share differ only as floats do.
const NOTABLE_DIFFERENCE: f64 = 1e-3;

pub fn tuning(tuning: &Tuning, medium: Medium) -> Description {
    let Some(plan) = &tuning.plan else { return machine(tuning, medium) };
    let winner = &tuning.candidates[0];
    let mut description = Description::titled(&title(plan));
    description.table("The race", race(&tuning.candidates));
    for Candidate { name, failure, .. } in &tuning.candidates {
        if let Some(failure) = failure {
            description.line(&format!("  {name}: {failure}"));
        }
    }
    let heading = "Predicted against measured".to_owned();
    description.add(Part::Detail { heading, table: predictions(&tuning.candidates), is_folded: false });
    let kept = format!("kept {} after {:.0} s", winner.name, tuning.seconds);
    if plan.priced.served.is_some() {
        description.paragraph(&language::kept_speeds(plan));
        language::add_devices(&mut description, plan, medium);
        description.notes(&[plan_notes(plan), tuning.notes.clone()].concat());
        description.paragraph(&format!("{kept}, and wrote its flags to {}", tuning.folder.join(FLAGS).display()));
        description.add(Part::Command { text: language::command(plan), follows_closely: true });
        return description;
    }
    if winner.backends.len() > 1 {
        description.table("Subgraphs", subgraphs(plan, medium));
        description.table("Devices and their memory", devices(plan));
    }
    description.notes(&notes(tuning, plan));
    let folder = tuning.folder.display().to_string();
    description.paragraph(&format!("{kept}; run it with `opplace.load({folder:?}).run(inputs)`"));
    description
}

/// Two bars for each candidate that has both times.
fn predictions(candidates: &[Candidate]) -> Table {
    let mut table = Table::without_headings("<<><").with_legend(&["measured", "predicted"]);
    for candidate in candidates {
        let Some((predicted, measured)) = candidate.predicted.zip(candidate.measured) else { continue };
        table.row(&[&candidate.name, "measured", &show_time(measured)]).bar(&[measured]);
        let error = format!("{:+.0}%", 100.0 * (predicted / measured - 1.0));
        table.row(&["", "predicted", &show_time(predicted), &error]).bar(&[0.0, predicted]);
    }
    table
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
        table
            .row(&[
                &candidate.name,
                &time(candidate.predicted),
                &time(candidate.measured),
                &spread,
                &verdict,
                &backends,
            ])
            .bar(candidate.measured.as_slice());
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

fn machine(tuning: &Tuning, medium: Medium) -> Description {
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
    let path = tuning.folder.join(COST_MODEL);
    let count = plural(tuning.devices.iter().filter(|device| device.failure.is_none()).count(), "device");
    let mut description =
        if medium == Medium::Page { Description::titled("This machine") } else { Description::default() };
    description.table("What was measured", table);
    description.notes(&tuning.notes);
    description.paragraph(&format!("measured {count} in {:.0} s, and wrote {}", tuning.seconds, path.display()));
    description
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
