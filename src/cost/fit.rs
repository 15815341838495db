//! Rates from measured times.

use std::collections::BTreeMap;

use opplace_graph::ops::{Class, Work};
use opplace_graph::source::Text;
use opplace_solver::problem::InferenceType;
use ordered_float::OrderedFloat;

/// A second rate must cut the squared error by this factor to be believed: flops and bytes often rise together.
const SECOND_RATE_GAIN: f64 = 1.5;
/// A kind of op gets rates of its own where it is this far from its class.
const OWN_RATE_RATIO: f64 = 1.2;

/// The time of a smaller op is mostly overhead, and shows no rate.
const LARGE_BYTES: f64 = 16e3;
/// Flops and bytes can be told apart once their ratio varies by this factor.
const VARIED_RATIO: f64 = 2.0;

/// Two quantities, and the time that they took.
pub type Point = ([f64; 2], f64);

pub fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

fn dot(a: [f64; 2], b: [f64; 2]) -> f64 {
    a[0] * b[0] + a[1] * b[1]
}

/// The time for each unit of each quantity: never negative, and adding up to the measured total.
///
/// This is least squares with each point weighted by one over its time, between absolute error, which would hear only
/// the largest ops, and relative error, which would hear mostly the smallest. On a tie the first quantity wins.
pub fn rates(points: &[Point], second_rate_gain: f64) -> [f64; 2] {
    weighted_rates(points, second_rate_gain, 1.0)
}

/// The factor on predicted compute, and the launch. A probe wakes no threads and finds its caches warm, so it is heard
/// no more than an average piece is.
pub fn scale_and_launch(pieces: &[Point]) -> [f64; 2] {
    weighted_rates(pieces, 1.0, (pieces.iter().map(|piece| piece.1).sum::<f64>() / pieces.len() as f64).max(1.0))
}

/// No point weighs more than one of the time `shortest`.
fn weighted_rates(points: &[Point], second_rate_gain: f64, shortest: f64) -> [f64; 2] {
    let sum = |term: &dyn Fn([f64; 2], f64) -> f64| {
        points.iter().map(|&(x, time)| term(x, time) / time.max(shortest)).sum::<f64>()
    };
    let aa = sum(&|x, _| x[0] * x[0]);
    let ab = sum(&|x, _| x[0] * x[1]);
    let bb = sum(&|x, _| x[1] * x[1]);
    let at = sum(&|x, time| x[0] * time);
    let bt = sum(&|x, time| x[1] * time);
    let determinant = Some(aa * bb - ab * ab).filter(|value| *value > 1e-9 * aa * bb).unwrap_or(f64::NAN);
    let both = [(at * bb - bt * ab) / determinant, (bt * aa - at * ab) / determinant];
    let floor = 1e-9 * sum(&|_, time| time * time);
    let options = [([at / aa, 0.0], 1.0), ([0.0, bt / bb], 1.001), (both, second_rate_gain)];
    let sound = options.into_iter().filter(|(rates, _)| rates.iter().all(|rate| rate.is_finite() && *rate >= 0.0));
    let best = sound.min_by_key(|&(rates, penalty)| {
        OrderedFloat(penalty * (floor + sum(&|x, time| (dot(rates, x) - time).powi(2))))
    });
    scaled(best.map_or([0.0; 2], |(rates, _)| rates), points)
}

fn scaled(rates: [f64; 2], points: &[Point]) -> [f64; 2] {
    let (measured, predicted) =
        points.iter().fold((0.0, 0.0), |sums, &(x, time)| (sums.0 + time, sums.1 + dot(rates, x)));
    rates.map(|rate| if predicted > 0.0 { rate * measured / predicted } else { 0.0 })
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

impl Fit {
    fn new(group: Group, samples: &[&Sample], overhead: f64, rates: [f64; 2]) -> Self {
        let error = points(samples, overhead).iter().map(|&(work, time)| (dot(rates, work) - time).abs()).sum();
        let inference_type = Some(samples[0].inference_type);
        let ops = samples.len();
        let time = total(samples);
        Self { group, inference_type, overhead, per_flop: rates[0], per_byte: rates[1], ops, time, error }
    }

    /// `general` are the rates of all the device's ops together. They stand in for what the class cannot show.
    fn of_class(samples: &[&Sample], overhead: f64, general: [f64; 2]) -> Self {
        let class = samples[0].class;
        let points = points(samples, overhead);
        let beyond = |rates: [f64; 2]| points.iter().map(|&(work, time)| time - dot(rates, work)).sum::<f64>();
        let intensities = points.iter().map(|([flops, bytes], _)| flops / bytes);
        let is_varied =
            intensities.clone().fold(0.0, f64::max) > VARIED_RATIO * intensities.fold(f64::INFINITY, f64::min);
        let is_dense = matches!(class, Class::Conv | Class::Depthwise | Class::Matmul | Class::Recurrent);
        let (overhead, rates) = match (is_large(samples), is_dense) {
            (false, _) => ((overhead + beyond(general) / samples.len() as f64).max(0.0), general),
            // One product of a matrix and a vector is slow for its bytes, and says nothing of larger products.
            (true, true) if !is_varied && beyond([general[0], 0.0]) > 0.0 => {
                (overhead, [general[0], beyond([general[0], 0.0]) / points.iter().map(|point| point.0[1]).sum::<f64>()])
            }
            (true, true) => (overhead, rates(&points, SECOND_RATE_GAIN)),
            // Where flops and bytes rise together, these ops go by their bytes.
            (true, false) => {
                let swapped: Vec<Point> = points.iter().map(|&([flops, bytes], time)| ([bytes, flops], time)).collect();
                let [per_byte, per_flop] = rates(&swapped, SECOND_RATE_GAIN);
                (overhead, [per_flop, per_byte])
            }
        };
        Self::new(Group::Class(class), samples, overhead, rates)
    }

    /// The class's rates in another size, for a kind of op that is far from them.
    fn of_kind(samples: &[&Sample], class: &Self) -> Option<Self> {
        let own = scaled([class.per_flop, class.per_byte], &points(samples, class.overhead));
        let ratio = (own[0] + own[1]) / (class.per_flop + class.per_byte);
        // A convolution can be in either of two classes, so its kind does not tell which rates are its own.
        let differs = ratio > 0.0
            && !(1.0 / OWN_RATE_RATIO..OWN_RATE_RATIO).contains(&ratio)
            && !samples[0].class.is_a(Class::Conv);
        (differs && is_large(samples))
            .then(|| Self::new(Group::Kind(samples[0].kind.clone()), samples, class.overhead, own))
    }
}

fn total(samples: &[&Sample]) -> f64 {
    samples.iter().map(|sample| sample.time).sum()
}

fn is_large(samples: &[&Sample]) -> bool {
    samples.iter().any(|sample| sample.work.bytes >= LARGE_BYTES)
}

fn points(samples: &[&Sample], overhead: f64) -> Vec<Point> {
    samples.iter().map(|sample| ([sample.work.flops, sample.work.bytes], sample.time - overhead)).collect()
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
        let overhead = least.min(0.1 * total(&all) / all.len() as f64);
        let general = rates(&points(&all, overhead), 1.0);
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
    use crate::testing::seeds;

    #[test]
    fn rates_are_found_again_from_noisy_times() {
        for seed in seeds(100) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let truth = [0.5 + rng.f64(), [0.0, 0.5 + rng.f64()][rng.usize(..2)]];
            let mut point = |_| {
                let x = [rng.f64(), rng.f64()].map(|share| 1e4f64.powf(share));
                (x, dot(truth, x) * (0.98 + 0.04 * rng.f64()))
            };
            let found = rates(&(0..40).map(&mut point).collect::<Vec<_>>(), SECOND_RATE_GAIN);
            assert!(
                (0..2).all(|each| (found[each] - truth[each]).abs() < 0.03),
                "seed {seed}: {found:?}, not {truth:?}"
            );
        }
    }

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

    #[test]
    fn rates_are_never_negative_or_undefined() {
        assert_eq!(rates(&[([2.0, 4.0], 10.0)], 1.0), [5.0, 0.0]);
        assert_eq!(rates(&[([0.0, 0.0], 10.0)], 1.0), [0.0, 0.0]);
        assert_eq!(rates(&[([1.0, 1.0], 30.0), ([1.0, 100.0], 10.0)], 1.0), [20.0, 0.0]);
    }
}
