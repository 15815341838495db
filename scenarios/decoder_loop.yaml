# What happens inside a loop is paid on every trip, but a tensor from outside it crosses once.
#
# Sampling keeps the loop on the CPU, so each step on the GPU costs a launch and two transfers. That is worth it for
# `attend`, whose large input, `encoder`, is already there. It is not worth it for `embed`. Try `--trips generate=1`.
cost_model:
  devices:
    CPU: {host: true}
    GPU: {launch: 30 us}
  links:
    - {between: [CPU, GPU], latency: 20 us, bandwidth: 8 GB/s}
graph:
  inputs:
    - {name: audio, type: tensor<80x3000xf32>}
    - {name: start, type: &token tensor<1xi32>}
  ops:
    - {name: encoder, op: encoder, inputs: [audio], type: tensor<1500x512xf32>, cost: {CPU: 90 ms, GPU: 6 ms}}
    - name: generate
      op: loop
      inputs: [start]
      type: *token
      cost: {CPU: 1 us, GPU: 1 us}
      trips: 40
      body:
        inputs:
          - {name: previous, type: *token}
        ops:
          - {name: embed, op: gather, inputs: [previous], type: &state tensor<512xf32>, cost: {CPU: 2 us, GPU: 5 us}}
          - {name: attend, op: attention, inputs: [embed, encoder], type: *state, cost: {CPU: 900 us, GPU: 80 us}}
          - {name: sample, op: sample, inputs: [attend], type: *token, cost: {CPU: 40 us}}
        outputs: [sample]
  outputs: [generate]
