# Costs from costs.yaml. Times are microseconds and sizes are bytes.
objective: energy
max_latency: 5000
cost_model:
  devices:
    CPU: {host: true, power: 2}
    GPU: {count: 2, memory: 64000000, count_activations: true, launch: 4, max_subgraphs: 3, convert: 0.001, power: 5}
    TPU: {memory: 2000, spill: "1000 MB/s", power: 1}
  links:
    - {between: [CPU, "GPU:0"], latency: 2, bandwidth: "8000 MB/s", power: 1}
    - {between: [CPU, "GPU:1"], latency: 2, bandwidth: "8000 MB/s", power: 1}
    - {between: [CPU, TPU], latency: 3, bandwidth: "1000 MB/s", power: 1}
    - {from: "GPU:0", to: "GPU:1", latency: 1, power: 0}
graph:
  inputs:
    - {name: x, type: tensor<1x64xf32>}
    - {name: codes, type: "tensor<64x!quant.uniform<i8:f32, 5.000000e-01>>"}
  constants:
    - {name: table, type: tensor<1000xi8>}
  ops:
    - {name: encode, op: matmul, inputs: [x, table], type: tensor<64xf32>, weights: 4000, cost: {CPU: 220, GPU: 1.5}}
    - {name: size, op: custom, inputs: [encode], type: tensor<1xi32>, shape_only: true, cost: {CPU: 1}}
    - {name: look_up, op: custom, inputs: [codes, table], type: "tensor<64x!quant.uniform<i8:f32, 5.000000e-01>>", weights: 2000, inference_type: QUANTIZED_INT8, cost: {CPU: {QUANTIZED_INT8: 300}, TPU: {QUANTIZED_INT8: 5}}}
    - {name: decode, op: custom, inputs: [encode], type: tensor<64xf32>, cost: {CPU: 0, GPU: 0}, trips: 6, body: {inputs: [{name: state, type: tensor<64xf32>}], ops: [{name: attend, op: attention, inputs: [state, encode], type: tensor<64xf32>, stateful: cache, cost: {CPU: 90, GPU: 8}}], outputs: [attend]}}
    - {name: gate, op: custom, inputs: [], type: tensor<64xf32>, cost: {CPU: 0}, branches: [{inputs: [], ops: [{name: rare, op: sample, inputs: [decode], type: tensor<64xf32>, cost: {CPU: 20.032}}], outputs: [rare], probability: 0.25}, {inputs: [], ops: [{name: usual, op: add, inputs: [decode], type: tensor<64xf32>, cost: {CPU: 20.032, GPU: 1.5}}], outputs: [usual], probability: 0.75}]}
  outputs: [gate, look_up, size]
constraints:
  pin:
    encode: GPU
  colocate:
    - [encode, attend]
