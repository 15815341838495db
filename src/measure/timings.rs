//! Fits what a profile cannot show: launches, links, and how much faster ops run once the runtime may fuse them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::HashMap;
use opplace_graph::source::{Diagnostic, Error, Fallible, Position, Severity, Text};
use opplace_solver::problem::Link;

use super::{Calibration, PieceFit, kind_named};
use crate::cost::fit::{Point, rates, scale_and_launch};
use crate::cost::{CostModel, DeviceKind};
use crate::formats::profile::Timings;
use crate::settings::Pricing;
use crate::stages::{Model, Priced};

/// However dear the base thinks the copies within a run, this much of it is taken to be the ops.
const MIN_OWN_SHARE: f64 = 0.1;

/// By kind of device: a piece's predicted compute and one launch. By pair of kinds: a tensor's bytes and one hop.
#[derive(Default)]
struct Points {
    pieces: BTreeMap<Text, Vec<Point>>,
    hops: BTreeMap<[Text; 2], Vec<Point>>,
}

fn link(model: &CostModel, [from, to]: [&DeviceKind; 2]) -> Option<Link> {
    model.machine.link(from.instances[0], to.instances[0]).cloned()
}

impl Points {
    fn add(&mut self, priced: &Priced, timings: &Timings) -> Fallible<()> {
        let model = &priced.cost_model;
        let annotation = &priced.annotation;
        let by_name: HashMap<&str, _> =
            annotation.ops.entries().map(|(index, &op)| (priced.program[op].name().as_str(), index)).collect();
        let is_real = |device: &String| !timings.stand_ins.contains(device);
        // What the base predicts for the copies that are within a device's runs.
        let mut hidden = HashMap::<&String, f64>::default();
        for hop in timings.transfers.iter().filter(|hop| is_real(&hop.from) && is_real(&hop.to)) {
            let kinds = [kind_named(model, &hop.from)?, kind_named(model, &hop.to)?];
            match timings.hidden_copies.iter().find(|device| [&hop.from, &hop.to].contains(device)) {
                Some(device) => {
                    *hidden.entry(device).or_default() +=
                        link(model, kinds).map_or(0.0, |link| link.latency + hop.bytes / link.bandwidth)
                }
                None => {
                    self.hops.entry(kinds.map(|kind| kind.name.clone())).or_default().push(([hop.bytes, 1.0], hop.time))
                }
            }
        }
        for run in timings.pieces.iter().filter(|run| is_real(&run.device)) {
            let kind = kind_named(model, &run.device)?;
            let cost = |name: &String| {
                let choices = by_name.get(name.as_str()).map_or(&[][..], |&op| &annotation.problem.choices[op]);
                let cost = choices.iter().find(|choice| choice.device == kind.instances[0]).map(|choice| choice.cost);
                cost.ok_or_else(|| {
                    Diagnostic::new(format!(
                        "these are no timings of `{}` on this machine: it has no op `{name}` for {}",
                        priced.program.source.name, kind.name
                    ))
                })
            };
            let total: f64 =
                timings.pieces.iter().filter(|other| other.device == run.device).map(|other| other.time).sum();
            let own_share = hidden.get(&run.device).map_or(1.0, |copies| (1.0 - copies / total).max(MIN_OWN_SHARE));
            let compute = run.ops.iter().map(cost).sum::<Fallible<f64>>()?;
            self.pieces.entry(kind.name.clone()).or_default().push(([compute, 1.0], own_share * run.time));
        }
        Ok(())
    }
}

impl Calibration {
    pub(super) fn add_timings(&mut self, model: &Model, pricing: &Pricing, paths: &[PathBuf]) -> Result<(), Error> {
        let cost_model = self.model.load()?;
        let mut points = Points::default();
        for path in paths {
            let (timings, file) = Timings::read(path)?;
            let mut draft = model.clone().into_draft(&Pricing { assume: timings.assume.clone(), ..pricing.clone() })?;
            draft.cost_model = cost_model.clone();
            points.add(&draft.price()?, &timings).map_err(|error| error.at(file.span(Position::WholeFile)))?;
            let warn = |device| {
                file.error(format!("the CPU stood in for {device}, so its times are left out"))
                    .lowered_to(Severity::Warning)
            };
            self.warnings.extend(timings.stand_ins.iter().map(warn));
        }
        for (name, points) in points.pieces {
            let kind = kind_named(&cost_model, &name)?;
            let [scale, launch] = scale_and_launch(&points);
            let device = self.device(kind);
            device.scale = (scale > 0.0).then_some(scale * kind.scale).or(device.scale);
            device.launch = Some(launch);
            let (error, total) = points.iter().fold((0.0, 0.0), |sums, &([compute, _], time)| {
                (sums.0 + (scale * compute + launch - time).abs(), sums.1 + time)
            });
            self.piece_fits.push(PieceFit {
                kind: name,
                // A probe has no ops, and is no piece of the model.
                pieces: points.iter().filter(|([compute, _], _)| *compute > 0.0).count(),
                error: error / f64::max(total, f64::MIN_POSITIVE),
            });
        }
        for (ends, points) in points.hops {
            let [per_byte, latency] = rates(&points, 1.0);
            let kinds = [kind_named(&cost_model, &ends[0])?, kind_named(&cost_model, &ends[1])?];
            self.model.links.push((
                ends,
                Link {
                    latency,
                    bandwidth: per_byte.recip(),
                    power: link(&cost_model, kinds).and_then(|link| link.power),
                },
            ));
        }
        Ok(())
    }
}
