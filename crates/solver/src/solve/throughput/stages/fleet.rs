//! Which devices are still free, as a small number: the *state* of the fleet. Twins are only counted.

use crate::problem::DeviceId;
use crate::solve::spread::Units;

/// With more states than this, which is ten unlike devices, the devices keep the cost model's order.
const MAX_STATES: usize = 1024;

/// In state 0 no device is free, and in the last all are.
pub(crate) struct Fleet {
    /// For each state, the ways to take a device for the next stage.
    pub picks: Vec<Vec<Pick>>,
    /// For each state, the size that its devices get through in a microsecond.
    pub speeds: Vec<f64>,
    /// Whether the stages may use the devices in any order. If not, the search proves nothing.
    pub is_in_any_order: bool,
}

/// The taking of one device.
#[derive(Clone, Copy)]
pub(crate) struct Pick {
    /// The set of twins that it is from.
    pub set: usize,
    /// The state that follows, which is a lower one.
    pub next: usize,
}

impl Fleet {
    pub(crate) fn new(units: &Units) -> Self {
        let sets = &units.twins;
        let states = sets.iter().fold(1usize, |states, set| states.saturating_mul(set.len() + 1));
        let is_in_any_order = states <= MAX_STATES;
        let picks = if is_in_any_order { in_any_order(sets, states) } else { in_one_order(sets) };
        let mut speeds: Vec<f64> = Vec::new();
        for own in &picks {
            speeds.push(own.first().map_or(0.0, |pick| speeds[pick.next] + 1.0 / units.paces[sets[pick.set][0]]));
        }
        Self { picks, speeds, is_in_any_order }
    }

    /// The number of states.
    pub(crate) fn len(&self) -> usize {
        self.picks.len()
    }
}

/// A state has one digit for each set of twins, which says how many of them are free.
fn in_any_order(sets: &[Vec<DeviceId>], states: usize) -> Vec<Vec<Pick>> {
    let mut picks = vec![Vec::new(); states];
    for (state, own) in picks.iter_mut().enumerate() {
        let mut stride = 1;
        for (set, twins) in sets.iter().enumerate() {
            let free = state / stride % (twins.len() + 1);
            if free > 0 {
                own.push(Pick { set, next: state - stride });
            }
            stride *= twins.len() + 1;
        }
    }
    picks
}

/// A state says how many devices are left, counted from the last. Taking one gives up those before it.
fn in_one_order(sets: &[Vec<DeviceId>]) -> Vec<Vec<Pick>> {
    let mut picks = vec![Vec::new()];
    for (set, twins) in sets.iter().enumerate().rev() {
        for _ in twins {
            let next = picks.len() - 1;
            let mut own = vec![Pick { set, next }];
            own.extend_from_slice(&picks[next]);
            picks.push(own);
        }
    }
    picks
}
