//! The arithmetic that an op runs in.

use arcstr::{ArcStr, literal};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InferenceType {
    /// Everything that is not 8-bit quantized, plain integers included.
    #[default]
    Float,
    QuantizedInt8,
    QuantizedUint8,
    /// Float activations with quantized weights.
    Hybrid,
}

impl InferenceType {
    pub const ALL: [Self; 4] = [Self::Float, Self::QuantizedInt8, Self::QuantizedUint8, Self::Hybrid];

    pub fn name(self) -> &'static ArcStr {
        static NAMES: [ArcStr; 4] =
            [literal!("FLOAT"), literal!("QUANTIZED_INT8"), literal!("QUANTIZED_UINT8"), literal!("HYBRID")];
        &NAMES[self as usize]
    }

    pub fn named(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|each| each.name().eq_ignore_ascii_case(text))
    }
}

impl std::fmt::Display for InferenceType {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
