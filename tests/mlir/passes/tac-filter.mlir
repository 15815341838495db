// RUN: opplace opt -tfl-tac-filter=config=%S/tac-filter.textproto -tfl-target-annotation=device-specs=GPU %s | FileCheck %s

!t = tensor<4xf32>

// CHECK-LABEL: @decoder
// CHECK-NEXT: {tac.skip_target_annotation}
func.func @decoder(%x: !t) -> !t {
  %0 = "tfl.exp"(%x) : (!t) -> !t
  return %0 : !t
}

// An include beats a skip, and an op filter beats both, whatever their order in the file.
// CHECK-LABEL: @decoder_head
// CHECK-NEXT: tac.device = "GPU"
// CHECK-NEXT: {tac.skip_target_annotation}
// CHECK-NEXT: tac.device = "GPU"
func.func @decoder_head(%x: !t) -> !t {
  %0 = "tfl.exp"(%x) : (!t) -> !t loc("head/attention/exp")
  %1 = "tfl.log"(%0) : (!t) -> !t loc("head/logits")
  %2 = "tfl.abs"(%1) : (!t) -> !t
  return %2 : !t
}
