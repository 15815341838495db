//! Classes of ops. They let one cost model serve every dialect.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Conv,
    Depthwise,
    Matmul,
    Recurrent,
    Pool,
    Reduce,
    Normalization,
    Elementwise,
    Activation,
    Quantize,
    Resize,
    Movement,
    Reshape,
    Slice,
    Gather,
    Shape,
    Sort,
    Fft,
    Random,
    Resource,
    String,
    Control,
    Constant,
    /// Custom ops, and every op that no table lists.
    Other,
}

impl Class {
    /// The classes that rules can name. Constants are never placed, so they are not among them.
    pub const NAMED: [(&str, Self); 23] = [
        ("conv", Self::Conv),
        ("depthwise", Self::Depthwise),
        ("matmul", Self::Matmul),
        ("recurrent", Self::Recurrent),
        ("pool", Self::Pool),
        ("reduce", Self::Reduce),
        ("normalization", Self::Normalization),
        ("elementwise", Self::Elementwise),
        ("activation", Self::Activation),
        ("quantize", Self::Quantize),
        ("resize", Self::Resize),
        ("movement", Self::Movement),
        ("reshape", Self::Reshape),
        ("slice", Self::Slice),
        ("gather", Self::Gather),
        ("shape", Self::Shape),
        ("sort", Self::Sort),
        ("fft", Self::Fft),
        ("random", Self::Random),
        ("resource", Self::Resource),
        ("string", Self::String),
        ("control", Self::Control),
        ("other", Self::Other),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED.iter().find(|(_, class)| *class == self).map_or("constant", |(name, _)| name)
    }

    fn general(self) -> Self {
        match self {
            Self::Depthwise => Self::Conv,
            Self::Activation => Self::Elementwise,
            Self::Reshape | Self::Slice | Self::Gather => Self::Movement,
            other => other,
        }
    }

    /// Whether this is a special case of another class.
    pub fn is_special(self) -> bool {
        self.general() != self
    }

    /// Whether this is `class`, or a special case of it.
    pub fn is_a(self, class: Self) -> bool {
        self == class || self.general() == class
    }
}
