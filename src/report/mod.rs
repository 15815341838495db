//! Results as people and programs read them.

mod bench;
mod calibration;
mod caveats;
mod compare;
mod description;
pub mod devices;
mod dot;
mod explain;
mod figures;
mod headline;
mod json;
mod json_lines;
mod kernels;
mod language;
mod machine;
mod names;
mod notes;
mod page;
mod plot;
mod summary;
mod table;
mod trace;
mod transfers;
mod tuning;
mod units;

pub use self::bench::{bench_csv, bench_svg, bench_table};
pub use self::calibration::calibration;
pub use self::caveats::{caveats, caveats_of_costs, qualified, qualified_cost};
pub use self::compare::{comparison, comparison_csv, comparison_json};
pub use self::description::Medium;
pub use self::dot::dot;
pub use self::explain::{explanation_json, explanation_text};
pub use self::json::{
    PlacedOp, PlacedSubgraph, bench_json, findings_json, placed_ops, placed_subgraphs, placement_json,
};
pub use self::machine::{built_in_list, part_list};
pub use self::notes::{notes, plan_notes};
pub use self::page::{page, placement_page};
pub use self::summary::summary;
pub use self::table::Table;
pub use self::trace::chrome_trace;
pub use self::tuning::{tuning, tuning_json};
