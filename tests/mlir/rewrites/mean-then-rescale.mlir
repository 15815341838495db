// RUN: opplace opt -tfl-device-transform-gpu --set 'devices.GPU.rewrites=[mean-then-rescale]' -split-input-file %s | FileCheck %s

// CHECK-LABEL: @change_of_scale(
// CHECK: "tfl.mean"{{.*}} -> tensor<2x!quant.uniform<i8:f32, 5.000000e-01:3>>
// CHECK: "tfl.quantize"{{.*}} -> tensor<2x!quant.uniform<i8:f32, 2.500000e-01:-1>>
func.func @change_of_scale(%a: tensor<2x8x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<2x!quant.uniform<i8:f32, 0.25:-1>> {
  %axes = arith.constant dense<[-1]> : tensor<1xi32>
  %0 = "tfl.mean"(%a, %axes) <{keep_dims = false}> : (tensor<2x8x!quant.uniform<i8:f32, 0.5:3>>, tensor<1xi32>) -> tensor<2x!quant.uniform<i8:f32, 0.25:-1>>
  return %0 : tensor<2x!quant.uniform<i8:f32, 0.25:-1>>
}

// -----

// CHECK-LABEL: @dynamic_size(
// CHECK: "tfl.quantize"
func.func @dynamic_size(%a: tensor<?x8x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<?x1x!quant.uniform<i8:f32, 0.25:-1>> {
  %axes = arith.constant dense<[1]> : tensor<1xi32>
  %0 = "tfl.mean"(%a, %axes) <{keep_dims = true}> : (tensor<?x8x!quant.uniform<i8:f32, 0.5:3>>, tensor<1xi32>) -> tensor<?x1x!quant.uniform<i8:f32, 0.25:-1>>
  return %0 : tensor<?x1x!quant.uniform<i8:f32, 0.25:-1>>
}

// -----

// CHECK-LABEL: @keeps_one_scale(
// CHECK-NOT: tfl.quantize
func.func @keeps_one_scale(%a: tensor<2x8x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<2x!quant.uniform<i8:f32, 0.5:3>> {
  %axes = arith.constant dense<[1]> : tensor<1xi32>
  %0 = "tfl.mean"(%a, %axes) <{keep_dims = false}> : (tensor<2x8x!quant.uniform<i8:f32, 0.5:3>>, tensor<1xi32>) -> tensor<2x!quant.uniform<i8:f32, 0.5:3>>
  return %0 : tensor<2x!quant.uniform<i8:f32, 0.5:3>>
}

// -----

// CHECK-LABEL: @keeps_floats(
// CHECK-NOT: tfl.quantize
func.func @keeps_floats(%a: tensor<2x8xf32>) -> tensor<2xf32> {
  %axes = arith.constant dense<[1]> : tensor<1xi32>
  %0 = "tfl.mean"(%a, %axes) <{keep_dims = false}> : (tensor<2x8xf32>, tensor<1xi32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
