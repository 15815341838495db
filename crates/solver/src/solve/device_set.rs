//! A set of devices in one word, which is why a machine has at most 64.

use opplace_arena::Id;

use crate::problem::DeviceId;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct DeviceSet(u64);

impl DeviceSet {
    pub(crate) const ALL: Self = Self(u64::MAX);

    pub(crate) fn contains(self, device: DeviceId) -> bool {
        self.0 >> device.index() & 1 == 1
    }

    pub(crate) fn insert(&mut self, device: DeviceId) {
        self.0 |= 1 << device.index();
    }

    pub(crate) fn remove(&mut self, device: DeviceId) {
        self.0 &= !(1 << device.index());
    }

    /// Keeps only the devices that are among `others`.
    pub(crate) fn keep_only(&mut self, others: impl IntoIterator<Item = DeviceId>) {
        let mut kept = Self::default();
        for device in others {
            kept.insert(device);
        }
        self.0 &= kept.0;
    }

    /// The devices, lowest first.
    pub(crate) fn iter(self) -> impl Iterator<Item = DeviceId> {
        let mut left = self.0;
        std::iter::from_fn(move || {
            if left == 0 {
                return None;
            }
            let lowest = left.trailing_zeros() as usize;
            left &= left - 1;
            Some(DeviceId::new(lowest))
        })
    }
}
