//! The few roles that stand for all of a machine's devices.

use opplace_arena::IdVec;

use crate::problem::{Device, DeviceId, Goal, OpIndex, Problem};
use crate::solve::candidates::Candidates;
use crate::solve::search::{can_overflow, twin_sets};

/// A set of roles is the bits of one byte.
pub(super) const MAX_ROLES: usize = 8;

/// A role, by its place among [`Roles::devices`].
pub(super) type Role = u8;

/// The twin that the spine was last on.
pub(super) const MAIN: Role = 0;
/// The latest other twin to have run an op.
pub(super) const SIDE: Role = 1;
/// All the other twins. They only hold tensors: one that runs an op becomes the side twin first.
pub(super) const REST: Role = 2;

/// One set of twins, the *pool*, has the three roles above. Each other set of twins is one role.
pub(super) struct Roles<'a> {
    pub problem: &'a Problem,
    pub candidates: &'a Candidates,
    /// The devices that each role stands for. Each role of the pool has all of its twins.
    pub devices: Vec<Vec<DeviceId>>,
    pub role_of: IdVec<DeviceId, Role>,
}

impl<'a> Roles<'a> {
    /// How many roles the pool has. They come first.
    pub(super) const OF_POOL: usize = 3;

    /// `None` where no device would have stints, or the machine has too many unlike devices.
    pub(super) fn new(problem: &'a Problem, candidates: &'a Candidates) -> Option<Self> {
        let mut sets = twin_sets(problem, candidates);
        let can_overflow = can_overflow(problem, candidates);
        let has_stints = |set: &[DeviceId]| {
            let id = set[0];
            let device = &problem.machine.devices[id];
            if id == problem.machine.host || !problem.ops().any(|op| candidates.may_run(op, id)) {
                return false;
            }
            if problem.goal != Goal::Latency {
                return set.len() > 1;
            }
            let is_short = device.hard_memory().is_some() && can_overflow[id];
            is_short && (set.len() > 1 || device.counts_activations)
        };
        let largest = (0..sets.len()).filter(|&set| has_stints(&sets[set])).max_by_key(|&set| sets[set].len())?;
        let pool = sets.remove(largest);
        let mut devices = vec![pool; Self::OF_POOL];
        devices.extend(sets);
        if devices.len() > MAX_ROLES {
            return None;
        }
        let mut role_of = problem.machine.per_device(MAIN);
        for (role, set) in devices.iter().enumerate().skip(Self::OF_POOL) {
            for &id in set {
                role_of[id] = role as Role;
            }
        }
        for (&id, role) in devices[0].iter().zip([MAIN, SIDE, REST]) {
            role_of[id] = role;
        }
        Some(Self { problem, candidates, devices, role_of })
    }

    pub(super) fn pool(&self) -> &[DeviceId] {
        &self.devices[usize::from(MAIN)]
    }

    /// Every role that is not the pool's.
    pub(super) fn others(&self) -> std::ops::Range<Role> {
        Self::OF_POOL as Role..self.devices.len() as Role
    }

    /// The instance whose costs and links a role has.
    pub(super) fn id(&self, role: Role) -> DeviceId {
        let devices = &self.devices[usize::from(role)];
        if role <= REST { devices[usize::from(role).min(devices.len() - 1)] } else { devices[0] }
    }

    pub(super) fn device(&self, role: Role) -> &'a Device {
        &self.problem.machine.devices[self.id(role)]
    }

    /// How many devices a role stands for.
    pub(super) fn count(&self, role: Role) -> f64 {
        self.devices[usize::from(role)].len() as f64
    }

    /// The bytes that one twin of the pool can hold.
    pub(super) fn memory(&self) -> f64 {
        self.device(MAIN).hard_memory().unwrap_or(f64::INFINITY)
    }

    pub(super) fn counts_activations(&self) -> bool {
        self.device(MAIN).counts_activations && self.memory().is_finite()
    }

    /// The least that an op costs in a role. `None` where it cannot run there.
    pub(super) fn cost(&self, op: OpIndex, role: Role) -> Option<f64> {
        let id = self.id(role);
        self.candidates[op].iter().filter(|each| each.device == id).map(|each| each.cost).reduce(f64::min)
    }
}
