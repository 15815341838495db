//! Makes a [`Priced`] of a program and a cost model.

mod given;
mod goal;
mod prepare;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use opplace_graph::ir::Module;
use opplace_graph::ops::{Assumptions, Hints};
use opplace_graph::source::{Error, setting};

pub use self::goal::{check_goal, check_solver};
use self::prepare::{Prepared, prepare};
use super::unknown::{Unknowns, is_fixed};
use super::{Priced, Seconds};
use crate::cost::{CostModel, annotate, check_for_mistakes};
use crate::device::assignments;
use crate::formats::Syntax;
use crate::formats::compiled::refuse_compiled;
use crate::formats::record::Record;
use crate::formats::stated::Caveats;
use crate::language::{LanguageModel, Serving};
use crate::tensorflow::{self, Pins, assume_devices};

/// Pricing's own copy of a program, with all that it is to be priced under.
#[derive(Clone)]
pub struct Draft {
    /// With this, the program is still to be made, once for each setup.
    pub language: Option<(Arc<LanguageModel>, Serving)>,
    pub program: Module,
    pub hints: Hints,
    pub cost_model: CostModel,
    pub record: Record,
    pub assumptions: Assumptions,
    pub pin_given: bool,
    pub soft_placement: bool,
    pub partial: bool,
    pub inherited: Caveats,
    /// To be shown after those that pricing makes.
    pub notes: Vec<String>,
    pub seconds: Seconds,
}

impl Draft {
    /// The program as it would be annotated, for comparing a placed program with.
    pub(super) fn into_prepared(mut self) -> Result<Module, Error> {
        prepare(&mut self.program, &self.assumptions, &self.hints)?;
        Ok(self.program)
    }

    pub fn price(self) -> Result<Priced, Error> {
        if let Some((model, serving)) = self.language.clone() {
            return self.price_request(&model, serving);
        }
        let sizes = self.assumptions.at_each_size();
        if sizes.len() == 1 {
            return self.price_one_size();
        }
        let mut all = Vec::new();
        for (dims, assumptions) in sizes {
            all.push((dims, Self { assumptions, ..self.clone() }.price_one_size()?));
        }
        Ok(Priced::mean_of(all)?)
    }

    pub(super) fn price_one_size(self) -> Result<Priced, Error> {
        let Self { mut program, cost_model, mut record, .. } = self;
        let started = Instant::now();
        refuse_compiled(&program)?;
        check_goal(record.goal, &program, &cost_model)?;
        let Prepared { settled, marks, mut wishes } = prepare(&mut program, &self.assumptions, &self.hints)?;
        record.assumptions.extend(settled.observed);
        let is_scenario = Syntax::of(Path::new(&program.source.name)).is_some();
        check_for_mistakes(&program, &cost_model, is_scenario)?;
        let mut annotation = annotate(&program, &cost_model, &record.constraints)?;

        // What the program says of its own placement becomes pins, which follow the user's.
        let has_marks = !marks.is_empty() && annotation.ops.iter().any(|op| marks.contains_key(op));
        let first_own_pin = record.constraints.pins.len();
        if self.pin_given {
            if !has_marks {
                let message = format!("no op has a `tac.device` for `{}` to keep", setting("pin_given"));
                return Err(program.source.error(message).into());
            }
            record.constraints.pins.extend(given::pins(&program, &cost_model, &annotation, &marks));
        }
        if wishes.has_clusters {
            assume_devices(&mut program, &cost_model.machine);
            // A cluster that the devices cannot hold is refused here.
            assignments(&program)?;
        }
        let wished = if wishes.is_empty() {
            Pins::default()
        } else {
            tensorflow::pins(&program, &cost_model, &annotation, &mut wishes, self.soft_placement)?
        };
        record.constraints.pins.extend(wished.firm);
        let first_soft_pin = record.constraints.pins.len();
        record.constraints.pins.extend(wished.soft);
        annotation.add_pins(&program, &record.constraints.pins, first_own_pin)?;

        let mut notes = settled.notes;
        notes.extend(goal::apply(record.goal, &program, &mut annotation));
        if has_marks {
            match given::choices(&program, &cost_model, &annotation, &marks) {
                Ok(choices) => annotation.problem.given = Some(choices),
                Err(cause) => notes.push(format!("the placement in the input cannot be priced: {}", cause.message())),
            }
        } else if wishes.has_clusters {
            annotation.problem.given = wished.by_rule;
            notes.push("\"as given\" is TensorFlow's rule: all of a cluster that a TPU supports runs there".into());
        }
        notes.extend(self.notes);
        let is_static = settled.unknown.iter().any(|size| is_fixed(&program, size));
        let unknowns = Unknowns {
            held_back: annotation.held_back(&program, &cost_model, is_static),
            bounded: settled.bounded,
            trips: settled.assumed_trips,
            sizes: settled.unknown,
            is_partial: self.partial,
            inherited: self.inherited,
        };
        Ok(Priced {
            program: Arc::new(program),
            cost_model: Arc::new(cost_model),
            record: Arc::new(record),
            annotation: Arc::new(annotation),
            sizes: Arc::default(),
            served: None,
            setups: None,
            has_given: has_marks || wishes.has_clusters,
            data_dependent: Arc::new(settled.data_dependent),
            unknowns: Arc::new(unknowns),
            notes,
            warnings: wished.warnings,
            wishes: Arc::new(wishes),
            first_soft_pin,
            seconds: Seconds { annotate: started.elapsed().as_secs_f64(), ..self.seconds },
        })
    }
}
