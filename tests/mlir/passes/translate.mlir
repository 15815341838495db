// RUN: opplace translate -input-mlir -output-mlir -device-specs=GPU %s | FileCheck %s
// RUN: opplace translate --input-mlir --output-mlir --device-specs GPU -inline-subgraphs=false %s | FileCheck %s --check-prefix=CALLS
// RUN: opplace translate -input-mlir -device-specs=GPU %s | opplace translate -output-mlir -device-specs=CPU | FileCheck %s --check-prefix=MODEL
// RUN: opplace opt '--pass-pipeline=builtin.module(func.func(tfl-target-annotation{device-specs=GPU}), tfl-raise-target-subgraphs, inline)' %s | FileCheck %s --check-prefix=PIPELINE

// The GPU has no `sub`, but its rewritten form is cheaper there than the trip to the CPU.
// CHECK: tfl.exp{{.*}}tac.device = "GPU"
// CHECK-NEXT: tfl.mul{{.*}}tac.device = "GPU"
// CHECK-NEXT: tfl.add{{.*}}tac.device = "GPU"
// CHECK-NOT: func.func
// CALLS: call @func_0_GPU_FLOAT
// CALLS-NEXT: call @func_1_GPU_FLOAT
// CALLS: private @func_1_CPU_FLOAT
// MODEL: tfl.exp
// MODEL-NEXT: tfl.mul
// MODEL-NEXT: tfl.add
// PIPELINE: tfl.exp{{.*}}tac.device = "GPU"
// PIPELINE-NEXT: tfl.sub{{.*}}tac.device = "CPU"
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "tfl.exp"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = tfl.sub %0, %x {fused_activation_function = "NONE"} : tensor<4xf32>
  return %1 : tensor<4xf32>
}
