// RUN: opplace opt -tfl-device-transform-gpu --set 'devices.GPU.rewrites=[concatenation-to-4d]' -split-input-file %s | FileCheck %s

// CHECK-LABEL: @first_axis(
// CHECK: axis = 2 : i32{{.*}} -> tensor<1x1x3x3xf32>
// CHECK: -> tensor<3x3xf32>
func.func @first_axis(%a: tensor<2x3xf32>, %b: tensor<1x3xf32>) -> tensor<3x3xf32> {
  %0 = "tfl.concatenation"(%a, %b) <{axis = 0 : i32, fused_activation_function = "NONE"}> : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<3x3xf32>
  return %0 : tensor<3x3xf32>
}

// -----

// CHECK-LABEL: @negative_axis(
// CHECK: axis = -1 : i32{{.*}} -> tensor<1x1x2x4xf32>
func.func @negative_axis(%a: tensor<2x3xf32>, %b: tensor<2x1xf32>) -> tensor<2x4xf32> {
  %0 = "tfl.concatenation"(%a, %b) <{axis = -1 : i32, fused_activation_function = "NONE"}> : (tensor<2x3xf32>, tensor<2x1xf32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @quantized(
// CHECK: axis = 3 : i32{{.*}} -> tensor<1x1x1x5x!quant
func.func @quantized(%a: tensor<3x!quant.uniform<i8:f32, 0.5:3>>, %b: tensor<2x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<5x!quant.uniform<i8:f32, 0.5:3>> {
  %0 = "tfl.concatenation"(%a, %b) <{axis = 0 : i32, fused_activation_function = "NONE"}> : (tensor<3x!quant.uniform<i8:f32, 0.5:3>>, tensor<2x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<5x!quant.uniform<i8:f32, 0.5:3>>
  return %0 : tensor<5x!quant.uniform<i8:f32, 0.5:3>>
}

// -----

// CHECK-LABEL: @keeps_rank_four(
// CHECK-NOT: tfl.reshape
func.func @keeps_rank_four(%a: tensor<1x1x2x3xf32>, %b: tensor<1x1x2x3xf32>) -> tensor<2x1x2x3xf32> {
  %0 = "tfl.concatenation"(%a, %b) <{axis = 0 : i32, fused_activation_function = "NONE"}> : (tensor<1x1x2x3xf32>, tensor<1x1x2x3xf32>) -> tensor<2x1x2x3xf32>
  return %0 : tensor<2x1x2x3xf32>
}

// -----

// CHECK-LABEL: @keeps_dynamic_size(
// CHECK-NOT: tfl.reshape
func.func @keeps_dynamic_size(%a: tensor<?x3xf32>, %b: tensor<?x3xf32>) -> tensor<?x6xf32> {
  %0 = "tfl.concatenation"(%a, %b) <{axis = 1 : i32, fused_activation_function = "NONE"}> : (tensor<?x3xf32>, tensor<?x3xf32>) -> tensor<?x6xf32>
  return %0 : tensor<?x6xf32>
}
