//! What a device fuses, and what those kernels cost, from measured ones.

use std::collections::BTreeMap;

use opplace_graph::ops::Work;
use opplace_graph::source::Text;
use ordered_float::OrderedFloat;

use super::{Measured, Observation, Pair, SECOND_RATE_GAIN, Sample, rates};
use crate::cost::kernel_work;

/// Ops that one device ran as one.
#[derive(Clone)]
pub struct KernelSample {
    /// Their own times are not known.
    pub members: Vec<Sample>,
    /// `None` where one of them has a sample with the kernel's time.
    pub time: Option<f64>,
}

/// The kernels that are made of the same kinds of op.
pub struct KernelFit {
    pub kinds: Vec<Text>,
    /// The time for each flop and each byte. Without them, a kernel costs what its dearest op does.
    pub rates: Option<Pair>,
    /// The mean time at each amount of work, where there are several.
    pub sizes: Vec<(Work, f64)>,
}

impl KernelSample {
    fn work(&self) -> Work {
        kernel_work(self.members.iter().map(|member| member.work))
    }

    pub(super) fn as_one_op(&self) -> Option<Sample> {
        Some(Sample { work: self.work(), time: self.time?, ..self.members[0].clone() })
    }
}

impl KernelFit {
    pub(super) fn all_of(samples: &[KernelSample]) -> Vec<Self> {
        let mut by_kinds = BTreeMap::<Vec<Text>, Vec<Sample>>::new();
        for sample in samples {
            let kinds = sample.members.iter().map(|member| member.kind.clone()).collect();
            by_kinds.entry(kinds).or_default().extend(sample.as_one_op());
        }
        by_kinds.into_iter().map(|(kinds, timed)| Self::of(kinds, &timed)).collect()
    }

    fn of(kinds: Vec<Text>, timed: &[Sample]) -> Self {
        let mut by_work = BTreeMap::<_, Vec<&Sample>>::new();
        for sample in timed {
            by_work.entry([sample.work.flops, sample.work.bytes].map(OrderedFloat)).or_default().push(sample);
        }
        let mean = |alike: &Vec<&Sample>| (alike[0].work, super::total(alike) / alike.len() as f64);
        let sizes = if by_work.len() > 1 { by_work.values().map(mean).collect() } else { Vec::new() };
        // Where flops and bytes rise together, the bytes are to decide, so they are put first.
        let observations: Vec<Observation> =
            timed.iter().map(|each| Observation::new(each.work.bytes, each.work.flops, each.time)).collect();
        Self { kinds, rates: (!timed.is_empty()).then(|| rates(&observations, SECOND_RATE_GAIN).swapped()), sizes }
    }
}

/// A kernel never costs more than its ops would. Where the fits make those too cheap for that, this gives a higher time
/// for each that was never seen by itself.
pub(super) fn dearer_members(kernels: &[KernelSample], measured: &Measured) -> Vec<Sample> {
    let seen: BTreeMap<_, f64> = measured.ops.iter().map(|sample| (sample.signature(), sample.time)).collect();
    let mut dearer = Vec::new();
    for kernel in kernels {
        let Some(time) = kernel.time else { continue };
        let known: f64 = kernel.members.iter().filter_map(|member| seen.get(&member.signature())).sum();
        let unseen = kernel.members.iter().filter(|member| !seen.contains_key(&member.signature()));
        let fitted: f64 = unseen.clone().map(|member| measured.fitted(member)).sum();
        let lacking = time - known - fitted;
        let count = unseen.clone().count() as f64;
        for member in unseen.filter(|_| lacking > 0.0) {
            let own = measured.fitted(member);
            let share = if fitted > 0.0 { own / fitted } else { 1.0 / count };
            dearer.push(Sample { time: own + share * lacking, ..member.clone() });
        }
    }
    dearer
}
