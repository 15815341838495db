//! Checks a merged cost model and builds it.

use opplace_arena::IdVec;
use opplace_graph::source::{Diagnostic, Diagnostics, Fallible, one_of};
use opplace_solver::problem::{Device, Machine};

use super::draft::{DeviceDraft, Draft, MAX_PARAMETERS, OwnParameter};
use super::figures::Figures;
use super::links::LinkDraft;
use crate::cost::{CostModel, DeviceKind, Formula, Instance, Parameters, hides_a_name, is_reserved_name};
use crate::formats::document::Node;

impl Draft<'_> {
    /// `None` only after recording a fault.
    pub fn build(&self, origin: Node, faults: &mut Diagnostics) -> Option<CostModel> {
        let (parameters, broken) = self.parameters(&[], faults)?;
        let model = self.build_with(&parameters, origin, faults);
        faults.retain(|fault| !lacks(fault, &broken));
        model
    }

    fn build_with(&self, parameters: &Parameters, origin: Node, faults: &mut Diagnostics) -> Option<CostModel> {
        let mut devices = IdVec::default();
        let mut kinds = Vec::new();
        let mut instances = IdVec::<_, Instance>::default();
        let mut hosts = Vec::new();
        for draft in &self.devices {
            let (mut kind, own) = self.build_device(draft, kinds.len(), parameters, faults);
            for (device, instance) in own {
                kind.instances.push(devices.push(device));
                instances.push(instance);
            }
            for &id in &kind.instances {
                if let Some(own) = &mut instances[id].own_kind {
                    own.instances.clone_from(&kind.instances);
                }
            }
            if devices.len() > Machine::MAX_DEVICES {
                faults.push(
                    draft.origin.error(format!("the cost model is over the limit of {} devices", Machine::MAX_DEVICES)),
                );
                return None;
            }
            if let Some(host) = draft.fields.host
                && faults.keep(host.boolean()) == Some(true)
            {
                hosts.push((kind.instances[0], host));
            }
            kinds.push(kind);
        }
        let host = match hosts[..] {
            [(host, _)] => Ok(host),
            [] if kinds.is_empty() => Err(origin.error("the cost model has no `devices`")),
            [] => Err(self.devices[0].origin.error("no device is the host").help("give exactly one `host: true`")),
            [(_, first), (_, second), ..] => {
                Err(second.error("only one device can be the host").note(Some(first.span()), "the other is here"))
            }
        };
        let host = faults.keep(host);
        // Without a host any device stands in, so that the links can still be checked.
        let mut machine = Machine::new(devices, host.or(kinds.first().map(|kind| kind.instances[0]))?);
        if self.connect(&mut machine, parameters, faults) && host.is_some() {
            self.check_reach(&machine, faults);
        }
        let description = self.description.and_then(|node| faults.keep(node.text())).map(String::from);
        Some(CostModel {
            link_names: self.links.iter().map(LinkDraft::name).collect(),
            name: String::new(),
            description,
            is_estimate: false,
            machine,
            kinds,
            instances,
            format: self.format,
        })
    }

    /// A kind with its instances. It has the parameters of the first, and any other that differs gets a copy of its
    /// own.
    fn build_device(
        &self,
        draft: &DeviceDraft,
        position: usize,
        general: &Parameters,
        faults: &mut Diagnostics,
    ) -> (DeviceKind, Vec<(Device, Instance)>) {
        let mut own = Vec::new();
        for number in 0..draft.count(faults) {
            let changes = draft.parameters_of(number);
            let is_needed = !changes.is_empty() && faults.is_empty();
            own.push(if is_needed { self.parameters(&changes, faults).map(|(found, _)| found) } else { None });
        }
        let figures: Vec<Figures> = own
            .iter()
            .map(|own| Figures { parameters: own.as_ref().unwrap_or(general), format: self.format })
            .collect();
        let kind = draft.build_kind(figures[0], faults);
        let mut instances = draft.build_instances(position, &figures, faults);
        for (number, (_, instance)) in instances.iter_mut().enumerate().skip(1) {
            if faults.is_empty()
                && draft.parameters.iter().any(|own| own.instance == Some(0) || own.instance == Some(number))
            {
                instance.own_kind = Some(draft.build_kind(figures[number], faults));
            }
        }
        (kind, instances)
    }

    /// The parameters that parse, with a device's own values in the place of some, and the names of those that do not.
    ///
    /// They may use each other in any order, so those that fail are tried again for as long as others succeed.
    fn parameters(&self, own: &[&OwnParameter], faults: &mut Diagnostics) -> Option<(Parameters, Vec<&str>)> {
        if let Some((_, node)) = self.parameters.get(MAX_PARAMETERS) {
            faults.push(node.error(format!("the cost model is over the limit of {MAX_PARAMETERS} parameters")));
            return None;
        }
        let mut parameters = Parameters::default();
        let mut pending: Vec<(&str, Node)> = self.parameters.iter().map(|(name, node)| (&**name, *node)).collect();
        for OwnParameter { name, value, .. } in own {
            match pending.iter_mut().find(|(known, _)| known == name) {
                Some((_, node)) => *node = *value,
                None => {
                    let help = one_of(name, self.parameters.iter().map(|(known, _)| known));
                    faults.push(value.error(format!("unknown parameter `{name}`")).help(help));
                }
            }
        }
        let names: Vec<&str> = self.parameters.iter().map(|(name, _)| &**name).collect();
        // Those that hide a name of formulas go first, so that the others see them and not that name.
        pending.sort_by_key(|(name, _)| !hides_a_name(name));
        loop {
            let count = pending.len();
            let mut errors = Vec::new();
            let mut failed = Vec::new();
            for entry @ (name, node) in pending {
                match parameter(name, node, Figures { parameters: &parameters, format: self.format }) {
                    Ok(formula) => {
                        parameters.insert(name.to_string(), formula);
                    }
                    Err(error) => {
                        errors.push(error);
                        failed.push(entry);
                    }
                }
            }
            pending = failed;
            if pending.is_empty() {
                return Some((parameters, Vec::new()));
            } else if pending.len() == count {
                let broken: Vec<&str> =
                    names.into_iter().filter(|name| pending.iter().any(|(own, _)| own == name)).collect();
                errors.retain(|error| !lacks(error, &broken));
                // If all only wait for each other, they form a cycle.
                if errors.is_empty() {
                    let (name, node) = pending[0];
                    errors.push(node.error(format!("the parameter `{name}` rests on a cycle of parameters")));
                }
                for error in errors {
                    faults.push(error);
                }
                return Some((parameters, broken));
            }
        }
    }
}

/// Whether a fault only says that a broken parameter is unknown. That parameter's own fault is reported instead.
fn lacks(fault: &Diagnostic, broken: &[&str]) -> bool {
    let name = fault.message().strip_prefix("unknown name `").and_then(|rest| rest.split('`').next());
    name.is_some_and(|name| broken.contains(&name))
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|each| each.is_alphanumeric() || each == '_')
}

fn parameter(name: &str, node: Node, figures: Figures) -> Fallible<Formula> {
    if is_reserved_name(name) || !is_identifier(name) {
        return Err(node
            .error(format!("`{name}` cannot be the name of a parameter"))
            .help("use letters, digits and `_`, and no name that formulas already have"));
    }
    figures.formula(node, Formula::parse)
}
