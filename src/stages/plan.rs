//! The third stage: a placement that has been found, outlined and verified.

use std::sync::Arc;
use std::time::{Duration, Instant};

use opplace_graph::ir::Module;
use opplace_graph::source::{Diagnostic, Error, ErrorKind, setting, setting_to};
use opplace_solver::problem::{OpIndex, Placement, Problem};
use opplace_solver::solve::{Baselines, Fact, Outcome, Point, SearchOptions, Solution, Solver, Stop, conflict, solve};

use super::kernels::{gather_kernels, without_scattered_kernels};
use super::price::check_solver;
use super::sizes::solution_at;
use super::{Priced, Seconds, infeasible, timed};
use crate::formats::record::Record;
use crate::language::Layout;
use crate::outline::{Outlined, Transfers, outline};
use crate::verify::{Finding, Fingerprint, RewrittenOps, Terms, verify};

pub const FAILED_CHECK: &str = "opplace's own answer failed its check, which is a bug in opplace";

/// Some thirty years. Searches plan their work by the time limit, and with more their counts would overflow.
const LONGEST_SEARCH: Duration = Duration::from_secs(1_000_000_000);

/// Outlining, verifying and writing an answer take about this many times as long as pricing its ops did.
const FINISHING_BY_PRICING: f64 = 2.5;

/// A caller's options as the solvers can take them.
pub fn checked_search(search: &SearchOptions) -> Result<SearchOptions, Error> {
    if !(0.0..=1.0).contains(&search.gap) {
        return Err(Diagnostic::new(format!("the gap is {}, but must be from 0 to 1", search.gap)).into());
    }
    let mut time_limit = search.time_limit.min(LONGEST_SEARCH);
    // A search plans its work by its time limit, so that it gives the same answer every time. Only a deadline that is
    // much nearer takes its place.
    if search.time_to_deadline() < time_limit / 2 {
        time_limit = search.time_to_deadline();
    }
    Ok(SearchOptions { time_limit, ..search.clone() })
}

/// Brings a deadline forward by the time that follows a search, which on a very large graph is seconds. The search keeps
/// at least half of what it had.
fn leaving_time_to_finish(search: SearchOptions, seconds: &Seconds) -> SearchOptions {
    let finishing = Duration::from_secs_f64(FINISHING_BY_PRICING * seconds.annotate).min(search.time_to_deadline() / 2);
    SearchOptions { deadline: search.deadline.map(|deadline| deadline - finishing), ..search }
}

/// A verified placement, with a proof of how good it is. Cloning one is cheap.
///
/// It prints as the summary of `opplace place`.
///
/// ```
/// let plan = opplace::Job::new("scenarios/mobilenet_v2.yaml").place()?;
/// assert!(plan.is_optimal());
/// for op in plan.ops() {
///     println!("{} takes {} us on {}", op.name, op.cost, op.device);
/// }
/// # Ok::<(), opplace::Error>(())
/// ```
#[derive(Clone)]
pub struct Plan {
    /// What was solved in the end, which lacks the soft pins that gave way.
    pub(crate) priced: Priced,
    pub(crate) solution: Arc<Solution>,
    pub(crate) baselines: Baselines,
    pub(crate) outlined: Arc<Outlined>,
    /// Between latency and energy, if it was asked for.
    pub(crate) trade_off: Option<Arc<[Point]>>,
    /// The flags that llama.cpp's own `--fit` gave, where tuning has kept those. The placement is then opplace's
    /// account of them.
    pub(crate) kept_args: Option<Vec<String>>,
    pub(crate) seconds: Seconds,
}

/// An option that a runtime needs, to make more subgraphs on a device than it would by itself.
#[derive(serde::Serialize)]
pub struct RuntimeSetting<'a> {
    pub device: &'a str,
    /// `None` where the cost model does not say what the option is called.
    pub name: Option<&'a str>,
    pub value: usize,
}

impl Plan {
    pub(crate) fn problem(&self) -> &Problem {
        self.priced.problem()
    }

    pub(crate) fn placement(&self) -> &Placement {
        &self.solution.placement
    }

    /// The device of each op.
    pub(crate) fn layout(&self) -> Layout {
        self.placement().layout()
    }

    /// Whether the bound meets the cost, and no op was kept on the host only because its size is unknown.
    pub(crate) fn is_proved_optimal(&self) -> bool {
        self.solution.stop == Stop::Optimal && self.priced.unknowns.held_back.is_empty()
    }

    /// The ops of unknown size or unknown work, in order.
    pub(crate) fn unpriced_ops(&self) -> Vec<OpIndex> {
        let Priced { annotation, cost_model, .. } = &self.priced;
        let mut unpriced = annotation.with_unknown_work(cost_model, &self.placement().choices);
        unpriced.extend(&annotation.unpriced);
        // An op in a branch that is never taken adds nothing, whatever its price.
        unpriced.retain(|&op| self.problem().frequency(op) > 0.0);
        unpriced.sort_unstable();
        unpriced
    }

    /// Whether some ops are not priced, so that the cost is only the least that the plan can take.
    pub fn is_at_least(&self) -> bool {
        self.priced.unknowns.leave_out_ops() || !self.unpriced_ops().is_empty()
    }

    pub(crate) fn runtime_settings(&self) -> Vec<RuntimeSetting<'_>> {
        let cost_model = &self.priced.cost_model;
        let mut settings = Vec::new();
        for (id, &count) in self.placement().subgraph_counts(self.problem()).entries() {
            let device = &cost_model.machine.devices[id];
            if device.default_subgraphs.is_some_and(|default| count > default) {
                let name = cost_model.kind(id).subgraphs_setting.as_deref();
                settings.push(RuntimeSetting { device: &device.name, name, value: count });
            }
        }
        settings
    }

    /// The same plan, with one more note in its reports.
    pub(crate) fn with_note(mut self, note: &str) -> Self {
        self.priced.notes.push(note.to_owned());
        self
    }

    /// The plan for another solution of the same problem, verified from scratch.
    pub(crate) fn with_solution(&self, solution: Solution) -> Result<Self, Error> {
        let (priced, solution) = without_scattered_kernels(self.priced.clone(), solution);
        let outlined = outline_and_verify(&priced, &solution, Transfers::Implied, &mut Seconds::default())?;
        Ok(Self { priced, solution: Arc::new(solution), outlined: Arc::new(outlined), ..self.clone() })
    }

    /// The outlined program with an op for each hop, which is verified in its turn.
    pub(crate) fn with_transfers_shown(&self) -> Result<Module, Error> {
        Ok(outline_and_verify(&self.priced, &self.solution, Transfers::Shown, &mut Seconds::default())?.program)
    }
}

impl Priced {
    /// Finds the best placement, outlines its subgraphs as functions, and verifies the result from scratch.
    ///
    /// A search that is cancelled or reaches a limit gives the best that it has found. The error's kind is
    /// [`ErrorKind::Illegal`] if it is proved that there is no legal placement, and [`ErrorKind::NoVerdict`] if none
    /// was found in time.
    pub fn place(&self, search: &SearchOptions) -> Result<Plan, Error> {
        let search = &leaving_time_to_finish(checked_search(search)?, &self.seconds);
        if self.setups.is_some() && ![Solver::Auto, Solver::Greedy].contains(&search.solver) {
            let message =
                format!("the solver `{}` does not know the rules of a language model's runtime", search.solver.name());
            return Err(Diagnostic::new(message).help("those that do are auto and greedy").into());
        }
        check_solver(search.solver, self.record.goal)?;
        self.check_sizes()?;
        let started = Instant::now();
        let (mut priced, mut outcome, mut baselines) = match &self.setups {
            Some(setups) => setups.solve(search)?,
            None => {
                let (outcome, baselines) = solve(self.problem(), search);
                (self.clone(), outcome, baselines)
            }
        };
        while matches!(outcome, Outcome::Infeasible) {
            let giving_way = priced.pins_to_give_way(search, started);
            if giving_way.is_empty() {
                break;
            }
            priced = priced.without_pins(&giving_way);
            (outcome, baselines) = solve(priced.problem(), search);
        }
        let mut seconds = Seconds { solve: started.elapsed().as_secs_f64(), ..self.seconds };
        let mut solution = match outcome {
            Outcome::Found(solution) => solution,
            Outcome::Infeasible => return Err(infeasible::explain(&priced, search)),
            Outcome::Unknown(stop) => return Err(none_found(stop)),
        };
        gather_kernels(priced.problem(), &mut solution);
        let (priced, solution) = without_scattered_kernels(priced, solution);
        let outlined = outline_and_verify(&priced, &solution, Transfers::Implied, &mut seconds)?;
        Ok(Plan {
            priced,
            solution: Arc::new(solution),
            baselines,
            outlined: Arc::new(outlined),
            trade_off: None,
            kept_args: None,
            seconds,
        })
    }

    /// The last soft pin that has a part in making the problem infeasible. Once time is up, all that are left.
    fn pins_to_give_way(&self, search: &SearchOptions, started: Instant) -> Vec<usize> {
        let soft = self.soft_pins();
        if soft.is_empty() || started.elapsed() >= search.time_limit || search.is_over() {
            return soft;
        }
        let facts = conflict(self.problem(), search).facts;
        let last = soft.into_iter().rfind(|&pin| facts.contains(&Fact::Pin(pin)));
        last.into_iter().collect()
    }
}

fn outline_and_verify(
    priced: &Priced,
    solution: &Solution,
    transfers: Transfers,
    seconds: &mut Seconds,
) -> Result<Outlined, Error> {
    let placement = &solution.placement;
    if !priced.sizes.is_empty() {
        // The costs are the means, but a program has one size. Each is verified, and the largest is kept.
        let mut outlined = outline(&priced.program, &priced.annotation, placement, transfers);
        for one in priced.at_each_size() {
            outlined.program =
                outline_and_verify(&one, &solution_at(one.problem(), solution), transfers, seconds)?.program;
        }
        return Ok(outlined);
    }
    let mut rewritten = RewrittenOps::default();
    for (op, rewrite) in priced.annotation.chosen_rewrites(&placement.choices) {
        rewritten.insert(priced.op(op).name().clone(), (rewrite.rewrites, placement.choices[op].inference_type));
    }
    let (mut outlined, fingerprint) = timed(&mut seconds.outline, || {
        rayon::join(
            || outline(&priced.program, &priced.annotation, placement, transfers),
            || Fingerprint::of(&priced.program, &rewritten),
        )
    });
    let record = Record {
        cost: Some(solution.cost),
        host: Some(priced.host_name().clone()),
        residents: priced.annotation.residents(&placement.choices),
        ..Record::clone(&priced.record)
    };
    record.write(&mut outlined.program);
    let terms = Terms {
        model: Some(&priced.cost_model),
        host: priced.host_name(),
        goal: record.goal.goal(),
        is_workload: record.goal.is_workload,
        runtime: record.runtime,
        constraints: &record.constraints,
        residents: &record.residents,
        cost: record.cost,
        original: Some((&fingerprint, &priced.program)),
    };
    refuse_findings(FAILED_CHECK, &timed(&mut seconds.verify, || verify(&outlined.program, &terms)))?;
    Ok(outlined)
}

/// Fails if the verifier has found anything in a program that opplace made.
pub fn refuse_findings(headline: &str, findings: &[Finding]) -> Result<(), Error> {
    if findings.is_empty() {
        return Ok(());
    }
    let mut diagnostics = vec![Diagnostic::new(headline)];
    diagnostics.extend(findings.iter().map(Finding::diagnostic));
    Err(Error::new(ErrorKind::NoVerdict, diagnostics))
}

fn none_found(stop: Stop) -> Error {
    let (when, help) = match stop {
        Stop::TimeLimit => ("within the time limit", format!("raise `{}`", setting("time_limit"))),
        Stop::WorkLimit => ("within the work limit", format!("raise `{}`", setting("work_limit"))),
        Stop::MemoryLimit => ("within the memory limit", format!("raise `{}`", setting("memory_limit"))),
        Stop::Interrupted => ("before the search was interrupted", "let it run longer".to_owned()),
        _ => {
            let solver = setting_to("solver", Solver::Auto.name());
            ("by this solver", format!("try `{solver}`, with a longer `{}`", setting("time_limit")))
        }
    };
    let error = Diagnostic::new(format!("no legal placement was found {when}, though one may exist")).help(help);
    Error::new(ErrorKind::NoVerdict, vec![error])
}
