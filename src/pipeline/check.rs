//! Verifies a placed program that was read from a file.

use std::path::Path;

use opplace_graph::mlir;
use opplace_graph::source::{Error, SourceFile};

use super::load::{Request, parse_settings};
use super::prepare::prepare;
use crate::device::DEFAULT_HOST;
use crate::formats::cost_model;
use crate::formats::record::Record;
use crate::verify::{Finding, Fingerprint, Terms, recorded_rewrites, verify};

/// `settings` are laid over those that the program records. `original` is the input that was placed.
pub fn check(
    path: &Path,
    cost_model: Option<&str>,
    settings: &[[String; 2]],
    original: Option<&Path>,
) -> Result<Vec<Finding>, Error> {
    let module = mlir::parse(&SourceFile::read(path)?)?;
    module.check_flat()?;
    if module.functions().next().is_none() {
        return Err(module.source.error("the file holds no function to verify").into());
    }
    let mut record = Record::read(&module)?;
    record.settings.extend_from_slice(settings);
    let model = cost_model.map(|name| cost_model::load(name, &parse_settings(&record.settings)?)).transpose()?;
    model.iter().try_for_each(|model| super::goal::check(&record.goal, &module, model))?;
    let original = original.map(|input| {
        let cost_model = cost_model.map(str::to_owned);
        let request = Request {
            input: input.into(),
            cost_model,
            settings: record.settings.clone(),
            assumptions: record.assumptions.clone(),
            ..Request::default()
        };
        let mut loaded = request.load()?;
        prepare(&mut loaded.module, &loaded.assumptions, &loaded.hints)?;
        Ok::<_, Error>((Fingerprint::of(&loaded.module, &recorded_rewrites(&module)), loaded.module))
    });
    let original = original.transpose()?;
    let host = model.as_ref().map(|model| &model.machine.devices[model.machine.host].name).or(record.host.as_ref());
    let terms = Terms {
        model: model.as_ref(),
        host: host.map_or(DEFAULT_HOST, |host| host),
        goal: record.goal.goal(),
        constraints: &record.constraints,
        cost: record.cost,
        original: original.as_ref().map(|(fingerprint, module)| (fingerprint, module)),
    };
    Ok(verify(&module, &terms))
}
