//! What a placed program records about its making, as attributes of its module. With the cost model, that is all
//! that the verifier needs.

use opplace_graph::ir::{Attribute, Module, Scalar};
use opplace_graph::source::{Fallible, Pattern, Text};
use opplace_solver::problem::Runtime;

use crate::cost::{Colocation, Constraints, Format, Named, PinRule, Port, Resident};
use crate::goal::{Objective, StatedGoal};
use crate::keyword::keyword;
use crate::settings::{Assumption, Override};

const PREFIX: &str = "opplace.";

#[derive(Clone, Default)]
pub struct Record {
    pub format: Format,
    pub goal: StatedGoal,
    pub host: Option<Text>,
    pub cost: Option<f64>,
    pub constraints: Constraints,
    pub residents: Vec<Resident>,
    /// What the cost model was changed by.
    pub overrides: Vec<Override>,
    /// Their effects are already in the program.
    pub assumptions: Vec<Assumption>,
    /// For a language model, whose rules its layout keeps.
    pub runtime: Option<Runtime>,
    /// For a language model, the request and its setup, as keys and values. Their effects are in the program too.
    pub request: Vec<[String; 2]>,
}

const RUNTIMES: [(&str, Runtime); 2] = [("llama.cpp", Runtime::LlamaCpp), ("accelerate", Runtime::Accelerate)];

fn table<R: IntoIterator<Item: AsRef<str>>>(rows: impl IntoIterator<Item = R>) -> Option<Attribute> {
    let row = |row: R| Attribute::array(row.into_iter().map(|cell| Attribute::string(cell.as_ref())));
    Some(Attribute::array(rows.into_iter().map(row))).filter(|table| !table.items().is_empty())
}

fn resident_row(Resident { port, name, device }: &Resident) -> [String; 5] {
    let side = if port.is_output { "output" } else { "input" };
    [name.to_string(), device.to_string(), port.function.to_string(), side.into(), port.position.to_string()]
}

fn resident_in(row: &[String]) -> Option<Resident> {
    let [name, device, function, side, position] = row else { return None };
    let is_output = ["input", "output"].iter().position(|known| known == side)? == 1;
    let port = Port { function: function.into(), is_output, position: position.parse().ok()? };
    Some(Resident { port, name: name.into(), device: device.into() })
}

impl Record {
    pub fn write(&self, module: &mut Module) {
        let Constraints { pins, colocations } = &self.constraints;
        let entries = [
            ("format", Some(Attribute::Integer(self.format as i64, Scalar::I64))),
            ("objective", Some(Attribute::string(self.goal.objective.name()))),
            ("contiguous", self.goal.contiguous.then_some(Attribute::Unit)),
            ("max_latency", self.goal.max_latency.map(Attribute::f64)),
            ("workload", self.goal.is_workload.then_some(Attribute::Unit)),
            ("host", self.host.clone().map(Attribute::String)),
            ("cost", self.cost.map(Attribute::f64)),
            ("pin", table(pins.iter().map(|pin| [pin.ops.pattern.text(), &pin.device]))),
            (
                "colocate",
                table(colocations.iter().map(|group| group.members.iter().map(|member| member.pattern.text()))),
            ),
            ("residents", table(self.residents.iter().map(resident_row))),
            ("set", table(self.overrides.iter().map(|change| [&change.path, &change.value]))),
            ("assume", table(self.assumptions.iter().map(Assumption::to_row))),
            (
                "runtime",
                RUNTIMES
                    .into_iter()
                    .find(|&(_, each)| Some(each) == self.runtime)
                    .map(|(name, _)| Attribute::string(name)),
            ),
            ("request", table(&self.request)),
        ];
        let root = module.root;
        module[root].attributes.retain(|key| !key.starts_with(PREFIX));
        module[root]
            .attributes
            .extend(entries.into_iter().filter_map(|(key, value)| Some((arcstr::format!("{PREFIX}{key}"), value?))));
    }

    /// A program that others wrote has an empty record.
    pub fn read(module: &Module) -> Fallible<Self> {
        let span = module.span(module.root);
        let get = |key: &str| module[module.root].get(&format!("{PREFIX}{key}"));
        let malformed = |key: &str| span.error(format!("the module's `{PREFIX}{key}` is malformed"));
        let format = match get("format") {
            Some(number) => number.as_integer().and_then(Format::numbered).ok_or_else(|| {
                let newest = Format::Current as i64;
                span.error(format!("this version of opplace reads placed programs of formats 1 to {newest}"))
            })?,
            None => Format::Current,
        };
        if format == Format::One && get("residents").is_some() {
            return Err(span.error(format!("a placed program of format 1 has no `{PREFIX}residents`")));
        }
        let rows = |key: &str| -> Fallible<Vec<Vec<String>>> {
            let cells = |row: &Attribute| row.items().iter().map(|cell| Some(cell.as_text()?.to_string())).collect();
            get(key)
                .map_or(&[][..], Attribute::items)
                .iter()
                .map(cells)
                .collect::<Option<_>>()
                .ok_or_else(|| malformed(key))
        };
        let named = |name: &String| Named { pattern: Pattern::new(name), span: span.clone() };
        let pin = |row: Vec<String>| match &row[..] {
            [ops, device] => Ok(PinRule { ops: named(ops), device: device.clone(), device_span: span.clone() }),
            _ => Err(malformed("pin")),
        };
        let change = |row: Vec<String>| match &row[..] {
            [path, value] => Ok(Override::new(path, value)),
            _ => Err(malformed("set")),
        };
        let assumption = |row: Vec<String>| Assumption::from_row(&row).ok_or_else(|| malformed("assume"));
        let colocation =
            |members: Vec<String>| Colocation { members: members.iter().map(named).collect(), span: span.clone() };
        let objective = get("objective").and_then(Attribute::as_text).map(|name| keyword::<Objective>(name));
        let number = |key| get(key).map(|value| value.as_number().ok_or_else(|| malformed(key))).transpose();
        let resident = |row: Vec<String>| resident_in(&row).ok_or_else(|| malformed("residents"));
        let runtime = |name: &Attribute| {
            let found = RUNTIMES.into_iter().find(|(known, _)| name.as_text().is_some_and(|name| name == known));
            found.map(|(_, runtime)| runtime).ok_or_else(|| malformed("runtime"))
        };
        let pair = |row: Vec<String>| <[String; 2]>::try_from(row).map_err(|_| malformed("request"));
        Ok(Self {
            format,
            runtime: get("runtime").map(runtime).transpose()?,
            request: rows("request")?.into_iter().map(pair).collect::<Fallible<_>>()?,
            residents: rows("residents")?.into_iter().map(resident).collect::<Fallible<_>>()?,
            goal: StatedGoal {
                objective: objective.transpose().map_err(|error| error.at(span.clone()))?.unwrap_or_default(),
                contiguous: get("contiguous").is_some(),
                max_latency: number("max_latency")?,
                is_workload: get("workload").is_some(),
            },
            host: get("host").and_then(Attribute::as_text).cloned(),
            cost: number("cost")?,
            constraints: Constraints {
                pins: rows("pin")?.into_iter().map(pin).collect::<Fallible<_>>()?,
                colocations: rows("colocate")?.into_iter().map(colocation).collect(),
            },
            overrides: rows("set")?.into_iter().map(change).collect::<Fallible<_>>()?,
            assumptions: rows("assume")?.into_iter().map(assumption).collect::<Fallible<_>>()?,
        })
    }
}
