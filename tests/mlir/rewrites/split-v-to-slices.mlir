// RUN: opplace opt -tfl-device-transform-gpu --set 'devices.GPU.rewrites=[split-v-to-slices]' -split-input-file %s | FileCheck %s

// CHECK-LABEL: @negative_axis(
// CHECK: dense<[-1, 1]>
// CHECK: dense<[0, 1]>
// CHECK: dense<[-1, 5]>
// CHECK-NOT: tfl.split_v
func.func @negative_axis(%a: tensor<2x6xf32>) -> (tensor<2x1xf32>, tensor<2x5xf32>) {
  %sizes = arith.constant dense<[1, 5]> : tensor<2xi32>
  %axis = arith.constant dense<-1> : tensor<i32>
  %0:2 = "tfl.split_v"(%a, %sizes, %axis) <{num_splits = 2 : i32}> : (tensor<2x6xf32>, tensor<2xi32>, tensor<i32>) -> (tensor<2x1xf32>, tensor<2x5xf32>)
  return %0#0, %0#1 : tensor<2x1xf32>, tensor<2x5xf32>
}

// -----

// CHECK-LABEL: @size_left_open(
// CHECK: dense<[3, -1]>
// CHECK: dense<[4, 0]>
// CHECK-NOT: tfl.split_v
func.func @size_left_open(%a: tensor<6x2xf32>) -> (tensor<1x2xf32>, tensor<3x2xf32>, tensor<2x2xf32>) {
  %sizes = arith.constant dense<[1, -1, 2]> : tensor<3xi32>
  %axis = arith.constant dense<0> : tensor<i32>
  %0:3 = "tfl.split_v"(%a, %sizes, %axis) <{num_splits = 3 : i32}> : (tensor<6x2xf32>, tensor<3xi32>, tensor<i32>) -> (tensor<1x2xf32>, tensor<3x2xf32>, tensor<2x2xf32>)
  return %0#0, %0#1, %0#2 : tensor<1x2xf32>, tensor<3x2xf32>, tensor<2x2xf32>
}

// -----

// CHECK-LABEL: @dynamic_other_axis(
// CHECK: "tfl.slice"{{.*}} -> tensor<?x4xf32>
func.func @dynamic_other_axis(%a: tensor<?x6xf32>) -> (tensor<?x2xf32>, tensor<?x4xf32>) {
  %sizes = arith.constant dense<[2, 4]> : tensor<2xi32>
  %axis = arith.constant dense<1> : tensor<i32>
  %0:2 = "tfl.split_v"(%a, %sizes, %axis) <{num_splits = 2 : i32}> : (tensor<?x6xf32>, tensor<2xi32>, tensor<i32>) -> (tensor<?x2xf32>, tensor<?x4xf32>)
  return %0#0, %0#1 : tensor<?x2xf32>, tensor<?x4xf32>
}

// -----

// CHECK-LABEL: @dynamic_last_piece(
// CHECK: "tfl.slice"{{.*}} -> tensor<?x2xf32>
func.func @dynamic_last_piece(%a: tensor<?x2xf32>) -> (tensor<1x2xf32>, tensor<?x2xf32>) {
  %sizes = arith.constant dense<[1, -1]> : tensor<2xi32>
  %axis = arith.constant dense<0> : tensor<i32>
  %0:2 = "tfl.split_v"(%a, %sizes, %axis) <{num_splits = 2 : i32}> : (tensor<?x2xf32>, tensor<2xi32>, tensor<i32>) -> (tensor<1x2xf32>, tensor<?x2xf32>)
  return %0#0, %0#1 : tensor<1x2xf32>, tensor<?x2xf32>
}

// -----

// CHECK-LABEL: @quantized(
// CHECK-NOT: tfl.split_v
func.func @quantized(%a: tensor<2x6x!quant.uniform<u8:f32, 0.5:128>>) -> (tensor<2x2x!quant.uniform<u8:f32, 0.5:128>>, tensor<2x4x!quant.uniform<u8:f32, 0.5:128>>) {
  %sizes = arith.constant dense<[2, 4]> : tensor<2xi32>
  %axis = arith.constant dense<1> : tensor<i32>
  %0:2 = "tfl.split_v"(%a, %sizes, %axis) <{num_splits = 2 : i32}> : (tensor<2x6x!quant.uniform<u8:f32, 0.5:128>>, tensor<2xi32>, tensor<i32>) -> (tensor<2x2x!quant.uniform<u8:f32, 0.5:128>>, tensor<2x4x!quant.uniform<u8:f32, 0.5:128>>)
  return %0#0, %0#1 : tensor<2x2x!quant.uniform<u8:f32, 0.5:128>>, tensor<2x4x!quant.uniform<u8:f32, 0.5:128>>
}

// -----

// The second piece would start at an unknown place.
// CHECK-LABEL: @keeps_dynamic_first_piece(
// CHECK: "tfl.split_v"
func.func @keeps_dynamic_first_piece(%a: tensor<?x2xf32>) -> (tensor<?x2xf32>, tensor<1x2xf32>) {
  %sizes = arith.constant dense<[-1, 1]> : tensor<2xi32>
  %axis = arith.constant dense<0> : tensor<i32>
  %0:2 = "tfl.split_v"(%a, %sizes, %axis) <{num_splits = 2 : i32}> : (tensor<?x2xf32>, tensor<2xi32>, tensor<i32>) -> (tensor<?x2xf32>, tensor<1x2xf32>)
  return %0#0, %0#1 : tensor<?x2xf32>, tensor<1x2xf32>
}

// -----

// CHECK-LABEL: @keeps_computed_sizes(
// CHECK: "tfl.split_v"
func.func @keeps_computed_sizes(%a: tensor<2x6xf32>, %b: tensor<2xi32>) -> (tensor<2x?xf32>, tensor<2x?xf32>) {
  %axis = arith.constant dense<1> : tensor<i32>
  %0:2 = "tfl.split_v"(%a, %b, %axis) <{num_splits = 2 : i32}> : (tensor<2x6xf32>, tensor<2xi32>, tensor<i32>) -> (tensor<2x?xf32>, tensor<2x?xf32>)
  return %0#0, %0#1 : tensor<2x?xf32>, tensor<2x?xf32>
}
