format: 1
description: a small graph with most keys of a scenario
cost_model: costs.yaml
objective: energy
max_latency: 5 ms
graph:
  inputs:
    - {name: x, type: "tensor<?x64xf32>"}
    - {name: codes, type: &q "tensor<64x!quant.uniform<i8:f32, 0.5>>"}
  constants: [{name: table, weights: 1 kB}]
  ops:
    - {name: encode, op: matmul, inputs: [x, table], type: &t tensor<64xf32>, flops: 400 kFLOP, weights: 4 kB}
    - {name: size, inputs: [encode], type: tensor<1xi32>, shape_only: true, cost: {CPU: 1 us}}
    - {name: look_up, inputs: [codes, table], type: *q, weights: 2 kB, inference_type: QUANTIZED_INT8,
       cost: {CPU: 300 us, TPU: {QUANTIZED_INT8: 5 us}}}
    - name: decode
      inputs: [encode]
      type: *t
      cost: {CPU: 0, GPU: 0}
      body:
        inputs: [{name: state, type: *t}]
        ops:
          - {name: attend, op: attention, inputs: [state, encode], type: *t, stateful: cache, attributes: {heads: 4},
             cost: {CPU: 90 us, GPU: 8 us}}
        outputs: [attend]
    - name: gate
      type: *t
      cost: {CPU: 0}
      branches:
        - {ops: [{name: rare, op: sample, inputs: [decode], type: *t}], outputs: [rare]}
        - {ops: [{name: usual, op: add, inputs: [decode], type: *t}], outputs: [usual]}
  outputs: [gate, look_up, size]
constraints:
  pin: {encode: GPU}
  colocate: [[encode, attend]]
assume:
  dim: {batch: 1}
  trips: {decode: 6}
  probability: {gate: 0.25}
