# Every figure here is an estimate. None was measured on this hardware, and docs/reference/built-ins.md sets the
# predictions beside published latencies. Each figure says what it rests on:
#   [fitted]     chosen so that a published latency comes out
#   [published]  taken from the source that is named
#   [estimate]   a judgement, with no source
description: a Raspberry Pi 4 with a Coral USB accelerator (Edge TPU)

parameters:
  cpu_float: 17 GFLOP/s             # [fitted] MobileNet v2 in f32 takes 44 ms on a Pi 4 (XNNPACK's README)
  cpu_int8: 22 GOP/s                # [estimate] the Cortex-A72 has no 8-bit dot product
  cpu_f16: 0.8 * cpu_float          # [estimate] it has no arithmetic in f16 or bf16, so it converts them to f32
  cpu_f64: 0.5 * cpu_float          # [estimate] half as many lanes
  cpu_rate: >
    if(inference_type not in (FLOAT, HYBRID), cpu_int8,
    if(precision in ("f16", "bf16"), cpu_f16, if(precision == "f64", cpu_f64, cpu_float)))
  cpu_memory: 4 GB/s                # [estimate]
  cpu_op: 2 us                      # [estimate]

  # [fitted] MobileNet v2 takes 4.55 ms on a Pi 4 with the accelerator (the reference results in Coral's edgetpu
  # repository). That is a twentieth of the 4 TOPS peak.
  tpu_rate: 200 GOP/s
  tpu_memory: 40 GB/s               # [estimate] on-chip memory
  tpu_op: 2 us                      # [estimate]
  tpu_time: tpu_op + max(flops / tpu_rate, bytes / tpu_memory)

  # [estimate] On the CPU, ops that are no dense product of matrices reach this share of its rate.
  vector_share: 0.25

devices:
  CPU:
    host: true
    convert: 1 ns                   # [estimate]
    power: 4 W                      # [estimate]
    ops:
      - {match: [class:control, class:reshape], cost: cpu_op}
      - match: class:depthwise
        cost: cpu_op + max(flops / (vector_share * cpu_rate), bytes / cpu_memory)
      - match: [class:conv, class:matmul, class:recurrent]
        cost: cpu_op + max(flops / cpu_rate, bytes / cpu_memory)
      - match: "*"
        cost: cpu_op + max(flops / (vector_share * cpu_rate), bytes / cpu_memory)

  TPU:
    backend: edgetpu
    inference_types: [QUANTIZED_INT8, QUANTIZED_UINT8]    # [published] Coral's model requirements
    memory: 7.5 MiB                 # [published] compiler logs show 7.2 to 8.2 MiB of room for most models
    spill: 255 MB/s                 # [estimate] from large models' latencies on a Pi 4; the rest streams on every run
    launch: 500 us                  # [estimate] 0.3 to 1 ms for each call over USB
    max_subgraphs: 1                # [published] the compiler makes one partition unless it is given `-a`
    power: 2 W                      # [published] 4 TOPS at 2 TOPS/W (Coral's benchmarks page)
    ops:
      # [published] The ops and their limits follow Coral's table of supported operations.
      - {match: "*", when: not static, supported: false, why: the Edge TPU needs static shapes}
      - match: "*"
        when: not activations_are("qi8", "qu8", "i8", "ui8")
        supported: false
        why: the Edge TPU takes only 8-bit tensors
      - match: "*"
        when: in.shape[-4] > 1 or in.shape[-5] > 1 or out.shape[-4] > 1 or out.shape[-5] > 1
        supported: false
        why: only the three innermost dimensions may be above 1
      - match: [tfl.conv_2d, tfl.depthwise_conv_2d, tfl.fully_connected, tfl.mean, tfl.sum, tfl.reduce_max,
                tfl.reduce_min, tfl.pad, tfl.prelu, tfl.slice, tfl.strided_slice]
        when: in[1].constant == false or in[2].constant == false or in[3].constant == false
        supported: false
        why: weights, biases and other parameters must be constant
      - match: tfl.transpose_conv
        when: in[1].constant == false and has(in[2].rank)
        supported: false
        why: the weights must be constant
      - match: [class:conv, class:matmul, class:recurrent]
        when: weight_type in ("i4", "ui4", "i2")
        supported: false
        why: the Edge TPU takes only 8-bit weights
      - match: [tfl.conv_2d, tfl.depthwise_conv_2d]
        when: attr.dilation_h_factor != attr.dilation_w_factor
        supported: false
        why: the dilation must be the same in both directions
      - match: [class:pool, tfl.concatenation]
        when: attr.fused_activation_function != "NONE"
        supported: false
        why: this op cannot have a fused activation
      - match: tfl.concatenation
        when: weights > 0 and inputs > 2
        supported: false
        why: a constant must be one of only two inputs
      - match: tfl.concatenation
        when: in.min != 0 or in.max != 0 or in[1].min != 0 or in[1].max != 0
        supported: false
        why: a constant input must be all zeros
      - match: tfl.fully_connected
        when: attr.weights_format != "DEFAULT"
        supported: false
        why: the weights must be in the default format
      - match: [tfl.fully_connected, tfl.softmax]
        when: out.elements != out.shape[-1]
        supported: false
        why: the result must be a single vector
      - {match: [tfl.softmax, "onnx.*Softmax"], when: out.elements > 16000, supported: false, why: at most 16000 elements}
      - match: [tfl.mean, tfl.sum, tfl.pad]
        when: in.rank >= 3 and out.shape[-1] != in.shape[-1]
        supported: false
        why: only height and width may be reduced or padded
      - match: tfl.squeeze
        when: out.shape[-1] != in.shape[-1] or out.shape[-2] != in.shape[-2] or out.shape[-3] != in.shape[-3]
        supported: false
        why: only leading dimensions may be squeezed
      - match: tfl.strided_slice
        when: in[3].min != 1 or in[3].max != 1 or attr.ellipsis_mask != 0 or attr.new_axis_mask != 0
        supported: false
        why: every stride must be 1, with no ellipsis and no new axis
      # [estimate] Users report that the compiler maps a mean over 64x128 positions, and not one over 256x128. The line
      # between the two is a guess.
      - match: tfl.mean
        when: in.elements > 16384 * out.elements
        supported: false
        why: the compiler refuses a mean over so many elements
      # [estimate] The compiler refuses some sizes and publishes no rule. It is seen to map a doubling, and to refuse
      # 1x1 to 33x33; the line between the two is a guess.
      - match: class:resize
        when: out.shape[1] > 8 * in.shape[1] or out.shape[2] > 8 * in.shape[2]
        supported: false
        why: the compiler refuses a large upscaling
      - match: [tfl.conv_2d, tfl.depthwise_conv_2d, tfl.transpose_conv, tfl.fully_connected,
                tfl.unidirectional_sequence_lstm, tfl.average_pool_2d, tfl.max_pool_2d, tfl.mean, tfl.reduce_max,
                tfl.reduce_min, tfl.softmax, tfl.l2_normalization, tfl.add, tfl.sub, tfl.mul, tfl.maximum, tfl.minimum,
                tfl.logistic, tfl.tanh, tfl.relu, tfl.relu6, tfl.relu_n1_to_1, tfl.quantize, class:resize,
                tfl.concatenation, tfl.pad, tfl.reshape, tfl.slice, tfl.space_to_depth, tfl.split, tfl.squeeze,
                tfl.strided_slice]
        cost: tpu_time
      # [estimate] Later versions of the compiler add these.
      - match: tfl.prelu
        when: in[1].elements != in[1].shape[-1]
        supported: false
        why: the slopes must be a single vector
      - match: [tfl.expand_dims, tfl.pack, tfl.prelu, tfl.rsqrt, tfl.squared_difference, tfl.sum, tfl.tile, tfl.transpose]
        cost: tpu_time
      - {match: "tfl.*", supported: false, why: the Edge TPU compiler does not map it}
      # [estimate] Other dialects go by class.
      - match: [class:conv, class:matmul, class:pool, class:activation, class:reshape, class:resize, class:slice,
                onnx.Add, onnx.Sub, onnx.Mul, onnx.Concat, onnx.Pad, onnx.Softmax, onnx.ReduceMean, "onnx.*.QLinear*"]
        cost: tpu_time

links:
  - {between: [CPU, TPU], latency: 150 us, bandwidth: 255 MB/s, power: 0.5 W}    # [estimate] USB 3, as for `spill`
