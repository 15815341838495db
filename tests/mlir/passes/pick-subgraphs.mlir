// RUN: opplace opt -tfl-pick-subgraphs=report -split-input-file -verify-diagnostics %s | FileCheck %s
// RUN: opplace opt -tfl-pick-subgraphs=picker=tac -split-input-file %s | FileCheck %s --check-prefix=TAC

// Crossing to the GPU costs 2010, which TAC's picker does not see from the last call.
// CHECK-LABEL: @chain
// CHECK-NEXT: call @a_CPU
// CHECK-NEXT: call @b_CPU(%0) {tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "b"}
// CHECK-NEXT: call @c_CPU
// TAC-LABEL: @chain
// TAC-NEXT: call @a_CPU
// TAC-NEXT: call @b_GPU
// TAC-NEXT: call @c_GPU
!t = tensor<100xf32>
// expected-remark @+1 {{total cost: 4240.0 before, 2150.0 by TAC's picker, 300.0 by ours}}
module {
func.func @chain(%x: !t) -> !t {
  %0 = call @a_CPU(%x) {tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "a"} : (!t) -> !t
  %1 = call @b_GPU(%0) {tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "b"} : (!t) -> !t
  %2 = call @c_CPU(%1) {tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "c"} : (!t) -> !t
  return %2 : !t
}
func.func private @a_CPU(!t) -> !t attributes {tac.cost = 100.0 : f32, tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "a"}
func.func private @b_CPU(!t) -> !t attributes {tac.cost = 100.0 : f32, tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "b"}
func.func private @b_GPU(!t) -> !t attributes {tac.cost = 20.0 : f32, tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "b"}
func.func private @c_CPU(!t) -> !t attributes {tac.cost = 100.0 : f32, tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "c"}
func.func private @c_GPU(!t) -> !t attributes {tac.cost = 20.0 : f32, tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "c"}
}

// -----

// The readers of `a` want it on different devices, so TAC's picker gives up.
// CHECK-LABEL: @fan_out
// CHECK-NEXT: call @a_CPU
// CHECK-NEXT: call @b_CPU
// CHECK-NEXT: call @c_CPU
// TAC-LABEL: @fan_out
// TAC-NEXT: call @a_GPU
!t = tensor<100xf32>
// expected-remark @+1 {{2150.0 by TAC's picker (it gave up), 300.0 by ours}}
module {
func.func @fan_out(%x: !t) -> (!t, !t) {
  %0 = call @a_GPU(%x) {tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "a"} : (!t) -> !t
  %1 = call @b_CPU(%0) {tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "b"} : (!t) -> !t
  %2 = call @c_GPU(%0) {tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "c"} : (!t) -> !t
  return %1, %2 : !t, !t
}
func.func private @a_CPU(!t) -> !t attributes {tac.cost = 100.0 : f32, tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "a"}
func.func private @a_GPU(!t) -> !t attributes {tac.cost = 20.0 : f32, tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "a"}
func.func private @b_CPU(!t) -> !t attributes {tac.cost = 100.0 : f32, tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "b"}
func.func private @c_CPU(!t) -> !t attributes {tac.cost = 100.0 : f32, tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "c"}
func.func private @c_GPU(!t) -> !t attributes {tac.cost = 20.0 : f32, tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "c"}
}
