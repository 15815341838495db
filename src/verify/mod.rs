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
mod kernels;
mod layers;
mod limits;
mod links;
mod objective;
mod order;
mod original;
mod schedule;
mod support;
#[cfg(test)]
mod tests;
mod trace;
mod tracer;
mod transfers;
mod workload;

use foldhash::HashMap;
use opplace_graph::ir::{Module, Op, OpId, Symbols};
use opplace_graph::source::{Diagnostic, Span, Text};
use opplace_solver::problem::{Goal, Runtime};

pub use self::original::{Fingerprint, RewrittenOps, recorded_rewrites};
use crate::cost::{Constraints, CostModel, Port, Resident};

/// What a placed program must keep. Messages give each rule's number and name.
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
    /// A language model's layers lie as its runtime can have them.
    Layers,
}

impl Rule {
    /// The name that messages give the rule.
    pub fn name(self) -> &'static str {
        match self {
            Self::HostCalls => "host-calls",
            Self::Agreement => "agreement",
            Self::Support => "support",
            Self::Constraints => "constraints",
            Self::Order => "order",
            Self::Costs => "costs",
            Self::Original => "original",
            Self::Replicate => "replicate",
            Self::Channels => "channels",
            Self::Markers => "markers",
            Self::Assignment => "assignment",
            Self::Objective => "objective",
            Self::Layers => "layers",
        }
    }
}

/// One breach of a rule.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The rule that is broken.
    pub rule: Rule,
    /// The op at fault, where there is one.
    pub op: Option<String>,
    /// What is wrong, without the rule's name.
    pub message: String,
    /// Where that is in the program.
    pub span: Span,
    /// The line of the cost model or the scenario that is broken.
    pub cause: Option<(Span, String)>,
}

impl Finding {
    /// The finding as an error to show.
    pub fn diagnostic(&self) -> Diagnostic {
        let error = self.span.error(format!("rule {} ({}): {}", self.rule as usize, self.rule.name(), self.message));
        match &self.cause {
            Some((span, text)) => error.note(Some(span.clone()), text),
            None => error,
        }
    }
}

/// What a program is checked against.
pub struct Terms<'a> {
    /// Without one, support, limits and costs go unchecked.
    pub model: Option<&'a CostModel>,
    /// The name of the device that may call the others.
    pub host: &'a str,
    /// What the stated total is a cost of.
    pub goal: Goal,
    /// Whether the host is only one stage of a pipeline, as in workload files.
    pub is_workload: bool,
    /// For a language model, whose rules its layout has to keep.
    pub runtime: Option<Runtime>,
    /// The pins and colocations that the user asked for.
    pub constraints: &'a Constraints,
    /// Where the inputs and outputs are that pins name. All others are on the host.
    pub residents: &'a [Resident],
    /// The total that the program claims.
    pub cost: Option<f64>,
    /// The original's fingerprint, and the module that its ops are in.
    pub original: Option<(&'a Fingerprint, &'a Module)>,
}

impl<'a> Terms<'a> {
    /// The device of each input and output that is among the residents.
    fn homes(&self) -> HashMap<&'a Port, &'a Text> {
        self.residents.iter().map(|resident| (&resident.port, &resident.device)).collect()
    }
}

struct Findings<'a> {
    module: &'a Module,
    all: Vec<Finding>,
}

impl Findings<'_> {
    fn add(&mut self, rule: Rule, op: OpId, message: String) -> &mut Finding {
        let module = self.module;
        let name =
            if op == module.root { None } else { Some(module[op].symbol().unwrap_or(module[op].name()).to_string()) };
        self.all.push_mut(Finding { rule, op: name, message, span: self.module.span(op), cause: None })
    }
}

/// An op as findings refer to it.
fn describe(op: &Op) -> String {
    match (op.callee(), op.symbol()) {
        (Some(callee), _) => format!("the call to `@{callee}`"),
        (_, Some(name)) => format!("`@{name}`"),
        _ => op.describe(),
    }
}

/// Every finding, by rule. If there is none, the program is sound.
pub fn verify(module: &Module, terms: &Terms) -> Vec<Finding> {
    let symbols = module.symbols();
    // The three groups of rules may be checked side by side, so each has its own list.
    let mut of_inference = Findings { module, all: Vec::new() };
    let mut of_calls = Findings { module, all: Vec::new() };
    let mut of_original = Findings { module, all: Vec::new() };
    rayon::join(
        || {
            // A program whose structure is broken cannot be followed.
            if order::check_structure(&symbols, &mut of_inference) {
                rayon::join(
                    || check_inference(&symbols, terms, &mut of_inference),
                    || {
                        if let Some((fingerprint, original)) = terms.original {
                            fingerprint.check(original, &symbols, &mut of_original);
                        }
                    },
                );
            }
        },
        || {
            calls::check(&symbols, terms.host, &mut of_calls);
            clusters::check(&symbols, terms, &mut of_calls);
            channels::check(&symbols, &mut of_calls);
        },
    );
    let mut findings = of_inference.all;
    findings.append(&mut of_calls.all);
    findings.append(&mut of_original.all);
    findings.sort_by_key(|finding| finding.rule);
    findings
}

/// Checks the rules that need to follow the program from start to end.
fn check_inference(symbols: &Symbols, terms: &Terms, findings: &mut Findings) {
    let trace = tracer::trace(symbols, terms, findings);
    order::check_state(&trace, findings);
    limits::check(&trace, terms, findings);
    layers::check(&trace, terms, findings);
    support::check_crossings(&trace, findings);
    transfers::check_ends(&trace, findings);
    objective::check_contiguous(&trace, terms, findings);
    if let Some(model) = terms.model
        && let Some(mut prices) = support::check_ops(&trace, model, findings)
    {
        kernels::apply(&trace, model, &mut prices, findings);
        costs::check(&trace, &prices, model, terms, findings);
    }
}
