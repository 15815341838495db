# Under a cap on subgraphs, the piece with the most ops is not the one with the most work.
#
# `decode` cuts the graph in two, and the TPU takes only one piece. A runtime keeps the three cheap ops before the cut.
# The best placement keeps the one convolution after it.
cost_model:
  devices:
    CPU: {host: true}
    TPU: {max_subgraphs: 1}
  links:
    - {between: [CPU, TPU], latency: 20 us, bandwidth: 4 GB/s}
graph:
  inputs:
    - {name: x, type: &feature tensor<20000xf32>}
  ops:
    - {name: scale, op: mul, inputs: [x], type: *feature, cost: {CPU: 50 us, TPU: 5 us}}
    - {name: shift, op: add, inputs: [scale], type: *feature, cost: {CPU: 50 us, TPU: 5 us}}
    - {name: clip, op: relu, inputs: [shift], type: *feature, cost: {CPU: 50 us, TPU: 5 us}}
    - {name: decode, op: custom, inputs: [clip], type: *feature, cost: {CPU: 100 us}}
    - {name: conv, op: conv, inputs: [decode], type: *feature, cost: {CPU: 9 ms, TPU: 400 us}}
  outputs: [conv]
