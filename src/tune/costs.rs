//! Makes a cost model of what has been learnt.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use opplace_graph::source::Error;
use opplace_solver::problem::{Choices, DeviceId, Link, OpIndex, Placement, Problem};
use serde_json::{Value, json};

use super::field::Entrant;
use super::lab::Lab;
use super::learning::{Cuts, Knowledge};
use super::setup::{Device, GUESSED_LINK, Setup, connect};
use super::subject::Subject;
use crate::cost::fit::{Measured, Samples};
use crate::cost::{facts_of, modes};
use crate::formats::cost_model::{Calibrated, work_condition};
use crate::measure::{Graph, add_samples};
use crate::pieces::Splitter;

/// Of the time that a device's ops were seen to take, at least this share stays theirs, however dear its cuts seem.
const LEAST_COMPUTE_SHARE: f64 = 0.75;
/// Cuts are never taken to be cheaper than this share of what they seemed.
const LEAST_CUT_SHARE: f64 = 1e-3;

/// A cost model, and the model as it prices it.
pub struct Costs<'a> {
    pub file: Calibrated,
    pub splitter: Splitter<'a>,
}

/// `cut_factor` multiplies what the surveys have found a cut to cost.
pub fn fit<'a>(
    lab: &Lab,
    subject: &Subject<'a>,
    setup: &Setup,
    entrants: &[Entrant],
    cut_factor: f64,
) -> Result<Costs<'a>, Error> {
    // A subgraph ends where the inference type changes, but a piece does not. So a launch can stand for a piece only in
    // a model of one type, and otherwise each tensor at a cut pays for it.
    let has_launches = subject.unsplit.plan.placement().subgraphs.len() == 1;
    let mut file = setup.draft.clone();
    for entrant in entrants {
        let device = &entrant.device;
        let Some(knowledge) =
            entrant.knowledge.as_ref().filter(|_| entrant.whole.is_err() || entrant.sound().is_some())
        else {
            turn_off(&mut file, device);
            continue;
        };
        let mut samples = Samples::default();
        add_entrant(&mut samples, subject, setup, entrant);
        let entry = file.device(&device.name);
        entry.measured = Measured::of(&samples).map(Arc::new);
        entry.rules.splice(..0, refusals(subject, knowledge, device));
        entry.scale = Some(1.0);
        set_cuts(&mut file, setup, device, knowledge.cuts, cut_factor, has_launches);
    }
    let unscaled = subject.splitter_for(lab, file.load()?)?;
    let mut host_scale = 1.0;
    for entrant in entrants {
        let device = &entrant.device;
        let (Some(whole), Some(knowledge)) = (entrant.sound(), &entrant.knowledge) else { continue };
        let Some(terms) = Terms::of_whole_model(unscaled.priced.problem(), device.id) else { continue };
        let own_time = (whole.time() - host_scale * terms.on_host).max(whole.time() / 10.0);
        // The whole model pays for a launch and for its inputs and outputs as if those were cuts. On a small model that
        // can come to more than all of its time, since a real cut also costs what it does to the caches.
        let room = own_time - LEAST_COMPUTE_SHARE * knowledge.compute_time().unwrap_or(own_time).min(own_time);
        let mut cuts = terms.cuts;
        if cuts > room && !device.is_host {
            let share = (room / cuts).max(LEAST_CUT_SHARE);
            set_cuts(&mut file, setup, device, knowledge.cuts, share * cut_factor, has_launches);
            cuts = room;
        }
        let scale = (own_time - cuts).max(own_time / 10.0) / terms.on_device;
        file.device(&device.name).scale = Some(scale);
        if device.is_host {
            host_scale = scale;
        }
    }
    let mut cost_model = file.load()?;
    cost_model.name = "the measured cost model".into();
    cost_model.is_estimate = false;
    Ok(Costs { splitter: subject.splitter_for(lab, cost_model)?, file })
}

pub fn turn_off(file: &mut Calibrated, device: &Device) {
    file.device(&device.name).fields.insert("max_subgraphs".into(), 0.into());
}

/// Adds the samples of a device's ops, whose times add up to that of the whole model there.
pub fn add_entrant(samples: &mut Samples, subject: &Subject, setup: &Setup, entrant: &Entrant) {
    let Some(knowledge) = &entrant.knowledge else { return };
    for (size, priced) in subject.sizes.iter().enumerate() {
        let graph = Graph::of(priced);
        let mut times = knowledge.times[size].clone();
        for op in knowledge.lacking() {
            times.set(op, None);
        }
        if let Some(whole) = entrant.sound() {
            let timed: Vec<OpIndex> = priced.problem().ops().filter(|&op| times.get(op).is_some()).collect();
            times.rescale(&graph, &timed, whole.time_at(size));
        }
        add_samples(samples, &graph, setup.model.kind(entrant.device.id), &times);
    }
}

/// All that a cut costs goes to the device that is not the host, since there is one piece of the host for each of its
/// own.
pub fn set_cuts(
    file: &mut Calibrated,
    setup: &Setup,
    device: &Device,
    cuts: Option<Cuts>,
    factor: f64,
    has_launches: bool,
) {
    file.device(&device.name).launch = Some(0.0);
    if device.is_host {
        return;
    }
    let host = &setup.devices[0];
    let mut link =
        Link { power: setup.model.machine.link(host.id, device.id).and_then(|link| link.power), ..GUESSED_LINK };
    if let Some(cuts) = cuts {
        link.latency = if has_launches { 0.0 } else { cuts.fixed_time / cuts.tensors };
        link.bandwidth = cuts.bytes / cuts.moving_time;
        if has_launches {
            file.device(&device.name).launch = Some(factor * cuts.fixed_time / cuts.pieces);
        }
    }
    link.latency *= factor;
    link.bandwidth /= factor;
    connect(file, &host.name, &device.name, link);
}

/// How the time divides if a device has all that it can run.
struct Terms {
    on_device: f64,
    on_host: f64,
    /// Launches, transfers and conversions.
    cuts: f64,
}

impl Terms {
    /// `None` if that is nothing.
    fn of_whole_model(problem: &Problem, device: DeviceId) -> Option<Self> {
        let preferred = |op: OpIndex| {
            let on = |wanted: DeviceId| problem.choices[op].iter().find(|choice| choice.device == wanted);
            on(device).or(on(problem.machine.host)).or(problem.choices[op].first()).copied()
        };
        let placement = Placement::grouped(problem, problem.ops().map(preferred).collect::<Option<Choices>>()?);
        let launches = placement.subgraphs.ids().map(|id| placement.launch_cost(problem, id)).sum();
        let mut terms = Self { on_device: 0.0, on_host: 0.0, cuts: launches };
        for (choice, time) in placement.choices.iter().zip(&problem.op_times(&placement.choices)) {
            if choice.device == device {
                terms.on_device += time;
            } else {
                terms.on_host += time;
            }
        }
        problem.steps(&placement.choices, |_, _, time| terms.cuts += if time.is_finite() { time } else { 0.0 });
        (terms.on_device > 0.0).then_some(terms)
    }
}

/// Rules that keep a device from the ops that it lacks. Where it takes others of the same kind and type, they go by
/// size.
pub fn refusals(subject: &Subject, knowledge: &Knowledge, device: &Device) -> Vec<Value> {
    let lacking: BTreeSet<OpIndex> = knowledge.lacking().collect();
    // By kind and type: whether it takes any, and the conditions for those that it lacks.
    let mut groups = BTreeMap::<(String, Option<String>), (bool, BTreeSet<String>)>::new();
    for priced in subject.sizes.iter().filter(|_| !lacking.is_empty()) {
        for (index, &op) in priced.annotation.ops.entries() {
            let is_weight = priced.annotation.weight_flags(&priced.program, op);
            let facts = facts_of(&priced.program, op, modes(&priced.program, op)[0], &is_weight);
            let of_type = facts.input_type().map(|name| format!("in.type == '{name}'"));
            let (takes_any, sizes) = groups.entry((facts.op.written_kind().to_string(), of_type)).or_default();
            if lacking.contains(&index) {
                sizes.insert(facts.work.map_or("not static".into(), work_condition));
            } else {
                *takes_any = true;
            }
        }
    }
    let mut rules = Vec::new();
    for ((kind, of_type), (takes_any, sizes)) in groups.into_iter().filter(|(_, (_, sizes))| !sizes.is_empty()) {
        let sizes: Vec<Option<String>> = if takes_any { sizes.into_iter().map(Some).collect() } else { vec![None] };
        for size in sizes {
            let conditions: Vec<String> = size.into_iter().chain(of_type.clone()).collect();
            let mut rule = json!({"match": kind});
            if !conditions.is_empty() {
                rule["when"] = conditions.join(" and ").into();
            }
            rule["supported"] = false.into();
            rule["why"] = format!("`{}` did not take it", device.backend).into();
            rules.push(rule);
        }
    }
    rules
}
