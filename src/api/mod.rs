//! The public methods that need more than one layer: each joins a stage to an analysis, an exporter or a report.
//!
//! Everything here is thin. `lib.rs` lists what is public.

mod analyses;
mod catalogue;
mod devices;
mod generated;
mod job;
mod plan;
mod priced;
mod quantities;
mod runtimes;
mod tuning;
mod verdict;

pub use self::analyses::compare;
pub use self::catalogue::{built_in_cost_model, describe_cost_models, named_cost_model};
pub use self::devices::{device_names_json, tpu_clusters};
pub use self::generated::Generated;
pub use self::job::{Job, Placed};
pub use self::priced::Extra;
pub use self::quantities::{parse_size, parse_time};
pub use self::runtimes::calibrate;
pub use self::tuning::tune;
pub use self::verdict::{Verdict, Violation, verify};

/// What a writer of text makes, as a string.
fn in_memory(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).expect("writing to memory cannot fail");
    String::from_utf8(bytes).expect("reports are UTF-8")
}
