//! Rates from measured times.

mod kernels;
mod least_squares;

use std::collections::BTreeMap;

use opplace_graph::ops::{Class, Work};
use opplace_graph::source::Text;
use opplace_solver::problem::InferenceType;
use ordered_float::OrderedFloat;

pub use self::kernels::{KernelFit, KernelSample};
use self::least_squares::scaled;
pub use self::least_squares::{Observation, Pair, rates, scale_and_launch};

/// A second rate must cut the squared error by this factor to be believed: flops and bytes often rise together.
const SECOND_RATE_GAIN: f64 = 1.5;
/// A part of a class gets rates of its own where they are nearer to its times by this share of them.
const OWN_RATE_GAIN: f64 = 0.05;
/// It takes so many sizes of op to tell the rate for flops from that for bytes.
const ENOUGH_SIZES: usize = 4;

/// The time of a smaller op is mostly overhead, and shows no rate.
const LARGE_BYTES: f64 = 16e3;
/// Flops and bytes can be told apart once their ratio varies by this factor.
const VARIED_RATIO: f64 = 2.0;

/// The overhead of an op is at most this share of the mean op's time.
const MAX_OVERHEAD_SHARE: f64 = 0.1;

pub fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// One op's median time on one device.
#[derive(Clone)]
pub struct Sample {
    pub kind: Text,
    pub dialect: Text,
    pub class: Class,
    /// With its place in the order in which cases are tried.
    pub case: Option<(usize, &'static Case)>,
    pub inference_type: InferenceType,
    pub work: Work,
    pub time: f64,
}

/// Some of a class's ops, for which a runtime has kernels of their own.
pub struct Case {
    pub class: Class,
    /// A rule's `match` and `when`.
    pub matcher: &'static str,
    pub when: &'static str,
}

/// All that was measured of one device.
#[derive(Clone, Default)]
pub struct Samples {
    pub ops: Vec<Sample>,
    pub kernels: Vec<KernelSample>,
}

/// The ops that a fit is for.
#[derive(Clone)]
pub enum Group {
    Case(&'static Case),
    Kind(Text),
    Class(Class),
    All,
}

/// `overhead + flops * per_flop + bytes * per_byte`.
pub struct Fit {
    pub group: Group,
    /// `None` stands for every type that no earlier fit has.
    pub inference_type: Option<InferenceType>,
    /// Where ops of several dialects were measured, which go to different runtimes.
    pub dialect: Option<Text>,
    pub overhead: f64,
    pub per_flop: f64,
    pub per_byte: f64,
    pub ops: usize,
    pub time: f64,
    /// Each op's error, added up.
    pub error: f64,
}

/// What a device's samples say.
pub struct Measured {
    /// Ops of one kind, type and work, with their mean time.
    pub ops: Vec<Sample>,
    /// The first that matches an op is the best for it.
    pub fits: Vec<Fit>,
    pub kernels: Vec<KernelFit>,
}

// In every `Pair` here, the flops come first and the bytes second.
impl Fit {
    fn new(group: Group, samples: &[&Sample], overhead: f64, rates: Pair) -> Self {
        Self {
            group,
            inference_type: Some(samples[0].inference_type),
            dialect: None,
            overhead,
            per_flop: rates.first,
            per_byte: rates.second,
            ops: samples.len(),
            time: total(samples),
            error: observations(samples, overhead).iter().map(|each| (each.predicted(rates) - each.time).abs()).sum(),
        }
    }

    /// `general` are the rates of all the device's ops together. They stand in for what the class cannot show.
    fn of_class(samples: &[&Sample], overhead: f64, general: Pair) -> Self {
        let class = samples[0].class;
        let group = Group::Class(class);
        let observations = observations(samples, overhead);
        let unexplained = |rates: Pair| observations.iter().map(|each| each.time - each.predicted(rates)).sum::<f64>();
        if !is_large(samples) {
            let overhead = (overhead + unexplained(general) / samples.len() as f64).max(0.0);
            return Self::new(group, samples, overhead, general);
        }
        if !matches!(class, Class::Conv | Class::Depthwise | Class::Matmul | Class::Recurrent) {
            // Where flops and bytes rise together, these ops go by their bytes, so those are put first.
            let swapped: Vec<Observation> =
                observations.iter().map(|&each| Observation { amounts: each.amounts.swapped(), ..each }).collect();
            return Self::new(group, samples, overhead, rates(&swapped, SECOND_RATE_GAIN).swapped());
        }
        let flops_per_byte = observations.iter().map(|each| each.amounts.first / each.amounts.second);
        let is_varied =
            flops_per_byte.clone().fold(0.0, f64::max) > VARIED_RATIO * flops_per_byte.fold(f64::INFINITY, f64::min);
        let beyond_flops = unexplained(Pair::new(general.first, 0.0));
        if !is_varied && beyond_flops > 0.0 {
            // One product of a matrix and a vector is slow for its bytes, and says nothing of larger products.
            let bytes: f64 = observations.iter().map(|each| each.amounts.second).sum();
            return Self::new(group, samples, overhead, Pair::new(general.first, beyond_flops / bytes));
        }
        Self::new(group, samples, overhead, rates(&observations, SECOND_RATE_GAIN))
    }

    /// For a part of a class that is far from its rates. Unless that is varied enough to show rates of its own, it gets
    /// those of the class in another size.
    fn of_part(group: Group, samples: &[&Sample], class: &Self, general: Pair) -> Option<Self> {
        if !is_large(samples) {
            return None;
        }
        let sizes = grouped(samples, |each| OrderedFloat(each.work.bytes)).count();
        let own = if sizes >= ENOUGH_SIZES {
            Self { group, ..Self::of_class(samples, class.overhead, general) }
        } else {
            Self::new(group, samples, class.overhead, scaled(class.rates(), &observations(samples, class.overhead)))
        };
        let by_class = Self::new(Group::All, samples, class.overhead, class.rates());
        // Without a rule of its own, a case might fall under that of a later one.
        let is_needed = matches!(own.group, Group::Case(_));
        (is_needed || by_class.error - own.error > OWN_RATE_GAIN * own.time).then_some(own)
    }

    fn rates(&self) -> Pair {
        Pair::new(self.per_flop, self.per_byte)
    }

    fn is_for(&self, sample: &Sample) -> bool {
        let is_in_group = match &self.group {
            Group::Case(case) => sample.case.is_some_and(|(_, own)| std::ptr::eq(own, *case)),
            Group::Kind(kind) => sample.kind == *kind,
            Group::Class(class) => sample.class.is_a(*class),
            Group::All => true,
        };
        is_in_group
            && self.inference_type.is_none_or(|own| own == sample.inference_type)
            && self.dialect.as_ref().is_none_or(|own| *own == sample.dialect)
    }
}

fn total(samples: &[&Sample]) -> f64 {
    samples.iter().map(|sample| sample.time).sum()
}

fn is_large(samples: &[&Sample]) -> bool {
    samples.iter().any(|sample| sample.work.bytes >= LARGE_BYTES)
}

fn observations(samples: &[&Sample], overhead: f64) -> Vec<Observation> {
    samples
        .iter()
        .map(|sample| Observation::new(sample.work.flops, sample.work.bytes, sample.time - overhead))
        .collect()
}

fn grouped<'a, K: Ord>(samples: &[&'a Sample], key: impl Fn(&Sample) -> K) -> impl Iterator<Item = Vec<&'a Sample>> {
    let mut groups = BTreeMap::<K, Vec<&Sample>>::new();
    for &sample in samples.iter() {
        groups.entry(key(sample)).or_default().push(sample);
    }
    groups.into_values()
}

/// The first that matches an op is the best for it. There must be a sample.
fn fits_of(all: &[&Sample]) -> Vec<Fit> {
    // What even the quickest op takes is the runtime's own, if that op is so small as to take nothing itself.
    let least = all.iter().map(|sample| sample.time).fold(f64::INFINITY, f64::min);
    let overhead = least.min(MAX_OVERHEAD_SHARE * total(all) / all.len() as f64);
    let general = rates(&observations(all, overhead), 1.0);
    let mut fits = Vec::new();
    for class in grouped(all, |each| (!each.class.is_special(), each.class as u8)) {
        let mut by_type: Vec<_> = grouped(&class, |each| each.inference_type).collect();
        by_type.sort_by_key(|samples| OrderedFloat(total(samples)));
        for samples in by_type {
            let (special, plain): (Vec<&Sample>, Vec<&Sample>) = samples.iter().partition(|each| each.case.is_some());
            let fit = Fit::of_class(if is_large(&plain) { &plain } else { &samples }, overhead, general);
            for own in grouped(&special, |each| each.case.map(|(position, _)| position)) {
                fits.extend(own[0].case.and_then(|(_, case)| Fit::of_part(Group::Case(case), &own, &fit, general)));
            }
            // A convolution can be in either of two classes, so its kind does not tell which rates are its own.
            for own in grouped(&plain, |each| each.kind.clone()).filter(|own| !own[0].class.is_a(Class::Conv)) {
                fits.extend(Fit::of_part(Group::Kind(own[0].kind.clone()), &own, &fit, general));
            }
            fits.push(Fit::new(fit.group.clone(), &samples, fit.overhead, fit.rates()));
        }
        // The type that took most of the class's time also stands for the types that were not measured.
        if let Some(fit) = fits.last_mut() {
            fit.inference_type = None;
        }
    }
    fits.push(Fit { inference_type: None, ..Fit::new(Group::All, all, overhead, general) });
    fits
}

impl Sample {
    /// What a rule for just this op goes by.
    fn signature(&self) -> (Text, InferenceType, [OrderedFloat<f64>; 2]) {
        (self.kind.clone(), self.inference_type, [self.work.flops, self.work.bytes].map(OrderedFloat))
    }
}

/// One for each signature, with the mean time of those that have it.
fn means(samples: &[Sample]) -> Vec<Sample> {
    let all: Vec<&Sample> = samples.iter().collect();
    let alike = grouped(&all, Sample::signature);
    alike.map(|alike| Sample { time: total(&alike) / alike.len() as f64, ..alike[0].clone() }).collect()
}

impl Measured {
    /// `None` if there is no sample.
    pub fn of(samples: &Samples) -> Option<Self> {
        // If all ops are in kernels, only those show any rate.
        let stand_ins: Vec<Sample> = samples.kernels.iter().filter_map(KernelSample::as_one_op).collect();
        let all: Vec<&Sample> = if samples.ops.is_empty() { &stand_ins } else { &samples.ops }.iter().collect();
        let dialects: Vec<Vec<&Sample>> = grouped(&all, |each| each.dialect.clone()).collect();
        let mut fits = Vec::new();
        for own in &dialects {
            let dialect = Some(own[0].dialect.clone()).filter(|_| dialects.len() > 1);
            fits.extend(fits_of(own).into_iter().map(|fit| Fit { dialect: dialect.clone(), ..fit }));
        }
        let mut measured = Self { ops: means(&samples.ops), fits, kernels: KernelFit::all_of(&samples.kernels) };
        measured.ops.extend(means(&kernels::dearer_members(&samples.kernels, &measured)));
        (!all.is_empty()).then_some(measured)
    }

    /// Only what carries over to other models.
    pub fn rates_only(mut self) -> Self {
        self.ops.clear();
        for kernel in &mut self.kernels {
            kernel.sizes.clear();
        }
        self
    }

    /// What the fits make of an op.
    fn fitted(&self, sample: &Sample) -> f64 {
        let fit = self.fits.iter().find(|fit| fit.is_for(sample));
        fit.map_or(0.0, |fit| fit.overhead + fit.per_flop * sample.work.flops + fit.per_byte * sample.work.bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_borrows_the_rates_that_its_own_ops_cannot_show() {
        let sample = |class: Class, flops: f64, bytes: f64| {
            let work = Work { flops, bytes, is_guess: false };
            let time = 2.0 + flops / 1e5 + bytes / 2e4;
            Sample {
                kind: class.name().into(),
                dialect: Text::new(),
                class,
                case: None,
                inference_type: InferenceType::Float,
                work,
                time,
            }
        };
        let convolutions = [(1e9, 1e6), (2e8, 4e6), (5e8, 2e5)].map(|(flops, bytes)| sample(Class::Conv, flops, bytes));
        let others = [sample(Class::Matmul, 4e6, 8e6), sample(Class::Reduce, 10.0, 40.0)];
        let fits =
            Measured::of(&Samples { ops: [&convolutions[..], &others].concat(), kernels: Vec::new() }).unwrap().fits;
        assert_eq!(fits.len(), 4);
        for fit in fits {
            assert!((fit.per_flop * 1e5 - 1.0).abs() < 0.01 && (fit.per_byte * 2e4 - 1.0).abs() < 0.01);
        }
    }
}
