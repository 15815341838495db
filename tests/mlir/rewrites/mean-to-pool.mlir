// RUN: opplace opt -tfl-device-transform-gpu --set 'devices.GPU.rewrites=[mean-to-pool]' -split-input-file %s | FileCheck %s

// CHECK-LABEL: @kept_dimensions(
// CHECK: "tfl.average_pool_2d"(%arg0) <{filter_height = 3 : i32, filter_width = 5 : i32
// CHECK-NOT: tfl.reshape
func.func @kept_dimensions(%a: tensor<2x3x5x4xf32>) -> tensor<2x1x1x4xf32> {
  %axes = arith.constant dense<[1, 2]> : tensor<2xi32>
  %0 = "tfl.mean"(%a, %axes) <{keep_dims = true}> : (tensor<2x3x5x4xf32>, tensor<2xi32>) -> tensor<2x1x1x4xf32>
  return %0 : tensor<2x1x1x4xf32>
}

// -----

// CHECK-LABEL: @dynamic_batch(
// CHECK: dense<[-1, 4]>
// CHECK: "tfl.average_pool_2d"{{.*}} -> tensor<?x1x1x4xf32>
func.func @dynamic_batch(%a: tensor<?x3x5x4xf32>) -> tensor<?x4xf32> {
  %axes = arith.constant dense<[1, 2]> : tensor<2xi32>
  %0 = "tfl.mean"(%a, %axes) <{keep_dims = false}> : (tensor<?x3x5x4xf32>, tensor<2xi32>) -> tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}

// -----

// CHECK-LABEL: @negative_axes(
// CHECK: "tfl.average_pool_2d"
func.func @negative_axes(%a: tensor<1x3x5x4xf32>) -> tensor<1x4xf32> {
  %axes = arith.constant dense<[-2, -3]> : tensor<2xi32>
  %0 = "tfl.mean"(%a, %axes) <{keep_dims = false}> : (tensor<1x3x5x4xf32>, tensor<2xi32>) -> tensor<1x4xf32>
  return %0 : tensor<1x4xf32>
}

// -----

// CHECK-LABEL: @quantized(
// CHECK: "tfl.average_pool_2d"
func.func @quantized(%a: tensor<1x3x5x4x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<1x1x1x4x!quant.uniform<i8:f32, 0.5:3>> {
  %axes = arith.constant dense<[1, 2]> : tensor<2xi32>
  %0 = "tfl.mean"(%a, %axes) <{keep_dims = true}> : (tensor<1x3x5x4x!quant.uniform<i8:f32, 0.5:3>>, tensor<2xi32>) -> tensor<1x1x1x4x!quant.uniform<i8:f32, 0.5:3>>
  return %0 : tensor<1x1x1x4x!quant.uniform<i8:f32, 0.5:3>>
}

// -----

// CHECK-LABEL: @keeps_other_axes(
// CHECK: "tfl.mean"
func.func @keeps_other_axes(%a: tensor<1x3x5x4xf32>) -> tensor<1x1x5x1xf32> {
  %axes = arith.constant dense<[1, 3]> : tensor<2xi32>
  %0 = "tfl.mean"(%a, %axes) <{keep_dims = true}> : (tensor<1x3x5x4xf32>, tensor<2xi32>) -> tensor<1x1x5x1xf32>
  return %0 : tensor<1x1x5x1xf32>
}

// -----

// CHECK-LABEL: @keeps_dynamic_window(
// CHECK: "tfl.mean"
func.func @keeps_dynamic_window(%a: tensor<1x?x5x4xf32>) -> tensor<1x1x1x4xf32> {
  %axes = arith.constant dense<[1, 2]> : tensor<2xi32>
  %0 = "tfl.mean"(%a, %axes) <{keep_dims = true}> : (tensor<1x?x5x4xf32>, tensor<2xi32>) -> tensor<1x1x1x4xf32>
  return %0 : tensor<1x1x1x4xf32>
}

// -----

// A pool cannot rescale.
// CHECK-LABEL: @keeps_change_of_scale(
// CHECK: "tfl.mean"
func.func @keeps_change_of_scale(%a: tensor<1x3x5x4x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<1x1x1x4x!quant.uniform<i8:f32, 0.25:-1>> {
  %axes = arith.constant dense<[1, 2]> : tensor<2xi32>
  %0 = "tfl.mean"(%a, %axes) <{keep_dims = true}> : (tensor<1x3x5x4x!quant.uniform<i8:f32, 0.5:3>>, tensor<2xi32>) -> tensor<1x1x1x4x!quant.uniform<i8:f32, 0.25:-1>>
  return %0 : tensor<1x1x1x4x!quant.uniform<i8:f32, 0.25:-1>>
}
