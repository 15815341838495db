// RUN: opplace opt -tfl-device-transform-gpu --set 'devices.GPU.rewrites=[sub-to-add]' -split-input-file %s | FileCheck %s

// It belongs on the sum alone.
// CHECK-LABEL: @activation(
// CHECK: dense<-1.000000e+00>
// CHECK: tfl.mul(%arg1, %cst) <{fused_activation_function = "NONE"}>
// CHECK: tfl.add %arg0, %0 {fused_activation_function = "RELU"}
func.func @activation(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = "tfl.sub"(%a, %b) <{fused_activation_function = "RELU"}> : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: @broadcast(
// CHECK: tfl.mul{{.*}} -> tensor<3xf32>
// CHECK: tfl.add{{.*}} -> tensor<?x3xf32>
func.func @broadcast(%a: tensor<?x3xf32>, %b: tensor<3xf32>) -> tensor<?x3xf32> {
  %0 = "tfl.sub"(%a, %b) <{fused_activation_function = "NONE"}> : (tensor<?x3xf32>, tensor<3xf32>) -> tensor<?x3xf32>
  return %0 : tensor<?x3xf32>
}

// -----

// CHECK-LABEL: @keeps_integers(
// CHECK: tfl.sub
func.func @keeps_integers(%a: tensor<3xi32>, %b: tensor<3xi32>) -> tensor<3xi32> {
  %0 = "tfl.sub"(%a, %b) <{fused_activation_function = "NONE"}> : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
  return %0 : tensor<3xi32>
}

// -----

// CHECK-LABEL: @keeps_quantized(
// CHECK: tfl.sub
func.func @keeps_quantized(%a: tensor<3x!quant.uniform<i8:f32, 0.5:3>>, %b: tensor<3x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<3x!quant.uniform<i8:f32, 0.5:3>> {
  %0 = "tfl.sub"(%a, %b) <{fused_activation_function = "NONE"}> : (tensor<3x!quant.uniform<i8:f32, 0.5:3>>, tensor<3x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<3x!quant.uniform<i8:f32, 0.5:3>>
  return %0 : tensor<3x!quant.uniform<i8:f32, 0.5:3>>
}
