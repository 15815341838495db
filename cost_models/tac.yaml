# The tables of TAC, the TensorFlow Lite converter's target-aware conversion. TAC's authors made the figures up, and they
# have no unit: reports show them as microseconds, but they predict no real time. They are here so that `opplace opt` and
# `opplace translate` price ops as TAC does, and so that placements can be compared on TAC's own terms.
description: the unitless costs and the rewrites of the TensorFlow Lite converter's TAC

parameters:
  unknown_op: 1_000_000
  unknown_size: 10_000
  # TAC multiplies in single precision, and its rounding shows in `tac.cost`. Hence `f32`.
  quantized: if(inference_type == QUANTIZED_INT8 or inference_type == QUANTIZED_UINT8, f32(0.3), 1)
  conv_work: >
    f32(2 * in[1].elements * out.elements / max(out.shape[-1], 1) + if(has(in[2].elements), out.elements, 0))

  cpu_conv: f32(if(has(conv_work), conv_work, unknown_size) * quantized)
  cpu_elementwise: f32(if(has(out.elements), f32(out.elements), unknown_size) * quantized)
  cpu_copy: f32(if(has(input_elements), 0.5 * f32(input_elements), unknown_size) * quantized)
  gpu_share: f32(0.2)
  nnapi_speedup: 5

devices:
  CPU:
    host: true
    convert: 2
    ops:
      - {match: &conv [tfl.conv_2d, tfl.depthwise_conv_2d, tfl.fully_connected], cost: cpu_conv}
      - {match: &elementwise [tfl.add, tfl.mul], cost: cpu_elementwise}
      - {match: &copy [tfl.concatenation, tfl.reshape, tfl.pack], cost: cpu_copy}
      - {match: "*", cost: unknown_op}

  GPU:
    inference_types: [FLOAT]
    convert: 2
    rewrites: [pack-to-concatenation, split-to-slices, split-v-to-slices, sub-to-add, conv-with-bias, slice-to-4d,
               fully-connected-to-conv, concatenation-to-4d, squared-difference-to-mul]
    ops:
      - match: *conv
        cost: if(has(conv_work), f32(gpu_share * conv_work), unknown_size)
      - match: *elementwise
        cost: if(has(out.elements), f32(gpu_share * f32(out.elements)), unknown_size)
      - match: [tfl.concatenation, tfl.reshape]
        cost: if(has(input_elements), f32(gpu_share * f32(input_elements)), unknown_size)
      - match: [tfl.abs, tfl.average_pool_2d, tfl.cos, tfl.custom, tfl.div, tfl.exp, tfl.hard_swish, tfl.log,
                tfl.logistic, tfl.max_pool_2d, tfl.maximum, tfl.mean, tfl.minimum, tfl.mirror_pad, tfl.pad, tfl.pow,
                tfl.prelu, tfl.relu, tfl.relu6, tfl.rsqrt, tfl.sin, tfl.slice, tfl.softmax, tfl.space_to_depth,
                tfl.sqrt, tfl.square, tfl.squared_difference, tfl.strided_slice, tfl.tanh, tfl.transpose,
                tfl.transpose_conv]
        cost: 0
      - {match: [tfl.quantize, tfl.dequantize], cost: unknown_op}

  NNAPI:
    convert: 2
    rewrites: [pack-to-concatenation, squared-difference-to-mul, mean-to-pool, mean-then-rescale]
    ops:
      - {match: *conv, cost: f32(cpu_conv / nnapi_speedup)}
      - {match: *elementwise, cost: f32(cpu_elementwise / nnapi_speedup)}
      - {match: *copy, cost: f32(cpu_copy / nnapi_speedup)}
      - {match: "tfl.*", cost: unknown_op / nnapi_speedup}

# 10 for each tensor, and 5 for each byte.
links:
  - {between: [CPU, GPU], latency: 10, bandwidth: 200 kB/s}
  - {between: [CPU, NNAPI], latency: 10, bandwidth: 200 kB/s}
  - {between: [GPU, NNAPI], latency: 10, bandwidth: 200 kB/s}
