// RUN: opplace opt -tfl-fold-constants-to-subgraph %s | FileCheck %s
// RUN: opplace opt -tfl-fold-constants-to-subgraph=fold-all-constants=true %s | FileCheck %s --check-prefix=ALL

!f = tensor<2xf32>
!i = tensor<2xi32>

func.func @main(%x: !i) -> (!f, !i, !i, !i) {
  %f = arith.constant dense<1.5> : !f
  %one = arith.constant dense<1> : !i
  %two = arith.constant dense<2> : !i
  %0:2 = call @own(%f, %one, %one) : (!f, !i, !i) -> (!f, !i)
  %1 = call @shared(%one) : (!i) -> !i
  %2 = call @shared(%two) : (!i) -> !i
  return %0#0, %0#1, %1, %2 : !f, !i, !i, !i
}

// A constant that is passed twice replaces both parameters.
// CHECK-LABEL: private @own
// CHECK: "tfl.abs"(%arg0)
// CHECK-NEXT: tfl.add %cst, %cst_0
// ALL-LABEL: private @own
// ALL: %cst_1 = arith.constant dense<1.500000e+00>
// ALL-NEXT: "tfl.abs"(%cst_1)
func.func private @own(%f: !f, %a: !i, %b: !i) -> (!f, !i) {
  %0 = "tfl.abs"(%f) : (!f) -> !f
  %1 = tfl.add %a, %b {fused_activation_function = "NONE"} : !i
  return %0, %1 : !f, !i
}

// Its callers disagree, so taking either's constant would change the other's result.
// CHECK-LABEL: private @shared
// CHECK-NEXT: "tfl.abs"(%arg0)
func.func private @shared(%a: !i) -> !i {
  %0 = "tfl.abs"(%a) : (!i) -> !i
  return %0 : !i
}
