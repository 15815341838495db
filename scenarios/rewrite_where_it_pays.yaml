# A rewrite is one more choice, and is taken only where it pays.
#
# This GPU has no `sub`, but can negate and add. That is worth it for `residual`, which would otherwise send a large tensor
# to the CPU and back. `margin` is small, and its inputs are on the CPU already, so it stays as it is.
cost_model:
  devices:
    CPU:
      host: true
      ops:
        - {match: "*", cost: 1 us + flops / 10 GFLOP/s}
    GPU:
      rewrites: [sub-to-add]
      ops:
        - {match: [tfl.conv_2d, tfl.add, tfl.mul], cost: 20 us + flops / 200 GFLOP/s}
  links:
    - {between: [CPU, GPU], latency: 50 us, bandwidth: 4 GB/s}
graph:
  inputs:
    - {name: x, type: &feature tensor<1x56x56x64xf32>}
  constants:
    - {name: filter, type: tensor<64x3x3x64xf32>}
    - {name: threshold, type: &scores tensor<1x64xf32>}
  ops:
    - {name: conv1, op: tfl.conv_2d, inputs: [x, filter], type: *feature}
    - {name: residual, op: tfl.sub, inputs: [x, conv1], type: *feature}
    - {name: conv2, op: tfl.conv_2d, inputs: [residual, filter], type: *feature}
    - {name: pool, op: tfl.mean, inputs: [conv2], type: *scores}
    - {name: margin, op: tfl.sub, inputs: [pool, threshold], type: *scores}
  outputs: [margin]
