description: a small machine with most keys of a cost model
parameters: {speed: 2 GFLOP/s}
devices:
  CPU:
    host: true
    power: 2 W
    ops: [{match: "*", cost: 20 us + flops / speed}]
  GPU:
    count: 2
    inference_types: [FLOAT]
    memory: 64 MB
    count_activations: true
    launch: 4 us
    max_subgraphs: 3
    convert: 1 ns
    power: 5 W
    scale: 1.5
    ops:
      - {match: [onnx.Cos, sample], supported: false, why: it has no such kernel}
      - {match: class:matmul, when: flops > 100 FLOP, cost: flops / (50 * speed)}
      - {match: "*", cost: 1 us}
  TPU:
    inference_types: [QUANTIZED_INT8]
    memory: 2 kB
    spill: 1 GB/s
    power: 1 W
    ops: [{match: "*", cost: 2 us}]
links:
  - {between: [CPU, GPU], latency: 2 us, bandwidth: 8 GB/s, power: 1 W}
  - {between: [CPU, TPU], latency: 3 us, bandwidth: 1 GB/s, power: 1 W}
  - {from: "GPU:0", to: "GPU:1", latency: 1 us, power: 0}
