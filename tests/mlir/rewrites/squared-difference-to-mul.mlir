// RUN: opplace opt -tfl-device-transform-gpu --set 'devices.GPU.rewrites=[squared-difference-to-mul]' -split-input-file %s | FileCheck %s

// CHECK-LABEL: @dynamic_size(
// CHECK: %0 = "tf.Sub"(%arg0, %arg1)
// CHECK: "tf.Mul"(%0, %0)
func.func @dynamic_size(%a: tensor<?x3xf32>, %b: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %0 = "tfl.squared_difference"(%a, %b) : (tensor<?x3xf32>, tensor<?x3xf32>) -> tensor<?x3xf32>
  return %0 : tensor<?x3xf32>
}

// -----

// CHECK-LABEL: @integers(
// CHECK: "tf.Mul"
func.func @integers(%a: tensor<8xi32>, %b: tensor<8xi32>) -> tensor<8xi32> {
  %0 = "tfl.squared_difference"(%a, %b) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  return %0 : tensor<8xi32>
}

// -----

// CHECK-LABEL: @keeps_broadcast(
// CHECK: tfl.squared_difference
func.func @keeps_broadcast(%a: tensor<2x3xf32>, %b: tensor<3xf32>) -> tensor<2x3xf32> {
  %0 = "tfl.squared_difference"(%a, %b) : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// -----

// The difference would need a scale of its own.
// CHECK-LABEL: @keeps_quantized(
// CHECK: tfl.squared_difference
func.func @keeps_quantized(%a: tensor<3x!quant.uniform<i8:f32, 0.5:3>>, %b: tensor<3x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<3x!quant.uniform<i8:f32, 0.5:3>> {
  %0 = "tfl.squared_difference"(%a, %b) : (tensor<3x!quant.uniform<i8:f32, 0.5:3>>, tensor<3x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<3x!quant.uniform<i8:f32, 0.5:3>>
  return %0 : tensor<3x!quant.uniform<i8:f32, 0.5:3>>
}
