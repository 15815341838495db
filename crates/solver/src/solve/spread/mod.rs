//! What the objectives share in which devices work side by side.
//!
//! They search over devices alone, in a model that never overstates a load: each op at its cheapest on its device, no
//! conversions, and one launch for a device that is used. Every answer is then costed in full.

mod anneal;
mod balance;
mod exhaust;
mod ledger;
mod units;

pub use self::anneal::{Heat, Score, Scorer, anneal, side_by_side};
pub use self::balance::balance;
pub use self::exhaust::{Explorer, exhaust};
pub use self::ledger::{Devices, Ledger, Undo};
pub use self::units::{NetId, Unit, Units};
