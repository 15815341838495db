//! How many ops of each size fit the pool.
//!
//! A price on bytes lets the end of one twin's memory and the start of the next hold an op between them. Where many
//! large ops are nearly alike, that gains a whole op. So such ops form *classes*, and each class gets a price of its
//! own.

use std::collections::BTreeMap;

use opplace_arena::IdVec;

use super::roles::{MAIN, Roles};
use crate::problem::OpIndex;
use crate::solve::ROUNDING;
use crate::solve::cutting_planes::dot;

/// The ops of a class have at least this share of the weights of its largest.
pub(crate) const ALIKE: f64 = 0.9;
const MAX_CLASSES: usize = 3;
/// Unless the largest class has ops that take this share of a twin, prices on bytes lose too little to matter.
const LEAST_SHARE: f64 = 0.01;
/// The last class is left out for as long as listing the fillings would take more steps than this.
const MAX_STEPS: usize = 300_000;

/// A count for each class but the last, with the most of the last that fit beside them.
type Fillings = BTreeMap<Vec<usize>, usize>;

pub(super) struct Counts {
    pub class_of: IdVec<OpIndex, Option<usize>>,
    /// The ways to fill the whole pool, as a count for each class.
    fillings: Vec<Vec<f64>>,
}

impl Counts {
    pub(super) fn new(roles: &Roles) -> Self {
        let problem = roles.problem;
        let twins = roles.pool().len();
        let memory = roles.memory() * (1.0 + ROUNDING);
        let mut classes = classes(roles);
        let steps = |classes: &[Vec<OpIndex>]| {
            let starts: usize = classes.iter().rev().skip(1).map(|class| class.len() + 1).product();
            twins.saturating_mul(starts).saturating_mul(starts)
        };
        while steps(&classes) > MAX_STEPS {
            classes.pop();
        }
        let mut class_of = IdVec::filled(None, problem.op_count());
        let mut weights = Vec::new();
        for (number, class) in classes.iter().enumerate() {
            for &op in class {
                class_of[op] = Some(number);
            }
            weights.push(class.iter().rev().map(|&op| problem.own_weights[op]).collect());
        }
        if classes.is_empty() {
            return Self { class_of, fillings: vec![Vec::new()] };
        }

        let counts =
            |(start, last): (Vec<usize>, usize)| start.into_iter().chain([last]).map(|count| count as f64).collect();
        Self { class_of, fillings: fill_pool(&weights, memory, twins).into_iter().map(counts).collect() }
    }

    pub(super) fn classes(&self) -> usize {
        self.fillings[0].len()
    }

    /// The filling that is worth most, at a price for an op of each class.
    pub(super) fn best_filling(&self, prices: &[f64]) -> &[f64] {
        let best = self.fillings.iter().max_by(|a, b| dot(a, prices).total_cmp(&dot(b, prices)));
        best.expect("the empty filling fits")
    }
}

/// The heaviest first, each with its heaviest op first.
fn classes(roles: &Roles) -> Vec<Vec<OpIndex>> {
    let problem = roles.problem;
    let weights = &problem.own_weights;
    let mut ops: Vec<OpIndex> =
        problem.ops().filter(|&op| weights[op] > 0.0 && roles.cost(op, MAIN).is_some()).collect();
    ops.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
    let mut classes: Vec<Vec<OpIndex>> = Vec::new();
    for op in ops {
        match classes.last_mut() {
            Some(class) if weights[op] >= ALIKE * weights[class[0]] => class.push(op),
            _ => classes.push(vec![op]),
        }
    }
    // A class says little unless it has some ops for each twin.
    classes.retain(|class| class.len() > roles.pool().len());
    if classes.first().is_none_or(|class| weights[class[0]] < LEAST_SHARE * roles.memory()) {
        classes.clear();
    }
    classes.truncate(MAX_CLASSES);
    classes
}

/// Every true filling of the twins has no more of any class than one of these. `weights` has those of each class,
/// lightest first.
fn fill_pool(weights: &[Vec<f64>], memory: f64, twins: usize) -> Fillings {
    let mut of_all = Fillings::from([(vec![0; weights.len() - 1], 0)]);
    for rank in 1..=twins {
        let mut for_one = weights.to_vec();
        for_one[0].truncate(most_at_rank(&weights[0], memory, rank));
        let mut of_one = Fillings::new();
        fill(&for_one, memory, &mut Vec::new(), &mut of_one);
        of_all = together(&of_all, &of_one, weights);
    }
    of_all
}

/// The most ops of a class that a twin can hold, if `rank` twins hold at least as many. Only one of them can have the
/// very lightest, so an op that just fits the fullest twin may fit no second one.
fn most_at_rank(class: &[f64], memory: f64, rank: usize) -> usize {
    let mut room = memory * rank as f64;
    let mut count = 0;
    for one_each in class.chunks_exact(rank) {
        room -= one_each.iter().sum::<f64>();
        if room < 0.0 {
            break;
        }
        count += 1;
    }
    count
}

/// Lists the fillings of one twin that begin with `start`, which leaves it some `room`. `weights` has those of each
/// class that is still to come, lightest first.
fn fill(weights: &[Vec<f64>], mut room: f64, start: &mut Vec<usize>, fillings: &mut Fillings) {
    let Some((class, later)) = weights.split_first() else { return };
    for count in 0..=class.len() {
        if later.is_empty() {
            fillings.insert(start.clone(), count);
        } else {
            start.push(count);
            fill(later, room, start, fillings);
            start.pop();
        }
        match class.get(count) {
            Some(&next) if next <= room => room -= next,
            _ => break,
        }
    }
}

/// The fillings of two groups of twins together, which have no more ops of a class than there are.
fn together(first: &Fillings, second: &Fillings, weights: &[Vec<f64>]) -> Fillings {
    let mut sums = Fillings::new();
    for (first_start, first_last) in first {
        for (second_start, second_last) in second {
            let start: Vec<usize> = first_start.iter().zip(second_start).map(|(a, b)| a + b).collect();
            if start.iter().zip(weights).all(|(&count, class)| count <= class.len()) {
                let last = (first_last + second_last).min(weights[weights.len() - 1].len());
                let most = sums.entry(start).or_default();
                *most = last.max(*most);
            }
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use opplace_arena::seeds;

    use super::*;

    #[test]
    fn only_one_twin_has_the_lightest_ops() {
        let weights = [vec![95.0, 95.0, 100.0, 100.0, 100.0, 100.0]];
        assert_eq!(fill_pool(&weights, 190.0, 3), Fillings::from([(Vec::new(), 4)]));
    }

    #[test]
    fn no_way_to_deal_the_ops_holds_more_than_the_fillings() {
        const SIZES: [usize; 2] = [5, 2];
        for seed in seeds(100) {
            let mut rng = Rng::with_seed(seed);
            let twins = rng.usize(1..=3);
            let memory = f64::from(rng.u32(180..230));
            let mut weights = Vec::new();
            for (size, range) in SIZES.into_iter().zip([90..100, 18..20]) {
                let mut class: Vec<f64> = (0..size).map(|_| f64::from(rng.u32(range.clone()))).collect();
                class.sort_by(f64::total_cmp);
                weights.push(class);
            }
            let fillings = fill_pool(&weights, memory, twins);

            // Each op has a digit, which names a twin or, past those, leaves the op out.
            for mut digits in 0..(twins + 1).pow((SIZES[0] + SIZES[1]) as u32) {
                let mut held = vec![0.0; twins];
                let mut counts = [0, 0];
                for (count, class) in counts.iter_mut().zip(&weights) {
                    for weight in class {
                        if let Some(bytes) = held.get_mut(digits % (twins + 1)) {
                            *bytes += weight;
                            *count += 1;
                        }
                        digits /= twins + 1;
                    }
                }
                if held.iter().all(|&bytes| bytes <= memory) {
                    let is_covered = fillings.iter().any(|(start, &last)| start[0] >= counts[0] && last >= counts[1]);
                    assert!(is_covered, "seed {seed}: {counts:?} fit, but the fillings are {fillings:?}");
                }
            }
        }
    }
}
