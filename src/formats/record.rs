//! What a placed program records about its making, as attributes of its module. With the cost model, that is all
//! that the verifier needs.

use opplace_graph::ir::{Attribute, Module, Scalar};
use opplace_graph::source::{Fallible, Pattern, Text};

use crate::cost::{Colocation, Constraints, Named, PinRule};
use crate::goal::{Objective, StatedGoal};

const FORMAT: i64 = 1;
const PREFIX: &str = "opplace.";

#[derive(Clone, Default)]
pub struct Record {
    pub goal: StatedGoal,
    pub host: Option<Text>,
    pub cost: Option<f64>,
    pub constraints: Constraints,
    /// Each `--set`, as its path and value.
    pub settings: Vec<[String; 2]>,
    /// Each assumption, as its kind, name and value. Their effects are already in the program.
    pub assumptions: Vec<[String; 3]>,
}

fn table<R: IntoIterator<Item: AsRef<str>>>(rows: impl IntoIterator<Item = R>) -> Option<Attribute> {
    let row = |row: R| Attribute::array(row.into_iter().map(|cell| Attribute::string(cell.as_ref())));
    Some(Attribute::array(rows.into_iter().map(row))).filter(|table| !table.items().is_empty())
}

impl Record {
    pub fn write(&self, module: &mut Module) {
        let Constraints { pins, colocations } = &self.constraints;
        let entries = [
            ("format", Some(Attribute::Integer(FORMAT, Scalar::I64))),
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
            ("set", table(&self.settings)),
            ("assume", table(&self.assumptions)),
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
        if get("format").is_some_and(|format| format.as_integer() != Some(FORMAT)) {
            return Err(span.error(format!("this version of opplace reads placed programs of format {FORMAT}")));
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
        fn sized<const N: usize>(rows: Vec<Vec<String>>) -> Option<Vec<[String; N]>> {
            rows.into_iter().map(|row| row.try_into().ok()).collect()
        }
        let named = |name: &String| Named { pattern: Pattern::new(name), span: span.clone() };
        let pin = |[ops, device]: [String; 2]| PinRule { ops: named(&ops), device, device_span: span.clone() };
        let colocation =
            |members: Vec<String>| Colocation { members: members.iter().map(named).collect(), span: span.clone() };
        let objective = get("objective").and_then(Attribute::as_text).map(|name| Objective::parse(name));
        let number = |key| get(key).map(|value| value.as_number().ok_or_else(|| malformed(key))).transpose();
        Ok(Self {
            goal: StatedGoal {
                objective: objective.transpose().map_err(|error| error.at(span.clone()))?.unwrap_or_default(),
                contiguous: get("contiguous").is_some(),
                max_latency: number("max_latency")?,
                is_workload: get("workload").is_some(),
            },
            host: get("host").and_then(Attribute::as_text).cloned(),
            cost: number("cost")?,
            constraints: Constraints {
                pins: sized(rows("pin")?).ok_or_else(|| malformed("pin"))?.into_iter().map(pin).collect(),
                colocations: rows("colocate")?.into_iter().map(colocation).collect(),
            },
            settings: sized(rows("set")?).ok_or_else(|| malformed("set"))?,
            assumptions: sized(rows("assume")?).ok_or_else(|| malformed("assume"))?,
        })
    }
}
