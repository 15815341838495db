//! What placing a TensorFlow program needs beyond plain ops: its devices, its host markers and its TPU clusters.

mod cluster;
mod dependencies;
mod devices;
mod enclose;
mod pins;
mod wishes;

pub use self::cluster::{clear_members, form_clusters, respell_markers};
pub use self::dependencies::Dependencies;
pub use self::devices::{assume_devices, kind_and_instance};
pub use self::enclose::{enclose, enclose_in_place};
pub use self::pins::{Pins, gives_way, pins};
pub use self::wishes::Wishes;
