//! The arithmetic that an op runs in.

use arcstr::{ArcStr, literal};

/// The arithmetic that an op runs in. All the ops of a subgraph have the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InferenceType {
    /// Everything that is not 8-bit quantized, plain integers included.
    #[default]
    Float,
    /// Signed 8-bit integers.
    QuantizedInt8,
    /// Unsigned 8-bit integers.
    QuantizedUint8,
    /// Float activations with quantized weights.
    Hybrid,
}

impl InferenceType {
    /// Every inference type, in the order in which they are listed to a user.
    pub const ALL: [Self; 4] = [Self::Float, Self::QuantizedInt8, Self::QuantizedUint8, Self::Hybrid];

    /// The name that programs and cost models use, such as `QUANTIZED_INT8`.
    pub fn name(self) -> &'static ArcStr {
        static NAMES: [ArcStr; 4] =
            [literal!("FLOAT"), literal!("QUANTIZED_INT8"), literal!("QUANTIZED_UINT8"), literal!("HYBRID")];
        &NAMES[self as usize]
    }

    /// The inference type with this name, in upper or lower case.
    pub fn named(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|each| each.name().eq_ignore_ascii_case(text))
    }
}

impl std::fmt::Display for InferenceType {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
