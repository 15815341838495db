//! Checks a placed program from first principles.
//!
//! The verifier sees only the program, the cost model and the constraints. It works out for itself where each op runs,
//! what crosses each link and what all that costs, and shares no code with the solvers, with splitting, or with the
//! making of a problem. It also takes files that others wrote.

mod activations;
mod calls;
mod channels;
mod clusters;
mod costs;
mod limits;
mod objective;
mod order;
mod original;
mod support;
#[cfg(test)]
mod tests;
mod trace;

use opplace_graph::ir::{Module, OpId, Symbols};
use opplace_graph::source::{Diagnostic, Span};
use opplace_solver::problem::Goal;

pub use self::original::{Fingerprint, RewrittenOps, recorded_rewrites};
use self::trace::Trace;
use crate::cost::{Constraints, CostModel};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// Only the host calls or encloses another device.
    HostCalls = 1,
    /// Calls, functions and their ops agree.
    Agreement,
    /// Each op is supported where it stands, and no host type crosses a link.
    Support,
    /// Pins, colocation, resources, memory and caps hold.
    Constraints,
    /// Values are defined before use, calls form no cycle, and stateful ops keep their order.
    Order,
    /// Stated costs are right.
    Costs,
    /// Inlining the functions gives the original back.
    Original,
    /// Each replicate is well formed.
    Replicate,
    /// Each channel has one sender and one receiver, and cannot deadlock.
    Channels,
    /// No host marker is left over.
    Markers,
    /// Each TPU cluster can be given devices.
    Assignment,
    /// The schedule, the order of the stages and the limit on latency hold.
    Objective,
}

impl Rule {
    pub fn name(self) -> &'static str {
        const NAMES: &str = "host-calls agreement support constraints order costs original replicate channels \
            markers assignment objective";
        NAMES.split(' ').nth(self as usize - 1).expect("every rule has a name")
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: Rule,
    /// The op at fault, where there is one.
    pub op: Option<String>,
    pub message: String,
    pub span: Span,
    /// The line of the cost model or the scenario that is broken.
    pub cause: Option<(Span, String)>,
}

impl Finding {
    pub fn diagnostic(&self) -> Diagnostic {
        let error = self.span.error(format!("rule {} ({}): {}", self.rule as usize, self.rule.name(), self.message));
        self.cause.iter().fold(error, |error, (span, text)| error.note(Some(span.clone()), text))
    }
}

/// What a program is checked against.
pub struct Terms<'a> {
    /// Without one, support, limits and costs go unchecked.
    pub model: Option<&'a CostModel>,
    pub host: &'a str,
    pub goal: Goal,
    pub constraints: &'a Constraints,
    /// The total that the program claims.
    pub cost: Option<f64>,
    /// The original's fingerprint, and the module that its ops are in.
    pub original: Option<(&'a Fingerprint, &'a Module)>,
}

struct Findings<'a> {
    module: &'a Module,
    all: Vec<Finding>,
}

impl Findings<'_> {
    fn add(&mut self, rule: Rule, op: OpId, message: String) -> &mut Finding {
        let name =
            (op != self.module.root).then(|| self.module[op].symbol().unwrap_or(self.module[op].name()).to_string());
        self.all.push_mut(Finding { rule, op: name, message, span: self.module.span(op), cause: None })
    }
}

/// Every finding, by rule. None means that the program is sound.
pub fn verify(module: &Module, terms: &Terms) -> Vec<Finding> {
    let symbols = module.symbols();
    let [mut findings, mut more] = [(); 2].map(|()| Findings { module, all: Vec::new() });
    let (can_follow, ()) = rayon::join(
        || order::check_structure(&symbols, &mut findings),
        || {
            calls::check(&symbols, terms.host, &mut more);
            clusters::check(&symbols, terms, &mut more);
            channels::check(&symbols, &mut more);
        },
    );
    if can_follow {
        let compare = || terms.original.map(|(fingerprint, original)| fingerprint.check(original, &symbols, &mut more));
        rayon::join(|| check_run(&symbols, terms, &mut findings), compare);
    }
    findings.all.append(&mut more.all);
    findings.all.sort_by_key(|finding| finding.rule);
    findings.all
}

fn check_run(symbols: &Symbols, terms: &Terms, findings: &mut Findings) {
    let trace = Trace::of(symbols, terms, findings);
    order::check_state(&trace, findings);
    limits::check(&trace, terms, findings);
    support::check_crossings(&trace, findings);
    if terms.goal.is_contiguous() {
        objective::check_stages(&trace, &terms.goal, findings);
    }
    if let Some(model) = terms.model
        && let Some(prices) = support::check_ops(&trace, model, findings)
    {
        costs::check(&trace, &prices, model, terms, findings);
    }
}
