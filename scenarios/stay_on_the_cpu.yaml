# An accelerator can make a model slower.
#
# The GPU runs each convolution four times faster, but it has no `shuffle`. Giving it all that it supports, as runtimes
# do, sends a large tensor back and forth six times. The best placement never leaves the CPU.
cost_model:
  devices:
    CPU: {host: true}
    GPU: {launch: 100 us}
  links:
    - {between: [CPU, GPU], latency: 50 us, bandwidth: 2 GB/s}
graph:
  inputs:
    - {name: x, type: &feature tensor<1x56x56x128xf32>}
  ops:
    - {name: conv1, op: conv, inputs: [x], type: *feature, cost: {CPU: 400 us, GPU: 100 us}}
    - {name: shuffle1, op: shuffle, inputs: [conv1], type: *feature, cost: {CPU: 60 us}}
    - {name: conv2, op: conv, inputs: [shuffle1], type: *feature, cost: {CPU: 400 us, GPU: 100 us}}
    - {name: shuffle2, op: shuffle, inputs: [conv2], type: *feature, cost: {CPU: 60 us}}
    - {name: conv3, op: conv, inputs: [shuffle2], type: *feature, cost: {CPU: 400 us, GPU: 100 us}}
  outputs: [conv3]
