# Two back ends that any machine with two cores has: ONNX Runtime on one thread, and on two for some ops only.
# The costs are placeholders for `opplace calibrate`. What counts here is which ops each device may run.
devices:
  CPU:
    host: true
    ops:
      - {match: "*", cost: 1 us}
  WIDE:
    launch: 500 us
    ops:
      - {match: [onnx.Softmax, onnx.MaxPool], supported: false, why: left to the host as a real accelerator would leave some ops}
      - {match: "*", cost: 1 us}
links:
  - {between: [CPU, WIDE]}
