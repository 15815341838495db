// RUN: opplace opt -tfl-raise-target-subgraphs -split-input-file %s | FileCheck %s
// RUN: opplace opt -tfl-raise-target-subgraphs=skip-raise-cpu-ops -split-input-file %s | FileCheck %s --check-prefix=SKIP

// One function for both GPU ops would wait for the CPU, which waits for it.
// CHECK-LABEL: @no_cycle
// CHECK-NEXT: %0 = call @func_0_GPU_FLOAT(%arg0) {tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "func_0"}
// CHECK-NEXT: %1 = call @func_2_CPU_FLOAT(%0)
// CHECK-NEXT: %2 = call @func_1_GPU_FLOAT(%0, %1)
// SKIP-LABEL: @no_cycle
// SKIP-NEXT: call @func_0_GPU_FLOAT
// SKIP-NEXT: "tfl.floor"
!t = tensor<4xf32>
func.func @no_cycle(%x: !t) -> !t {
  %0 = "tfl.exp"(%x) {tac.device = "GPU", tac.inference_type = "FLOAT"} : (!t) -> !t
  %1 = "tfl.floor"(%0) {tac.device = "CPU", tac.inference_type = "FLOAT"} : (!t) -> !t
  %2 = tfl.add %0, %1 {fused_activation_function = "NONE", tac.device = "GPU", tac.inference_type = "FLOAT"} : !t
  return %2 : !t
}

// -----

// Ops need not be neighbours, and what reads the first moves behind the call.
// CHECK-LABEL: @apart
// CHECK-NEXT: %0:2 = call @func_0_GPU_FLOAT(%arg0)
// CHECK-NEXT: "tfl.floor"(%0#0)
!t = tensor<4xf32>
func.func @apart(%x: !t) -> (!t, !t) {
  %0 = "tfl.exp"(%x) {tac.device = "GPU", tac.inference_type = "FLOAT"} : (!t) -> !t
  %1 = "tfl.floor"(%0) : (!t) -> !t
  %2 = "tfl.log"(%x) {tac.device = "GPU", tac.inference_type = "FLOAT"} : (!t) -> !t
  return %1, %2 : !t, !t
}

// -----

// A value that a loop's body reads from outside is an input of the loop, so the two GPU ops around it stay apart.
// CHECK-LABEL: @loop
// CHECK-NEXT: call @func_0_GPU_FLOAT(%arg0)
// CHECK-NEXT: call @func_2_CPU_FLOAT(%arg0, %arg1, %0)
// CHECK-NEXT: call @func_1_GPU_FLOAT(%1)
// CHECK-LABEL: func.func private @func_2_CPU_FLOAT
// CHECK: func.call @func_3_GPU_FLOAT(%arg3, %arg2)
// CHECK-NEXT: "tfl.floor"
!t = tensor<4xf32>
func.func @loop(%x: !t, %go: tensor<i1>) -> !t {
  %0 = "tfl.exp"(%x) {tac.device = "GPU", tac.inference_type = "FLOAT"} : (!t) -> !t
  %1 = "tfl.while"(%x) ({
  ^bb0(%a: !t):
    "tfl.yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%a: !t):
    %sum = tfl.add %a, %0 {fused_activation_function = "NONE", tac.device = "GPU", tac.inference_type = "FLOAT"} : !t
    %whole = "tfl.floor"(%sum) {tac.device = "CPU", tac.inference_type = "FLOAT"} : (!t) -> !t
    "tfl.yield"(%whole) : (!t) -> ()
  }) {tac.device = "CPU", tac.inference_type = "FLOAT"} : (!t) -> !t
  %2 = "tfl.log"(%1) {tac.device = "GPU", tac.inference_type = "FLOAT"} : (!t) -> !t
  return %2 : !t
}

// -----

// A read does not move ahead of the write before it.
// CHECK-LABEL: @state
// CHECK: call @func_0_GPU_FLOAT
// CHECK-NEXT: call @func_2_CPU_FLOAT
// CHECK-NEXT: call @func_1_GPU_FLOAT
!t = tensor<4xf32>
!r = tensor<!tf_type.resource>
func.func @state(%x: !t) -> (!t, !t) {
  %v = "tfl.var_handle"() {container = "", shared_name = "v"} : () -> !r
  %0 = "tfl.read_variable"(%v) {tac.device = "GPU", tac.inference_type = "FLOAT"} : (!r) -> !t
  "tfl.assign_variable"(%v, %x) {tac.device = "CPU", tac.inference_type = "FLOAT"} : (!r, !t) -> ()
  %1 = "tfl.read_variable"(%v) {tac.device = "GPU", tac.inference_type = "FLOAT"} : (!r) -> !t
  return %0, %1 : !t, !t
}

// -----

// One compiler builds a subgraph, from one set of options.
// CHECK-LABEL: @compilers
// CHECK: @func_0_GPU_FLOAT{{.*}} attributes {tac.delegate_compiler_version = "1"
// CHECK-NEXT: tfl.abs
// CHECK-NEXT: tfl.exp
// CHECK: @func_1_GPU_FLOAT{{.*}} attributes {tac.delegate_compiler_version = "2"
// CHECK: @func_2_GPU_FLOAT{{.*}} attributes {tac.custom_options_fingerprint = "fast"
!t = tensor<4xf32>
func.func @compilers(%x: !t) -> !t {
  %0 = "tfl.abs"(%x) {tac.device = "GPU", tac.inference_type = "FLOAT"} : (!t) -> !t
  %1 = "tfl.exp"(%0) {tac.delegate_compiler_version = "1", tac.device = "GPU", tac.inference_type = "FLOAT"} : (!t) -> !t
  %2 = "tfl.log"(%1) {tac.delegate_compiler_version = "2", tac.device = "GPU", tac.inference_type = "FLOAT"} : (!t) -> !t
  %3 = "tfl.sin"(%2) {tac.custom_options_fingerprint = "fast", tac.device = "GPU", tac.inference_type = "FLOAT"} : (!t) -> !t
  return %3 : !t
}
