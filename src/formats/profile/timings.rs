//! What `run.py --timings` writes.

use std::path::Path;
use std::sync::Arc;

use opplace_graph::source::{Fallible, SourceFile};
use serde::{Deserialize, Deserializer};

use crate::cost::checked;
use crate::settings::Assumption;

const FORMAT: u32 = 1;

/// Times are medians, in microseconds.
#[derive(Deserialize)]
pub struct Timings {
    format: u32,
    /// What the pieces were placed with.
    #[serde(deserialize_with = "assumptions")]
    pub assume: Vec<Assumption>,
    /// The devices whose pieces ran on the CPU for want of a back end.
    pub stand_ins: Vec<String>,
    /// The devices that copy tensors as part of a run, so that the times of their transfers mean nothing.
    pub hidden_copies: Vec<String>,
    /// A probe is a piece without ops.
    pub pieces: Vec<TimedPiece>,
    pub transfers: Vec<TimedHop>,
}

#[derive(Deserialize)]
pub struct TimedPiece {
    pub device: String,
    pub ops: Vec<String>,
    pub time: f64,
}

#[derive(Deserialize)]
pub struct TimedHop {
    pub from: String,
    pub to: String,
    pub bytes: f64,
    pub time: f64,
}

fn assumptions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Assumption>, D::Error> {
    let rows = Vec::<Vec<String>>::deserialize(deserializer)?;
    let assumptions: Option<_> = rows.iter().map(|row| Assumption::from_row(row)).collect();
    assumptions.ok_or_else(|| serde::de::Error::custom("a row of `assume` is no kind, name and value"))
}

impl Timings {
    pub fn read(path: &Path) -> Fallible<(Self, Arc<SourceFile>)> {
        let file = SourceFile::read(path)?;
        let foreign =
            |cause: String| file.error(format!("these are not the timings that `run.py --timings` writes: {cause}"));
        let timings: Self = serde_json::from_str(&file.text).map_err(|cause| foreign(cause.to_string()))?;
        if timings.format != FORMAT {
            return Err(file.error(format!("this version of opplace reads timings of format {FORMAT}")));
        }
        let of_pieces = timings.pieces.iter().map(|piece| piece.time);
        let of_transfers = timings.transfers.iter().flat_map(|hop| [hop.bytes, hop.time]);
        for number in of_pieces.chain(of_transfers) {
            checked(number).map_err(|error| foreign(error.message().into()))?;
        }
        Ok((timings, file))
    }
}
