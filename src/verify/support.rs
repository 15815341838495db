//! Rule 3: each op is supported where it stands, and no host type crosses a link.

use opplace_graph::ir::{Module, keys};
use opplace_graph::rewrite::{Conversion, Rewrites};
use opplace_graph::source::{Diagnostic, Span};
use opplace_solver::problem::InferenceType;

use super::trace::{Crossing, Step, Trace};
use super::{Findings, Rule, describe};
use crate::cost::{CostModel, Mode, Price, Subject, composites_among, converted_type, modes};

pub fn check_crossings(trace: &Trace, findings: &mut Findings) {
    let module = findings.module;
    for &Crossing { tensor, to, reader } in &trace.crossings {
        let tensor = &trace.tensors[tensor];
        let ty = &module[tensor.value].ty;
        if ty.is_host_type() {
            let name = module.value_name(tensor.value);
            let from = &trace.devices[tensor.device];
            let to = &trace.devices[to];
            let message = format!(
                "`{name}` goes from {from} to {to} for {}, but a `{ty}` cannot cross a link",
                describe(&module[reader])
            );
            findings.add(Rule::Support, reader, message);
        }
    }
}

/// Why an op cannot run where it stands.
struct Unsupported {
    reason: String,
    /// The line of the cost model that decides it.
    cause: Option<Span>,
}

impl Unsupported {
    fn because(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), cause: None }
    }
}

impl From<Diagnostic> for Unsupported {
    fn from(fault: Diagnostic) -> Self {
        Self { reason: fault.message().into(), cause: fault.span().cloned() }
    }
}

/// What one run of each step costs, if all can be priced.
pub fn check_ops(trace: &Trace, model: &CostModel, findings: &mut Findings) -> Option<Vec<f64>> {
    let module = findings.module;
    // A device that the cost model lacks has been reported, and has no prices.
    if trace.devices.len() > model.machine.devices.len() {
        return None;
    }
    let mut prices = Vec::with_capacity(trace.steps.len());
    for step in &trace.steps {
        match price(module, trace, model, step) {
            Ok(price) => prices.push(price),
            Err(Unsupported { reason, cause }) => {
                let device = &trace.devices[step.place.device];
                let message = format!("{} cannot run on {device}: {reason}", describe(&module[step.op]));
                let finding = findings.add(Rule::Support, step.op, message);
                finding.cause = cause.map(|span| (span, "this decides it".into()));
            }
        }
    }
    (prices.len() == trace.steps.len()).then_some(prices)
}

fn price(module: &Module, trace: &Trace, model: &CostModel, step: &Step) -> Result<f64, Unsupported> {
    let op = &module[step.op];
    let device = step.place.device;
    if op.attributes.get(&keys::CONVERSION).is_some() && Conversion::of(op).is_some() {
        let elements = module.result_types(step.op).filter_map(|ty| ty.elements()).sum::<f64>();
        return Ok(elements * model.machine.devices[device].convert);
    }
    if op.callee().is_some() {
        return Ok(0.0);
    }
    if device != trace.host && module.types(step.op).any(|ty| ty.elements().is_none()) {
        return Err(Unsupported::because("one of its sizes is unknown, so it stays on the host"));
    }
    if let Some(names) = op.attributes.get(&keys::REWRITES) {
        let rewrites = Rewrites::from_attribute(names).map_err(|fault| Unsupported::because(fault.message()))?;
        if !model.kind(device).rewrites.contains(rewrites) {
            let reason = "it comes from a rewrite that the device does not list".into();
            return Err(Unsupported { reason, cause: Some(model.kind(device).span.clone()) });
        }
    }
    let modes = modes(module, step.op);
    let mode = marked_mode(module, trace, step, &modes)?;
    let bodies = std::iter::successors(step.place.body, |body| trace.steps[body.owner].place.body);
    let composites = composites_among(module, bodies.map(|body| trace.steps[body.owner].op));
    let subject = Subject::new(module, step.op, &modes, mode, &step.is_weight).within(&composites);
    match subject.in_format(model.format).price(model, device)? {
        Price::Time(time) => Ok(time),
        Price::Unknown => Ok(0.0),
        Price::Refused(refusal) => {
            let (span, reason) = refusal.explain(model.kind(device), module.span(step.op), mode.inference_type);
            // The finding already points into the program itself.
            let cause = if span.file.name == module.source.name { None } else { Some(span) };
            Err(Unsupported { reason, cause })
        }
    }
}

/// The mode in which a step runs, or why it has none.
pub fn mode_of(module: &Module, trace: &Trace, step: &Step) -> Result<Mode, String> {
    marked_mode(module, trace, step, &modes(module, step.op)).map_err(|unsupported| unsupported.reason)
}

/// The one of its modes that an op or its subgraph is marked with, or else its own.
fn marked_mode(module: &Module, trace: &Trace, step: &Step, modes: &[Mode]) -> Result<Mode, Unsupported> {
    let function = step.place.subgraph.map(|subgraph| &module[trace.subgraphs[subgraph as usize].function]);
    let mut mode = modes[0];
    if let Some(label) =
        module[step.op].stated(&keys::INFERENCE_TYPE).or_else(|| function?.stated(&keys::INFERENCE_TYPE))
    {
        let marked = InferenceType::named(label);
        let Some(&found) = modes.iter().find(|mode| Some(mode.inference_type) == marked) else {
            return Err(Unsupported::because(format!("it is marked {label}, but it is {}", mode.inference_type)));
        };
        mode = found;
    }
    if let Some(ty) = module.types(step.op).find(|ty| converted_type(ty, mode).is_some()) {
        let reason = format!("it is marked {}, but its `{ty}` is not converted", mode.inference_type);
        return Err(Unsupported::because(reason));
    }
    Ok(mode)
}
