# Memory goes to the weights that save the most time per byte.
#
# The TPU holds 8 MB. The dense layer has 20 MB of weights for little work, and streaming what does not fit takes
# longer than running it on the CPU. With `--set devices.TPU.spill=40GB/s` streaming pays, and all goes to the TPU.
cost_model:
  devices:
    CPU: {host: true}
    TPU: {memory: 8 MB, spill: 400 MB/s}
  links:
    - {between: [CPU, TPU], latency: 100 us, bandwidth: 400 MB/s}
graph:
  inputs:
    - {name: x, type: &feature tensor<40000xi8>}
  ops:
    - {name: conv1, op: conv, inputs: [x], type: *feature, weights: 3 MB, cost: {CPU: 30 ms, TPU: 1 ms}}
    - {name: conv2, op: conv, inputs: [conv1], type: *feature, weights: 4 MB, cost: {CPU: 40 ms, TPU: 1 ms}}
    - {name: dense, op: matmul, inputs: [conv2], type: tensor<500xi8>, weights: 20 MB, cost: {CPU: 5 ms, TPU: 1 ms}}
  outputs: [dense]
