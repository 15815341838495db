// RUN: opplace opt -tfl-device-transform-gpu --set 'devices.GPU.rewrites=[split-to-slices]' -split-input-file %s | FileCheck %s

// CHECK-LABEL: @three_ways(
// CHECK: dense<[-1, 2]>
// CHECK: dense<[0, 2]>
// CHECK: dense<[0, 4]>
// CHECK-NOT: tfl.split
func.func @three_ways(%a: tensor<2x6xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>) {
  %axis = arith.constant dense<1> : tensor<i32>
  %0:3 = "tfl.split"(%axis, %a) <{num_splits = 3 : i32}> : (tensor<i32>, tensor<2x6xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>)
  return %0#0, %0#1, %0#2 : tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>
}

// -----

// CHECK-LABEL: @negative_axis(
// CHECK: dense<[2, -1]>
// CHECK: dense<[2, 0]>
// CHECK-NOT: tfl.split
func.func @negative_axis(%a: tensor<4x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  %axis = arith.constant dense<-2> : tensor<i32>
  %0:2 = "tfl.split"(%axis, %a) <{num_splits = 2 : i32}> : (tensor<i32>, tensor<4x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>)
  return %0#0, %0#1 : tensor<2x3xf32>, tensor<2x3xf32>
}

// -----

// CHECK-LABEL: @one_piece(
// CHECK: "tfl.slice"
func.func @one_piece(%a: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %axis = arith.constant dense<0> : tensor<i32>
  %0 = "tfl.split"(%axis, %a) <{num_splits = 1 : i32}> : (tensor<i32>, tensor<4x3xf32>) -> tensor<4x3xf32>
  return %0 : tensor<4x3xf32>
}

// -----

// CHECK-LABEL: @quantized(
// CHECK: "tfl.slice"{{.*}} -> tensor<2x3x!quant.uniform<i8
func.func @quantized(%a: tensor<4x3x!quant.uniform<i8:f32, 0.5:3>>) -> (tensor<2x3x!quant.uniform<i8:f32, 0.5:3>>, tensor<2x3x!quant.uniform<i8:f32, 0.5:3>>) {
  %axis = arith.constant dense<0> : tensor<i32>
  %0:2 = "tfl.split"(%axis, %a) <{num_splits = 2 : i32}> : (tensor<i32>, tensor<4x3x!quant.uniform<i8:f32, 0.5:3>>) -> (tensor<2x3x!quant.uniform<i8:f32, 0.5:3>>, tensor<2x3x!quant.uniform<i8:f32, 0.5:3>>)
  return %0#0, %0#1 : tensor<2x3x!quant.uniform<i8:f32, 0.5:3>>, tensor<2x3x!quant.uniform<i8:f32, 0.5:3>>
}

// -----

// CHECK-LABEL: @keeps_dynamic_size(
// CHECK: "tfl.split"
func.func @keeps_dynamic_size(%a: tensor<?x3xf32>) -> (tensor<?x3xf32>, tensor<?x3xf32>) {
  %axis = arith.constant dense<0> : tensor<i32>
  %0:2 = "tfl.split"(%axis, %a) <{num_splits = 2 : i32}> : (tensor<i32>, tensor<?x3xf32>) -> (tensor<?x3xf32>, tensor<?x3xf32>)
  return %0#0, %0#1 : tensor<?x3xf32>, tensor<?x3xf32>
}

// -----

// CHECK-LABEL: @keeps_uneven_pieces(
// CHECK: "tfl.split"
func.func @keeps_uneven_pieces(%a: tensor<5x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  %axis = arith.constant dense<0> : tensor<i32>
  %0:2 = "tfl.split"(%axis, %a) <{num_splits = 2 : i32}> : (tensor<i32>, tensor<5x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>)
  return %0#0, %0#1 : tensor<2x3xf32>, tensor<2x3xf32>
}
