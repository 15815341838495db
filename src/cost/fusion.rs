//! Ops that a device runs as one kernel, and what such a kernel costs.

use foldhash::HashMap;
use opplace_graph::ir::Op;
use opplace_graph::ops::{Class, Work};
use opplace_graph::source::{Fallible, Span, Text};

use super::formula::Facts;
use super::units::checked;
use super::{Formula, Matcher};

/// One entry of a device's `fuses`.
#[derive(Clone, Debug)]
pub struct Fusion {
    /// Where the cost model has it.
    pub span: Span,
    /// In an order in which they can run. Only the last one's results may be read outside the kernel.
    pub ops: Vec<FusedOp>,
    pub when: Option<Formula>,
    /// Without one, the kernel costs what its dearest op does.
    pub cost: Option<Formula>,
}

/// What one op of a kernel has to be.
#[derive(Clone, Debug)]
pub enum FusedOp {
    AnyOf(Vec<Matcher>),
    Named(Text),
}

/// An op that may be part of a kernel, as it would run on one device.
#[derive(Clone)]
pub struct Member<'a> {
    pub facts: Facts<'a>,
    /// What one run of it takes by itself.
    pub own_time: f64,
}

/// A device's fusions, in their order.
#[derive(Clone, Debug, Default)]
pub struct Fusions {
    all: Vec<Fusion>,
    /// The positions of those that name their last op. An annotated scenario has one for each kernel.
    by_last_name: HashMap<Text, Vec<usize>>,
    general: Vec<usize>,
}

impl FusedOp {
    pub fn matches(&self, op: &Op, class: Class) -> bool {
        match self {
            Self::AnyOf(matchers) => matchers.iter().any(|matcher| matcher.matches(op.written_kind(), class)),
            Self::Named(name) => op.name() == name,
        }
    }
}

impl FromIterator<Fusion> for Fusions {
    fn from_iter<I: IntoIterator<Item = Fusion>>(all: I) -> Self {
        let mut fusions = Self { all: Vec::from_iter(all), ..Self::default() };
        for (position, fusion) in fusions.all.iter().enumerate() {
            match fusion.ops.last() {
                Some(FusedOp::Named(name)) => fusions.by_last_name.entry(name.clone()).or_default().push(position),
                _ => fusions.general.push(position),
            }
        }
        fusions
    }
}

impl Fusions {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Fusion> {
        self.all.iter()
    }

    /// Those that could end in an op, in their order.
    pub fn ending_in(&self, op: &Op, class: Class) -> Vec<&Fusion> {
        let named = self.by_last_name.get(op.name()).into_iter().flatten();
        let mut positions: Vec<usize> = named.chain(&self.general).copied().collect();
        positions.retain(|&at| self.all[at].ops.last().is_some_and(|last| last.matches(op, class)));
        positions.sort_unstable();
        positions.into_iter().map(|at| &self.all[at]).collect()
    }

    /// The first that makes a kernel of just these ops.
    pub fn of(&self, members: &[Member]) -> Option<&Fusion> {
        let last = &members.last()?.facts;
        self.ending_in(last.op, last.class).into_iter().find(|fusion| fusion.applies(members))
    }
}

/// The work by which formulas know a kernel: the flops of all its ops, and the most bytes that one of them moves.
pub fn kernel_work(works: impl IntoIterator<Item = Work>) -> Work {
    let mut kernel = Work { flops: 0.0, bytes: 0.0, is_guess: false };
    for work in works {
        kernel.flops += work.flops;
        kernel.bytes = kernel.bytes.max(work.bytes);
    }
    kernel
}

/// Formulas see the first op, with the work of the whole kernel.
fn kernel_facts<'a>(members: &[Member<'a>]) -> Facts<'a> {
    let work = kernel_work(members.iter().filter_map(|member| member.facts.work));
    Facts { work: Some(work), ..members[0].facts.clone() }
}

impl Fusion {
    /// Whether it is for these ops. How they are joined is for the caller to check.
    pub fn applies(&self, members: &[Member]) -> bool {
        let is_wanted = |(wanted, member): (&FusedOp, &Member)| wanted.matches(member.facts.op, member.facts.class);
        self.ops.len() == members.len()
            && self.ops.iter().zip(members).all(is_wanted)
            && self.when.as_ref().is_none_or(|when| when.holds(&kernel_facts(members)))
    }

    /// Divides the time of one run of the kernel among its ops. `scale` is the device's.
    ///
    /// The dearest op keeps its own time as far as the kernel's goes, and the others share what is left. No op gets
    /// more than its own time, so a kernel never costs more than its ops would.
    pub fn shares(&self, members: &[Member], scale: f64) -> Fallible<Vec<f64>> {
        let mut dearest = 0;
        for (position, member) in members.iter().enumerate() {
            if member.own_time > members[dearest].own_time {
                dearest = position;
            }
        }
        let most = members[dearest].own_time;
        let time = match &self.cost {
            Some(formula) => scale * self.time(formula, members)?,
            None => most,
        };
        let others = members.iter().map(|member| member.own_time).sum::<f64>() - most;
        let kept = if others > 0.0 { ((time - most) / others).clamp(0.0, 1.0) } else { 0.0 };
        let mut shares: Vec<f64> = members.iter().map(|member| kept * member.own_time).collect();
        shares[dearest] = most.min(time);
        Ok(shares)
    }

    fn time(&self, formula: &Formula, members: &[Member]) -> Fallible<f64> {
        let fault = |cause: &str| {
            self.span.error(format!("this cannot price the kernel of {}: {cause}", members[0].facts.op.describe()))
        };
        let Some(time) = formula.number(Some(&kernel_facts(members))) else {
            let error = fault("its first op lacks an attribute, operand or dimension that the formula reads");
            return Err(error.help("guard it with `when: has(...)`"));
        };
        checked(time).map_err(|error| fault(error.message()))
    }
}
