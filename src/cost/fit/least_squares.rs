//! Explains times as the sum of two quantities, each with its own rate.

/// A number for each of the two quantities: how much there is of it, or the time for each unit of it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pair {
    pub first: f64,
    pub second: f64,
}

impl Pair {
    pub fn new(first: f64, second: f64) -> Self {
        Self { first, second }
    }

    pub fn swapped(self) -> Self {
        Self::new(self.second, self.first)
    }
}

/// Two quantities, and the time that they took.
#[derive(Clone, Copy)]
pub struct Observation {
    pub amounts: Pair,
    pub time: f64,
}

impl Observation {
    pub fn new(first: f64, second: f64, time: f64) -> Self {
        Self { amounts: Pair::new(first, second), time }
    }

    pub fn predicted(self, rates: Pair) -> f64 {
        rates.first * self.amounts.first + rates.second * self.amounts.second
    }
}

/// The second quantity alone must do this much better than the first alone, which therefore wins a tie.
const TIE_BREAK: f64 = 1.001;
/// A determinant or an error that is less than this share of its terms is only rounding.
const ROUNDING: f64 = 1e-9;

/// The time for each unit of each quantity: never negative, and adding up to the measured total. Both quantities get a
/// rate only if that cuts the squared error by the factor `second_rate_gain`.
///
/// This is least squares with each observation weighted by one over its time. Absolute error would hear only the
/// largest ops, and relative error mostly the smallest.
pub fn rates(observations: &[Observation], second_rate_gain: f64) -> Pair {
    weighted_rates(observations, second_rate_gain, 1.0)
}

/// The factor on predicted compute, and then the launch. A probe wakes no threads and finds its caches warm, so it is
/// heard no more than an average piece is.
pub fn scale_and_launch(pieces: &[Observation]) -> Pair {
    let mean = pieces.iter().map(|piece| piece.time).sum::<f64>() / pieces.len() as f64;
    weighted_rates(pieces, 1.0, mean.max(1.0))
}

/// No observation weighs more than one of the time `shortest`.
fn weighted_rates(observations: &[Observation], second_rate_gain: f64, shortest: f64) -> Pair {
    let sum = |term: &dyn Fn(Observation) -> f64| {
        observations.iter().map(|&each| term(each) / each.time.max(shortest)).sum::<f64>()
    };
    // The normal equations, with `a` and `b` for the quantities and `t` for the time.
    let aa = sum(&|each| each.amounts.first * each.amounts.first);
    let ab = sum(&|each| each.amounts.first * each.amounts.second);
    let bb = sum(&|each| each.amounts.second * each.amounts.second);
    let at = sum(&|each| each.amounts.first * each.time);
    let bt = sum(&|each| each.amounts.second * each.time);
    // Each with the factor by which its error is marked up.
    let mut candidates = vec![(Pair::new(at / aa, 0.0), 1.0), (Pair::new(0.0, bt / bb), TIE_BREAK)];
    let determinant = aa * bb - ab * ab;
    if determinant > ROUNDING * aa * bb {
        let both = Pair::new((at * bb - bt * ab) / determinant, (bt * aa - at * ab) / determinant);
        candidates.push((both, second_rate_gain));
    }
    // Without a floor, the mark-ups would not tell two perfect fits apart.
    let floor = ROUNDING * sum(&|each| each.time * each.time);
    let is_sound = |rate: f64| rate.is_finite() && rate >= 0.0;
    let mut best = Pair::default();
    let mut least_error = f64::INFINITY;
    for (rates, mark_up) in candidates {
        let error = mark_up * (floor + sum(&|each| (each.predicted(rates) - each.time).powi(2)));
        if is_sound(rates.first) && is_sound(rates.second) && error < least_error {
            best = rates;
            least_error = error;
        }
    }
    scaled(best, observations)
}

/// The same rates in the size at which they give the measured total.
pub fn scaled(rates: Pair, observations: &[Observation]) -> Pair {
    let mut measured = 0.0;
    let mut predicted = 0.0;
    for each in observations {
        measured += each.time;
        predicted += each.predicted(rates);
    }
    if predicted > 0.0 {
        Pair::new(rates.first * measured / predicted, rates.second * measured / predicted)
    } else {
        Pair::default()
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
            let truth = Pair::new(0.5 + rng.f64(), [0.0, 0.5 + rng.f64()][rng.usize(..2)]);
            let mut observations = Vec::new();
            for _ in 0..40 {
                let exact = Observation::new(1e4f64.powf(rng.f64()), 1e4f64.powf(rng.f64()), 0.0);
                observations.push(Observation { time: exact.predicted(truth) * (0.98 + 0.04 * rng.f64()), ..exact });
            }
            let found = rates(&observations, 1.5);
            let is_near = (found.first - truth.first).abs() < 0.03 && (found.second - truth.second).abs() < 0.03;
            assert!(is_near, "seed {seed}: {found:?}, not {truth:?}");
        }
    }

    #[test]
    fn rates_are_never_negative_or_undefined() {
        assert_eq!(rates(&[Observation::new(2.0, 4.0, 10.0)], 1.0), Pair::new(5.0, 0.0));
        assert_eq!(rates(&[Observation::new(0.0, 0.0, 10.0)], 1.0), Pair::default());
        let falling = [Observation::new(1.0, 1.0, 30.0), Observation::new(1.0, 100.0, 10.0)];
        assert_eq!(rates(&falling, 1.0), Pair::new(20.0, 0.0));
    }
}
