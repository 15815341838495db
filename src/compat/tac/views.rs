//! `tfl-get-alternative-subgraph` and the device transforms.

use foldhash::HashSet;
use opplace_graph::ir::{Module, OpId, ValueMap, keys};
use opplace_graph::ops::{is_constant, is_terminator};
use opplace_graph::rewrite::{Quirks, replace_ops, simplify};
use opplace_graph::source::{Fallible, Severity, Text, one_of};
use opplace_solver::problem::InferenceType::{Float, QuantizedInt8, QuantizedUint8};

use super::float::to_float;
use super::hardware::{host, supports};
use super::{QUIRKS, Target, compute_ops};
use crate::compat::Context;
use crate::cost::DeviceKind;

/// `tfl-device-transform-gpu` and `tfl-device-transform-nnapi`.
pub fn transform(module: &mut Module, context: &mut Context, device: &str) -> Fallible<()> {
    let kind = listed_kinds(module, context, &[device.into()])?[0];
    for function in module.functions().collect::<Vec<_>>() {
        rewrite(module, function, Some(kind), QUIRKS);
    }
    Ok(())
}

fn rewrite(module: &mut Module, function: OpId, kind: Option<&DeviceKind>, quirks: Quirks) {
    let rewrites = kind.map(|kind| kind.rewrites).unwrap_or_default();
    // Folding may turn an operand into the constant that a rewrite needs.
    simplify(module, function);
    replace_ops(module, function, |module, _, op| rewrites.apply(module, op, quirks));
    simplify(module, function);
}

/// The devices named, and then the host.
pub fn listed_kinds<'m>(module: &Module, context: &Context<'m>, names: &[String]) -> Fallible<Vec<&'m DeviceKind>> {
    let model = context.model;
    let mut kinds = Vec::<&DeviceKind>::new();
    if names.is_empty() {
        return Err(module
            .error(module.root, "no device specs specified")
            .help("list them, as in `device-specs=GPU,CPU`"));
    }
    for name in names.iter().map(String::as_str).chain([host(model).as_str()]) {
        let help = || one_of(name, model.kinds.iter().map(|kind| &kind.name));
        let unknown = || module.error(module.root, format!("unknown devices specified: `{name}`")).help(help());
        let kind = model.kind_named(name).ok_or_else(unknown)?;
        if kinds.iter().all(|known| known.name != kind.name) {
            kinds.push(kind);
        }
    }
    Ok(kinds)
}

/// The settings of the pass that adds, for each function, a view on every other device that can run it.
pub struct Views {
    pub devices: Vec<String>,
    /// As for [`to_float`].
    pub keeps_rounding: bool,
    pub quirks: Quirks,
}

impl Views {
    pub fn add(&self, module: &mut Module, context: &mut Context) -> Fallible<()> {
        let kinds = listed_kinds(module, context, &self.devices)?;
        let mut taken: HashSet<Text> = module.symbols().into_keys().collect();
        let is_placed =
            |&function: &OpId| module[function].stated(&keys::DEVICE).is_some() && module[function].entry().is_some();
        for function in module.functions().filter(is_placed).collect::<Vec<_>>() {
            let own = Target::of(&module[function]).filter(|own| own.inference_type.is_some());
            let (Some(own), Some(interface)) = (own, module[function].text(&keys::INTERFACE_NAME).cloned()) else {
                let message = "this function needs an interface name and a known inference type to have other views";
                context.say(Severity::Error, module, function, message);
                continue;
            };
            // A quantized function is tried in its own type and in floats, and any other in floats alone.
            let quantized = own.inference_type.filter(|own| matches!(own, QuantizedInt8 | QuantizedUint8));
            let inference_types = match quantized {
                Some(quantized) => vec![quantized, Float],
                None => vec![Float],
            };
            for &kind in &kinds {
                for &inference_type in &inference_types {
                    let device = kind.name.to_uppercase().into();
                    let target = Target { device, inference_type: Some(inference_type) };
                    let name = arcstr::format!("{interface}_{}_{inference_type}", target.device);
                    if target == own || !taken.insert(name.clone()) {
                        continue;
                    }
                    let view = module.clone_op(function, &mut ValueMap::default());
                    module[view].set_symbol(name);
                    module[view].make_private();
                    if quantized.is_some() && inference_type == Float {
                        to_float(module, view, self.keeps_rounding);
                    }
                    self.complete(module, context, view, kind, &target)?;
                }
            }
            rewrite(module, function, context.model.kind_named(&own.device), self.quirks);
        }
        Ok(())
    }

    /// Adds a view to the module if its device can run it.
    fn complete(
        &self,
        module: &mut Module,
        context: &Context,
        view: OpId,
        kind: &DeviceKind,
        target: &Target,
    ) -> Fallible<()> {
        rewrite(module, view, Some(kind), self.quirks);
        for op in module.nested_ops(view) {
            if !is_constant(&module[op]) && !is_terminator(&module[op]) {
                target.stamp(&mut module[op]);
            }
        }
        let supported =
            compute_ops(module, view).into_iter().map(|op| supports(module, op, kind)).collect::<Fallible<Vec<_>>>()?;
        let top = module.body();
        if target.device == host(context.model) || !supported.contains(&false) {
            module[top].ops.push(view);
        }
        Ok(())
    }
}
