# Two readers that want their input in different places are no reason to give up.
#
# On the terms of tac_chain.yaml, `b` wants `a` on the CPU and `c` wants it on the GPU. TAC's picker stops there and keeps
# its first fit, which is `greedy` here and costs 2150. Staying on the CPU costs 300.
cost_model: tac_chain.yaml
graph:
  ops:
    - {name: a, type: &edge tensor<100xf32>, cost: {CPU: 100, GPU: 20}}
    - {name: b, inputs: [a], type: *edge, cost: {CPU: 100}}
    - {name: c, inputs: [a], type: *edge, cost: {CPU: 100, GPU: 20}}
