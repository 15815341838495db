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
const ALIKE: f64 = 0.9;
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

        let mut of_one = Fillings::new();
        fill(&weights, memory, &mut Vec::new(), &mut of_one);
        let mut of_all = of_one.clone();
        for _ in 1..twins {
            of_all = together(&of_all, &of_one, &weights);
        }
        let counts =
            |(start, last): (Vec<usize>, usize)| start.into_iter().chain([last]).map(|count| count as f64).collect();
        Self { class_of, fillings: of_all.into_iter().map(counts).collect() }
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
    // Every twin may take the lightest ops of a class here, so one says little unless it has some for each.
    classes.retain(|class| class.len() > roles.pool().len());
    if classes.first().is_none_or(|class| weights[class[0]] < LEAST_SHARE * roles.memory()) {
        classes.clear();
    }
    classes.truncate(MAX_CLASSES);
    classes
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
