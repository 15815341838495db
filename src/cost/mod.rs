//! Cost models, and annotating a program with one to make a [`Problem`](opplace_solver::problem::Problem).

mod annotate;
mod constraints;
mod ends;
pub mod fit;
mod formula;
mod fusion;
mod mistakes;
mod model;
mod pricing;
mod rewriting;
mod rules;
mod typing;
mod units;

pub use annotate::{Annotation, StateOrder, Tie, Wiring, annotate, resource_bytes};
pub use constraints::{Colocation, Constraints, Named, OpNames, PinRule};
pub use ends::{End, Ends, Port, Resident};
pub use formula::{Facts, Formula, Parameters, copy_opsets, hides_a_name, is_reserved_name, record_opsets};
pub use fusion::{FusedOp, Fusion, Fusions, Member, kernel_work};
pub use mistakes::check_for_mistakes;
pub use model::{CostModel, DeviceKind, Format, Instance, devices_named};
pub use pricing::{
    Price, Subject, composites_among, constant_operands, facts_of, price_of_facts, price_resized, refusal_at_any_size,
    runs_at_some_size,
};
pub use rewriting::{Rewriting, Rewritten};
pub use rules::{Matcher, Rule, Rules};
pub use typing::{Mode, converted_type, implied_type, modes};
pub use units::{
    Dimension, MIB, checked, parse_number, parse_quantity, scan_literal, scan_number, show_bytes, show_energy,
    show_rate, show_time,
};
