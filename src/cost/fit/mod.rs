//! Rates from measured times.

mod least_squares;

use std::collections::BTreeMap;

use opplace_graph::ops::{Class, Work};
use opplace_graph::source::Text;
use opplace_solver::problem::InferenceType;
use ordered_float::OrderedFloat;

use self::least_squares::scaled;
pub use self::least_squares::{Observation, Pair, rates, scale_and_launch};

/// A second rate must cut the squared error by this factor to be believed: flops and bytes often rise together.
const SECOND_RATE_GAIN: f64 = 1.5;
/// A kind of op gets rates of its own where it is this far from its class.
const OWN_RATE_RATIO: f64 = 1.2;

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
    pub class: Class,
    pub inference_type: InferenceType,
    pub work: Work,
    pub time: f64,
}

/// The ops that a fit is for.
#[derive(Clone)]
pub enum Group {
    Kind(Text),
    Class(Class),
    All,
}

/// `overhead + flops * per_flop + bytes * per_byte`.
pub struct Fit {
    pub group: Group,
    /// `None` stands for every type that no earlier fit has.
    pub inference_type: Option<InferenceType>,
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
}

// In every `Pair` here, the flops come first and the bytes second.
impl Fit {
    fn new(group: Group, samples: &[&Sample], overhead: f64, rates: Pair) -> Self {
        Self {
            group,
            inference_type: Some(samples[0].inference_type),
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

    /// The class's rates in another size, for a kind of op that is far from them.
    fn of_kind(samples: &[&Sample], class: &Self) -> Option<Self> {
        // A convolution can be in either of two classes, so its kind does not tell which rates are its own.
        if !is_large(samples) || samples[0].class.is_a(Class::Conv) {
            return None;
        }
        let own = scaled(Pair::new(class.per_flop, class.per_byte), &observations(samples, class.overhead));
        let ratio = (own.first + own.second) / (class.per_flop + class.per_byte);
        let differs = ratio > 0.0 && !(1.0 / OWN_RATE_RATIO..OWN_RATE_RATIO).contains(&ratio);
        differs.then(|| Self::new(Group::Kind(samples[0].kind.clone()), samples, class.overhead, own))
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

impl Measured {
    /// There must be a sample.
    pub fn of(samples: &[Sample]) -> Self {
        let all: Vec<&Sample> = samples.iter().collect();

        let alike = grouped(&all, |each| {
            (each.kind.clone(), each.inference_type, [each.work.flops, each.work.bytes].map(OrderedFloat))
        });
        let ops = alike.map(|alike| Sample { time: total(&alike) / alike.len() as f64, ..alike[0].clone() }).collect();
        // What even the quickest op takes is the runtime's own, if that op is so small as to take nothing itself.
        let least = samples.iter().map(|sample| sample.time).fold(f64::INFINITY, f64::min);
        let overhead = least.min(MAX_OVERHEAD_SHARE * total(&all) / all.len() as f64);
        let general = rates(&observations(&all, overhead), 1.0);
        let mut by_kind = Vec::new();
        let mut by_class = Vec::new();
        for class in grouped(&all, |each| (!each.class.is_special(), each.class as u8)) {
            let mut by_type: Vec<_> = grouped(&class, |each| each.inference_type).collect();
            by_type.sort_by_key(|samples| OrderedFloat(total(samples)));
            for samples in by_type {
                let fit = Fit::of_class(&samples, overhead, general);
                by_kind.extend(grouped(&samples, |each| each.kind.clone()).filter_map(|own| Fit::of_kind(&own, &fit)));
                by_class.push(fit);
            }
            // The type that took most of the class's time also stands for the types that were not measured.
            if let Some(fit) = by_class.last_mut() {
                fit.inference_type = None;
            }
        }
        let rest = Fit { inference_type: None, ..Fit::new(Group::All, &all, overhead, general) };
        Self { ops, fits: by_kind.into_iter().chain(by_class).chain([rest]).collect() }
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
            Sample { kind: class.name().into(), class, inference_type: InferenceType::Float, work, time }
        };
        let convolutions = [(1e9, 1e6), (2e8, 4e6), (5e8, 2e5)].map(|(flops, bytes)| sample(Class::Conv, flops, bytes));
        let others = [sample(Class::Matmul, 4e6, 8e6), sample(Class::Reduce, 10.0, 40.0)];
        let fits = Measured::of(&[&convolutions[..], &others].concat()).fits;
        assert_eq!(fits.len(), 4);
        for fit in fits {
            assert!((fit.per_flop * 1e5 - 1.0).abs() < 0.01 && (fit.per_byte * 2e4 - 1.0).abs() < 0.01);
        }
    }
}
