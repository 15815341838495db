//! Finds the ops that keep a back end from loading a model.

use super::{Knowledge, Study};
use crate::tune::segments::{Segments, free_places};

/// A segment that does not load is cut into so many, up to so many times.
const NARROWING_PARTS: usize = 6;
const NARROWING_ROUNDS: usize = 5;
const MAX_SEGMENTS: usize = 128;

impl Study<'_> {
    /// For a back end that cannot load the whole model: narrows down the ops that stop it. False if it can load none.
    pub fn find_lacking(&self, knowledge: &mut Knowledge) -> bool {
        let Self { lab, subject, device, .. } = *self;
        lab.clock.begin(format!("finding the ops that {} lacks", device.name));
        let is_free = free_places(subject, std::iter::empty());
        let mut starts = vec![0];
        // The places of the ops that may be at fault.
        let all = 0..is_free.len();
        let mut suspects = vec![all];
        let mut lacking = subject.largest().problem().ops().collect();
        for _ in 0..NARROWING_ROUNDS {
            let count = starts.len();
            for range in &suspects {
                let inner: Vec<usize> = (range.start + 1..range.end).filter(|&place| is_free[place]).collect();
                let step = inner.len().div_ceil(NARROWING_PARTS).max(1);
                starts.extend(inner.into_iter().skip(step - 1).step_by(step));
            }
            if starts.len() == count || starts.len() > MAX_SEGMENTS || !lab.clock.allows(0.0) {
                break;
            }
            starts.sort_unstable();
            let is_suspect = |&each: &usize| suspects.iter().any(|range| range.contains(&starts[each]));
            let wanted: Vec<usize> = (0..starts.len()).filter(is_suspect).collect();
            let Ok(segments) = Segments::write(lab, subject, &starts) else { break };
            let Ok(loaded) = self.chain(&segments, &wanted) else { break };
            let refused = loaded.err().unwrap_or_default();
            lacking = refused.iter().flat_map(|&each| segments.ops[each].clone()).collect::<Vec<_>>();
            suspects =
                refused.iter().map(|&each| starts[each]..*starts.get(each + 1).unwrap_or(&is_free.len())).collect();
        }
        knowledge.add_lacking(lacking);
        knowledge.lacking.len() < subject.largest().problem().op_count()
    }
}
