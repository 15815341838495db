//! Ideals, each with the running totals from which a stage's load follows without a look at its units.

use opplace_arena::{Id, IdVec, Lists};
use smallvec::{SmallVec, smallvec};

use super::Blocks;
use crate::solve::spread::{NetId, Unit, Units};

/// Over all ideals, which keeps them within a few hundred megabytes.
const MAX_CUTS: usize = 20_000_000;

/// A set of units. Those of a thin graph are all the units up to some point, and a few after it.
#[derive(Clone, Default)]
pub struct Set {
    /// How many words of ones come before `words`.
    full: usize,
    words: SmallVec<[u64; 2]>,
}

impl Set {
    fn word(&self, index: usize) -> u64 {
        index.checked_sub(self.full).map_or(!0, |index| self.words.get(index).copied().unwrap_or(0))
    }

    pub fn contains(&self, unit: Unit) -> bool {
        self.word(unit.index() / 64) >> (unit.index() % 64) & 1 == 1
    }

    fn insert(&mut self, unit: Unit) {
        let index = unit.index() / 64 - self.full;
        self.words.resize(self.words.len().max(index + 1), 0);
        self.words[index] |= 1 << (unit.index() % 64);
        while self.words.first() == Some(&!0) {
            self.words.remove(0);
            self.full += 1;
        }
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.full <= other.full && (self.full..).zip(&self.words).all(|(index, word)| word & !other.word(index) == 0)
    }
}

pub struct Ideal {
    pub set: Set,
    pub size: f64,
    count: usize,
    /// For each set of twins, the time of the units that can run there, and the number of the others.
    times: SmallVec<[(f64, u32); 3]>,
    /// The weights that only its own units read.
    held: f64,
    /// By rising net.
    cuts: Vec<Cut>,
}

/// A net that has ends within an ideal and outside it.
#[derive(Clone, Copy)]
struct Cut {
    net: NetId,
    inside: u32,
    has_source: bool,
}

impl Ideal {
    fn empty(units: &Units) -> Self {
        Self {
            set: Set::default(),
            size: 0.0,
            count: 0,
            times: smallvec![(0.0, 0); units.twins.len()],
            held: 0.0,
            cuts: Vec::new(),
        }
    }

    /// This ideal and some more units.
    fn with(&self, units: &Units, added: &[Unit]) -> Self {
        let mut ideal = Self { set: self.set.clone(), times: self.times.clone(), cuts: Vec::new(), ..*self };
        let mut ends = SmallVec::<[Cut; 8]>::new();
        for &unit in added {
            ideal.count_in(units, unit);
            let end = |&net: &NetId| Cut { net, inside: 1, has_source: units.nets[net].source == Some(unit) };
            ends.extend(units.nets_of[unit].iter().map(end));
        }
        ends.sort_unstable_by_key(|end| end.net);
        ideal.cuts.reserve_exact(self.cuts.len() + ends.len().min(4));
        let mut earlier = &self.cuts[..];
        for ends in ends.chunk_by(|a, b| a.net == b.net) {
            let net = ends[0].net;
            ideal.cuts.extend(earlier.split_off(..earlier.partition_point(|cut| cut.net < net)).into_iter().flatten());
            let old = earlier.split_off(..usize::from(earlier.first().is_some_and(|cut| cut.net == net)));
            let parts = ends.iter().chain(old.into_iter().flatten());
            let inside = parts.clone().map(|part| part.inside).sum();
            if is_whole(units, net, inside) {
                ideal.held += units.nets[net].held;
            } else {
                ideal.cuts.push(Cut { net, inside, has_source: parts.into_iter().any(|part| part.has_source) });
            }
        }
        ideal.cuts.extend(earlier);
        ideal
    }

    fn count_in(&mut self, units: &Units, unit: Unit) {
        self.set.insert(unit);
        (self.size, self.count, self.held) =
            (self.size + units.sizes[unit], self.count + 1, self.held + units.weights[unit]);
        for ((sum, barred), set) in self.times.iter_mut().zip(&units.twins) {
            match units.time(unit, set[0]) {
                f64::INFINITY => *barred += 1,
                time => *sum += time,
            }
        }
    }
}

/// Whether a net with so many ends within an ideal has none outside it.
fn is_whole(units: &Units, net: NetId, inside: u32) -> bool {
    inside as usize == units.ends[net].len() && !units.nets[net].touches_host()
}

/// How many nets each prefix of an order cuts, from the empty one on.
fn widths(units: &Units, order: &[Unit]) -> Vec<usize> {
    let mut inside = IdVec::<NetId, u32>::filled(0, units.nets.len());
    let mut widths = vec![0];
    for (count, &unit) in order.iter().enumerate() {
        let mut width = widths[count];
        for &net in &units.nets_of[unit] {
            inside[net] += 1;
            width = width + usize::from(inside[net] == 1) - usize::from(is_whole(units, net, inside[net]));
        }
        widths.push(width);
    }
    widths
}

/// From the empty one to the whole, each after those within it.
pub struct Ideals<'a> {
    pub units: &'a Units<'a>,
    pub all: Vec<Ideal>,
    /// For each set of twins, the least that it pays to send and to receive each net.
    hops: Lists<usize, [f64; 2]>,
}

impl<'a> Ideals<'a> {
    fn new(units: &'a Units, mut all: Vec<Ideal>) -> Self {
        all.sort_unstable_by(|a, b| a.size.total_cmp(&b.size).then(a.count.cmp(&b.count)));
        Self {
            units,
            all,
            hops: units.twins.iter().map(|set| units.nets.ids().map(|net| units.least_hops(net, set[0]))).collect(),
        }
    }

    /// Up to about `most` of the prefixes of an order: the one with the fewest cuts in each stretch. Wide ones are
    /// thinned out further, so that all together take memory and time in proportion to the graph.
    pub fn prefixes(units: &'a Units, order: &[Unit], most: usize) -> Self {
        let widths = widths(units, order);
        let stretch = order.len().div_ceil(most).max(1);
        let allowance = (500_000 + 16 * order.len()) / order.len().div_ceil(stretch).max(1);
        let mut counts = vec![0];
        let mut credit = 0;
        for first in (1..order.len()).step_by(stretch) {
            let narrowest = (first..order.len()).take(stretch).min_by_key(|&count| widths[count].min(64));
            credit += allowance;
            if let Some(count) = narrowest.filter(|&count| widths[count] <= credit) {
                credit -= widths[count];
                counts.push(count);
            }
        }
        counts.extend(Some(order.len()).filter(|&count| count > 0));
        let mut all = vec![Ideal::empty(units)];
        for (last, &[from, to]) in counts.array_windows().enumerate() {
            all.push(all[last].with(units, &order[from..to]));
        }
        Self::new(units, all)
    }

    /// `None` if there are more than `most`.
    pub fn all(Blocks { units, before }: &'a Blocks, most: usize) -> Option<Self> {
        let after = Lists::from_pairs(units.len(), before.pairs().map(|(unit, &earlier)| (earlier, unit)));
        // Units join by rising number, so each ideal is made once. Beside it are the later units that could join.
        let mut pending = vec![(0, before.ids().filter(|&unit| before[unit].is_empty()).collect::<Vec<_>>())];
        let mut all = vec![Ideal::empty(units)];
        let mut cuts = 0;
        while let Some((parent, ready)) = pending.pop() {
            for (position, &unit) in ready.iter().enumerate() {
                let ideal = all[parent].with(units, &[unit]);
                let freed =
                    after[unit].iter().filter(|&&next| before[next].iter().all(|&earlier| ideal.set.contains(earlier)));
                let mut ready: Vec<Unit> = ready[position + 1..].iter().chain(freed).copied().collect();
                ready.sort_unstable();
                cuts += ideal.cuts.len() + ideal.set.words.len();
                // Any of the ready units can join without the others.
                if all.len() == most || cuts > MAX_CUTS || ready.len() > most.ilog2() as usize {
                    return None;
                }
                pending.push((all.len(), ready));
                all.push(ideal);
            }
        }
        Some(Self::new(units, all))
    }

    /// The time of a stage's units on one of a set of twins. Infinite if one of them cannot run there.
    pub fn time(&self, from: &Ideal, to: &Ideal, set: usize) -> f64 {
        let (before, barred_before) = from.times[set];
        let (after, barred_after) = to.times[set];
        if barred_before == barred_after {
            after - before + self.units.launches[self.units.twins[set][0]]
        } else {
            f64::INFINITY
        }
    }

    /// The least that a stage's hops take, and what its weights cost.
    pub fn overhead(&self, from: &Ideal, to: &Ideal, set: usize) -> [f64; 2] {
        let units = self.units;
        let hops = &self.hops[set];
        let mut time = 0.0;
        let mut held = to.held - from.held;
        let mut earlier = from.cuts.iter().peekable();
        // A net that the stage closes has ends both in it and before it.
        let closed =
            |cut: &Cut| hops[cut.net.index()][usize::from(cut.has_source || units.nets[cut.net].source.is_none())];
        for cut in &to.cuts {
            while let Some(cut) = earlier.next_if(|old| old.net < cut.net) {
                time += closed(cut);
            }
            let old = earlier.next_if(|old| old.net == cut.net);
            if old.is_none_or(|old| old.inside < cut.inside) {
                let net = &units.nets[cut.net];
                let sends = cut.has_source && !old.is_some_and(|old| old.has_source);
                time += hops[cut.net.index()][usize::from(!sends)];
                held += net.held;
            }
        }
        let device = &units.problem.machine.devices[units.twins[set][0]];
        [time + earlier.map(closed).sum::<f64>(), device.spill_cost(held * (1.0 - 1e-12))]
    }

    /// No stage costs less than this, and it is exact unless the hops depend on the other end.
    pub fn load(&self, from: &Ideal, to: &Ideal, set: usize) -> f64 {
        self.time(from, to, set) + self.overhead(from, to, set).iter().sum::<f64>()
    }

    pub fn between(&self, from: &Ideal, to: &Ideal) -> impl Iterator<Item = Unit> {
        let range = 64 * from.set.full..self.units.len().min(64 * (to.set.full + to.set.words.len()));
        range.map(Unit::new).filter(|&unit| to.set.contains(unit) && !from.set.contains(unit))
    }
}
