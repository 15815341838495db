//! What a device supports and what an op costs there, by the cost model, and the passes that write that down.

use opplace_graph::ir::{Attribute, Module, OpId, RETURN, keys};
use opplace_graph::ops::{Class, class_of, is_constant};
use opplace_graph::source::{Fallible, Text};

use super::{Target, compute_ops, device_of};
use crate::compat::Context;
use crate::cost::{CostModel, DeviceKind, Mode, Price, Subject, constant_operands, implied_type};

/// What TAC charges where its tables have no entry.
pub const UNKNOWN_COST: f32 = 1e6;

pub fn host(model: &CostModel) -> Text {
    model.kind(model.machine.host).name.to_uppercase().into()
}

/// An op's price by the device's rules alone. The device's inference types decide only whether it supports the op.
fn price<'m>(module: &Module, op: OpId, kind: &'m DeviceKind) -> Fallible<Price<'m>> {
    let mode = Mode { inference_type: implied_type(module.operand_types(op)).unwrap_or_default(), converts: false };
    Subject::new(module, op, &[mode], mode, &constant_operands(module, op)).price_by_rules(kind)
}

pub fn supports(module: &Module, op: OpId, kind: &DeviceKind) -> Fallible<bool> {
    let has_type =
        implied_type(module.operand_types(op)).map_or(kind.inference_types.is_none(), |own| kind.allows(own));
    Ok((has_type || class_of(&module[op].kind) == Class::Quantize)
        && !matches!(price(module, op, kind)?, Price::Refused(_)))
}

pub fn cost(module: &Module, op: OpId, kind: Option<&DeviceKind>) -> Fallible<f32> {
    let Some(kind) = kind else { return Ok(UNKNOWN_COST) };
    Ok(match price(module, op, kind)? {
        Price::Time(time) => time as f32,
        _ => UNKNOWN_COST,
    })
}

/// `tfl-target-annotation`.
pub fn annotate(module: &mut Module, context: &mut Context, devices: &[String]) -> Fallible<()> {
    let mut kinds = Vec::new();
    for name in devices {
        match context.model.kind_named(name) {
            Some(kind) => kinds.push((Text::from(name), kind)),
            None => context.notices.push(format!("the cost model has no device `{name}`, so no op is given to it")),
        }
    }
    for op in compute_ops(module, module.root) {
        if module[op].has(&keys::SKIP_ANNOTATION) {
            continue;
        }
        let mut device = None;
        for (name, kind) in &kinds {
            if supports(module, op, kind)? {
                device = Some(name.clone());
                break;
            }
        }
        let device = device.unwrap_or_else(|| host(context.model));
        Target { device, inference_type: implied_type(module.operand_types(op)) }.stamp(&mut module[op]);
    }
    Ok(())
}

/// `tfl-get-op-cost`.
pub fn cost_ops(module: &mut Module, context: &mut Context) -> Fallible<()> {
    for op in compute_ops(module, module.root) {
        let Some(device) = device_of(&module[op]) else { continue };
        let cost = cost(module, op, context.model.kind_named(&device))?;
        module[op].set(keys::COST, Attribute::f32(cost.into()));
    }
    Ok(())
}

/// `tfl-compute-cost`.
pub fn cost_views(module: &mut Module, context: &mut Context) -> Fallible<()> {
    for view in module.functions().filter(|&function| module[function].has(&keys::INTERFACE_NAME)).collect::<Vec<_>>() {
        let device = device_of(&module[view])
            .ok_or_else(|| module.error(view, "this view has no `tac.device` to be priced on"))?;
        let is_counted = |&op: &OpId| {
            let kind = &module[op].kind;
            op != view && *kind != RETURN && !is_constant(&module[op]) && class_of(kind) != Class::Quantize
        };
        let total = match context.model.kind_named(&device) {
            None => UNKNOWN_COST.into(),
            Some(kind) => {
                let mut total = 0.0;
                for op in module.nested_ops(view).into_iter().filter(is_counted) {
                    total += f64::from(cost(module, op, Some(kind))?);
                }
                total
            }
        };
        module[view].set(keys::COST, Attribute::f32(total));
    }
    Ok(())
}
