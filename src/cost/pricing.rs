//! What one op costs on one device, or why it cannot run there.

use opplace_graph::dialects::hlo;
use opplace_graph::ir::{Attribute, Dictionary, Module, OpId, Scalar, Type, keys};
use opplace_graph::ops::{Class, Operands, Work, exact_class, had_no_class_in_format_1, is_constant};
use opplace_graph::source::{Fallible, Span, Text};
use opplace_solver::problem::{DeviceId, InferenceType};

use super::formula::{Facts, Surroundings};
use super::typing::{Mode, converted_type, modes};
use super::units::checked;
use super::{CostModel, DeviceKind, Format, Formula, Rule};
use crate::device::DeviceName;

/// What a device makes of an op.
#[derive(Clone, Copy, Debug)]
pub enum Price<'a> {
    /// For one run.
    Time(f64),
    /// The op is supported, but one of its sizes is unknown.
    Unknown,
    /// The device cannot run the op.
    Refused(Refusal<'a>),
}

/// Why a device cannot run an op.
#[derive(Clone, Copy, Debug)]
pub enum Refusal<'a> {
    /// The op has costs of its own, and they do not name the device.
    NotInOwnCosts,
    /// The device does not run the op's inference type.
    InferenceType,
    /// None of the device's rules matches the op.
    NoRule,
    /// This rule says that the op is unsupported.
    Rule(&'a Rule),
}

/// An op in one of its modes, ready to be priced on each device.
pub struct Subject<'a> {
    module: &'a Module,
    op: OpId,
    modes: &'a [Mode],
    mode: Mode,
    basis: Basis<'a>,
}

/// What an op's price follows from.
enum Basis<'a> {
    Explicit(&'a Dictionary),
    Rules(Facts<'a>),
}

/// What formulas see of an op in one of its modes. `is_weight` has an entry for each operand.
pub fn facts_of<'a>(module: &'a Module, op: OpId, mode: Mode, is_weight: &'a [bool]) -> Facts<'a> {
    let mut operands = Operands::of(module, op);
    for ty in operands.inputs.iter_mut().chain(&mut operands.outputs) {
        if let Some(converted) = converted_type(ty, mode) {
            *ty = converted;
        }
    }
    let work = Work::of(&module[op], &operands);
    let surroundings = Surroundings { module: Some(module), composites: &[], is_converted: mode.converts };
    let class = exact_class(&module[op], &operands);
    Facts { op: &module[op], class, operands, is_weight, work, inference_type: mode.inference_type, surroundings }
}

impl<'a> Subject<'a> {
    /// `modes` are all of the op's, and `is_weight` has an entry for each operand.
    pub fn new(module: &'a Module, op: OpId, modes: &'a [Mode], mode: Mode, is_weight: &'a [bool]) -> Self {
        let basis = match module[op].attributes.get(&keys::EXPLICIT_COSTS).and_then(Attribute::as_dictionary) {
            Some(costs) => Basis::Explicit(costs),
            None => Basis::Rules(facts_of(module, op, mode, is_weight)),
        };
        Self { module, op, modes, mode, basis }
    }

    /// The same op within the bodies of composites, as [`composites_among`] names them.
    pub fn within(mut self, composites: &'a [Text]) -> Self {
        if let Basis::Rules(facts) = &mut self.basis {
            facts.surroundings.composites = composites;
        }
        self
    }

    /// The same op as the rules of some format see it.
    pub fn in_format(mut self, format: Format) -> Self {
        if format == Format::One
            && let Basis::Rules(facts) = &mut self.basis
        {
            facts.work = Work::of_whole(facts.op, &facts.operands);
            if had_no_class_in_format_1(facts.op.written_kind()) {
                facts.class = Class::Other;
            }
        }
        self
    }

    /// Whether the op's price on a kind of device rests on flops that are not known, so that it is only a least value.
    ///
    /// One for each element stands in for the flops of an op that is of no known kind, or lacks what they follow from.
    pub fn has_unknown_work(&self, kind: &DeviceKind) -> bool {
        let Basis::Rules(facts) = &self.basis else { return false };
        let is_unknown_kind = facts.class == Class::Other && !facts.op.has(&keys::FLOPS);
        // An op without tensors, such as a marker, has nothing to work on.
        facts.work.is_some_and(|work| work.bytes > 0.0 && (work.is_guess || is_unknown_kind))
            && kind.rules.for_op(facts).is_some_and(|rule| rule.cost.as_ref().is_some_and(Formula::reads_flops))
    }

    /// Whether two instances of a kind can differ in price.
    pub fn is_explicit(&self) -> bool {
        matches!(self.basis, Basis::Explicit(_))
    }

    /// What the op costs on one device. It fails where the cost model gives no usable number.
    pub fn price<'m>(&self, model: &'m CostModel, device: DeviceId) -> Fallible<Price<'m>> {
        let kind = model.kind(device);
        match &self.basis {
            Basis::Explicit(costs) => self.explicit_price(costs, &model.machine.devices[device].name, kind),
            Basis::Rules(_) if !kind.allows(self.mode.inference_type) => Ok(Price::Refused(Refusal::InferenceType)),
            Basis::Rules(facts) => self.rule_price(facts, kind, model.instances[device].scale, false),
        }
    }

    fn explicit_price<'m>(&self, costs: &Dictionary, device: &str, kind: &DeviceKind) -> Fallible<Price<'m>> {
        let covering =
            || costs.iter().rev().find(|(name, _)| DeviceName::parse(name).covers(DeviceName::parse(device)));
        let cost = match costs.get(device).or_else(|| covering().map(|(_, cost)| cost)) {
            None => return Ok(Price::Refused(Refusal::NotInOwnCosts)),
            Some(Attribute::Dictionary(by_type)) => by_type.get(self.mode.inference_type.name()),
            // Naming a device makes it run the op, so `inference_types` only picks among the op's modes.
            Some(cost) => {
                let is_last_resort =
                    self.mode == self.modes[0] && !self.modes.iter().any(|mode| kind.allows(mode.inference_type));
                (kind.allows(self.mode.inference_type) || is_last_resort).then_some(cost)
            }
        };
        let Some(cost) = cost else { return Ok(Price::Refused(Refusal::InferenceType)) };
        checked(cost.as_number().unwrap_or(f64::NAN))
            .map(Price::Time)
            .map_err(|error| error.at(self.module.span(self.op)))
    }

    /// What a device's rules make of the op, whatever its inference types, and with unknown sizes left to the formula.
    pub fn price_by_rules<'m>(&self, kind: &'m DeviceKind) -> Fallible<Price<'m>> {
        match &self.basis {
            Basis::Explicit(costs) => self.explicit_price(costs, &kind.name, kind),
            Basis::Rules(facts) => self.rule_price(facts, kind, kind.scale, true),
        }
    }

    fn rule_price<'m>(&self, facts: &Facts, kind: &'m DeviceKind, scale: f64, any_size: bool) -> Fallible<Price<'m>> {
        rule_price(facts, kind, scale, any_size)
            .map_err(|error| error.note(Some(self.module.span(self.op)), "the op is here"))
    }
}

/// The time that a device's rules give an op that is in no program. `None` if they refuse it.
pub fn price_of_facts(facts: &Facts, model: &CostModel, device: DeviceId) -> Fallible<Option<f64>> {
    let kind = model.kind(device);
    if !kind.allows(facts.inference_type) {
        return Ok(None);
    }
    Ok(match rule_price(facts, kind, model.instances[device].scale, false)? {
        Price::Time(time) => Some(time),
        Price::Unknown | Price::Refused(_) => None,
    })
}

/// With `any_size`, the formula is tried even on an op whose sizes are unknown.
fn rule_price<'m>(facts: &Facts, kind: &'m DeviceKind, scale: f64, any_size: bool) -> Fallible<Price<'m>> {
    let Some(rule) = kind.rules.for_op(facts) else { return Ok(Price::Refused(Refusal::NoRule)) };
    let Some(formula) = &rule.cost else { return Ok(Price::Refused(Refusal::Rule(rule))) };
    let fault = |cause: &str| rule.span.error(format!("this rule cannot price {}: {cause}", facts.op.describe()));
    if facts.work.is_none() && !any_size {
        return Ok(Price::Unknown);
    }
    match formula.number(Some(facts)) {
        Some(time) => checked(scale * time).map(Price::Time).map_err(|error| fault(error.message())),
        None if facts.work.is_none() => Ok(Price::Unknown),
        None => Err(fault("the op lacks an attribute, operand or dimension that the formula reads")
            .help("guard the rule with `when: has(...)`")),
    }
}

/// What a device's rules make of an op, were its types as `resized` gives them.
pub fn price_resized<'m>(
    module: &Module,
    op: OpId,
    kind: &'m DeviceKind,
    resized: impl Fn(&Type) -> Type,
) -> Fallible<Price<'m>> {
    let mode = Mode { inference_type: InferenceType::Float, converts: false };
    let is_weight = constant_operands(module, op);
    let modes = [mode];
    let mut subject = Subject::new(module, op, &modes, mode, &is_weight);
    if let Basis::Rules(facts) = &mut subject.basis {
        for ty in facts.operands.inputs.iter_mut().chain(&mut facts.operands.outputs) {
            *ty = resized(ty);
        }
        facts.work = Work::of(facts.op, &facts.operands);
        facts.class = exact_class(facts.op, &facts.operands);
    }
    subject.price_by_rules(kind)
}

/// Whether a kind of device might run an op once its sizes were given. `is_static` says whether they would then count
/// as fixed, or as depending on the data.
pub fn runs_at_some_size(module: &Module, id: OpId, is_weight: &[bool], kind: &DeviceKind, is_static: bool) -> bool {
    /// An unknown rank is tried up to this.
    const MAX_RANK: usize = 5;
    let mut op = module[id].clone();
    if !is_static {
        op.set(keys::DYNAMIC, Attribute::Unit);
    }
    let modes = modes(module, id);
    for &mode in modes.iter().filter(|mode| kind.allows(mode.inference_type)) {
        let Basis::Rules(mut facts) = Subject::new(module, id, &modes, mode, is_weight).basis else { continue };
        facts.op = &op;
        for rank in 1..=MAX_RANK {
            let mut sized = facts.clone();
            for ty in sized.operands.inputs.iter_mut().chain(&mut sized.operands.outputs) {
                *ty = with_some_size(ty, rank);
            }
            sized.work = Work::of(&op, &sized.operands);
            if kind.rules.for_op(&sized).is_some_and(|rule| rule.cost.is_some()) {
                return true;
            }
        }
    }
    false
}

/// A tensor with one for each size that is unknown, this `rank` if it has none, and floats if its elements are unknown.
fn with_some_size(ty: &Type, rank: usize) -> Type {
    if !ty.is_tensor() {
        return ty.clone();
    }
    let shape: Vec<i64> = ty.shape().map_or(vec![1; rank], |shape| shape.iter().map(|size| size.abs()).collect());
    Type::tensor(&shape, if ty.has_unknown_element() { Scalar::F32.into() } else { ty.element().clone() })
}

/// Why a device cannot run an op even once its sizes are known, with the line that decides it.
pub fn refusal_at_any_size(module: &Module, op: OpId, kind: &DeviceKind) -> Fallible<Option<(Span, String)>> {
    Ok(match price_resized(module, op, kind, |ty| with_some_size(ty, 1))? {
        Price::Refused(refusal) => Some(refusal.explain(kind, module.span(op), InferenceType::Float)),
        _ => None,
    })
}

/// For each operand of an op, whether it is a constant.
pub fn constant_operands(module: &Module, op: OpId) -> Vec<bool> {
    let is_from_constant = |&value| module.defining_op(value).is_some_and(|maker| is_constant(&module[maker]));
    module[op].operands.iter().map(is_from_constant).collect()
}

/// The names of the composites among the ops whose bodies hold another op.
pub fn composites_among(module: &Module, holders: impl Iterator<Item = OpId>) -> Vec<Text> {
    holders.filter_map(|holder| hlo::composite_name(&module[holder])).cloned().collect()
}

impl Refusal<'_> {
    /// The reason in words, with the line that gives it.
    pub fn explain(self, kind: &DeviceKind, op: Span, inference_type: InferenceType) -> (Span, String) {
        match (self, &kind.inference_types) {
            (Self::NotInOwnCosts, _) => (op, format!("its `cost` does not name {}", kind.name)),
            (Self::InferenceType, Some((_, span))) => {
                (span.clone(), format!("{} does not run {inference_type}", kind.name))
            }
            (Self::InferenceType, None) => (op, format!("its `cost` on {} does not name {inference_type}", kind.name)),
            (Self::NoRule, _) => (kind.span.clone(), format!("no rule of {} matches it", kind.name)),
            (Self::Rule(rule), _) => {
                (rule.span.clone(), rule.why.clone().unwrap_or_else(|| "a rule refuses it".into()))
            }
        }
    }
}
