// RUN: opplace opt -tfl-get-alternative-subgraph=device-specs=GPU -split-input-file -verify-diagnostics %s | FileCheck %s
// RUN: opplace opt -tfl-get-alternative-subgraph='device-specs=GPU keep-rounding' -split-input-file -verify-diagnostics %s | FileCheck %s --check-prefix=ROUND

// The GPU gets a view only if it can run every op, after its rewrites.
// CHECK-LABEL: @floats_CPU_FLOAT
// CHECK-NOT: @floors_GPU_FLOAT
// CHECK: @floats_GPU_FLOAT{{.*}} attributes {tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "floats"}
// CHECK: tfl.add{{.*}}tac.device = "GPU"
// CHECK-NOT: @floors_GPU_FLOAT
!t = tensor<4xf32>
func.func private @floats_CPU_FLOAT(%x: !t) -> !t attributes {tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "floats"} {
  %0 = tfl.sub %x, %x {fused_activation_function = "NONE"} : !t
  return %0 : !t
}
func.func private @floors_CPU_FLOAT(%x: !t) -> !t attributes {tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "floors"} {
  %0 = "tfl.floor"(%x) : (!t) -> !t
  return %0 : !t
}

// -----

// A float view has the same signature. Floats pass from op to op, except where a tensor's range acts as a ReLU.
// CHECK-LABEL: @q_GPU_FLOAT
// CHECK-NEXT: tfl.dequantize
// CHECK-NEXT: tfl.tanh
// CHECK-NEXT: tfl.mul %1, %1
// CHECK-NEXT: tfl.quantize
// CHECK-NEXT: tfl.dequantize
// CHECK-NEXT: tfl.exp
// CHECK-NEXT: tfl.quantize
// CHECK-NEXT: return %6 : tensor<4x!quant.uniform<i8
// CHECK: @q_CPU_FLOAT
// ROUND-LABEL: @q_GPU_FLOAT
// ROUND: tfl.tanh
// ROUND-NEXT: tfl.quantize
!q = tensor<4x!quant.uniform<i8:f32, 0.5>>
!positive = tensor<4x!quant.uniform<i8:f32, 0.5:-128>>
func.func private @q_CPU_QUANTIZED_INT8(%x: !q) -> !q attributes {tac.device = "CPU", tac.inference_type = "QUANTIZED_INT8", tac.interface_name = "q"} {
  %0 = "tfl.tanh"(%x) : (!q) -> !q
  %1 = tfl.mul(%0, %0) {fused_activation_function = "NONE"} : (!q, !q) -> !positive
  %2 = "tfl.exp"(%1) : (!positive) -> !q
  return %2 : !q
}

// -----

// expected-error @+1 {{known inference type}}
func.func private @untyped() attributes {tac.device = "CPU", tac.interface_name = "untyped"} {
  return
}
