//! How MLIR writes `tfl` ops.

use crate::dialects::Properties;

/// The ops that have the form `tfl.add %a, %b : T`.
pub(super) const BINARY: &[&str] = &[
    "add",
    "sub",
    "mul",
    "div",
    "floor_div",
    "pow",
    "squared_difference",
    "less",
    "less_equal",
    "greater",
    "greater_equal",
    "not_equal",
    "logical_and",
    "logical_or",
];

pub(super) const PROPERTIES: Properties = &[
    (
        "add sub mul div l2_normalization concatenation fully_connected conv_2d depthwise_conv_2d transpose_conv \
         conv_3d conv_3d_transpose average_pool_2d max_pool_2d l2_pool_2d svdf rnn unidirectional_sequence_rnn lstm \
         basic_lstm unidirectional_sequence_lstm bidirectional_sequence_lstm",
        "fused_activation_function",
    ),
    (
        "conv_2d depthwise_conv_2d transpose_conv conv_3d conv_3d_transpose average_pool_2d max_pool_2d l2_pool_2d",
        "padding stride_h stride_w",
    ),
    ("conv_2d depthwise_conv_2d conv_3d conv_3d_transpose", "dilation_h_factor dilation_w_factor"),
    ("conv_3d conv_3d_transpose", "dilation_d_factor stride_d"),
    ("depthwise_conv_2d", "depth_multiplier"),
    ("average_pool_2d max_pool_2d l2_pool_2d", "filter_height filter_width"),
    (
        "fully_connected batch_matmul svdf rnn unidirectional_sequence_rnn lstm unidirectional_sequence_lstm \
         bidirectional_sequence_lstm",
        "asymmetric_quantize_inputs",
    ),
    ("fully_connected", "keep_num_dims weights_format"),
    ("batch_matmul", "adj_x adj_y"),
    ("lstm basic_lstm unidirectional_sequence_lstm bidirectional_sequence_lstm", "cell_clip proj_clip"),
    (
        "lstm unidirectional_sequence_lstm",
        "input_to_input_intermediate input_to_forget_intermediate input_to_cell_intermediate \
         input_to_output_intermediate effective_hidden_scale_intermediate",
    ),
    ("lstm basic_lstm", "kernel_type"),
    ("unidirectional_sequence_rnn unidirectional_sequence_lstm bidirectional_sequence_lstm", "time_major"),
    ("unidirectional_sequence_lstm", "diagonal_recurrent_tensors"),
    ("bidirectional_sequence_lstm", "merge_outputs"),
    ("svdf", "rank"),
    ("concatenation gather pack unpack one_hot", "axis"),
    ("gather", "batch_dims"),
    ("pack", "values_count"),
    ("unpack", "num"),
    ("split split_v", "num_splits"),
    ("squeeze", "squeeze_dims"),
    ("strided_slice", "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask offset"),
    ("depth_to_space space_to_depth", "block_size"),
    ("mirror_pad", "mode"),
    ("reverse_sequence", "batch_dim seq_dim"),
    ("resize_bilinear resize_nearest_neighbor", "align_corners half_pixel_centers"),
    ("mean sum reduce_prod reduce_max reduce_min reduce_any reduce_all", "keep_dims"),
    ("cumsum", "exclusive reverse"),
    ("softmax local_response_normalization", "beta"),
    ("leaky_relu local_response_normalization", "alpha"),
    ("local_response_normalization", "bias radius"),
    ("gelu", "approximate"),
    ("fake_quant", "min max num_bits narrow_range"),
    ("bucketize", "boundaries"),
    ("random_standard_normal random_uniform multinomial", "seed seed2"),
    ("custom", "custom_code custom_option"),
    ("call_once", "session_init_function"),
    ("hashtable", "table_id key_dtype value_dtype"),
    ("var_handle", "container shared_name"),
    ("NumericVerify", "log_if_failed tolerance"),
    ("quantize pseudo_qconst pseudo_sparse_qconst", "qtype"),
    ("pseudo_sparse_const pseudo_sparse_qconst", "compressed_data s_param"),
    ("external_const", "buffer_index external_buffer"),
    ("pseudo_const pseudo_qconst pseudo_sparse_const pseudo_sparse_qconst no_value", "value"),
    ("while", "is_stateless"),
];
