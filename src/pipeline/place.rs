//! Solves, splits and verifies an annotated program.

use std::time::Instant;

use opplace_graph::ir::Module;
use opplace_graph::source::{Diagnostic, Error, ErrorKind, Fallible, choose};
use opplace_solver::solve::{Baselines, Fact, Options, Outcome, Point, Solution, Stop, conflict, solve, trade_off};

use super::{Annotated, goal, infeasible, timed, wishes};
use crate::cost::Constraints;
use crate::outline::{Split, for_tensorflow, split};
use crate::verify::{Finding, Fingerprint, RewrittenOps, Terms, verify};

pub const FAILED_CHECK: &str = "opplace's own answer failed its check, which is a bug in opplace";

/// The form in which a placed program is written.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Emit {
    #[default]
    Functions,
    /// The same, with an op for each hop.
    Transfers,
    TensorFlow,
}

impl Emit {
    pub fn parse(text: &str) -> Fallible<Self> {
        let forms = [("functions", Self::Functions), ("transfers", Self::Transfers), ("tf", Self::TensorFlow)];
        choose("form", text, forms, |(name, _)| name).map(|(_, form)| form)
    }
}

/// A verified placement. Its program is split.
pub struct Placed {
    pub program: Annotated,
    pub solution: Solution,
    pub baselines: Baselines,
    pub split: Split,
    /// With [`Emit::TensorFlow`].
    pub for_tensorflow: Option<Module>,
    /// Between latency and energy, once it has been asked for.
    pub trade_off: Option<Vec<Point>>,
}

impl Placed {
    pub fn add_trade_off(&mut self, options: &Options) {
        let (points, is_whole) = trade_off(&self.program.annotation.problem, options);
        if !is_whole {
            self.program.notes.push("the trade-off was cut short, so it may lack some points".into());
        }
        self.trade_off = Some(points);
    }

    pub fn solve_seconds(&self) -> f64 {
        self.program.seconds.iter().find(|(stage, _)| *stage == "solve").map_or(0.0, |stage| stage.1)
    }
}

impl Annotated {
    /// Drops a soft pin that stands in the way, if there is one. Once time is up, all go that are left.
    fn give_way(&mut self, options: &Options, started: Instant) -> bool {
        let is_soft = |pin: &usize| self.annotation.pin_rules[*pin] >= self.first_soft_pin;
        let mut dropped: Vec<usize> = (0..self.annotation.pin_rules.len()).filter(is_soft).collect();
        if !dropped.is_empty() && started.elapsed() < options.time_limit {
            let facts = conflict(&self.annotation.problem, options).facts.into_iter();
            let pins = facts.filter_map(|fact| if let Fact::Pin(pin) = fact { Some(pin) } else { None });
            dropped = pins.filter(is_soft).max().into_iter().collect();
        }
        // A soft rule pins one op, and the rules are in the order of their pins.
        for &pin in dropped.iter().rev() {
            let rule = self.record.constraints.pins.remove(self.annotation.pin_rules[pin]);
            self.warnings.push(wishes::gives_way(&rule, "no legal placement has it there"));
            self.annotation.problem.pins.remove(pin);
            self.annotation.pin_rules.pop();
        }
        !dropped.is_empty()
    }

    pub fn place(self, options: &Options) -> Result<Placed, Error> {
        self.place_as(options, Emit::default())
    }

    pub fn place_as(mut self, options: &Options, emit: Emit) -> Result<Placed, Error> {
        goal::check_solver(options.solver, &self.record.goal)?;
        let started = Instant::now();
        let ((mut outcome, mut baselines), mut original) = rayon::join(
            || solve(&self.annotation.problem, options),
            || Fingerprint::of(&self.module, &RewrittenOps::default()),
        );
        while matches!(outcome, Outcome::Infeasible) && self.give_way(options, started) {
            (outcome, baselines) = solve(&self.annotation.problem, options);
        }
        self.seconds.push(("solve", started.elapsed().as_secs_f64()));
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
        let unsplit = (emit == Emit::TensorFlow).then(|| self.module.clone());
        let split = timed(&mut self.seconds, "split", || {
            split(&mut self.module, &self.annotation, &solution.placement, emit == Emit::Transfers)
        });
        let host = self.model.machine.devices[self.model.machine.host].name.clone();
        self.record.cost = Some(solution.cost);
        self.record.host = Some(host.clone());
        self.record.write(&mut self.module);
        let constraints = &self.record.constraints;
        let original = Some((&original, &self.module));
        let terms = Terms {
            model: Some(&self.model),
            host: &host,
            goal: self.record.goal.goal(),
            constraints,
            cost: self.record.cost,
            original,
        };
        let findings = timed(&mut self.seconds, "verify", || verify(&self.module, &terms));
        refuse(FAILED_CHECK, &findings)?;
        let for_tensorflow = unsplit
            .map(|module| for_tensorflow(module, &self.annotation, &solution.placement, &self.wishes))
            .transpose()?;
        if let Some(module) = &for_tensorflow {
            let terms = Terms {
                constraints: &Constraints::default(),
                cost: None,
                goal: Default::default(),
                original: None,
                ..terms
            };
            refuse("this placement has no form that TensorFlow would accept", &verify(module, &terms))?;
        }
        Ok(Placed { program: self, solution, baselines, split, for_tensorflow, trade_off: None })
    }
}

fn refuse(headline: &str, findings: &[Finding]) -> Result<(), Error> {
    let all = [Diagnostic::new(headline)].into_iter().chain(findings.iter().map(Finding::diagnostic));
    if findings.is_empty() { Ok(()) } else { Err(Error::new(ErrorKind::NoVerdict, all.collect())) }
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
