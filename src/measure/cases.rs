//! The cases in which ops of one class run at quite another rate, because a runtime has other kernels for them.

use opplace_graph::ops::Class;

use crate::cost::fit::Case;
use crate::cost::{Facts, Formula, Parameters};

const fn case(class: Class, matcher: &'static str, when: &'static str) -> Case {
    Case { class, matcher, when }
}

/// The first that suits an op is its own. The conditions hold only for the layout of their dialect.
static CASES: [Case; 22] = [
    // Kernels for channels in blocks need whole blocks, and two axes.
    case(Class::Depthwise, "class:depthwise", "dialect == 'onnx' and (in.rank != 4 or in.shape[1] % 4 != 0)"),
    case(Class::Depthwise, "class:depthwise", "dialect == 'onnx' and attr.strides[0] > 1"),
    case(Class::Depthwise, "class:depthwise", "dialect == 'tfl' and in[1].shape[1] > 3"),
    case(Class::Conv, "onnx.ConvTranspose", "true"),
    case(Class::Conv, "onnx.ConvInteger", "true"),
    case(Class::Conv, "tfl.transpose_conv", "true"),
    case(Class::Conv, "class:conv", "dialect == 'onnx' and in.rank != 4"),
    case(Class::Conv, "class:conv", "dialect == 'onnx' and in.shape[1] <= 4"),
    case(Class::Conv, "class:conv", "dialect == 'onnx' and in.shape[1] % 4 != 0"),
    case(Class::Conv, "class:conv", "dialect == 'onnx' and attr.group > 1"),
    case(Class::Conv, "class:conv", "dialect == 'onnx' and in[1].shape[3] == 1"),
    case(Class::Conv, "class:conv", "dialect == 'tfl' and in.shape[3] <= 4"),
    case(Class::Conv, "class:conv", "dialect == 'tfl' and in[1].shape[1] == 1"),
    // With few rows, a product waits for its weights.
    case(Class::Matmul, "onnx.MatMulInteger", "weights > 0 B and flops / 8 FLOP < bytes / 1 B"),
    case(Class::Matmul, "onnx.MatMulInteger", "true"),
    case(Class::Matmul, "class:matmul", "weights > 0 B and flops / 4 FLOP < bytes / 1 B"),
    case(Class::Matmul, "class:matmul", "weights == 0 B"),
    // Whole rows are quicker to move than single elements.
    case(Class::Movement, "onnx.Transpose", "attr.perm[-1] == in.rank - 1"),
    // A tensor that stays in a core's own cache is quicker to pass over.
    case(Class::Elementwise, "onnx.Add", "bytes > 1 MB"),
    case(Class::Elementwise, "onnx.Mul", "bytes > 1 MB"),
    case(Class::Pool, "onnx.MaxPool", "in.rank != 4 or in.shape[1] % 4 != 0"),
    case(Class::Pool, "onnx.GlobalAveragePool", "in.rank != 4 or in.shape[1] % 4 != 0"),
];

pub struct Cases(Vec<(&'static Case, Formula)>);

impl Cases {
    pub fn new() -> Self {
        let parsed = |case: &'static Case| {
            (case, Formula::condition(case.when, &Parameters::default()).expect("each condition is sound"))
        };
        Self(CASES.iter().map(parsed).collect())
    }

    /// The place of an op's case among them all, with the case.
    pub fn of(&self, facts: &Facts) -> Option<(usize, &'static Case)> {
        let suits = |(_, (case, when)): &(usize, &(&'static Case, Formula))| {
            let is_matched = case.matcher.starts_with("class:") || facts.op.written_kind() == case.matcher;
            case.class == facts.class && is_matched && when.holds(facts)
        };
        self.0.iter().enumerate().find(suits).map(|(position, (case, _))| (position, *case))
    }
}
