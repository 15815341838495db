// RUN: opplace opt -tfl-target-annotation=device-specs=GPU,CPU %s | FileCheck %s
// RUN: opplace opt -tfl-target-annotation=device-specs=NNAPI,GPU %s | FileCheck %s --check-prefix=FIRST

!t = tensor<4xf32>
!i8 = tensor<4x!quant.uniform<i8:f32, 0.5>>
!u8 = tensor<4x!quant.uniform<u8:f32, 0.5>>

func.func @main(%x: !t, %i: !i8, %u: !u8) -> (!t, !i8, !t) {
  // CHECK: "tfl.relu"(%arg0) {tac.device = "GPU", tac.inference_type = "FLOAT"}
  // FIRST: "tfl.relu"(%arg0) {tac.device = "NNAPI"
  %0 = "tfl.relu"(%x) {tac.device = "CPU"} : (!t) -> !t
  // CHECK-NEXT: "tfl.floor"(%0) {tac.device = "CPU", tac.inference_type = "FLOAT"}
  %1 = "tfl.floor"(%0) : (!t) -> !t
  // CHECK-NEXT: "tfl.relu"(%1) {tac.skip_target_annotation}
  %2 = "tfl.relu"(%1) {tac.skip_target_annotation} : (!t) -> !t
  // CHECK-NEXT: tac.device = "CPU", tac.inference_type = "QUANTIZED_INT8"
  %3 = tfl.add %i, %i {fused_activation_function = "NONE"} : !i8
  // CHECK-NEXT: tac.device = "CPU", tac.inference_type = "UNKNOWN"
  %4 = tfl.add(%3, %u) {fused_activation_function = "NONE"} : (!i8, !u8) -> !i8
  // CHECK-NEXT: tac.device = "CPU", tac.inference_type = "HYBRID"
  %5 = tfl.mul(%2, %i) {fused_activation_function = "NONE"} : (!t, !i8) -> !t
  // CHECK-NEXT: tac.device = "GPU", tac.inference_type = "QUANTIZED_UINT8"
  %6 = "tfl.dequantize"(%u) : (!u8) -> !t
  // CHECK-NEXT: return %5, %4, %6 :
  return %5, %4, %6 : !t, !i8, !t
}
