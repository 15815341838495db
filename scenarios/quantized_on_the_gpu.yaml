# A quantized op may run as FLOAT, at the price of converting its tensors.
#
# This GPU has no 8-bit kernels. Both convolutions still go there: the input is dequantized once, the result is
# quantized once, and between the two the tensor stays a float. Write the program with `-o placed.mlir` to see it.
cost_model:
  devices:
    CPU:
      host: true
      convert: 2 ns
      ops:
        - {match: "*", when: inference_type == FLOAT, cost: flops / 10 GFLOP/s}
        - {match: "*", cost: flops / 30 GOP/s}
    GPU:
      inference_types: [FLOAT]
      convert: 1 ns
      ops:
        - {match: class:conv, cost: 20 us + flops / 200 GFLOP/s}
  links:
    - {between: [CPU, GPU], latency: 50 us, bandwidth: 4 GB/s}
graph:
  inputs:
    - {name: x, type: &feature "tensor<1x56x56x64x!quant.uniform<i8:f32, 0.05>>"}
  constants:
    - {name: filter, type: "tensor<64x3x3x64x!quant.uniform<i8:f32, 0.01>>"}
  ops:
    - {name: conv1, op: tfl.conv_2d, inputs: [x, filter], type: *feature}
    - {name: conv2, op: tfl.conv_2d, inputs: [conv1, filter], type: *feature}
    - {name: pool, op: tfl.mean, inputs: [conv2], type: "tensor<1x64x!quant.uniform<i8:f32, 0.05>>"}
  outputs: [pool]
