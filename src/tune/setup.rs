//! The devices that are to be measured, and the cost model as it stands before that.

use std::path::Path;

use opplace_graph::source::{Diagnostic, Error, Fallible, Text, setting, setting_to};
use opplace_solver::problem::{DeviceId, Link};
use serde_json::{Value, json};

use super::DeviceBackend;
use super::lab::{Lab, interrupted};
use super::worker::Failure;
use crate::cost::fit::Pair;
use crate::cost::{CostModel, DeviceKind};
use crate::formats::Syntax;
use crate::formats::cost_model::{self, Calibrated, CalibratedLink, ParsedOverride, cost_formula};
use crate::measure::{GUESSED_BYTE_RATE, GUESSED_FLOP_RATE, GUESSED_OVERHEAD};
use crate::settings::{Costs, Override};

/// What a cut is taken to cost until it has been measured.
pub const GUESSED_LINK: Link = Link { latency: 200.0, bandwidth: 2e3, power: None, is_concurrent: false };

/// A kind of device that has a back end. Its first instance is measured, and stands for the others.
#[derive(Clone)]
pub struct Device {
    pub name: Text,
    pub backend: String,
    pub id: DeviceId,
    pub is_host: bool,
}

impl Device {
    /// Whether it is the CPU of the model's own runtime, whose outputs count as the original's.
    pub fn is_plain(&self) -> bool {
        let name = self.backend.split(',').next().unwrap_or_default().trim().to_lowercase();
        name == "cpu" || name == "cpuexecutionprovider"
    }
}

pub struct Setup {
    /// With each device's back end, and with the caller's changes.
    pub draft: Calibrated,
    /// The same, as it is read.
    pub model: CostModel,
    /// The host is first.
    pub devices: Vec<Device>,
}

/// A rule for every op, by the figures of a plain CPU.
pub fn guessed_rule() -> Value {
    let rates = Pair::new(GUESSED_FLOP_RATE.recip(), GUESSED_BYTE_RATE.recip());
    json!({"match": "*", "cost": cost_formula(GUESSED_OVERHEAD, rates)})
}

impl Setup {
    /// `base` is the cost model to extend, and `runtimes` are the Python modules that may have back ends.
    pub fn new(lab: &Lab, base: Option<Value>, set: &[Override], runtimes: &[&str]) -> Result<Self, Error> {
        let based = base.as_ref().map(load).transpose()?;
        let mut on = lab.options.on.clone();
        check_names(&on)?;
        let is_named = !on.is_empty();
        let names_backends =
            based.as_ref().is_some_and(|model| model.instances.iter().any(|own| own.backend.is_some()));
        if on.is_empty() && !names_backends {
            on = discover(lab, runtimes, based.as_ref())?;
        }
        let processor = lab.machine["processor"].as_str().unwrap_or("this machine");
        let mut draft = Calibrated {
            command: "tune",
            base,
            description: format!("measured on {processor}"),
            parameters: Default::default(),
            devices: Vec::new(),
            links: Vec::new(),
        };
        let host = match &based {
            Some(model) => model.kind(model.machine.host).name.clone(),
            None => on[0].device.as_str().into(),
        };
        for DeviceBackend { device, backend } in &on {
            let known = based.as_ref().and_then(|model| model.kind_named(device));
            let entry = draft.device(known.map_or(device.as_str(), |kind| &kind.name));
            entry.fields.insert("backend".into(), backend.as_str().into());
            if let Some((kind, model)) = known.zip(based.as_ref()) {
                // An earlier tuning turns off what it could not run, and to name the device is to ask for another try.
                if is_named && model.machine.devices[kind.instances[0]].max_subgraphs == Some(0) {
                    entry.fields.insert("max_subgraphs".into(), Value::Null);
                }
                continue;
            }
            entry.rules.push(guessed_rule());
            if *device == *host {
                entry.fields.insert("host".into(), true.into());
            } else {
                connect(&mut draft, &host, &device.as_str().into(), GUESSED_LINK);
            }
        }

        // This finds the faults of the changes, and says which of them each is in.
        let changed = cost_model::load(&Costs::Text(draft.text(Path::new(""), Syntax::Json)), set)?;
        for change in set {
            write_in(&mut draft, change)?;
        }
        let mut devices = Vec::new();
        for kind in &changed.kinds {
            devices.extend(enlist(lab, &mut draft, &changed, kind));
        }
        devices.sort_by_key(|device| !device.is_host);
        Ok(Self { model: draft.load()?, draft, devices })
    }
}

fn load(base: &Value) -> Result<CostModel, Error> {
    cost_model::load(&base.as_str().map_or_else(|| Costs::Text(base.to_string()), Costs::from), &[])
}

/// `None` for a kind that nothing can run, which is turned off.
fn enlist(lab: &Lab, draft: &mut Calibrated, model: &CostModel, kind: &DeviceKind) -> Option<Device> {
    let id = kind.instances[0];
    let is_host = id == model.machine.host;
    if !is_host && model.machine.devices[id].max_subgraphs == Some(0) {
        lab.note(format!("{} is not tried, since its `max_subgraphs` is 0", kind.name));
        return None;
    }
    let entry = draft.device(&kind.name);
    let Some(backend) = model.instances[id].backend.clone().or_else(|| is_host.then(|| "cpu".into())) else {
        entry.fields.insert("max_subgraphs".into(), 0.into());
        let remedy = setting_to("on", format!("{}=BACKEND", kind.name));
        lab.note(format!("{} has no back end, so it is turned off; `{remedy}` gives it one", kind.name));
        return None;
    };
    // A rewritten op is not the one that was measured, and would change the model that a back end has run by itself.
    if kind.rewrites != Default::default() {
        entry.fields.insert("rewrites".into(), Value::Null);
    }
    if kind.inference_types.is_none() {
        let why = "a back end gets each op in the op's own types";
        entry.rules.insert(0, json!({"match": "*", "when": "converted", "supported": false, "why": why}));
    }
    Some(Device { name: kind.name.clone(), backend, id, is_host })
}

/// Gives a device this link to the host and back, in place of any that the draft has.
pub fn connect(draft: &mut Calibrated, host: &Text, device: &Text, link: Link) {
    draft.links.retain(|old| old.from != *device && old.to != *device);
    for (from, to) in [(host, device), (device, host)] {
        draft.links.push(CalibratedLink { from: from.clone(), to: to.clone(), link });
    }
}

fn check_names(on: &[DeviceBackend]) -> Fallible<()> {
    for (position, DeviceBackend { device, backend }) in on.iter().enumerate() {
        let fault =
            |cause: &str| Diagnostic::new(format!("`{}` {cause}", setting_to("on", format!("{device}={backend}"))));
        if let Some((kind, _)) = device.split_once(':') {
            let count = setting_to("set", format!("devices.{kind}.count=2"));
            return Err(
                fault("names an instance").help(format!("name its kind, and say how many there are with `{count}`"))
            );
        } else if device.is_empty() || backend.is_empty() {
            return Err(fault("needs a device and its back end, as in `GPU=cuda`"));
        } else if !device.chars().all(|each| each.is_alphanumeric() || "_-".contains(each)) {
            return Err(fault("gives a device a name with more than letters, digits, `_` and `-`"));
        } else if on[..position].iter().any(|other| other.device.eq_ignore_ascii_case(device)) {
            return Err(fault("gives a device its second back end").help("give each back end a device of its own"));
        }
    }
    Ok(())
}

/// The back ends that are installed. If there is a base, its host stands for the CPU.
fn discover(lab: &Lab, runtimes: &[&str], base: Option<&CostModel>) -> Result<Vec<DeviceBackend>, Error> {
    #[derive(serde::Deserialize)]
    struct Found {
        device: String,
        backend: String,
    }
    lab.clock.begin("finding the back ends");
    let mut all: Vec<DeviceBackend> = Vec::new();
    for runtime in runtimes {
        match lab.ask_once::<Vec<Found>>(&json!({"do": "discover", "runtime": runtime})) {
            Ok(found) => {
                all.extend(found.into_iter().map(|Found { device, backend }| DeviceBackend { device, backend }))
            }
            Err(Failure::Interrupted) => return Err(interrupted()),
            Err(failure) => lab.note(format!("{runtime} is installed, but is left out: {failure}")),
        }
    }
    // Two runtimes may each have a `CPU`.
    let mut seen = foldhash::HashSet::default();
    all.retain(|each| seen.insert(each.device.clone()));
    let Some(first) = all.first_mut() else {
        let packages = runtimes.join("` or `pip install ").replace('_', "-");
        let help = format!("run `pip install {packages}`, or name another Python with `{}`", setting("python"));
        let error = lab
            .notes()
            .into_iter()
            .fold(Diagnostic::new("this Python has no runtime for the model"), |error, note| error.note(None, note));
        return Err(error.help(help).into());
    };
    if let Some(base) = base {
        first.device = base.kind(base.machine.host).name.to_string();
    }
    Ok(all)
}

/// Makes a change part of the file, so that the cost model that is written is the one that was tuned under.
fn write_in(draft: &mut Calibrated, change: &Override) -> Fallible<()> {
    let parsed = ParsedOverride::new(change)?;
    let value = parsed.value().to_value();
    let mut set_key = |device: &str, key: &str, value: &Value| {
        let entry = draft.device(device);
        match value.as_array() {
            Some(rules) if key == "ops" => drop(entry.rules.splice(..0, rules.iter().cloned())),
            _ => drop(entry.fields.insert(key.into(), value.clone())),
        }
    };
    match (&parsed.path()[..], value.as_object()) {
        (["devices", device, key], _) => set_key(device, key, &value),
        (["devices", device], Some(fields)) => {
            for (key, value) in fields {
                set_key(device, key, value);
            }
        }
        (["parameters", name], _) => drop(draft.parameters.insert((*name).into(), value)),
        _ => {
            let error = Diagnostic::new(format!("`{}` cannot go with tuning", setting_to("set", &change.path)));
            return Err(error.help("it measures links and costs itself; set a key of a device, such as its `memory`"));
        }
    }
    Ok(())
}
