//! The forms that are regular enough to be listed. One table serves the parser and the printer.

use std::sync::LazyLock;

use foldhash::HashMap;

use self::Piece::*;
use self::Spelling::*;
use crate::ir::Scalar;

/// After an op's name come its pieces, its other attributes, and its types.
#[derive(Clone, Copy)]
pub struct Form {
    pub pieces: &'static [Piece],
    pub types: Types,
}

#[derive(Clone, Copy)]
pub enum Piece {
    Operands,
    /// Words and punctuation, with the spaces that are printed.
    Words(&'static str),
    Value(&'static str, Spelling),
    /// `, WORD = VALUE`.
    Clause(&'static str, &'static str, Spelling),
    /// Starts with words or a clause, and ends with a value.
    Optional(&'static [Piece]),
    /// The other attributes, where they do not come last.
    Attributes,
    /// `[0:3, 1:8:2]`.
    Ranges,
    /// `, batching_dims = [0] x [0], contracting_dims = [2] x [1]`.
    DotDimensions,
    /// `[b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2]}`.
    ConvolutionDimensions,
    /// `e5m10`.
    FloatFormat,
    /// `fastmath<fast>`.
    FastMath,
}

#[derive(Clone, Copy)]
pub enum Spelling {
    Integer(Scalar),
    Integers,
    /// `GT` for `#DIALECT<KIND GT>`.
    Enumerator(&'static str),
    Enumerators(&'static str),
    /// `<..>` for `#DIALECT.KIND<..>`.
    Bracketed(&'static str),
    /// A string, written as a symbol.
    Symbol,
    /// A string or a boolean.
    Literal,
}

/// All but the last three also take a function type.
#[derive(Clone, Copy, PartialEq)]
pub enum Types {
    /// One type, where the operands and the result agree.
    Same,
    Function,
    /// The condition's type and the result's.
    Select,
    /// The type of the result, which is made of the operands.
    Complex,
    Tuple,
    /// The types of the operands, which are those of the results too.
    Pairwise,
    /// `A, B -> C`.
    Arrow,
    /// The types of the operands, if there are any.
    Return,
    Absent,
}

const BOTH: &str = "stablehlo mhlo";
const STABLE: &str = "stablehlo";
const PLAIN: &[Piece] = &[Words(" "), Operands];
const PRECISION: Piece = Optional(&[Clause("precision", "precision_config", Enumerators("precision"))]);
const I64: Spelling = Integer(Scalar::I64);

/// A form that starts with the operands.
macro_rules! operands {
    ($($piece:expr),*) => { &[Words(" "), Operands, $($piece),*] };
}

/// Dialects, ops, and their form. MHLO prints most ops that have attributes in generic form.
const ROWS: &[(&str, &str, &[Piece], Types)] = &[
    (
        BOTH,
        "abs add after_all and atan2 cbrt ceil clamp convert cosine count_leading_zeros create_token divide \
         exponential exponential_minus_one floor imag is_finite log log_plus_one logistic maximum minimum multiply \
         negate not or partition_id popcnt power real remainder replica_id round_nearest_afz round_nearest_even rsqrt \
         shift_left shift_right_arithmetic shift_right_logical sign sine sqrt subtract tan tanh uniform_dequantize \
         uniform_quantize xor",
        PLAIN,
        Types::Same,
    ),
    ("mhlo", "acos acosh asin asinh atanh copy cosh erf sinh", PLAIN, Types::Same),
    (
        BOTH,
        "bitcast_convert dynamic_pad dynamic_reshape dynamic_update_slice real_dynamic_slice reshape",
        PLAIN,
        Types::Function,
    ),
    (BOTH, "select", PLAIN, Types::Select),
    (BOTH, "complex", PLAIN, Types::Complex),
    (BOTH, "tuple", PLAIN, Types::Tuple),
    (BOTH, "optimization_barrier", &[Attributes, Words(" "), Operands], Types::Pairwise),
    ("stablehlo mhlo sdy tf_device", "return", PLAIN, Types::Return),
    ("tf_executor", "yield fetch", PLAIN, Types::Return),
    (
        BOTH,
        "get_tuple_element",
        operands![Words("["), Value("index", Integer(Scalar::I32)), Words("]")],
        Types::Function,
    ),
    (BOTH, "reduce_precision", operands![Words(", format = "), FloatFormat], Types::Same),
    (
        BOTH,
        "compare",
        &[
            Words(" "),
            Value("comparison_direction", Enumerator("comparison_direction")),
            Words(", "),
            Operands,
            Optional(&[Words(", "), Value("compare_type", Enumerator("comparison_type"))]),
        ],
        Types::Function,
    ),
    (
        BOTH,
        "custom_call",
        &[Words(" "), Value("call_target_name", Symbol), Words("("), Operands, Words(")")],
        Types::Function,
    ),
    (BOTH, "composite", &[Words(" "), Value("name", Literal), Words(" "), Operands], Types::Function),
    (BOTH, "convolution", &[Words("("), Operands, Words(") dim_numbers = "), ConvolutionDimensions], Types::Function),
    (STABLE, "broadcast", operands![Clause("sizes", "broadcast_sizes", Integers)], Types::Function),
    (
        STABLE,
        "broadcast_in_dim dynamic_broadcast_in_dim",
        operands![Clause("dims", "broadcast_dimensions", Integers)],
        Types::Function,
    ),
    (STABLE, "cholesky", operands![Optional(&[Clause("lower", "lower", Literal)])], Types::Same),
    (
        STABLE,
        "concatenate get_dimension_size set_dimension_size",
        operands![Clause("dim", "dimension", I64)],
        Types::Function,
    ),
    (STABLE, "dot", operands![PRECISION], Types::Function),
    (
        STABLE,
        "dot_general",
        operands![DotDimensions, PRECISION, Optional(&[Clause("algorithm", "algorithm", Bracketed("dot_algorithm"))])],
        Types::Function,
    ),
    (STABLE, "dynamic_iota", operands![Clause("dim", "iota_dimension", I64)], Types::Function),
    (STABLE, "dynamic_slice", operands![Clause("sizes", "slice_sizes", Integers)], Types::Function),
    (STABLE, "einsum unary_einsum", operands![Clause("config", "einsum_config", Literal)], Types::Function),
    (
        STABLE,
        "fft",
        operands![Clause("type", "fft_type", Enumerator("fft_type")), Clause("length", "fft_length", Integers)],
        Types::Function,
    ),
    (STABLE, "iota", &[Words(" dim = "), Value("iota_dimension", I64)], Types::Same),
    (
        STABLE,
        "pad",
        operands![
            Clause("low", "edge_padding_low", Integers),
            Clause("high", "edge_padding_high", Integers),
            Clause("interior", "interior_padding", Integers)
        ],
        Types::Function,
    ),
    (STABLE, "reverse", operands![Clause("dims", "dimensions", Integers)], Types::Same),
    (
        STABLE,
        "rng",
        operands![Clause("distribution", "rng_distribution", Enumerator("rng_distribution"))],
        Types::Function,
    ),
    (
        STABLE,
        "rng_bit_generator",
        operands![Clause("algorithm", "rng_algorithm", Enumerator("rng_algorithm"))],
        Types::Function,
    ),
    (STABLE, "slice", operands![Words(" "), Ranges], Types::Function),
    (STABLE, "transpose", operands![Clause("dims", "permutation", Integers)], Types::Function),
    (
        "chlo",
        "acos acosh asin asinh atan atanh bessel_i1e conj cosh digamma erf erf_inv erfc is_inf is_neg_inf is_pos_inf \
         lgamma mulhi next_after polygamma sinh square tan zeta",
        PLAIN,
        Types::Arrow,
    ),
    (
        "chlo",
        "broadcast_add broadcast_and broadcast_atan2 broadcast_compare broadcast_complex broadcast_divide \
         broadcast_maximum broadcast_minimum broadcast_multiply broadcast_next_after broadcast_or broadcast_polygamma \
         broadcast_power broadcast_remainder broadcast_select broadcast_shift_left broadcast_shift_right_arithmetic \
         broadcast_shift_right_logical broadcast_subtract broadcast_xor broadcast_zeta",
        PLAIN,
        Types::Function,
    ),
    ("chlo", "top_k", &[Words("("), Operands, Clause("k", "k", I64), Words(")")], Types::Arrow),
    (
        "sdy",
        "mesh",
        &[Words(" "), Value("sym_name", Symbol), Words(" = "), Value("mesh", Bracketed("mesh"))],
        Types::Absent,
    ),
    (
        "sdy",
        "reshard sharding_constraint",
        operands![Words(" "), Value("sharding", Bracketed("sharding"))],
        Types::Same,
    ),
    ("sdy", "sharding_group", operands![Words(" group_id = "), Value("group_id", I64)], Types::Return),
    ("arith", "addf subf mulf divf negf", operands![FastMath], Types::Same),
];

static FORMS: LazyLock<HashMap<(&str, &str), Form>> = LazyLock::new(|| {
    let mut forms = HashMap::default();
    for &(dialects, names, pieces, types) in ROWS {
        for dialect in dialects.split(' ') {
            forms.extend(names.split(' ').map(|name| ((dialect, name), Form { pieces, types })));
        }
    }
    forms
});

pub fn form_of(kind: &str) -> Option<Form> {
    FORMS.get(&kind.split_once('.')?).copied()
}

/// The attributes behind [`Piece::Ranges`] and [`Piece::FloatFormat`].
pub const RANGE_KEYS: [&str; 3] = ["start_indices", "limit_indices", "strides"];
pub const FORMAT_KEYS: [&str; 2] = ["exponent_bits", "mantissa_bits"];

pub const NO_FAST_MATH: &str = "#arith.fastmath<none>";
