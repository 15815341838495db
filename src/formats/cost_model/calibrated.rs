//! Writes what was measured as a cost model that extends another.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use opplace_graph::ops::Work;
use opplace_graph::source::{Error, SourceFile, Text};
use opplace_solver::problem::Link;
use serde_json::{Map, Value, json};

use super::write::present;
use super::{BUILT_INS, read};
use crate::cost::fit::{Fit, Group, KernelFit, Measured, Pair, Sample};
use crate::cost::{CostModel, Format};
use crate::formats::document::{Document, Syntax, Writer};

/// The comment that opens such a file starts with this, and goes on with the command.
pub const WRITTEN_BY: &str = "Written by `opplace ";
const ORDER: &str = "Of a device's rules, the first that suits an op is the one that holds.";

/// What measuring changes in the cost model that it started from.
#[derive(Clone)]
pub struct Calibrated {
    /// The command that writes it.
    pub command: &'static str,
    /// A built-in's name, a path from the working folder, or the cost model itself.
    pub base: Option<Value>,
    pub description: String,
    pub parameters: Map<String, Value>,
    pub devices: Vec<CalibratedDevice>,
    pub links: Vec<CalibratedLink>,
}

/// From one kind of device to another.
#[derive(Clone)]
pub struct CalibratedLink {
    pub from: Text,
    pub to: Text,
    pub link: Link,
}

#[derive(Clone, Default)]
pub struct CalibratedDevice {
    pub kind: Text,
    /// Keys that are written as they are. They overrule what was measured.
    pub fields: Map<String, Value>,
    /// The entries of its `ops`.
    pub rules: Vec<Value>,
    pub measured: Option<Arc<Measured>>,
    pub scale: Option<f64>,
    pub launch: Option<f64>,
}

/// A number to four significant digits, which is all that a measurement is worth.
fn rounded(number: f64) -> f64 {
    format!("{number:.3e}").parse().unwrap_or(number)
}

fn time(microseconds: f64) -> String {
    format!("{} us", rounded(microseconds))
}

/// The rate at which something goes that takes so long for each `unit`, unless it takes no time.
fn rate(microseconds_each: f64, unit: &str) -> Option<String> {
    (microseconds_each > 0.0).then(|| format!("{} G{unit}/s", rounded(1e-3 / microseconds_each)))
}

/// The condition that only ops or kernels with this much work meet.
pub fn work_condition(work: Work) -> String {
    format!("flops == {} FLOP and bytes == {} B", work.flops, work.bytes)
}

fn op_rule(Sample { kind, inference_type, work, time: measured, .. }: &Sample) -> Value {
    let when = format!("{} and inference_type == {inference_type}", work_condition(*work));
    json!({"match": kind.as_str(), "when": when, "cost": time(*measured)})
}

/// `rates` has the time for each flop, and for each byte.
pub fn cost_formula(overhead: f64, rates: Pair) -> String {
    let mut terms = Vec::from_iter((overhead > 0.0).then(|| time(overhead)));
    terms.extend(rate(rates.first, "FLOP").map(|rate| format!("flops / {rate}")));
    terms.extend(rate(rates.second, "B").map(|rate| format!("bytes / {rate}")));
    if terms.is_empty() { time(0.0) } else { terms.join(" + ") }
}

fn fit_rule(fit: &Fit) -> Value {
    let mut conditions = Vec::new();
    let matcher = match &fit.group {
        Group::Case(case) => {
            let needs_brackets = case.when.contains(" or ") && !case.when.ends_with(')');
            conditions.push(if needs_brackets { format!("({})", case.when) } else { case.when.to_owned() });
            case.matcher.to_owned()
        }
        Group::Kind(kind) => kind.to_string(),
        Group::Class(class) => format!("class:{}", class.name()),
        Group::All => "*".into(),
    };
    conditions.retain(|condition| condition != "true");
    if let Some(dialect) = &fit.dialect
        && !matcher.contains('.')
        && !conditions.iter().any(|condition| condition.starts_with("dialect"))
    {
        conditions.insert(0, format!("dialect == '{dialect}'"));
    }
    conditions.extend(fit.inference_type.map(|each| format!("inference_type == {each}")));
    let when = (!conditions.is_empty()).then(|| conditions.join(" and ").into());
    let cost = cost_formula(fit.overhead, Pair::new(fit.per_flop, fit.per_byte));
    present([("match", Some(matcher.into())), ("when", when), ("cost", Some(cost.into()))]).into()
}

fn fusion_entries(fit: &KernelFit) -> Vec<Value> {
    let ops: Vec<String> = fit.kinds.iter().map(|kind| kind.to_string()).collect();
    let of_size =
        |&(work, measured): &(Work, f64)| json!({"ops": ops, "when": work_condition(work), "cost": time(measured)});
    let mut entries: Vec<Value> = fit.sizes.iter().map(of_size).collect();
    let cost = fit.rates.map(|rates| cost_formula(0.0, rates).into());
    entries.push(present([("ops", Some(ops.into())), ("cost", cost)]).into());
    entries
}

impl CalibratedDevice {
    fn write(&self, writer: &mut Writer) {
        let mut fields = present([
            ("scale", self.scale.map(|scale| rounded(scale).into())),
            ("launch", self.launch.map(|launch| time(launch).into())),
        ]);
        fields.retain(|key, _| !self.fields.contains_key(key));
        for (key, value) in self.fields.iter().chain(&fields) {
            writer.field(key, value);
        }
        if !self.rules.is_empty() {
            writer.list("ops", self.rules.iter().cloned());
        }
        let Some(Measured { ops, fits, kernels }) = self.measured.as_deref() else { return };
        if !kernels.is_empty() && !self.fields.contains_key("fuses") {
            writer.list("fuses", kernels.iter().flat_map(fusion_entries));
        }
        if !self.fields.contains_key("measured") {
            writer.list("measured", ops.iter().map(op_rule).chain(fits.iter().map(fit_rule)));
        }
    }
}

fn link_entry(CalibratedLink { from, to, link }: &CalibratedLink) -> Value {
    present([
        ("from", Some(from.as_str().into())),
        ("to", Some(to.as_str().into())),
        ("latency", Some(time(link.latency).into())),
        ("bandwidth", rate(link.bandwidth.recip(), "B").map(Value::from)),
        ("power", link.power.map(Value::from)),
        ("concurrent", link.is_concurrent.then_some(true.into())),
    ])
    .into()
}

impl Calibrated {
    /// `folder` is where the text will be saved, since `extends` is relative to that.
    pub fn text(&self, folder: &Path, syntax: Syntax) -> String {
        let mut writer = Writer::new(syntax, &format!("{WRITTEN_BY}{}`. {ORDER}", self.command));
        // Only the rules for single ops depend on how work is counted.
        if self.devices.iter().any(|device| device.measured.is_some()) {
            writer.field("format", &(Format::Current as i64).into());
        }
        if let Some(base) = &self.base {
            writer.field("extends", &base_from(base, folder));
        }
        writer.field("description", &self.description.as_str().into());
        if !self.parameters.is_empty() {
            writer.field("parameters", &self.parameters.clone().into());
        }
        writer.mapping("devices", |writer| {
            for device in &self.devices {
                writer.mapping(&device.kind, |writer| device.write(writer));
            }
        });
        if !self.links.is_empty() {
            writer.list("links", self.links.iter().map(link_entry));
        }
        writer.finish()
    }

    /// Adds the device if it is new.
    pub fn device(&mut self, kind: &str) -> &mut CalibratedDevice {
        let devices = &mut self.devices;
        let position =
            devices.iter().position(|device| device.kind.eq_ignore_ascii_case(kind)).unwrap_or(devices.len());
        if position == devices.len() {
            devices.push(CalibratedDevice { kind: kind.into(), ..Default::default() });
        }
        &mut devices[position]
    }

    /// The cost model as it will be read.
    pub fn load(&self) -> Result<CostModel, Error> {
        let file = SourceFile::new("the calibrated cost model", self.text(Path::new(""), Syntax::Json));
        read(Document::parse(&file, Syntax::Json)?.root(), Path::new(""), &[])
    }
}

/// A base as a file in `folder` must give it.
fn base_from(base: &Value, folder: &Path) -> Value {
    let Some(name) = base.as_str() else {
        let mut base = base.clone();
        if let Some(inner) = base.get_mut("extends") {
            *inner = base_from(inner, folder);
        }
        return base;
    };
    if BUILT_INS.iter().any(|(known, _)| known.eq_ignore_ascii_case(name)) {
        return base.clone();
    }
    let (Ok(path), Some(folder)) = (Path::new(name).canonicalize(), resolved(folder)) else { return base.clone() };
    let mut ancestors = folder.ancestors().enumerate();
    let (up, rest) =
        ancestors.find_map(|(up, common)| Some((up, path.strip_prefix(common).ok()?))).unwrap_or((0, &path));
    format!("{}{}", "../".repeat(up), rest.display()).into()
}

/// A folder's path without links, though it may not have been made yet.
fn resolved(folder: &Path) -> Option<PathBuf> {
    let folder = std::path::absolute(Path::new(".").join(folder)).ok()?;
    folder.ancestors().find_map(|there| Some(there.canonicalize().ok()?.join(folder.strip_prefix(there).ok()?)))
}
