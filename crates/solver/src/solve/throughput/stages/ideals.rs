//! Ideals, each with the running totals from which a stage's load follows without a look at its units.

use opplace_arena::{Id, IdVec, Lists};
use smallvec::{SmallVec, smallvec};

use super::Blocks;
use crate::solve::ROUNDING;
use crate::solve::spread::{HopTimes, NetId, Unit, Units};

/// The most cut nets over all ideals, which keeps them within a few hundred megabytes.
const MAX_CUTS: usize = 20_000_000;
/// The most cut nets over the prefixes of one order: so many for any graph, and so many more for each unit.
const PREFIX_CUTS_FOR_ANY: usize = 500_000;
const PREFIX_CUTS_PER_UNIT: usize = 16;
/// Prefixes that cut more nets than this are all equally bad, and the first of them is taken.
const WIDE: usize = 64;

/// A set of units. Those of a thin graph are all the units up to some point, and a few after it.
#[derive(Clone, Default)]
pub(crate) struct UnitSet {
    /// How many words of ones come before `words`.
    full: usize,
    words: SmallVec<[u64; 2]>,
}

impl UnitSet {
    fn word(&self, index: usize) -> u64 {
        match index.checked_sub(self.full) {
            Some(index) => self.words.get(index).copied().unwrap_or(0),
            None => u64::MAX,
        }
    }

    pub(crate) fn contains(&self, unit: Unit) -> bool {
        self.word(unit.index() / 64) >> (unit.index() % 64) & 1 == 1
    }

    fn insert(&mut self, unit: Unit) {
        let index = unit.index() / 64 - self.full;
        self.words.resize(self.words.len().max(index + 1), 0);
        self.words[index] |= 1 << (unit.index() % 64);
        while self.words.first() == Some(&u64::MAX) {
            self.words.remove(0);
            self.full += 1;
        }
    }

    pub(crate) fn is_within(&self, other: &Self) -> bool {
        self.full <= other.full && (self.full..).zip(&self.words).all(|(index, word)| word & !other.word(index) == 0)
    }
}

/// A set of units that has all those before each of them.
pub(crate) struct Ideal {
    pub set: UnitSet,
    /// The sum of its units' sizes.
    pub size: f64,
    /// The number of its units.
    count: usize,
    /// For each set of twins.
    times: SmallVec<[Time; 3]>,
    /// The weights that only its own units read.
    held: f64,
    /// By rising net.
    cuts: Vec<Cut>,
}

/// The time of some units on one device. An infinite time could not be subtracted, so those are only counted.
#[derive(Clone, Copy, Default)]
struct Time {
    /// Over the units that can run there.
    sum: f64,
    /// How many cannot.
    barred: u32,
}

/// What a stage takes besides the time of its units.
pub(crate) struct Overhead {
    /// The least that its hops take.
    pub hops: f64,
    /// What its weights cost. Infinite if they do not fit.
    spill: f64,
}

/// A net that has ends within an ideal and outside it.
#[derive(Clone, Copy)]
struct Cut {
    net: NetId,
    /// How many of its ends are within, and whether its source is one of them.
    inside: u32,
    has_source: bool,
}

impl Ideal {
    fn empty(units: &Units) -> Self {
        Self {
            set: UnitSet::default(),
            size: 0.0,
            count: 0,
            times: smallvec![Time::default(); units.twins.len()],
            held: 0.0,
            cuts: Vec::new(),
        }
    }

    /// This ideal and some more units.
    fn with(&self, units: &Units, added: &[Unit]) -> Self {
        let mut ideal = Self { set: self.set.clone(), times: self.times.clone(), cuts: Vec::new(), ..*self };
        let mut new_ends = SmallVec::<[Cut; 8]>::new();
        for &unit in added {
            ideal.count_in(units, unit);
            let end = |&net: &NetId| Cut { net, inside: 1, has_source: units.nets[net].source == Some(unit) };
            new_ends.extend(units.nets_of[unit].iter().map(end));
        }
        new_ends.sort_unstable_by_key(|end| end.net);

        // The new ends are merged into the old cuts. There are very many ideals, so little spare room is reserved.
        ideal.cuts.reserve_exact(self.cuts.len() + new_ends.len().min(4));
        let mut old_cuts = &self.cuts[..];
        for ends in new_ends.chunk_by(|a, b| a.net == b.net) {
            let net = ends[0].net;
            let (untouched, rest) = old_cuts.split_at(old_cuts.partition_point(|cut| cut.net < net));
            ideal.cuts.extend_from_slice(untouched);
            old_cuts = rest;
            let mut cut = Cut { net, inside: ends.len() as u32, has_source: ends.iter().any(|end| end.has_source) };
            if let Some((old, rest)) = old_cuts.split_first()
                && old.net == net
            {
                cut.inside += old.inside;
                cut.has_source |= old.has_source;
                old_cuts = rest;
            }
            if is_whole(units, net, cut.inside) {
                ideal.held += units.nets[net].held;
            } else {
                ideal.cuts.push(cut);
            }
        }
        ideal.cuts.extend_from_slice(old_cuts);
        ideal
    }

    /// Adds a unit to all but the cuts.
    fn count_in(&mut self, units: &Units, unit: Unit) {
        self.set.insert(unit);
        self.size += units.sizes[unit];
        self.count += 1;
        self.held += units.weights[unit];
        for (total, twins) in self.times.iter_mut().zip(&units.twins) {
            let time = units.time(unit, twins[0]);
            if time.is_finite() {
                total.sum += time;
            } else {
                total.barred += 1;
            }
        }
    }
}

/// Whether a net with so many ends within an ideal has none outside it.
fn is_whole(units: &Units, net: NetId, inside: u32) -> bool {
    inside as usize == units.ends[net].len() && !units.nets[net].touches_home()
}

/// How many nets each prefix of an order cuts, from the empty one on.
fn widths(units: &Units, order: &[Unit]) -> Vec<usize> {
    let mut inside = IdVec::<NetId, u32>::filled(0, units.nets.len());
    let mut widths = vec![0];
    for (count, &unit) in order.iter().enumerate() {
        let mut width = widths[count];
        for &net in &units.nets_of[unit] {
            inside[net] += 1;
            if inside[net] == 1 {
                width += 1;
            }
            if is_whole(units, net, inside[net]) {
                width -= 1;
            }
        }
        widths.push(width);
    }
    widths
}

/// The ideals at which a pipeline may be cut: from the empty one to the whole, each after those within it.
pub(crate) struct Ideals<'a> {
    pub units: &'a Units<'a>,
    pub all: Vec<Ideal>,
    /// For each set of twins, the least that it pays to send and to receive each net.
    hops: Lists<usize, HopTimes>,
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
    pub(crate) fn prefixes(units: &'a Units, order: &[Unit], most: usize) -> Self {
        let widths = widths(units, order);
        let stretch = order.len().div_ceil(most).max(1);
        let stretches = order.len().div_ceil(stretch).max(1);
        let allowance = (PREFIX_CUTS_FOR_ANY + PREFIX_CUTS_PER_UNIT * order.len()) / stretches;
        // The lengths of the prefixes. Each stretch earns an allowance of cut nets, and saves what it does not spend.
        let mut counts = vec![0];
        let mut credit = 0;
        for first in (1..order.len()).step_by(stretch) {
            let narrowest = (first..order.len()).take(stretch).min_by_key(|&count| widths[count].min(WIDE));
            credit += allowance;
            if let Some(count) = narrowest
                && widths[count] <= credit
            {
                credit -= widths[count];
                counts.push(count);
            }
        }
        if !order.is_empty() {
            counts.push(order.len());
        }
        let mut all = vec![Ideal::empty(units)];
        for (last, &[from, to]) in counts.array_windows().enumerate() {
            all.push(all[last].with(units, &order[from..to]));
        }
        Self::new(units, all)
    }

    /// Every ideal. `None` if there are more than `most`.
    pub(crate) fn all(blocks: &'a Blocks, most: usize) -> Option<Self> {
        let Blocks { units, before } = blocks;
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
                // Any subset of the ready units makes an ideal, so their number shows early that there are too many.
                if all.len() >= most || cuts > MAX_CUTS || ready.len() > most.ilog2() as usize {
                    return None;
                }
                pending.push((all.len(), ready));
                all.push(ideal);
            }
        }
        Some(Self::new(units, all))
    }

    /// The time of a stage's units on one of a set of twins. Infinite if one of them cannot run there.
    pub(crate) fn time(&self, from: &Ideal, to: &Ideal, set: usize) -> f64 {
        let before = from.times[set];
        let after = to.times[set];
        if before.barred == after.barred {
            after.sum - before.sum + self.units.launches[self.units.twins[set][0]]
        } else {
            f64::INFINITY
        }
    }

    /// The stage between two ideals pays for each net that has an end in it and is cut by either of them.
    pub(crate) fn overhead(&self, from: &Ideal, to: &Ideal, set: usize) -> Overhead {
        let units = self.units;
        let hop_times = &self.hops[set];
        // A net that only the first ideal cuts ends in the stage. The stage sends it only if it has its source.
        let closing = |cut: &Cut| {
            let sends = !cut.has_source && units.nets[cut.net].source.is_some();
            hop_times[cut.net.index()].paid_by(sends)
        };
        let mut hops = 0.0;
        let mut held = to.held - from.held;
        let mut old_cuts = from.cuts.iter().peekable();
        for cut in &to.cuts {
            while let Some(closed) = old_cuts.next_if(|old| old.net < cut.net) {
                hops += closing(closed);
            }
            let old = old_cuts.next_if(|old| old.net == cut.net);
            let has_end_in_stage = old.is_none_or(|old| old.inside < cut.inside);
            if has_end_in_stage {
                let sends = cut.has_source && !old.is_some_and(|old| old.has_source);
                hops += hop_times[cut.net.index()].paid_by(sends);
                held += units.nets[cut.net].held;
            }
        }
        hops += old_cuts.map(closing).sum::<f64>();
        let device = &units.problem.machine.devices[units.twins[set][0]];
        Overhead { hops, spill: device.spill_cost(held * (1.0 - ROUNDING)) }
    }

    /// No stage costs less than this, and it is exact unless the hops depend on the other end.
    pub(crate) fn load(&self, from: &Ideal, to: &Ideal, set: usize) -> f64 {
        let Overhead { hops, spill } = self.overhead(from, to, set);
        self.time(from, to, set) + (hops + spill)
    }

    /// The units of the stage between two ideals.
    pub(crate) fn between(&self, from: &Ideal, to: &Ideal) -> impl Iterator<Item = Unit> {
        let range = 64 * from.set.full..self.units.len().min(64 * (to.set.full + to.set.words.len()));
        range.map(Unit::new).filter(|&unit| to.set.contains(unit) && !from.set.contains(unit))
    }
}
