// RUN: opplace opt -tfl-get-op-cost %s | FileCheck %s --check-prefix=OP
// RUN: opplace opt -tfl-compute-cost %s | FileCheck %s --check-prefix=VIEW
// RUN: opplace opt -tfl-get-op-cost --set parameters.gpu_share=0.5 %s | FileCheck %s --check-prefix=SET

!t = tensor<10x10xf32>
!q = tensor<10x10x!quant.uniform<i8:f32, 0.5>>

// A view is priced on its own device, whatever its ops say, and conversions are left out: 20 + 0 + 20.2.
// VIEW: @view{{.*}} attributes {tac.cost = 4.020000e+01 : f32
func.func @view(%x: !t, %q: !q) -> tensor<100xf32> attributes {tac.device = "GPU", tac.interface_name = "view"} {
  // OP: "tfl.dequantize"(%arg1) :
  %0 = "tfl.dequantize"(%q) : (!q) -> !t
  // OP-NEXT: tac.cost = 2.000000e+01 : f32
  // SET: tfl.add{{.*}}tac.cost = 5.000000e+01 : f32
  %1 = tfl.add %x, %0 {fused_activation_function = "NONE", tac.device = "GPU"} : !t
  // OP-NEXT: tac.cost = 1.000000e+06 : f32
  %2 = "tfl.relu"(%1) {tac.device = "CPU"} : (!t) -> !t
  %shape = arith.constant dense<100> : tensor<1xi32>
  // OP: "tfl.reshape"{{.*}}tac.cost = 1.010000e+01 : f32
  %3 = "tfl.reshape"(%2, %shape) {tac.device = "NNAPI"} : (!t, tensor<1xi32>) -> tensor<100xf32>
  return %3 : tensor<100xf32>
}

// VIEW: @no_view{{.*}}>> {
func.func @no_view(%x: tensor<?xf32>, %q: !q) -> !q {
  // OP: tfl.mul{{.*}}tac.cost = 1.000000e+04 : f32
  %0 = tfl.mul %x, %x {fused_activation_function = "NONE", tac.device = "CPU"} : tensor<?xf32>
  // OP-NEXT: tac.cost = 30.0000019 : f32
  %1 = tfl.mul %q, %q {fused_activation_function = "NONE", tac.device = "cpu"} : !q
  return %1 : !q
}
