// RUN: opplace opt -tfl-device-transform-gpu --set 'devices.GPU.rewrites=[conv-with-bias]' -split-input-file %s | FileCheck %s

// CHECK-LABEL: @no_bias(
// CHECK: dense<0.000000e+00> : tensor<3xf32>
// CHECK: "tfl.conv_2d"(%arg0, %arg1, %0){{.*}}"RELU"
func.func @no_bias(%a: tensor<?x4x4x2xf32>, %b: tensor<3x2x2x2xf32>) -> tensor<?x4x4x3xf32> {
  %none = "tfl.no_value"() <{value}> : () -> none
  %0 = "tfl.conv_2d"(%a, %b, %none) <{dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, fused_activation_function = "RELU", padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32}> : (tensor<?x4x4x2xf32>, tensor<3x2x2x2xf32>, none) -> tensor<?x4x4x3xf32>
  return %0 : tensor<?x4x4x3xf32>
}

// -----

// CHECK-LABEL: @keeps_its_bias(
// CHECK: "tfl.conv_2d"(%arg0, %arg1, %arg2)
func.func @keeps_its_bias(%a: tensor<1x4x4x2xf32>, %b: tensor<3x2x2x2xf32>, %c: tensor<3xf32>) -> tensor<1x4x4x3xf32> {
  %0 = "tfl.conv_2d"(%a, %b, %c) <{dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, fused_activation_function = "RELU", padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32}> : (tensor<1x4x4x2xf32>, tensor<3x2x2x2xf32>, tensor<3xf32>) -> tensor<1x4x4x3xf32>
  return %0 : tensor<1x4x4x3xf32>
}

// -----

// CHECK-LABEL: @keeps_quantized(
// CHECK: "tfl.conv_2d"{{.*}}none)
func.func @keeps_quantized(%a: tensor<1x4x4x2x!quant.uniform<i8:f32, 0.5:3>>, %b: tensor<3x2x2x2x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<1x4x4x3x!quant.uniform<i8:f32, 0.5:3>> {
  %none = "tfl.no_value"() <{value}> : () -> none
  %0 = "tfl.conv_2d"(%a, %b, %none) <{dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, fused_activation_function = "RELU", padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32}> : (tensor<1x4x4x2x!quant.uniform<i8:f32, 0.5:3>>, tensor<3x2x2x2x!quant.uniform<i8:f32, 0.5:3>>, none) -> tensor<1x4x4x3x!quant.uniform<i8:f32, 0.5:3>>
  return %0 : tensor<1x4x4x3x!quant.uniform<i8:f32, 0.5:3>>
}
