//! Load, annotate, solve, split and verify, in that order.

mod calibrate;
mod check;
mod given;
mod infeasible;
mod load;
mod pieces;
mod prepare;
#[cfg(test)]
mod tests;

use std::time::Instant;

use foldhash::HashSet;

pub use self::calibrate::{Calibration, Matched, calibrate};
pub use self::check::check;
pub use self::load::{Loaded, Request, parse_settings};
pub use self::pieces::{PieceOptions, Pieces, write_pieces};
use crate::cost::{Annotation, CostModel, DeviceKind, annotate, modes};
use crate::formats::record::Record;
use crate::ir::{Attribute, Module, ValueId, keys};
use crate::solve::{Baselines, Options, Outcome, Solution, Stop, solve};
use crate::source::{Diagnostic, Error, ErrorKind};
use crate::split::{Split, split};
use crate::verify::{Fingerprint, RewrittenOps, Terms, verify};

/// A program with the costs of its ops worked out.
pub struct Annotated {
    pub module: Module,
    pub model: CostModel,
    pub record: Record,
    pub annotation: Annotation,
    /// Whether the input came with a placement.
    pub has_given: bool,
    /// The values whose shape rests on an assumption about the data.
    pub data_dependent: HashSet<ValueId>,
    /// What was assumed for want of being told.
    pub notes: Vec<String>,
    pub seconds: Vec<(&'static str, f64)>,
}

/// A verified placement. Its program is split.
pub struct Placed {
    pub program: Annotated,
    pub solution: Solution,
    pub baselines: Baselines,
    pub split: Split,
}

impl Placed {
    pub fn solve_seconds(&self) -> f64 {
        self.program.seconds.iter().find(|(stage, _)| *stage == "solve").map_or(0.0, |stage| stage.1)
    }
}

/// Runs a stage, and notes how long it took.
fn timed<T>(seconds: &mut Vec<(&'static str, f64)>, stage: &'static str, run: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let result = run();
    seconds.push((stage, started.elapsed().as_secs_f64()));
    result
}

impl Annotated {
    pub fn load(request: &Request) -> Result<Self, Error> {
        let mut seconds = Vec::new();
        let loaded = timed(&mut seconds, "load", || request.load())?;
        let mut annotated = Self::new(loaded)?;
        annotated.seconds.splice(..0, seconds);
        Ok(annotated)
    }

    pub fn new(loaded: Loaded) -> Result<Self, Error> {
        let Loaded { mut module, hints, model, mut record, assumptions, pin_given, .. } = loaded;
        let mut seconds = Vec::new();
        let (settled, marks, mut annotation) = timed(&mut seconds, "annotate", || {
            let (settled, marks) = prepare::prepare(&mut module, &assumptions, &hints)?;
            Ok::<_, Error>((settled, marks, annotate(&module, &model, &record.constraints)?))
        })?;
        let mut notes = settled.notes;
        record.assumptions.extend(settled.observed.into_iter().map(|[name, shape]| ["shape".into(), name, shape]));
        let has_given = !marks.is_empty() && annotation.ops.iter().any(|op| marks.contains_key(op));
        if pin_given && !has_given {
            return Err(module.source.error("no op has a `tac.device` for `--pin-given` to keep").into());
        } else if pin_given {
            record.constraints.pins.extend(given::pins(&module, &model, &annotation, &marks));
            annotation = annotate(&module, &model, &record.constraints)?;
        }
        match has_given.then(|| given::choices(&module, &model, &annotation, &marks)).transpose() {
            Ok(choices) => annotation.problem.given = choices,
            Err(cause) => notes.push(format!("the placement in the input cannot be priced: {}", cause.message())),
        }
        Ok(Self {
            module,
            model,
            record,
            annotation,
            has_given,
            data_dependent: settled.data_dependent,
            notes,
            seconds,
        })
    }

    /// Writes on each op what one run of it costs on each kind of device, in the cheapest inference type.
    pub fn write_costs(&mut self) {
        let problem = &self.annotation.problem;
        for (index, &op) in self.annotation.ops.entries() {
            let on_kind = |kind: &DeviceKind| {
                let costs = problem.choices[index]
                    .iter()
                    .filter(|choice| kind.instances.contains(&choice.device))
                    .map(|choice| choice.cost);
                let per_run =
                    costs.reduce(f64::min).map(|cost| if cost > 0.0 { cost / problem.frequency(index) } else { 0.0 });
                (kind.name.clone(), Attribute::f32(per_run.unwrap_or(-1.0)))
            };
            let own_type = modes(&self.module, op)[0].inference_type;
            self.module[op].set(keys::PER_DEVICE_COSTS, Attribute::dictionary(self.model.kinds.iter().map(on_kind)));
            self.module[op].set(keys::INFERENCE_TYPE, Attribute::String(own_type.name().clone()));
        }
    }

    pub fn place(mut self, options: &Options) -> Result<Placed, Error> {
        let ((outcome, baselines), mut original) = timed(&mut self.seconds, "solve", || {
            rayon::join(
                || solve(&self.annotation.problem, options),
                || Fingerprint::of(&self.module, &RewrittenOps::default()),
            )
        });
        let solution = match outcome {
            Outcome::Found(solution) => solution,
            Outcome::Infeasible => return Err(infeasible::explain(&self, options)),
            Outcome::Unknown(stop) => return Err(none_found(stop)),
        };
        let choices = &solution.placement.choices;
        let rewritten = self.annotation.chosen_plans(choices).map(|(op, plan)| {
            (self.module[self.annotation.ops[op]].name().clone(), (plan.rewrites, choices[op].inference_type))
        });
        let rewritten: RewrittenOps = rewritten.collect();
        if !rewritten.is_empty() {
            original = Fingerprint::of(&self.module, &rewritten);
        }
        let split =
            timed(&mut self.seconds, "split", || split(&mut self.module, &self.annotation, &solution.placement));
        let host = self.model.machine.devices[self.model.machine.host].name.clone();
        (self.record.cost, self.record.host) = (Some(solution.cost), Some(host.clone()));
        self.record.write(&mut self.module);
        let (constraints, original) = (&self.record.constraints, Some((&original, &self.module)));
        let terms = Terms { model: Some(&self.model), host: &host, constraints, cost: self.record.cost, original };
        let findings = timed(&mut self.seconds, "verify", || verify(&self.module, &terms));
        if !findings.is_empty() {
            let apology = Diagnostic::new("opplace's own answer failed its check, which is a bug in opplace");
            return Err(Error::new(
                ErrorKind::NoVerdict,
                [apology].into_iter().chain(findings.iter().map(|each| each.diagnostic())).collect(),
            ));
        }
        Ok(Placed { program: self, solution, baselines, split })
    }
}

fn none_found(stop: Stop) -> Error {
    let (when, help) = match stop {
        Stop::TimeLimit => ("within the time limit", "raise `--time-limit`"),
        Stop::WorkLimit => ("within the work limit", "raise `--work-limit`"),
        Stop::Interrupted => ("before the search was interrupted", "let it run longer"),
        _ => ("by this solver", "try `--solver auto`, with a longer `--time-limit`"),
    };
    Error::new(
        ErrorKind::NoVerdict,
        vec![Diagnostic::new(format!("no legal placement was found {when}, though one may exist")).help(help)],
    )
}
