//! Fits what a profile cannot show: launches, links, and how much faster ops run once the runtime may fuse them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use opplace_graph::source::{Diagnostic, Error, Fallible, Position, Severity, Text};
use opplace_solver::problem::{Link, OpIndex};

use super::{Calibration, PieceFit, kind_named};
use crate::cost::fit::{Observation, Pair, rates, scale_and_launch};
use crate::cost::{CostModel, DeviceKind};
use crate::formats::cost_model::CalibratedLink;
use crate::formats::profile::Timings;
use crate::settings::Pricing;
use crate::stages::{Model, Priced};

/// However dear the base thinks the copies within a run, this much of it is taken to be the ops.
const MIN_OWN_SHARE: f64 = 0.1;

#[derive(Default)]
struct Observed {
    /// By kind of device: a piece's predicted compute, and one launch.
    pieces: BTreeMap<Text, Vec<Observation>>,
    /// By the kinds that a tensor goes from and to: its bytes, and one hop.
    hops: BTreeMap<(Text, Text), Vec<Observation>>,
}

fn link<'m>(cost_model: &'m CostModel, from: &DeviceKind, to: &DeviceKind) -> Option<&'m Link> {
    cost_model.machine.link(from.instances[0], to.instances[0])
}

impl Observed {
    fn add(&mut self, priced: &Priced, timings: &Timings) -> Fallible<()> {
        let cost_model = &priced.cost_model;
        let is_real = |device: &String| !timings.stand_ins.contains(device);
        // What the base predicts for the copies that are within a device's runs.
        let mut hidden = HashMap::<&String, f64>::default();
        for hop in timings.transfers.iter().filter(|hop| is_real(&hop.from) && is_real(&hop.to)) {
            let from = kind_named(cost_model, &hop.from)?;
            let to = kind_named(cost_model, &hop.to)?;
            if let Some(device) = timings.hidden_copies.iter().find(|&device| *device == hop.from || *device == hop.to)
            {
                *hidden.entry(device).or_default() +=
                    link(cost_model, from, to).map_or(0.0, |link| link.time(hop.bytes));
            } else {
                let observations = self.hops.entry((from.name.clone(), to.name.clone())).or_default();
                observations.push(Observation::new(hop.bytes, 1.0, hop.time));
            }
        }
        let by_name: HashMap<&str, OpIndex> =
            priced.problem().ops().map(|op| (priced.op(op).name().as_str(), op)).collect();
        for piece in timings.pieces.iter().filter(|piece| is_real(&piece.device)) {
            let kind = kind_named(cost_model, &piece.device)?;
            let mut compute = 0.0;
            let mut ops = HashSet::default();
            for name in &piece.ops {
                let choices = by_name.get(name.as_str()).map_or(&[][..], |&op| &priced.problem().choices[op]);
                let Some(choice) = choices.iter().find(|choice| choice.device == kind.instances[0]) else {
                    return Err(Diagnostic::new(format!(
                        "these are no timings of `{}` on this machine: it has no op `{name}` for {}",
                        priced.program.source.name, kind.name
                    )));
                };
                compute += choice.cost;
                ops.insert(by_name[name.as_str()]);
            }
            let kernels = priced.problem().kernels.iter().filter(|kernel| kernel.device == kind.instances[0]);
            for cut in kernels.filter(|kernel| !kernel.ops().all(|op| ops.contains(&op))) {
                compute += cut.parts.iter().filter(|part| ops.contains(&part.op)).map(|part| part.loss).sum::<f64>();
            }
            let total: f64 =
                timings.pieces.iter().filter(|other| other.device == piece.device).map(|other| other.time).sum();
            let own_share = hidden.get(&piece.device).map_or(1.0, |copies| (1.0 - copies / total).max(MIN_OWN_SHARE));
            self.pieces.entry(kind.name.clone()).or_default().push(Observation::new(
                compute,
                1.0,
                own_share * piece.time,
            ));
        }
        Ok(())
    }
}

impl Calibration {
    pub(super) fn add_timings(&mut self, model: &Model, pricing: &Pricing, paths: &[PathBuf]) -> Result<(), Error> {
        // The timings correct what the profiles have given.
        let cost_model = self.model.load()?;
        let mut observed = Observed::default();
        for path in paths {
            let (timings, file) = Timings::read(path)?;
            let mut draft = model.clone().into_draft(&Pricing { assume: timings.assume.clone(), ..pricing.clone() })?;
            draft.cost_model = cost_model.clone();
            // Pieces for several sizes are timed at the largest.
            let priced = draft.price()?.at_each_size().pop().expect("there is a size");
            observed.add(&priced, &timings).map_err(|error| error.at(file.span(Position::WholeFile)))?;
            for device in &timings.stand_ins {
                let warning = file.error(format!("the CPU stood in for {device}, so its times are left out"));
                self.warnings.push(warning.lowered_to(Severity::Warning));
            }
        }
        for (name, pieces) in observed.pieces {
            self.fit_device(kind_named(&cost_model, &name)?, &pieces);
        }
        for ((from, to), hops) in observed.hops {
            let Pair { first: per_byte, second: latency } = rates(&hops, 1.0);
            let base = link(&cost_model, kind_named(&cost_model, &from)?, kind_named(&cost_model, &to)?);
            let link = Link {
                latency,
                bandwidth: per_byte.recip(),
                power: base.and_then(|link| link.power),
                is_concurrent: base.is_some_and(|link| link.is_concurrent),
            };
            self.model.links.push(CalibratedLink { from, to, link });
        }
        Ok(())
    }

    fn fit_device(&mut self, kind: &DeviceKind, pieces: &[Observation]) {
        let fitted = scale_and_launch(pieces);
        let Pair { first: scale, second: launch } = fitted;
        let device = self.model.device(&kind.name);
        if scale > 0.0 {
            device.scale = Some(scale * kind.scale);
        }
        device.launch = Some(launch);
        let missed: f64 = pieces.iter().map(|piece| (piece.predicted(fitted) - piece.time).abs()).sum();
        let total: f64 = pieces.iter().map(|piece| piece.time).sum();
        self.piece_fits.push(PieceFit {
            kind: kind.name.clone(),
            // A probe has no ops, and is no piece of the model.
            pieces: pieces.iter().filter(|piece| piece.amounts.first > 0.0).count(),
            error: missed / total.max(f64::MIN_POSITIVE),
        });
    }
}
