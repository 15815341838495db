# Looking back one step is not enough.
#
# These are TAC's terms: the model's own inputs and outputs are free, and moving 100 floats costs 2010. TAC's picker sees
# that `c` and `b` are cheaper on the GPU, and not that `a` then has to send its result there, so it pays 2150, as
# `greedy` does here. Staying on the CPU costs 300.
cost_model:
  devices:
    CPU: {host: true}
    GPU: {}
  links:
    - {between: [CPU, GPU], latency: 10, bandwidth: 200 kB/s}
graph:
  ops:
    - {name: a, type: &edge tensor<100xf32>, cost: {CPU: 100}}
    - {name: b, inputs: [a], type: *edge, cost: {CPU: 100, GPU: 20}}
    - {name: c, inputs: [b], type: *edge, cost: {CPU: 100, GPU: 20}}
