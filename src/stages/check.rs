//! Verifies a placed program that comes as text.

use foldhash::HashMap;
use opplace_graph::ir::{Attribute, Module, OpId, keys};
use opplace_graph::mlir;
use opplace_graph::ops::DEFAULT_TRIPS;
use opplace_graph::source::{Diagnostic, Error, setting, setting_to};

use super::Model;
use super::price::check_goal;
use crate::cost::{Constraints, CostModel, Format, copy_opsets};
use crate::device::DEFAULT_HOST;
use crate::formats::record::Record;
use crate::formats::{cost_model, workload};
use crate::input::Input;
use crate::settings::{Costs, Override, Pricing, Request};
use crate::verify::{Finding, Fingerprint, Rule, Terms, recorded_rewrites, verify};

const FORMAT_1: &str = "it is of format 1, in which activations and state take no memory and transfers do not queue";

/// What [`verify`](crate::verify()) checks a program against, besides the rules that need nothing else.
#[derive(Clone, Debug, Default)]
pub struct Checks {
    /// With one, support, limits and costs are checked too.
    pub cost_model: Option<Costs>,
    /// Changes to the cost model, which should be those that it was placed with.
    pub set: Vec<Override>,
    /// The input that was placed. With it, the program must compute the same and keep that input's constraints. It is
    /// read as it was for placing, so one that has no cost model of its own needs `cost_model`.
    pub original: Option<Input>,
}

/// What verifying a program has come to.
pub struct Checked {
    pub findings: Vec<Finding>,
    /// What there is to say of its format, and of changes to the cost model that it records and the checks lack.
    pub remark: Option<String>,
}

/// The input that was placed, as it was before outlining.
struct Original {
    program: Module,
    fingerprint: Fingerprint,
    constraints: Constraints,
}

pub fn check(placed: &Input, checks: &Checks) -> Result<Checked, Error> {
    if checks.cost_model.is_none() && !checks.set.is_empty() {
        let error = Diagnostic::new(format!("`{}` needs a cost model to change", setting("set")));
        return Err(error.help(format!("pass one with `{}`", setting("cost_model"))).into());
    }
    let mut program = mlir::parse(&placed.read_text()?)?;
    program.check_flat()?;
    if program.functions().next().is_none() {
        return Err(program.source.error("the file holds no function to verify").into());
    }
    let record = Record::read(&program)?;
    let needed = workload::Machine::overrides_for(record.goal.goal());
    let recorded_set = [&record.overrides[..], &checks.set].concat();
    let original = checks.original.as_ref().map(|input| {
        // The original's ops may name devices that only the recorded changes add. It is not priced, so they are
        // harmless.
        let pricing = Pricing {
            cost_model: checks.cost_model.clone(),
            set: recorded_set.clone(),
            assume: record.assumptions.clone(),
            request: Request::from_rows(&record.request, record.runtime),
            ..Pricing::default()
        };
        read_original(input, &pricing, &program, &record)
    });
    let original = original.transpose()?;
    if let Some(original) = &original
        && record.format != Format::One
    {
        // What a device supports depends on these, so the program does not get to say.
        copy_opsets(&original.program, &mut program);
    }
    let Some(costs) = &checks.cost_model else {
        return Ok(Checked { findings: findings(&program, &record, None, original.as_ref()), remark: None });
    };
    let findings_under = |set: &[Override]| -> Result<Vec<Finding>, Error> {
        let cost_model = cost_model::load_as(costs, set, record.format)?;
        check_goal(record.goal, &program, &cost_model)?;
        Ok(findings(&program, &record, Some(&cost_model), original.as_ref()))
    };

    let given_set = [&needed[..], &checks.set].concat();
    let lacking = record.overrides.iter().filter(|change| !given_set.contains(change));
    let lacking: Vec<String> =
        lacking.map(|change| setting_to("set", format!("{}={}", change.path, change.value))).collect();
    let lacking = lacking.join("` and `");
    if record.format == Format::One && !lacking.is_empty() {
        // Such a program was promised that it records all that its costs rest on. Still it cannot lift a limit.
        let mut findings = findings_under(&recorded_set)?;
        if findings.is_empty() {
            let cost_model = cost_model::load_as(costs, &given_set, record.format)?;
            findings = self::findings(&program, &record, Some(&cost_model), None);
            findings.retain(|finding| [Rule::Support, Rule::Constraints].contains(&finding.rule));
        }
        let remark = format!(
            "{FORMAT_1}; its costs are checked under `{lacking}`, which it records, but its limits only under what was given"
        );
        return Ok(Checked { findings, remark: Some(remark) });
    }
    let findings = findings_under(&given_set)?;
    if record.format == Format::One {
        return Ok(Checked { findings, remark: Some(FORMAT_1.into()) });
    }
    let remark = format!("it was placed with `{lacking}`, which applies only if it is given here too");
    Ok(Checked { remark: Some(remark).filter(|_| !lacking.is_empty() && !findings.is_empty()), findings })
}

fn read_original(input: &Input, pricing: &Pricing, placed: &Module, record: &Record) -> Result<Original, Error> {
    let format = record.format;
    let mut draft = Model::read(input, Some(pricing))?.into_draft_as(pricing, format)?;
    let placed_ops = placed.nested_ops(placed.root);
    // Shapes that could not be inferred when the program was placed may be by now.
    let is_open = |&&op: &&OpId| placed.result_types(op).any(|ty| ty.is_tensor() && ty.static_shape().is_none());
    draft.hints.left_open =
        placed_ops.iter().filter(is_open).filter_map(|&op| placed[op].location.name.clone()).collect();
    let constraints = draft.record.constraints.clone();
    let mut program =
        if draft.language.is_some() { draft.price()?.program_of_setup(record) } else { draft.into_prepared()? };
    if format == Format::One {
        settle_as_in_format_1(&mut program, placed);
    }
    Ok(Original { fingerprint: Fingerprint::of(&program, &recorded_rewrites(placed)), program, constraints })
}

/// Takes out of an original what format 1 did not work out: refinements of work, and the runs of bodies where the
/// placed program has only the default.
fn settle_as_in_format_1(original: &mut Module, placed: &Module) {
    let mut defaults = HashMap::default();
    for op in placed.nested_ops(placed.root) {
        let op = &placed[op];
        if op.number(&keys::TRIPS) == Some(DEFAULT_TRIPS) {
            defaults.insert(op.name(), (keys::TRIPS, Attribute::f64(DEFAULT_TRIPS)));
        } else if let Some(probabilities) = op.get(&keys::PROBABILITIES)
            && probabilities.items().array_windows().all(|[a, b]| a == b)
        {
            defaults.insert(op.name(), (keys::PROBABILITIES, probabilities.clone()));
        }
    }
    for op in original.nested_ops(original.root) {
        let op = &mut original[op];
        op.attributes.retain(|key| !keys::is_refinement(key));
        if let Some((key, default)) = defaults.get(op.name()) {
            op.set(key.clone(), default.clone());
        }
    }
}

fn findings(program: &Module, record: &Record, model: Option<&CostModel>, original: Option<&Original>) -> Vec<Finding> {
    let host = match (model, &record.host) {
        (Some(model), _) => model.machine.devices[model.machine.host].name.as_str(),
        (None, Some(recorded)) => recorded.as_str(),
        (None, None) => DEFAULT_HOST,
    };
    let mut constraints = record.constraints.clone();
    if let Some(original) = original {
        constraints.include(&original.constraints);
    }
    let terms = Terms {
        model,
        host,
        goal: record.goal.goal(),
        is_workload: record.goal.is_workload,
        runtime: record.runtime,
        constraints: &constraints,
        residents: &record.residents,
        cost: record.cost,
        original: original.map(|original| (&original.fingerprint, &original.program)),
    };
    verify(program, &terms)
}
