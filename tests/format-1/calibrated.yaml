# Written by `opplace calibrate`. Ops that were measured come first, and then rates for all others.
extends: costs.yaml
description: "measured on model.onnx"
devices:
  CPU:
    launch: "15.52 us"
    measured:
      - {match: onnx.Cos, when: "flops == 128 FLOP and bytes == 1024 B and inference_type == FLOAT", cost: "5 us"}
      - {match: onnx.Exp, when: "flops == 128 FLOP and bytes == 1024 B and inference_type == FLOAT", cost: "6 us"}
      - {match: onnx.Mul, when: "flops == 128 FLOP and bytes == 1536 B and inference_type == FLOAT", cost: "6 us"}
      - {match: onnx.Sin, when: "flops == 128 FLOP and bytes == 1024 B and inference_type == FLOAT", cost: "13 us"}
      - {match: onnx.Tanh, when: "flops == 128 FLOP and bytes == 1024 B and inference_type == FLOAT", cost: "6 us"}
      - {match: "class:activation", cost: "0 us + flops / 0.01975 GFLOP/s"}
      - {match: "class:elementwise", cost: "1.02 us + flops / 0.01975 GFLOP/s"}
      - {match: "*", cost: "0.72 us + flops / 0.01975 GFLOP/s"}
  GPU:
    scale: 1.571
    launch: "23.94 us"
links:
  - {from: CPU, to: GPU, latency: "6.916 us", power: 1}
  - {from: GPU, to: CPU, latency: "1.381 us", bandwidth: "4.394 GB/s", power: 1}
