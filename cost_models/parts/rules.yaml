extends: server

parameters:
  # PARAMETERS
  cpu_int8: 3 * cpu_float               # [estimate]
  cpu_memory: 0.55 * cpu_memory_peak    # [estimate] published speeds of llama.cpp show 0.45 to 0.7
  gpu_tensor_peak: gpu_f16_peak / 2     # [published] TF32 has half the rate of f16
  gpu_f64_peak: gpu_vector_peak / 32    # [estimate]
  gpu_reading: gpu_read_share * gpu_memory_peak
  gpu_math: gpu_math_share * gpu_f16_peak

devices:
  CPU:
    # HOST
    ops:
      # [estimate] Attention for one token is not tiled, and reaches little of the cores' rate.
      - match: llm.attention
        cost: cpu_op + max(if(attr.tokens == 1, 16, 3) * flops / cpu_float, bytes / cpu_memory)
      - {match: [llm.matmul, llm.experts, llm.head], cost: "cpu_op + max(flops / cpu_float, bytes / cpu_memory)"}
      - {match: llm.*, cost: "cpu_op + max(4 * flops / cpu_float, bytes / cpu_memory)"}
  GPU:
    # CARD
    ops:
      - {match: [llm.matmul, llm.head], cost: gpu_kernel + bytes / gpu_reading + flops / gpu_math}
      # [estimate] Each expert gets only a few of a prompt's tokens, and attention is no plain product either.
      - {match: llm.experts, cost: gpu_kernel + bytes / gpu_reading + 2.5 * flops / gpu_math}
      - {match: llm.attention, cost: gpu_kernel + bytes / gpu_reading + 1.5 * flops / gpu_math}
      - {match: llm.*, cost: "gpu_kernel + max(bytes / gpu_reading, 4 * flops / gpu_vector_peak)"}
      # OTHER OPS
  # OTHER CARDS

links:
  # LINKS
