// RUN: opplace opt -split-input-file -verify-diagnostics %s | FileCheck %s
// RUN: opplace opt -split-input-file -verify-diagnostics --mlir-print-op-generic %s | FileCheck %s --check-prefix=GENERIC
// RUN: opplace opt -split-input-file -verify-diagnostics %s | opplace opt -split-input-file -cse -canonicalize | FileCheck %s --check-prefix=TIDY

// An unknown op passes through. It may have effects, so it is neither merged nor dropped.
// CHECK: %0 = "mine.op"(%arg0) <{mode = #mine.mode<[a, b]->c>}> {note = "x"} : (tensor<4xf32>) -> !mine.thing<4>
// GENERIC: "func.func"() <{function_type = (tensor<4xf32>) -> tensor<4xf32>, sym_name = "main"}> ({
// GENERIC: "tfl.add"(%1, %2) <{fused_activation_function = "NONE"}>
// TIDY: "mine.op"
// TIDY-NEXT: "tfl.exp"
// TIDY-NEXT: tfl.add %1, %1
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %thing = "mine.op"(%x) <{mode = #mine.mode<[a, b]->c>}> {note = "x"} : (tensor<4xf32>) -> !mine.thing<4>
  %a = "tfl.exp"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %b = "tfl.exp"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %sum = tfl.add %a, %b {fused_activation_function = "NONE"} : tensor<4xf32>
  %unused = "tfl.log"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %sum : tensor<4xf32>
}

// -----

func.func @custom_form(%x: tensor<4xf32>) {
  // expected-error @+1 {{custom form}}
  %0 = mine.op %x : tensor<4xf32>
  return
}

// -----

func.func @no_callee() {
  // expected-error @below {{there is no function `@missing`}}
  call @missing() : () -> ()
  return
}
