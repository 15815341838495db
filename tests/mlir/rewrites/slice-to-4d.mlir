// RUN: opplace opt -tfl-device-transform-gpu --set 'devices.GPU.rewrites=[slice-to-4d]' -split-input-file %s | FileCheck %s

// CHECK-LABEL: @to_the_end(
// CHECK: dense<[0, 0, 1, 2]>
// CHECK: dense<[1, 1, 2, -1]>
// CHECK: "tfl.slice"{{.*}} -> tensor<1x1x2x4xf32>
// CHECK: "tfl.reshape"{{.*}} -> tensor<2x4xf32>
func.func @to_the_end(%a: tensor<4x6xf32>) -> tensor<2x4xf32> {
  %begin = arith.constant dense<[1, 2]> : tensor<2xi32>
  %size = arith.constant dense<[2, -1]> : tensor<2xi32>
  %0 = "tfl.slice"(%a, %begin, %size) : (tensor<4x6xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @quantized(
// CHECK: "tfl.slice"{{.*}} -> tensor<1x1x1x3x!quant
func.func @quantized(%a: tensor<6x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<3x!quant.uniform<i8:f32, 0.5:3>> {
  %begin = arith.constant dense<[1]> : tensor<1xi32>
  %size = arith.constant dense<[3]> : tensor<1xi32>
  %0 = "tfl.slice"(%a, %begin, %size) : (tensor<6x!quant.uniform<i8:f32, 0.5:3>>, tensor<1xi32>, tensor<1xi32>) -> tensor<3x!quant.uniform<i8:f32, 0.5:3>>
  return %0 : tensor<3x!quant.uniform<i8:f32, 0.5:3>>
}

// -----

// CHECK-LABEL: @keeps_rank_four(
// CHECK-NOT: tfl.reshape
func.func @keeps_rank_four(%a: tensor<1x2x4x6xf32>) -> tensor<1x1x2x2xf32> {
  %begin = arith.constant dense<[0, 0, 1, 2]> : tensor<4xi32>
  %size = arith.constant dense<[1, 1, 2, 2]> : tensor<4xi32>
  %0 = "tfl.slice"(%a, %begin, %size) : (tensor<1x2x4x6xf32>, tensor<4xi32>, tensor<4xi32>) -> tensor<1x1x2x2xf32>
  return %0 : tensor<1x1x2x2xf32>
}

// -----

// CHECK-LABEL: @keeps_dynamic_size(
// CHECK-NOT: tfl.reshape
func.func @keeps_dynamic_size(%a: tensor<?x6xf32>) -> tensor<1x2xf32> {
  %begin = arith.constant dense<[0, 2]> : tensor<2xi32>
  %size = arith.constant dense<[1, 2]> : tensor<2xi32>
  %0 = "tfl.slice"(%a, %begin, %size) : (tensor<?x6xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x2xf32>
  return %0 : tensor<1x2xf32>
}

// -----

// CHECK-LABEL: @keeps_computed_start(
// CHECK-NOT: tfl.reshape
func.func @keeps_computed_start(%a: tensor<4x6xf32>, %b: tensor<2xi32>) -> tensor<1x2xf32> {
  %size = arith.constant dense<[1, 2]> : tensor<2xi32>
  %0 = "tfl.slice"(%a, %b, %size) : (tensor<4x6xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x2xf32>
  return %0 : tensor<1x2xf32>
}
