# Written by `opplace calibrate`. Ops that were measured come first, and then rates for all others.
extends: costs.yaml
description: "measured on model.onnx"
devices:
  CPU:
    launch: "15.52 us"
  GPU:
    scale: 1.571
    launch: "23.94 us"
links:
  - {from: CPU, to: GPU, latency: "6.916 us", power: 1}
  - {from: GPU, to: CPU, latency: "1.381 us", bandwidth: "4.394 GB/s", power: 1}
