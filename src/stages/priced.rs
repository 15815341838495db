//! The second stage: a program with the cost of each op on each device.

use std::fmt;
use std::sync::Arc;

use foldhash::HashSet;
use opplace_graph::ir::{Attribute, Module, Op, ValueId, keys};
use opplace_graph::source::{Diagnostic, Text};
use opplace_solver::problem::{OpIndex, Problem};

use super::Seconds;
use super::language::Setups;
use super::sizes::AtSize;
use super::unknown::Unknowns;
use crate::cost::{Annotation, CostModel, DeviceKind, modes};
use crate::formats::record::Record;
use crate::language::Served;
use crate::tensorflow::{Wishes, gives_way};

/// What TAC writes as the cost of an op on a device that cannot run it.
const UNSUPPORTED: f64 = -1.0;

/// A model whose shapes are settled, with what each op costs on each device, and a goal. Cloning one is cheap.
///
/// ```
/// use opplace::{Model, Pricing, SearchOptions, Solver};
///
/// let priced = Model::open("scenarios/mobilenet_v2.yaml")?.price(&Pricing::default())?;
/// let best = priced.place(&SearchOptions::default())?;
/// let greedy = priced.place(&SearchOptions { solver: Solver::Greedy, ..SearchOptions::default() })?;
/// assert!(best.cost() < greedy.cost());
/// # Ok::<(), opplace::Error>(())
/// ```
#[derive(Clone)]
pub struct Priced {
    pub(crate) program: Arc<Module>,
    pub(crate) cost_model: Arc<CostModel>,
    pub(crate) record: Arc<Record>,
    pub(crate) annotation: Arc<Annotation>,
    /// Empty unless it is priced for several sizes. The program is then the largest, and the problem their mean.
    pub(crate) sizes: Arc<[AtSize]>,
    /// For a language model, what stands behind the program.
    pub(crate) served: Option<Arc<Served>>,
    /// For a language model, all the setups that a plan may choose from. This is one of them.
    pub(crate) setups: Option<Arc<Setups>>,
    /// Whether the input came with a placement.
    pub(crate) has_given: bool,
    /// The values whose shape rests on an assumption about the data.
    pub(crate) data_dependent: Arc<HashSet<ValueId>>,
    pub(crate) unknowns: Arc<Unknowns>,
    /// What else was assumed for want of being told.
    pub(crate) notes: Vec<String>,
    /// One for each pin that gave way.
    pub(crate) warnings: Vec<Diagnostic>,
    pub(crate) wishes: Arc<Wishes>,
    /// The record's pins from here on may give way.
    pub(super) first_soft_pin: usize,
    pub(crate) seconds: Seconds,
}

impl Priced {
    pub(crate) fn problem(&self) -> &Problem {
        &self.annotation.problem
    }

    /// The program's op for one of the problem's.
    pub(crate) fn op(&self, index: OpIndex) -> &Op {
        &self.program[self.annotation.ops[index]]
    }

    pub(crate) fn host_name(&self) -> &Text {
        let machine = &self.cost_model.machine;
        &machine.devices[machine.host].name
    }

    /// The same model with a changed problem, such as one in which some placements are ruled out.
    pub(crate) fn narrowed(&self, narrow: impl FnOnce(&mut Problem)) -> Self {
        let mut narrowed = self.clone();
        narrow(&mut Arc::make_mut(&mut narrowed.annotation).problem);
        narrowed
    }

    /// The places of the problem's pins that may give way, in order.
    pub(super) fn soft_pins(&self) -> Vec<usize> {
        let rules = &self.annotation.pin_rules;
        (0..rules.len()).filter(|&pin| rules[pin] >= self.first_soft_pin).collect()
    }

    /// The same program with some of [`Self::soft_pins`] left out, and a warning for each.
    pub(super) fn without_pins(mut self, pins: &[usize]) -> Self {
        let record = Arc::make_mut(&mut self.record);
        let annotation = Arc::make_mut(&mut self.annotation);
        // Soft rules come last and pin one op each. So the rules that are left are still numbered without a gap, once
        // the last number has gone.
        for &pin in pins.iter().rev() {
            let rule = record.constraints.pins.remove(annotation.pin_rules[pin]);
            self.warnings.push(gives_way(&rule, "no legal placement has it there"));
            annotation.problem.pins.remove(pin);
            annotation.pin_rules.pop();
        }
        self
    }

    /// A program in which each op says what one run of it costs on each kind of device.
    pub(crate) fn program_with_costs(&self) -> Module {
        let mut program = Module::clone(&self.program);
        let problem = self.problem().unfused();
        for (index, &op) in self.annotation.ops.entries() {
            let on_kind = |kind: &DeviceKind| (kind.name.clone(), Attribute::f32(cost_per_run(&problem, index, kind)));
            let own_type = modes(&self.program, op)[0].inference_type;
            program[op].set(keys::PER_DEVICE_COSTS, Attribute::dictionary(self.cost_model.kinds.iter().map(on_kind)));
            program[op].set(keys::INFERENCE_TYPE, Attribute::String(own_type.name().clone()));
        }
        program
    }
}

/// In the cheapest inference type.
fn cost_per_run(problem: &Problem, op: OpIndex, kind: &DeviceKind) -> f64 {
    match kind.instances.iter().filter_map(|&device| problem.least_cost(op, device)).reduce(f64::min) {
        Some(cost) if cost > 0.0 => cost / problem.frequency(op),
        Some(_) => 0.0,
        None => UNSUPPORTED,
    }
}

impl fmt::Debug for Priced {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Priced")
            .field("name", &self.program.source.name)
            .field("cost_model", &self.cost_model.name)
            .finish_non_exhaustive()
    }
}
