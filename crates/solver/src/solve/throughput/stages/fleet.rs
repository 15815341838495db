//! Which devices are still free, as a small number. Twins are only counted.

use crate::solve::spread::Units;

/// Beyond this, the devices keep the cost model's order.
const MAX_STATES: usize = 1024;

/// In state 0 no device is free, and in the last all are.
pub struct Fleet {
    /// For each state, the sets of twins that have a device free, each with the lower state that follows its use.
    pub moves: Vec<Vec<(usize, usize)>>,
    /// For each state, the size that its devices get through in a microsecond.
    pub speeds: Vec<f64>,
    pub is_in_any_order: bool,
}

impl Fleet {
    pub fn new(units: &Units) -> Self {
        let sets = &units.twins;
        let states = sets
            .iter()
            .try_fold(1, |states, set| Some(states * (set.len() + 1)).filter(|&states| states <= MAX_STATES));
        let moves: Vec<Vec<(usize, usize)>> = match states {
            Some(states) => {
                let stride = |set: usize| sets[..set].iter().map(|set| set.len() + 1).product::<usize>();
                let free = |state: usize| {
                    (0..sets.len()).filter(move |&set| !(state / stride(set)).is_multiple_of(sets[set].len() + 1))
                };
                (0..states).map(|state| free(state).map(|set| (set, state - stride(set))).collect()).collect()
            }
            None => {
                let line = sets.iter().enumerate().rev().flat_map(|(set, devices)| devices.iter().map(move |_| set));
                (0..=line.clone().count())
                    .map(|state| line.clone().zip(0..state).collect::<Vec<_>>().into_iter().rev().collect())
                    .collect()
            }
        };
        let mut speeds: Vec<f64> = Vec::new();
        for moves in &moves {
            speeds.push(moves.first().map_or(0.0, |&(set, next)| speeds[next] + 1.0 / units.paces[sets[set][0]]));
        }
        Self { moves, speeds, is_in_any_order: states.is_some() }
    }

    pub fn len(&self) -> usize {
        self.moves.len()
    }
}
