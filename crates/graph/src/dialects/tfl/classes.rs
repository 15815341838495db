//! The class of each `tfl` op.

use crate::dialects::Classes;
use crate::ops::Class::*;

pub(super) const CLASSES: Classes = &[
    (Conv, "conv_2d conv_3d conv_3d_transpose transpose_conv"),
    (Depthwise, "depthwise_conv_2d"),
    (Matmul, "fully_connected batch_matmul"),
    (
        Recurrent,
        "lstm basic_lstm rnn svdf unidirectional_sequence_lstm unidirectional_sequence_rnn \
         bidirectional_sequence_lstm bidirectional_sequence_rnn",
    ),
    (Pool, "average_pool_2d max_pool_2d l2_pool_2d reduce_window"),
    (
        Reduce,
        "mean sum reduce_max reduce_min reduce_prod reduce_any reduce_all arg_max arg_min cumsum segment_sum \
         unsorted_segment_sum unsorted_segment_prod unsorted_segment_max unsorted_segment_min",
    ),
    (Normalization, "softmax log_softmax l2_normalization local_response_normalization"),
    (
        Elementwise,
        "add add_n sub mul div floor_div floor_mod pow maximum minimum squared_difference atan2 abs neg sign square \
         sqrt rsqrt exp log sin cos floor ceil round equal not_equal less less_equal greater greater_equal \
         logical_and logical_or logical_not bitwise_xor right_shift select select_v2 cast real imag complex_abs \
         bucketize fake_quant",
    ),
    (Activation, "relu relu6 relu_n1_to_1 relu_0_to_1 leaky_relu prelu elu gelu hard_swish logistic tanh"),
    (Quantize, "quantize dequantize"),
    (Resize, "resize_bilinear resize_nearest_neighbor"),
    (
        Movement,
        "concatenation pack unpack split split_v transpose pad padv2 mirror_pad tile broadcast_to reverse_v2 \
         reverse_sequence depth_to_space space_to_depth batch_to_space_nd space_to_batch_nd fill zeros_like range \
         one_hot scatter_nd sparse_to_dense densify dynamic_update_slice matrix_diag matrix_set_diag dilate \
         broadcast_args where concat_embeddings",
    ),
    (Reshape, "reshape squeeze expand_dims bitcast"),
    (Slice, "slice strided_slice"),
    (Gather, "gather gather_nd embedding_lookup embedding_lookup_sparse hashtable_lookup"),
    (Shape, "shape rank"),
    (Sort, "topk_v2 unique non_max_suppression_v4 non_max_suppression_v5"),
    (Fft, "rfft2d"),
    (Random, "random_standard_normal random_uniform multinomial"),
    (
        Resource,
        "var_handle read_variable assign_variable hashtable hashtable_find hashtable_import hashtable_size call_once",
    ),
    (Control, "while if control_node"),
    (Constant, "pseudo_const pseudo_qconst pseudo_sparse_const pseudo_sparse_qconst external_const no_value"),
];
