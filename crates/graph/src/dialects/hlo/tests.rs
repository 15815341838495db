//! The shape rules of HLO ops.

use crate::ops::shape::tests::infer;

#[test]
fn rules_give_the_shapes_that_the_ops_do() {
    let cases: &[(&str, &str, &[&str], &str)] = &[
        ("add", "", &["4x3", "4x3"], "4x3"),
        ("select", "", &["=1", "4x3", "4x3"], "4x3"),
        ("concatenate", "dimension = 1", &["2x3", "2x5"], "2x8"),
        ("transpose", "permutation = [2, 0, 1]", &["2x3x4"], "4x2x3"),
        ("reduce", "dimensions = [0, 2]", &["2x3x4"], "3"),
        ("dynamic_reshape", "", &["2x6", "[3, 4]"], "3x4"),
        ("dynamic_broadcast_in_dim", "", &["4", "[3, 4]"], "3x4"),
        (
            "dot_general",
            "dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [0], rhs_batching_dimensions = [1], \
             lhs_contracting_dimensions = [2], rhs_contracting_dimensions = [0]>",
            &["7x3x5", "5x7x6"],
            "7x3x6",
        ),
        ("custom_call", "", &["4x4"], "*"),
    ];
    for &(name, attributes, operands, shape) in cases {
        assert_eq!(infer(&format!("stablehlo.{name}"), attributes, operands), format!("tensor<{shape}xf32>"), "{name}");
    }
}
