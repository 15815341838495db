# Every figure here is an estimate. None was measured on this hardware, and docs/reference/built-ins.md sets the
# predictions beside published latencies. Each figure says what it rests on:
#   [fitted]     chosen so that a published latency comes out
#   [published]  taken from the source that is named
#   [estimate]   a judgement, with no source
description: a Pixel 4 class phone with four CPU cores, a mobile GPU and an 8-bit accelerator

parameters:
  # [fitted] MobileNet v1 takes 14.0 ms in f32 and 5.0 ms quantized on four cores of a Pixel 4
  # (LiteRT's performance measurement guide).
  cpu_float: 93 GFLOP/s
  cpu_int8: 255 GOP/s
  cpu_f16: 2 * cpu_float            # [estimate] the cores have f16 arithmetic, with twice as many lanes
  cpu_f64: 0.5 * cpu_float          # [estimate] half as many lanes
  cpu_rate: >
    if(inference_type not in (FLOAT, HYBRID), cpu_int8,
    if(precision == "f16", cpu_f16, if(precision == "f64", cpu_f64, cpu_float)))
  cpu_memory: 12 GB/s               # [estimate] a third of the 34.1 GB/s peak of the Snapdragon 855
  cpu_op: 1 us                      # [estimate]

  # [estimate] Inception v4, some 24.5 GFLOP, takes 97.6 ms (same guide). There is one rate for f32 and f16, as the
  # delegate is commonly allowed to compute both in f16.
  gpu_rate: 250 GFLOP/s
  gpu_memory: 20 GB/s               # [estimate]
  # [fitted] Together with the GPU's `launch`: MobileNet v1 takes 9.0 ms (same guide), and MediaPipe's two face
  # detectors 3.4 ms and 6.1 ms (BlazeFace's paper and model card).
  gpu_kernel: 10 us
  gpu_dense_work: max(flops / gpu_rate, bytes / gpu_memory)
  gpu_vector_work: max(flops / (vector_share * gpu_rate), bytes / gpu_memory)
  # [estimate] The delegate joins an elementwise op to the kernel before it, and a padding to the kernel after it. Such
  # an op adds only its arithmetic and the reading of its other operands. This takes every one to be joined.
  gpu_joined_work: >
    max(flops / (vector_share * gpu_rate), (bytes - if(has(out.bytes), 2 * out.bytes, 0)) / gpu_memory)

  # [published] LiteRT's GPU accelerator has a kernel of its own for these composites (ml_drift_delegate).
  gpu_knows_composite: >
    within_composite("odml.rms_norm", "odml.group_norm", "odml.scaled_dot_product_attention", "odml.sdpa_transposed",
    "odml.cache_update", "odml.runtime_bmm", "odml.rope", "odml.swiglu")
  # [published] The ways in which the delegate broadcasts a tensor of 2 or 3 dimensions to one of 4.
  gpu_broadcasts_second: >
    in.rank == 4 and (in[1].rank == 3 and in.shape[0] == 1 or in[1].rank == 2
    and (in.shape[0] == 1 and in[1].elements == 1 or in[1].shape[0] == in.shape[0] and in[1].shape[1] == in.shape[3]))
  gpu_broadcasts_first: >
    in[1].rank == 4 and (in.rank == 3 and in[1].shape[0] == 1 or in.rank == 2
    and (in[1].shape[0] == 1 and in.elements == 1 or in.shape[0] == in[1].shape[0] and in.shape[1] == in[1].shape[3]))

  tpu_rate: 490 GOP/s               # [fitted] quantized MobileNet v1 takes 3.2 ms through NNAPI (same guide)
  tpu_memory: 15 GB/s               # [estimate]
  tpu_op: 5 us                      # [estimate]

  # [estimate] Ops that are no dense product of matrices reach this share of a device's rate.
  vector_share: 0.25

devices:
  CPU:
    host: true
    convert: 0.3 ns                 # [estimate]
    power: 3 W                      # [estimate]
    ops:
      - {match: [class:control, class:reshape], cost: cpu_op}
      - match: class:depthwise
        cost: cpu_op + max(flops / (vector_share * cpu_rate), bytes / cpu_memory)
      - match: [class:conv, class:matmul, class:recurrent]
        cost: cpu_op + max(flops / cpu_rate, bytes / cpu_memory)
      - match: "*"
        cost: cpu_op + max(flops / (vector_share * cpu_rate), bytes / cpu_memory)

  GPU:
    inference_types: [FLOAT]        # [published] LiteRT's GPU delegate runs quantized ops in floating point
    launch: 2.3 ms                  # [fitted] see `gpu_kernel`
    convert: 0.1 ns                 # [estimate]
    power: 2.5 W                    # [estimate]
    default_subgraphs: 1            # [published] the delegate takes only its largest partition, unless told otherwise
    subgraphs_setting: max_delegated_partitions
    ops:
      # [published] The ops and their conditions are those of LiteRT's gpu_compatibility.cc and model_builder.cc.
      - {match: "*", when: not static, supported: false, why: the GPU delegate needs static shapes}

      # A composite goes with its body. One that the GPU knows is a single kernel, whatever its body holds.
      - {match: stablehlo.composite, cost: gpu_kernel}
      - {match: [class:conv, class:matmul], when: gpu_knows_composite, cost: gpu_dense_work}
      - {match: "*", when: gpu_knows_composite, cost: gpu_vector_work}

      # Ranks and types.
      - match: "*"
        when: rank > 4 or in.rank > 4 or in[1].rank > 4
        supported: false
        why: the GPU delegate takes at most 4 dimensions
      - match: tfl.cast
        when: >
          not (in.type in ("f32", "i32") and out.type in ("f32", "i32")
          or in.type == "i1" and out.type in ("f32", "f16") or in.type in ("f32", "f16") and out.type == "i1")
        supported: false
        why: the GPU delegate casts only between f32 and i32, and between floats and booleans
      - match: [tfl.equal, tfl.not_equal, tfl.greater, tfl.greater_equal, tfl.less, tfl.less_equal]
        when: precision not in ("f32", "f16", "i8", "ui8")
        supported: false
        why: the GPU delegate compares only float and 8-bit tensors
      - match: [tfl.gather, tfl.one_hot, tfl.select, tfl.select_v2]
        when: out.type not in ("f32", "f16", "i8", "ui8")
        supported: false
        why: the GPU delegate gives only float and 8-bit tensors from this op

      # Versions. A model has one for each kind of op, which is the highest that any op of that kind needs.
      - match: [tfl.cumsum, tfl.gather, tfl.one_hot, tfl.prelu, tfl.reshape, tfl.select, tfl.select_v2]
        when: opset > 1
        supported: false
        why: the GPU delegate takes only version 1 of this op
      - match: [tfl.abs, tfl.add, tfl.add_n, tfl.average_pool_2d, tfl.concatenation, tfl.cos, tfl.div, tfl.elu, tfl.equal,
                tfl.exp, tfl.floor, tfl.floor_div, tfl.floor_mod, tfl.gelu, tfl.greater, tfl.greater_equal,
                tfl.leaky_relu, tfl.less, tfl.less_equal, tfl.log, tfl.logical_and, tfl.logistic, tfl.max_pool_2d,
                tfl.maximum, tfl.minimum, tfl.mirror_pad, tfl.neg, tfl.not_equal, tfl.pad, tfl.padv2, tfl.pow,
                tfl.quantize, tfl.relu, tfl.relu6, tfl.relu_0_to_1, tfl.relu_n1_to_1, tfl.rsqrt, tfl.sign, tfl.sin,
                tfl.slice, tfl.softmax, tfl.space_to_depth, tfl.sqrt, tfl.square, tfl.squared_difference, tfl.sub,
                tfl.tanh]
        when: opset > 2
        supported: false
        why: the GPU delegate takes this op only up to version 2
      - match: [tfl.dequantize, tfl.mul, tfl.resize_bilinear, tfl.resize_nearest_neighbor, tfl.transpose_conv]
        when: opset > 3
        supported: false
        why: the GPU delegate takes this op only up to version 3
      - match: [tfl.lstm, tfl.strided_slice, tfl.transpose]
        when: opset > 4
        supported: false
        why: the GPU delegate takes this op only up to version 4
      - match: [tfl.conv_2d, tfl.depthwise_conv_2d]
        when: opset > 6
        supported: false
        why: the GPU delegate takes this op only up to version 6
      - match: tfl.fully_connected
        when: opset > 9
        supported: false
        why: the GPU delegate takes this op only up to version 9

      # The ops that also take indices or booleans.
      - match: tfl.gather
        when: in[1].rank != 1 or in[1].type != "i32"
        supported: false
        why: the GPU delegate needs the indices as one dimension of i32
      - match: tfl.one_hot
        when: >
          in.type != "i32" or in[2].type != "f32" or in[2].constant == false or in[3].constant == false
          or attr.axis not in (-1, in.shape[-1])
        supported: false
        why: the GPU delegate needs i32 indices, constant f32 values and the last axis
      - match: tfl.one_hot
        when: in.shape[-2] > 1 or in.shape[-3] > 1
        supported: false
        why: the GPU delegate takes several indices only along the batch and the channels
      - match: [tfl.select, tfl.select_v2]
        when: >
          in[1].rank > 0 and (in[1].rank > 1 or in[1].elements > 1)
          and (in[1].rank != out.rank or in[1].elements != out.elements)
          or in[2].rank > 0 and (in[2].rank > 1 or in[2].elements > 1)
          and (in[2].rank != out.rank or in[2].elements != out.elements)
        supported: false
        why: the GPU delegate selects only from scalars, and from tensors of the result's shape
      - match: [tfl.select, tfl.select_v2]
        when: in.constant or in[1].constant and in[1].rank == 2 or in[2].constant and in[2].rank == 2
        supported: false
        why: the GPU delegate takes no constant condition, and no constant of 2 dimensions to select from
      - match: [tfl.cast, tfl.equal, tfl.not_equal, tfl.greater, tfl.greater_equal, tfl.less, tfl.less_equal,
                tfl.logical_and]
        cost: gpu_joined_work
      - {match: [tfl.gather, tfl.one_hot, tfl.select, tfl.select_v2], cost: gpu_kernel + bytes / gpu_memory}
      - match: "*"
        when: not activations_are("f32", "f16", "i8", "ui8", "qi8", "qu8")
        supported: false
        why: the GPU delegate takes only float and 8-bit tensors for this op

      # Operands that must be constant.
      - match: [tfl.cumsum, tfl.mean, tfl.reduce_max, tfl.reduce_min, tfl.reduce_prod, tfl.sum]
        when: in[1].constant == false or in[1].type != "i32"
        supported: false
        why: the GPU delegate needs the axes as a constant of i32
      - match: [tfl.mirror_pad, tfl.pad, tfl.padv2, tfl.prelu, tfl.reshape, tfl.resize_bilinear,
                tfl.resize_nearest_neighbor, tfl.slice, tfl.strided_slice, tfl.tile, tfl.transpose]
        when: in[1].constant == false or in[2].constant == false or in[3].constant == false
        supported: false
        why: the GPU delegate needs all operands but the first to be constant
      - match: [tfl.conv_2d, tfl.depthwise_conv_2d, tfl.fully_connected]
        when: in.constant == false and in[1].constant == false and in[2].constant == false
        supported: false
        why: the GPU delegate needs the weights or the bias to be constant
      - match: tfl.batch_matmul
        when: in.constant or in[1].constant and in[1].rank != 2
        supported: false
        why: the GPU delegate takes a constant factor only if it is the second, and has 2 dimensions

      # The conditions of single ops.
      - match: [tfl.add, tfl.mul]
        when: >
          in.rank > 1 and in[1].rank > 1 and in.rank != in[1].rank
          and not (gpu_broadcasts_second or gpu_broadcasts_first)
        supported: false
        why: the GPU delegate cannot broadcast between these two shapes
      - {match: tfl.add_n, when: inputs != 2, supported: false, why: the GPU delegate adds only two tensors at a time}
      - match: [tfl.conv_2d, tfl.depthwise_conv_2d, tfl.average_pool_2d, tfl.max_pool_2d, tfl.mul, tfl.div, tfl.sub]
        when: attr.fused_activation_function == "SIGN_BIT"
        supported: false
        why: the GPU delegate lacks this fused activation
      - match: tfl.conv_2d
        when: in[1].constant == false and in[1].rank == 4 and in[1].shape[3] != in.shape[3]
        supported: false
        why: the GPU delegate needs constant weights for a grouped convolution
      - match: tfl.depthwise_conv_2d
        when: out.shape[3] != in.shape[3] * attr.depth_multiplier
        supported: false
        why: the GPU delegate needs a `depth_multiplier` that agrees with the channels
      - match: [tfl.depth_to_space, tfl.space_to_depth]
        when: attr.block_size < 2
        supported: false
        why: the GPU delegate needs a block size above 1
      - match: tfl.fully_connected
        when: attr.weights_format != "DEFAULT"
        supported: false
        why: the GPU delegate takes no shuffled weights
      - match: tfl.fully_connected
        when: >
          attr.keep_num_dims and in.rank != out.rank
          or has(attr.keep_num_dims) and in[1].constant and in.shape[-1] != in[1].shape[-1]
        supported: false
        why: the GPU delegate does not flatten the input to fit the weights
      - match: tfl.lstm
        when: attr.fused_activation_function != "TANH"
        supported: false
        why: the GPU delegate needs tanh as the activation
      - match: tfl.basic_lstm
        when: >
          attr.fused_activation_function != "TANH" or attr.cell_clip != 0 or attr.proj_clip != 0
          or out[3].shape[-1] % 4 != 0
        supported: false
        why: the GPU delegate needs tanh, no clipping, and a depth that is a multiple of 4
      - match: [tfl.pad, tfl.padv2, tfl.mirror_pad, tfl.slice, tfl.strided_slice]
        when: in.rank < 3
        supported: false
        why: the GPU delegate pads and slices only tensors of 3 or 4 dimensions
      - {match: tfl.mirror_pad, when: attr.mode != "REFLECT", supported: false, why: the GPU delegate pads only by REFLECT}
      - match: tfl.prelu
        when: in[1].elements != in.shape[-1] and in[1].elements * in.shape[0] != in.elements
        supported: false
        why: the GPU delegate needs a slope for each channel, or for each element
      - match: tfl.resize_bilinear
        when: attr.align_corners and attr.half_pixel_centers
        supported: false
        why: the GPU delegate takes `align_corners` or `half_pixel_centers`, but not both
      - {match: tfl.softmax, when: attr.beta != 1, supported: false, why: the GPU delegate needs a `beta` of 1}
      - match: tfl.strided_slice
        when: attr.ellipsis_mask != 0 or attr.new_axis_mask != 0 or attr.shrink_axis_mask != 0
        supported: false
        why: the GPU delegate takes no ellipsis, and neither adds nor drops an axis in a slice
      - match: tfl.strided_slice
        when: in[3].min < 1
        supported: false
        why: the GPU delegate cannot slice backwards
      - {match: tfl.transpose, when: in.rank < 2, supported: false, why: the GPU delegate needs at least 2 dimensions}

      # Costs.
      - match: [tfl.conv_2d, tfl.transpose_conv, tfl.fully_connected, tfl.batch_matmul, tfl.lstm, tfl.basic_lstm]
        cost: gpu_kernel + gpu_dense_work
      - match: [class:activation, class:quantize, tfl.abs, tfl.add, tfl.add_n, tfl.cos, tfl.div, tfl.exp, tfl.floor,
                tfl.floor_div, tfl.floor_mod, tfl.log, tfl.maximum, tfl.minimum, tfl.mul, tfl.neg, tfl.pow, tfl.rsqrt,
                tfl.sign, tfl.sin, tfl.sqrt, tfl.square, tfl.squared_difference, tfl.sub, tfl.pad]
        cost: gpu_joined_work
      - match: [tfl.depthwise_conv_2d, tfl.average_pool_2d, tfl.max_pool_2d, tfl.softmax, class:resize,
                tfl.cumsum, tfl.mean, tfl.reduce_max, tfl.reduce_min, tfl.reduce_prod, tfl.sum,
                tfl.concatenation, tfl.densify, tfl.depth_to_space, tfl.mirror_pad, tfl.pack, tfl.padv2,
                tfl.reshape, tfl.slice, tfl.space_to_depth, tfl.split, tfl.split_v, tfl.strided_slice, tfl.tile,
                tfl.transpose, tfl.unpack]
        cost: gpu_kernel + gpu_vector_work
      - match: tfl.custom
        when: attr.custom_code in ("Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D", "Resampler")
        cost: gpu_kernel + bytes / gpu_memory
      - {match: "tfl.*", supported: false, why: the GPU delegate has no kernel for it}
      # [estimate] Other dialects go by class.
      - {match: [class:conv, class:matmul], cost: gpu_kernel + gpu_dense_work}
      - {match: class:elementwise, cost: gpu_joined_work}
      - match: [class:pool, class:reduce, class:normalization, class:movement]
        cost: gpu_kernel + gpu_vector_work

  TPU:
    inference_types: [QUANTIZED_INT8, QUANTIZED_UINT8]
    launch: 300 us                  # [estimate] 0.1 to 1 ms for each call
    power: 1 W                      # [estimate]
    ops:
      # [published] The ops are those of LiteRT's compiler plug-in for Qualcomm's accelerator.
      - {match: "*", when: not static, supported: false, why: the accelerator needs static shapes}
      - match: [tfl.add_n, tfl.densify, tfl.reduce_prod, tfl.sparse_to_dense, tfl.scatter_nd, tfl.where, tfl.unique,
                tfl.fill, tfl.range, tfl.zeros_like, tfl.matrix_diag, tfl.matrix_set_diag, tfl.reverse_sequence,
                "tfl.*segment_*", tfl.local_response_normalization, tfl.log_softmax, tfl.conv_3d_transpose,
                tfl.atan2, tfl.bucketize, tfl.fake_quant, tfl.dilate, tfl.reduce_window, tfl.hashtable_lookup,
                tfl.embedding_lookup_sparse, tfl.squeeze, tfl.expand_dims, tfl.bitcast, class:recurrent]
        supported: false
        why: the accelerator has no kernel for it
      - match: class:depthwise
        cost: tpu_op + max(flops / (vector_share * tpu_rate), bytes / tpu_memory)
      - match: [class:conv, class:matmul]
        cost: tpu_op + max(flops / tpu_rate, bytes / tpu_memory)
      - match: [class:pool, class:reduce, class:normalization, class:elementwise, class:quantize, class:resize,
                class:movement, tfl.topk_v2]
        cost: tpu_op + max(flops / (vector_share * tpu_rate), bytes / tpu_memory)

# [estimate] Memory is shared, but each crossing still changes a tensor's layout.
links:
  - {between: [CPU, GPU], latency: 50 us, bandwidth: 4 GB/s, power: 1 W}
  - {between: [CPU, TPU], latency: 30 us, bandwidth: 4 GB/s, power: 1 W}
