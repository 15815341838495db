// RUN: opplace opt -tfl-device-transform-gpu %s | FileCheck %s --check-prefix=GPU
// RUN: opplace opt -tfl-device-transform-nnapi %s | FileCheck %s --check-prefix=NNAPI

// Rewrites chain, and the new ops keep the old one's markers.
// GPU-LABEL: @chain
// GPU: "tfl.reshape"(%arg0{{.*}} {tac.skip_target_annotation} {{.*}} -> tensor<1x1x1x3xf32>
// GPU: "tfl.concatenation"{{.*}}axis = 3 : i32
// GPU-NEXT: -> tensor<6xf32>
// GPU-NEXT: -> tensor<2x3xf32>
// NNAPI-LABEL: @chain
// NNAPI: "tfl.concatenation"(%arg0, %arg1){{.*}}axis = 0 : i32
func.func @chain(%a: tensor<3xf32>, %b: tensor<3xf32>) -> tensor<2x3xf32> {
  %0 = "tfl.pack"(%a, %b) {axis = 0 : i32, tac.skip_target_annotation, values_count = 2 : i32} : (tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// GPU-LABEL: @mean
// GPU: "tfl.mean"
// NNAPI-LABEL: @mean
// NNAPI-NEXT: "tfl.average_pool_2d"
// NNAPI-NEXT: "tfl.quantize"
!in = tensor<1x4x4x2x!quant.uniform<u8:f32, 0.5>>
!out = tensor<1x1x1x2x!quant.uniform<u8:f32, 0.25>>
func.func @mean(%x: !in) -> !out {
  %axes = arith.constant dense<[1, 2]> : tensor<2xi32>
  %0 = "tfl.mean"(%x, %axes) {keep_dims = true} : (!in, tensor<2xi32>) -> !out
  return %0 : !out
}
