# Every figure here is an estimate. None was measured on this hardware, and no published latency was at hand to check
# them against. Each figure says what it rests on:
#   [published]  the maker's figure
#   [estimate]   a judgement, with no source
description: a server CPU with four NVIDIA A100 GPUs on PCIe 4 and NVLink

parameters:
  cpu_float: 800 GFLOP/s            # [estimate] sixteen cores with 512-bit vectors, at half of their peak
  cpu_int8: 2400 GOP/s              # [estimate]
  cpu_rate: if(inference_type == FLOAT or inference_type == HYBRID, cpu_float, cpu_int8)
  cpu_memory: 60 GB/s               # [estimate]
  cpu_op: 2 us                      # [estimate]

  gpu_tensor_peak: 156 TFLOP/s      # [published] dense TF32
  gpu_int8_peak: 624 TOPS           # [published] dense
  gpu_vector_peak: 19.5 TFLOP/s     # [published] f32
  gpu_memory_peak: 1555 GB/s        # [published] the 40 GB part
  gpu_share: 0.25                   # [estimate] of a peak rate, at the small batches of inference
  gpu_rate: gpu_share * if(inference_type == FLOAT, gpu_tensor_peak, gpu_int8_peak)
  gpu_memory: 0.7 * gpu_memory_peak # [estimate]
  gpu_kernel: 5 us                  # [estimate] 3 to 5 us for a queued kernel

  # [estimate] On the CPU, ops that are no dense product of matrices reach this share of its rate.
  vector_share: 0.25

devices:
  CPU:
    host: true
    convert: 0.05 ns                # [estimate]
    power: 150 W                    # [estimate]
    ops:
      - {match: [class:control, class:reshape], cost: cpu_op}
      - match: class:depthwise
        cost: cpu_op + max(flops / (vector_share * cpu_rate), bytes / cpu_memory)
      - match: [class:conv, class:matmul, class:recurrent]
        cost: cpu_op + max(flops / cpu_rate, bytes / cpu_memory)
      - match: "*"
        cost: cpu_op + max(flops / (vector_share * cpu_rate), bytes / cpu_memory)

  GPU:
    count: 4
    inference_types: [FLOAT, QUANTIZED_INT8]
    memory: 40 GB                   # [published]
    launch: 10 us                   # [estimate] a launch with a synchronisation
    convert: 0.005 ns               # [estimate]
    power: 300 W                    # [estimate]
    ops:
      # [estimate] What GPU runtimes commonly have kernels for.
      - match: "*"
        when: in.type == "string" or in[1].type == "string" or out.type == "string"
        supported: false
        why: strings stay on the host
      - {match: class:control, supported: false, why: the host steers loops and branches}
      - {match: class:reshape, cost: 0}
      - match: class:depthwise
        cost: gpu_kernel + max(flops / (gpu_share * gpu_vector_peak), bytes / gpu_memory)
      - match: [class:conv, class:matmul, class:recurrent]
        cost: gpu_kernel + max(flops / gpu_rate, bytes / gpu_memory)
      - match: [class:pool, class:reduce, class:normalization, class:elementwise, class:quantize, class:resize,
                class:movement, class:sort, class:fft, class:random]
        cost: gpu_kernel + max(flops / (gpu_share * gpu_vector_peak), bytes / gpu_memory)

links:
  # [estimate] A copy takes 5 to 7 us to submit. Pinned memory reaches about 25 of PCIe 4's 32 GB/s.
  - {between: [CPU, GPU], latency: 7 us, bandwidth: 25 GB/s, power: 10 W}
  # [estimate] Four fifths of NVLink's published 300 GB/s each way.
  - {between: [GPU, GPU], latency: 7 us, bandwidth: 240 GB/s, power: 10 W}
