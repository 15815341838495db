//! A loaded program, prepared and priced.

use foldhash::HashSet;
use opplace_graph::ir::{Attribute, Module, ValueId, keys};
use opplace_graph::source::{Diagnostic, Error};

use super::prepare::{self, Prepared};
use super::{Loaded, Request, given, goal, timed, wishes};
use crate::cost::{Annotation, CostModel, DeviceKind, annotate, modes};
use crate::device::assignments;
use crate::formats::record::Record;
use crate::outline::{Wishes, assume_devices};

/// A program with the costs of its ops worked out.
#[derive(Clone)]
pub struct Annotated {
    pub module: Module,
    pub model: CostModel,
    pub record: Record,
    pub annotation: Annotation,
    /// Whether the input came with a placement.
    pub has_given: bool,
    /// The values whose shape rests on an assumption about the data.
    pub data_dependent: HashSet<ValueId>,
    /// What was assumed for want of being told.
    pub notes: Vec<String>,
    /// One for each pin that gave way.
    pub warnings: Vec<Diagnostic>,
    pub(super) wishes: Wishes,
    /// The record's pins from here on may give way.
    pub(super) first_soft_pin: usize,
    pub seconds: Vec<(&'static str, f64)>,
}

impl Annotated {
    pub fn load(request: &Request) -> Result<Self, Error> {
        let mut seconds = Vec::new();
        let loaded = timed(&mut seconds, "load", || request.load())?;
        let mut annotated = Self::new(loaded)?;
        annotated.seconds.splice(..0, seconds);
        Ok(annotated)
    }

    pub fn new(loaded: Loaded) -> Result<Self, Error> {
        let Loaded { mut module, hints, model, mut record, assumptions, pin_given, soft_placement, .. } = loaded;
        goal::check(&record.goal, &module, &model)?;
        let mut seconds = Vec::new();
        let (Prepared { settled, marks, mut wishes, has_clusters }, mut annotation) =
            timed(&mut seconds, "annotate", || {
                let prepared = prepare::prepare(&mut module, &assumptions, &hints)?;
                Ok::<_, Error>((prepared, annotate(&module, &model, &record.constraints)?))
            })?;
        let mut notes = settled.notes;
        record.assumptions.extend(settled.observed.into_iter().map(|[name, shape]| ["shape".into(), name, shape]));
        let mut has_given = !marks.is_empty() && annotation.ops.iter().any(|op| marks.contains_key(op));
        let known_pins = record.constraints.pins.len();
        if pin_given && !has_given {
            return Err(module.source.error("no op has a `tac.device` for `--pin-given` to keep").into());
        } else if pin_given {
            record.constraints.pins.extend(given::pins(&module, &model, &annotation, &marks));
        }

        if has_clusters {
            assume_devices(&mut module, &model.machine);
            assignments(&module)?;
        }
        let has_wishes = has_clusters || !wishes.devices.is_empty() || !wishes.markers.is_empty();
        let pins = has_wishes
            .then(|| wishes::pins(&module, &model, &annotation, &mut wishes, soft_placement))
            .transpose()?
            .unwrap_or_default();
        record.constraints.pins.extend(pins.firm);
        let first_soft_pin = record.constraints.pins.len();
        record.constraints.pins.extend(pins.soft);
        if record.constraints.pins.len() > known_pins {
            annotation = annotate(&module, &model, &record.constraints)?;
        }
        notes.extend(goal::apply(record.goal, &module, &mut annotation));
        match has_given.then(|| given::choices(&module, &model, &annotation, &marks)).transpose() {
            Ok(None) if has_clusters => {
                has_given = true;
                annotation.problem.given = pins.by_rule;
                notes.push("\"as given\" is TensorFlow's rule: all of a cluster that a TPU supports runs there".into());
            }
            Ok(choices) => annotation.problem.given = choices,
            Err(cause) => notes.push(format!("the placement in the input cannot be priced: {}", cause.message())),
        }
        Ok(Self {
            module,
            model,
            record,
            annotation,
            has_given,
            data_dependent: settled.data_dependent,
            notes,
            warnings: pins.warnings,
            wishes,
            first_soft_pin,
            seconds,
        })
    }

    /// Writes on each op what one run of it costs on each kind of device, in the cheapest inference type.
    pub fn write_costs(&mut self) {
        let problem = &self.annotation.problem;
        for (index, &op) in self.annotation.ops.entries() {
            let on_kind = |kind: &DeviceKind| {
                let costs = problem.choices[index]
                    .iter()
                    .filter(|choice| kind.instances.contains(&choice.device))
                    .map(|choice| choice.cost);
                let per_run =
                    costs.reduce(f64::min).map(|cost| if cost > 0.0 { cost / problem.frequency(index) } else { 0.0 });
                (kind.name.clone(), Attribute::f32(per_run.unwrap_or(-1.0)))
            };
            let own_type = modes(&self.module, op)[0].inference_type;
            self.module[op].set(keys::PER_DEVICE_COSTS, Attribute::dictionary(self.model.kinds.iter().map(on_kind)));
            self.module[op].set(keys::INFERENCE_TYPE, Attribute::String(own_type.name().clone()));
        }
    }
}
