// RUN: opplace opt -tfl-device-transform-gpu --set 'devices.GPU.rewrites=[pack-to-concatenation]' -split-input-file %s | FileCheck %s

// CHECK-LABEL: @inner_axis(
// CHECK: "tfl.concatenation"(%arg0, %arg1, %arg2) <{axis = 1 : i32{{.*}} -> tensor<2x9xf32>
// CHECK: "tfl.reshape"{{.*}} -> tensor<2x3x3xf32>
func.func @inner_axis(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>, %c: tensor<2x3xf32>) -> tensor<2x3x3xf32> {
  %0 = "tfl.pack"(%a, %b, %c) <{axis = 1 : i32, values_count = 3 : i32}> : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3x3xf32>
  return %0 : tensor<2x3x3xf32>
}

// -----

// It counts from the end of the result, which has one more dimension.
// CHECK-LABEL: @negative_axis(
// CHECK: axis = 0 : i32{{.*}} -> tensor<4x3xf32>
// CHECK: "tfl.reshape"
func.func @negative_axis(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) -> tensor<2x2x3xf32> {
  %0 = "tfl.pack"(%a, %b) <{axis = -3 : i32, values_count = 2 : i32}> : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x2x3xf32>
  return %0 : tensor<2x2x3xf32>
}

// -----

// CHECK-LABEL: @new_last_axis(
// CHECK: "tfl.reshape"(%arg0{{.*}} -> tensor<2x3x1xf32>
// CHECK: "tfl.concatenation"{{.*}}axis = 2 : i32
func.func @new_last_axis(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) -> tensor<2x3x2xf32> {
  %0 = "tfl.pack"(%a, %b) <{axis = -1 : i32, values_count = 2 : i32}> : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3x2xf32>
  return %0 : tensor<2x3x2xf32>
}

// -----

// CHECK-LABEL: @scalars(
// CHECK: "tfl.reshape"(%arg0{{.*}} -> tensor<1xf32>
// CHECK: "tfl.concatenation"
func.func @scalars(%a: tensor<f32>, %b: tensor<f32>) -> tensor<2xf32> {
  %0 = "tfl.pack"(%a, %b) <{axis = 0 : i32, values_count = 2 : i32}> : (tensor<f32>, tensor<f32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

// CHECK-LABEL: @dynamic_size(
// CHECK: dense<[2, -1, 3]>
// CHECK: "tfl.concatenation"{{.*}} -> tensor<?x3xf32>
func.func @dynamic_size(%a: tensor<?x3xf32>, %b: tensor<?x3xf32>) -> tensor<2x?x3xf32> {
  %0 = "tfl.pack"(%a, %b) <{axis = 0 : i32, values_count = 2 : i32}> : (tensor<?x3xf32>, tensor<?x3xf32>) -> tensor<2x?x3xf32>
  return %0 : tensor<2x?x3xf32>
}

// -----

// CHECK-LABEL: @quantized(
// CHECK: "tfl.concatenation"{{.*}} -> tensor<2x6x!quant.uniform<i8
func.func @quantized(%a: tensor<2x3x!quant.uniform<i8:f32, 0.5:3>>, %b: tensor<2x3x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<2x2x3x!quant.uniform<i8:f32, 0.5:3>> {
  %0 = "tfl.pack"(%a, %b) <{axis = 1 : i32, values_count = 2 : i32}> : (tensor<2x3x!quant.uniform<i8:f32, 0.5:3>>, tensor<2x3x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<2x2x3x!quant.uniform<i8:f32, 0.5:3>>
  return %0 : tensor<2x2x3x!quant.uniform<i8:f32, 0.5:3>>
}

// -----

// A reshape can work out only one.
// CHECK-LABEL: @keeps_two_dynamic_sizes(
// CHECK: "tfl.pack"
func.func @keeps_two_dynamic_sizes(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<2x?x?xf32> {
  %0 = "tfl.pack"(%a, %b) <{axis = 0 : i32, values_count = 2 : i32}> : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<2x?x?xf32>
  return %0 : tensor<2x?x?xf32>
}

// -----

// CHECK-LABEL: @keeps_unranked(
// CHECK: "tfl.pack"
func.func @keeps_unranked(%a: tensor<*xf32>, %b: tensor<*xf32>) -> tensor<*xf32> {
  %0 = "tfl.pack"(%a, %b) <{axis = 0 : i32, values_count = 2 : i32}> : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
