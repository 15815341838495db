//! Classes of ops. They let one cost model serve every dialect.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::Operands;
use crate::dialects::{DIALECTS, dialect_of};
use crate::ir::Op;

/// What sort of work an op does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Convolutions, transposed ones too.
    Conv,
    /// Convolutions that keep the channels apart. A special case of `Conv`.
    Depthwise,
    /// Products of matrices, and attention.
    Matmul,
    /// LSTMs and their kin.
    Recurrent,
    /// Reductions over a sliding window.
    Pool,
    /// Reductions over whole axes.
    Reduce,
    /// Softmax, and scaling by a tensor's own statistics.
    Normalization,
    /// Arithmetic, comparisons and casts, element by element.
    Elementwise,
    /// Nonlinear functions. A special case of `Elementwise`.
    Activation,
    /// Conversions to and from quantized types.
    Quantize,
    /// Resampling of images.
    Resize,
    /// Ops that copy or make elements without arithmetic.
    Movement,
    /// Ops that leave the elements in their order. A special case of `Movement`.
    Reshape,
    /// Ops that copy a regular part of a tensor. A special case of `Movement`.
    Slice,
    /// Ops that copy the parts that indices name. A special case of `Movement`.
    Gather,
    /// Questions about a tensor's shape.
    Shape,
    /// Sorting, and selecting the best or the distinct.
    Sort,
    /// Fourier transforms.
    Fft,
    /// Ops that draw random numbers.
    Random,
    /// Ops on variables and tables.
    Resource,
    /// Ops on text.
    String,
    /// Loops, branches and calls.
    Control,
    /// Ops that only hold a value.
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

    /// The name by which rules match the class.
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

static CLASSES: LazyLock<HashMap<String, Class>> = LazyLock::new(|| {
    let mut classes = HashMap::default();
    for (namespace, rows) in DIALECTS.iter().flat_map(|dialect| dialect.namespaces()) {
        for &(class, names) in *rows {
            classes.extend(names.split(' ').map(|name| ([namespace, name].join("."), class)));
        }
    }
    classes
});

/// The class in which its dialect lists a kind of op.
pub fn class_of(kind: &str) -> Class {
    CLASSES.get(kind).copied().unwrap_or(Class::Other)
}

/// The class that rules see. Some dialects have no op for a depthwise convolution, only a group for each channel.
pub fn exact_class(op: &Op, operands: &Operands) -> Class {
    let kind = op.written_kind();
    let class = class_of(kind);
    if class == Class::Conv && dialect_of(kind).is_depthwise(op, operands) { Class::Depthwise } else { class }
}
