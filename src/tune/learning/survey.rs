//! Times short pieces of a model, which shows what a cut costs, and how the time divides where no profile does.

use opplace_arena::Id;
use serde_json::json;

use super::{Cuts, Knowledge, Study};
use crate::cost::fit::{Observation, scale_and_launch};
use crate::measure::{Graph, OpTimes};
use crate::tune::racer::{Racer, heat};
use crate::tune::segments::{Crossings, Segments, even_starts, free_places};

/// So many segments show what a cut costs. More are needed to show how the time divides.
const SEGMENTS_FOR_CUTS: usize = 16;
const SEGMENTS_FOR_TIMES: usize = 64;
const SURVEY_ROUNDS: usize = 9;
/// No piece starts in fewer microseconds than this.
const LEAST_LAUNCH: f64 = 10.0;

impl Study<'_> {
    /// Times chains in which the device has every other segment. `whole` runs the model on the device, if that can, and
    /// `partner` runs it on the partner, if that is another. False if that was cut short.
    pub fn survey(
        &self,
        knowledge: &mut Knowledge,
        mut whole: Option<&mut Racer>,
        mut partner: Option<&mut Racer>,
    ) -> bool {
        let Self { lab, subject, device, .. } = *self;
        if knowledge.is_profiled && (self.is_alone() || !self.wants_cuts) {
            return true;
        }
        let unsplit = whole.iter().chain(&partner);
        if !lab.clock.allows(unsplit.map(|racer| 2.0 * racer.load_seconds + 4.0 * racer.turn_seconds).sum()) {
            return false;
        }
        lab.clock.begin(format!("timing short pieces on {}", device.name));
        let Some(segments) = self.segments(knowledge) else { return !lab.clock.is_interrupted() };
        let Some(mut chains) = self.chains(&segments, knowledge) else { return false };

        let mut racers: Vec<&mut Racer> = chains.iter_mut().map(|(racer, _)| racer).collect();
        racers.extend(whole.as_deref_mut().into_iter().chain(partner.as_deref_mut()));
        heat(lab, &mut racers, SURVEY_ROUNDS, lab.clock.spare() / 4.0, |_| false);
        if chains.iter().any(|(racer, _)| racer.turn_count() == 0) {
            return false;
        }
        // For each size, the time of each segment that was on the device.
        let mut piece_times = vec![vec![None; segments.ops.len()]; subject.sizes.len()];
        for (racer, wanted) in &mut chains {
            let request = json!({"do": "piece_times"});
            let Ok(all) = racer.ask::<Vec<Vec<f64>>>(lab, &request, lab.clock.patience()) else { return false };
            for (known, times) in piece_times.iter_mut().zip(all) {
                for &segment in wanted.iter() {
                    known[segment] = Some(times[segment]);
                }
            }
        }
        for (size, priced) in subject.sizes.iter().enumerate() {
            let graph = Graph::of(priced);
            let crossings = segments.crossings(&graph);
            let chained: f64 = chains.iter().map(|(racer, _)| racer.time_at(size)).sum();
            let unsplit: f64 = whole.iter().chain(&partner).map(|racer| racer.time_at(size)).sum();
            let least = LEAST_LAUNCH * (chains.len() * segments.ops.len()) as f64;
            // Without a time for the whole, nothing tells a cut from the ops beside it.
            let overhead = if whole.is_some() { (chained - unsplit).max(least) } else { least };
            let survey = Survey { graph: &graph, segments: &segments, crossings, times: &piece_times[size] };
            let fixed_share = if knowledge.is_profiled { survey.fixed_share(&knowledge.times[size]) } else { 0.5 };
            if !knowledge.is_profiled {
                survey.divide(&mut knowledge.times[size], overhead / chains.len() as f64);
            }
            knowledge.cuts = whole.is_some().then(|| survey.cuts(overhead, fixed_share)).filter(|_| !self.is_alone());
        }
        true
    }

    fn segments(&self, knowledge: &Knowledge) -> Option<Segments<'_>> {
        let Self { lab, subject, .. } = *self;
        let is_free = free_places(subject, knowledge.times.iter().flat_map(OpTimes::kernels));
        let count = if knowledge.is_profiled { SEGMENTS_FOR_CUTS } else { SEGMENTS_FOR_TIMES };
        let mut starts = even_starts(subject, &Graph::of(subject.largest()), &is_free, count);
        // The ops that it lacks get segments of their own, as far as there is room.
        let lacks = |place: usize| knowledge.lacking.contains(&subject.splitter.top_ops()[place].index());
        let borders = (1..is_free.len()).filter(|&place| is_free[place] && lacks(place) != lacks(place - 1));
        starts.extend(borders.take(SEGMENTS_FOR_TIMES));
        starts.sort_unstable();
        starts.dedup();
        Segments::write(lab, subject, &starts).ok().filter(|segments| segments.ops.iter().all(|ops| !ops.is_empty()))
    }

    /// Each with the segments that it has on the device.
    fn chains(&self, segments: &Segments, knowledge: &Knowledge) -> Option<Vec<(Racer, Vec<usize>)>> {
        let count = if self.is_alone() { 1 } else { 2 };
        let mut chains = Vec::new();
        for parity in 0..count {
            let is_taken = |&each: &usize| segments.ops[each].iter().any(|op| !knowledge.lacking.contains(&op.index()));
            let mut wanted: Vec<usize> = (parity..segments.ops.len()).step_by(count).filter(is_taken).collect();
            let mut loaded = self.chain(segments, &wanted).ok()?;
            if let Err(refused) = loaded {
                wanted.retain(|each| !refused.contains(each));
                loaded = self.chain(segments, &wanted).ok()?;
            }
            chains.push((loaded.ok()?, wanted));
        }
        Some(chains)
    }
}

/// The times of segments on one device, at one size.
struct Survey<'a> {
    graph: &'a Graph<'a>,
    segments: &'a Segments<'a>,
    crossings: Crossings,
    times: &'a [Option<f64>],
}

impl Survey<'_> {
    fn timed(&self) -> impl Iterator<Item = (usize, f64)> {
        self.times.iter().enumerate().filter_map(|(segment, time)| Some((segment, (*time)?)))
    }

    /// Of what segments take beyond their ops, the share that does not go by their bytes.
    fn fixed_share(&self, of_ops: &OpTimes) -> f64 {
        let beyond = |(segment, time): (usize, f64)| {
            let own = of_ops.sum(self.segments.ops[segment].iter().copied());
            Observation::new(self.crossings.bytes_at[segment], 1.0, (time - own).max(0.0))
        };
        let observations: Vec<Observation> = self.timed().map(beyond).collect();
        let fixed = scale_and_launch(&observations).second * observations.len() as f64;
        let all: f64 = observations.iter().map(|each| each.time).sum();
        // Noise can make either part seem to be nothing.
        if all > 0.0 { (fixed / all).clamp(0.2, 0.8) } else { 0.5 }
    }

    /// Gives the ops of each segment its time, less its part of what the cuts of one chain cost.
    fn divide(&self, of_ops: &mut OpTimes, overhead: f64) {
        let all_bytes = self.crossings.bytes_at.iter().sum::<f64>().max(1.0);
        let mut guessed = 0.0;
        let mut measured = 0.0;
        for (segment, time) in self.timed() {
            let share = (1.0 / self.times.len() as f64).midpoint(self.crossings.bytes_at[segment] / all_bytes);
            let own = (time - share * overhead).max(time / 4.0);
            guessed += of_ops.sum(self.segments.ops[segment].iter().copied());
            measured += own;
            of_ops.rescale(self.graph, &self.segments.ops[segment], own);
        }
        for (ops, _) in self.segments.ops.iter().zip(self.times).filter(|(_, time)| time.is_none() && guessed > 0.0) {
            of_ops.rescale(self.graph, ops, of_ops.sum(ops.iter().copied()) * measured / guessed);
        }
    }

    fn cuts(&self, overhead: f64, fixed_share: f64) -> Cuts {
        Cuts {
            fixed_time: fixed_share * overhead,
            moving_time: (1.0 - fixed_share) * overhead,
            pieces: self.timed().count().max(1) as f64,
            tensors: self.crossings.tensors.max(1.0),
            bytes: self.crossings.bytes.max(1.0),
        }
    }
}
