//! All that the ops so far mean for those to come, apart from how full the twins are: where each live tensor is.

use std::hash::{Hash, Hasher};

use super::followed::SLOTS;
use super::roles::{MAIN, REST, Role, SIDE};

/// A set of roles, as bits.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct RoleSet(u8);

impl RoleSet {
    pub(super) fn of(role: Role) -> Self {
        Self(1 << role)
    }

    pub(super) fn contains(self, role: Role) -> bool {
        self.0 >> role & 1 == 1
    }

    pub(super) fn set(&mut self, role: Role, is_in: bool) {
        self.0 = self.0 & !(1 << role) | u8::from(is_in) << role;
    }

    fn swap_twins(&mut self) {
        let has_main = self.contains(MAIN);
        self.set(MAIN, self.contains(SIDE));
        self.set(SIDE, has_main);
    }
}

/// Which twin takes the side's role from the one that had it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Arrival {
    /// One that has run nothing yet.
    New,
    /// One of the rest. It may be the one that holds any of their tensors.
    Returning,
}

/// Whether the main twin keeps a tensor in its memory.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Keeping {
    /// It has not touched the tensor in its role, or activations do not count.
    #[default]
    Open,
    /// For an op that is still to come.
    Keeps,
    /// None of its later ops reads the tensor.
    Dropped,
}

/// Where a tensor is. The default is a free slot.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Holding {
    pub source: Role,
    /// Those that need no hop to read it.
    pub holders: RoleSet,
    pub keeping: Keeping,
}

impl Holding {
    pub(super) fn at(role: Role) -> Self {
        Self { source: role, holders: RoleSet::of(role), keeping: Keeping::Open }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct State {
    /// The role that the latest op of the spine has.
    pub running: Option<Role>,
    /// Whether the spine has been on the pool.
    pub has_main: bool,
    pub slots: [Holding; SLOTS],
}

impl State {
    fn holdings(&mut self) -> impl Iterator<Item = &mut Holding> {
        self.slots.iter_mut().filter(|holding| **holding != Holding::default())
    }

    /// The side twin joins the rest, and another takes its role.
    pub(super) fn replace_side(&mut self, arrival: Arrival) {
        for holding in self.holdings() {
            let rest_has_it = holding.holders.contains(REST);
            holding.holders.set(REST, rest_has_it || holding.holders.contains(SIDE));
            holding.holders.set(SIDE, rest_has_it && arrival == Arrival::Returning);
            if holding.source == SIDE {
                holding.source = REST;
            }
        }
    }

    /// The main twin and the side twin trade their roles.
    pub(super) fn swap_twins(&mut self) {
        self.has_main = true;
        for holding in self.holdings() {
            holding.holders.swap_twins();
            holding.keeping = Keeping::Open;
            holding.source = match holding.source {
                MAIN => SIDE,
                SIDE => MAIN,
                other => other,
            };
        }
    }

    /// Forgets the copies that the rest hold, for rules under which they never run an op again.
    pub(super) fn forget_rest(&mut self) {
        for holding in self.holdings() {
            holding.holders.set(REST, holding.source == REST);
        }
    }

    /// Whether a returning twin would have all that the side twin has.
    pub(super) fn can_spare_side(&self) -> bool {
        self.slots.iter().all(|holding| holding.holders.contains(REST) || !holding.holders.contains(SIDE))
    }
}

/// Hashing the bytes in one call is several times quicker than field by field, and this is most of a lattice's time.
impl Hash for State {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let bytes = self.slots.map(|each| [each.source, each.holders.0, each.keeping as u8]);
        hasher.write(bytes.as_flattened());
        (self.running, self.has_main).hash(hasher);
    }
}
