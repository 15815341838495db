//! Rule 3: each op is supported where it stands, and no host type crosses a link.

use opplace_graph::ir::{Module, keys};
use opplace_graph::rewrite::Rewrites;
use opplace_graph::source::Span;
use opplace_solver::problem::InferenceType;

use super::calls::describe;
use super::trace::{Run, Trace};
use super::{Findings, Rule};
use crate::cost::{CostModel, Price, Subject, converted_type, modes};

pub fn check_crossings(trace: &Trace, findings: &mut Findings) {
    let module = findings.module;
    for &(tensor, to, reader) in &trace.crossings {
        let (tensor, ty) = (&trace.tensors[tensor], &module[trace.tensors[tensor].value].ty);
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

/// What one run of each op costs, if all can be priced.
pub fn check_ops(trace: &Trace, model: &CostModel, findings: &mut Findings) -> Option<Vec<f64>> {
    let module = findings.module;
    let mut prices = Vec::with_capacity(trace.runs.len());
    if trace.devices.len() > model.machine.devices.len() {
        return None;
    }
    for run in &trace.runs {
        match price(module, trace, model, run) {
            Ok(price) => prices.push(price),
            Err((reason, span)) => {
                let message = format!(
                    "{} cannot run on {}: {reason}",
                    describe(&module[run.op]),
                    trace.devices[run.place.device]
                );
                findings.add(Rule::Support, run.op, message).cause = span.map(|span| (span, "this decides it".into()));
            }
        }
    }
    (prices.len() == trace.runs.len()).then_some(prices)
}

fn price(module: &Module, trace: &Trace, model: &CostModel, run: &Run) -> Result<f64, (String, Option<Span>)> {
    let op = &module[run.op];
    let device = run.place.device;
    if op.attributes.get(&keys::CONVERSION).is_some() && matches!(op.kind.as_str(), "tfl.quantize" | "tfl.dequantize") {
        let elements = module.result_types(run.op).filter_map(|ty| ty.elements()).sum::<f64>();
        return Ok(elements * model.machine.devices[device].convert);
    } else if op.callee().is_some() {
        return Ok(0.0);
    } else if device != trace.host && module.types(run.op).any(|ty| ty.elements().is_none()) {
        return Err(("one of its sizes is unknown, so it stays on the host".into(), None));
    }
    if let Some(names) = op.attributes.get(&keys::REWRITES) {
        let rewrites = Rewrites::from_attribute(names).map_err(|error| (error.message().to_owned(), None))?;
        if !model.kind(device).rewrites.contains(rewrites) {
            return Err((
                "it comes from a rewrite that the device does not list".into(),
                Some(model.kind(device).span.clone()),
            ));
        }
    }
    let function = run.place.subgraph.map(|subgraph| &module[trace.subgraphs[subgraph as usize].function]);
    let label = op.stated(&keys::INFERENCE_TYPE).or_else(|| function?.stated(&keys::INFERENCE_TYPE));
    let modes = modes(module, run.op);
    let mode = match label {
        None => modes[0],
        Some(label) => *modes
            .iter()
            .find(|mode| InferenceType::named(label) == Some(mode.inference_type))
            .ok_or_else(|| (format!("it is marked {label}, but it is {}", modes[0].inference_type), None))?,
    };
    if let Some(ty) = module.types(run.op).find(|ty| converted_type(ty, mode).is_some()) {
        return Err((format!("it is marked {}, but its `{ty}` is not converted", mode.inference_type), None));
    }
    match Subject::new(module, run.op, &modes, mode, &run.is_weight).price(model, device) {
        Ok(Price::Time(time)) => Ok(time),
        Ok(Price::Unknown) => Ok(0.0),
        Ok(Price::Refused(refusal)) => {
            let (span, reason) = refusal.explain(model.kind(device), module.span(run.op), mode.inference_type);
            Err((reason, Some(span).filter(|span| span.file.name != module.source.name)))
        }
        Err(error) => Err((error.message().to_owned(), error.span().cloned())),
    }
}
