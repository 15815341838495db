//! How devices are named, and how TPUs are laid out.

mod assignment;
mod full_name;
mod name;
mod topology;

pub use assignment::{Assignment, Cluster, Devices, assignments, host_of};
pub use full_name::FullName;
pub use name::{CORE_ALIAS, DeviceName, HOST_ALIAS};
pub use topology::{Extent, Topology};

/// The host's kind where no cost model names one.
pub const DEFAULT_HOST: &str = "CPU";
