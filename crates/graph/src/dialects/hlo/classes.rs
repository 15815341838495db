//! The class of each HLO op. Collectives, transfers and custom calls have none.

use crate::dialects::Classes;
use crate::ops::Class::*;

pub(super) const HLO: Classes = &[
    (Conv, "convolution dynamic_conv"),
    (Matmul, "dot dot_general einsum cholesky triangular_solve"),
    (Pool, "reduce_window select_and_scatter"),
    (Reduce, "reduce"),
    (Normalization, "batch_norm_grad batch_norm_inference batch_norm_training"),
    (
        Elementwise,
        "abs add and atan2 cbrt ceil clamp compare complex convert cosine count_leading_zeros divide erf exponential \
         exponential_minus_one floor imag is_finite log log_plus_one map maximum minimum multiply negate not or popcnt \
         power real reduce_precision remainder round_nearest_afz round_nearest_even rsqrt select shift_left \
         shift_right_arithmetic shift_right_logical sign sine sqrt subtract tan xor",
    ),
    (Activation, "logistic tanh"),
    (Quantize, "uniform_dequantize uniform_quantize"),
    (
        Movement,
        "broadcast broadcast_in_dim concatenate copy dynamic_broadcast_in_dim dynamic_iota dynamic_pad \
         dynamic_update_slice iota pad reverse scatter transpose",
    ),
    (
        Reshape,
        "bitcast_convert dynamic_reshape get_tuple_element optimization_barrier reshape set_dimension_size tuple",
    ),
    (Slice, "dynamic_slice real_dynamic_slice slice"),
    (Gather, "dynamic_gather gather torch_index_select"),
    (Shape, "get_dimension_size"),
    (Sort, "sort topk"),
    (Fft, "fft"),
    (Random, "rng rng_bit_generator"),
    (Control, "while if case composite"),
    (Constant, "constant"),
];

/// The ops that JAX leaves for the compiler to expand.
pub(super) const CHLO: Classes = &[
    (
        Elementwise,
        "acos acosh asin asinh atan atanh bessel_i1e conj cosh digamma erf erf_inv erfc is_inf is_neg_inf is_pos_inf \
         lgamma next_after polygamma sinh square tan zeta",
    ),
    (Sort, "top_k"),
    (Constant, "constant"),
];
