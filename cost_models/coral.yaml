# Every figure here is an estimate. None was measured on this hardware, and docs/cost-models.md sets the
# predictions beside published latencies. Each figure says what it rests on:
#   [fitted]     chosen so that a published latency comes out
#   [published]  taken from the source that is named
#   [estimate]   a judgement, with no source
description: a Raspberry Pi 4 with a Coral USB accelerator (Edge TPU)

parameters:
  cpu_float: 17 GFLOP/s             # [fitted] MobileNet v2 in f32 takes 44 ms on a Pi 4 (XNNPACK's README)
  cpu_int8: 22 GOP/s                # [estimate] the Cortex-A72 has no 8-bit dot product
  cpu_rate: if(inference_type == FLOAT or inference_type == HYBRID, cpu_float, cpu_int8)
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
      - match: tfl.conv_2d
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
      - match: [tfl.fully_connected, tfl.softmax]
        when: out.elements != out.shape[-1]
        supported: false
        why: the result must be a single vector
      - {match: [tfl.softmax, "onnx.*Softmax"], when: out.elements > 16000, supported: false, why: at most 16000 elements}
      - match: [tfl.mean, tfl.sum, tfl.pad]
        when: in.rank == 4 and out.shape[-1] != in.shape[-1]
        supported: false
        why: only height and width may be reduced or padded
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
      - match: [tfl.expand_dims, tfl.pack, tfl.prelu, tfl.rsqrt, tfl.squared_difference, tfl.sum, tfl.transpose]
        cost: tpu_time
      - {match: "tfl.*", supported: false, why: the Edge TPU compiler does not map it}
      # [estimate] Other dialects go by class.
      - match: [class:conv, class:matmul, class:pool, class:activation, class:reshape, class:resize, class:slice,
                onnx.Add, onnx.Sub, onnx.Mul, onnx.Concat, onnx.Pad, onnx.Softmax, onnx.ReduceMean, "onnx.*.QLinear*"]
        cost: tpu_time

links:
  - {between: [CPU, TPU], latency: 150 us, bandwidth: 255 MB/s, power: 0.5 W}    # [estimate] USB 3, as for `spill`
