// RUN: opplace opt -tfl-device-transform-gpu --set 'devices.GPU.rewrites=[fully-connected-to-conv]' -split-input-file %s | FileCheck %s

// CHECK-LABEL: @kept_dimensions(
// CHECK: -> tensor<1x1x8x3xf32>
// CHECK: -> tensor<5x1x1x3xf32>
// CHECK: "tfl.conv_2d"{{.*}}"RELU"{{.*}} -> tensor<1x1x8x5xf32>
// CHECK: -> tensor<2x4x5xf32>
func.func @kept_dimensions(%a: tensor<2x4x3xf32>, %b: tensor<5x3xf32>, %c: tensor<5xf32>) -> tensor<2x4x5xf32> {
  %0 = "tfl.fully_connected"(%a, %b, %c) <{fused_activation_function = "RELU", keep_num_dims = true, weights_format = "DEFAULT"}> : (tensor<2x4x3xf32>, tensor<5x3xf32>, tensor<5xf32>) -> tensor<2x4x5xf32>
  return %0 : tensor<2x4x5xf32>
}

// -----

// The rows are as long as those of the weights, not of the input.
// CHECK-LABEL: @flattened_input(
// CHECK: dense<0.000000e+00> : tensor<2xf32>
// CHECK: "tfl.conv_2d"{{.*}}(tensor<1x1x2x3xf32>, tensor<2x1x1x3xf32>
func.func @flattened_input(%a: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %weights = arith.constant dense<[[1.0, -2.0, 3.0], [-4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %none = "tfl.no_value"() <{value}> : () -> none
  %0 = "tfl.fully_connected"(%a, %weights, %none) <{fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"}> : (tensor<3x2xf32>, tensor<2x3xf32>, none) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: @quantized(
// CHECK: "tfl.conv_2d"
func.func @quantized(%a: tensor<4x3x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<4x2x!quant.uniform<i8:f32, 0.5:3>> {
  %weights = "tfl.pseudo_qconst"() <{qtype = tensor<2x3x!quant.uniform<i8<-127:127>:f32, 0.125>>, value = dense<[[1, -2, 3], [-4, 5, 6]]> : tensor<2x3xi8>}> : () -> tensor<2x3x!quant.uniform<i8<-127:127>:f32, 0.125>>
  %bias = "tfl.pseudo_qconst"() <{qtype = tensor<2x!quant.uniform<i32:f32, 0.0625>>, value = dense<[7, -9]> : tensor<2xi32>}> : () -> tensor<2x!quant.uniform<i32:f32, 0.0625>>
  %0 = "tfl.fully_connected"(%a, %weights, %bias) <{fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"}> : (tensor<4x3x!quant.uniform<i8:f32, 0.5:3>>, tensor<2x3x!quant.uniform<i8<-127:127>:f32, 0.125>>, tensor<2x!quant.uniform<i32:f32, 0.0625>>) -> tensor<4x2x!quant.uniform<i8:f32, 0.5:3>>
  return %0 : tensor<4x2x!quant.uniform<i8:f32, 0.5:3>>
}

// -----

// CHECK-LABEL: @scale_for_each_channel(
// CHECK: -> tensor<2x1x1x3x!quant.uniform<i8<-127:127>:f32:0,
// CHECK: "tfl.conv_2d"
func.func @scale_for_each_channel(%a: tensor<4x3x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<4x2x!quant.uniform<i8:f32, 0.5:3>> {
  %weights = "tfl.pseudo_qconst"() <{qtype = tensor<2x3x!quant.uniform<i8<-127:127>:f32:0, {0.125,0.0625}>>, value = dense<[[1, -2, 3], [-4, 5, 6]]> : tensor<2x3xi8>}> : () -> tensor<2x3x!quant.uniform<i8<-127:127>:f32:0, {0.125,0.0625}>>
  %bias = "tfl.pseudo_qconst"() <{qtype = tensor<2x!quant.uniform<i32:f32:0, {0.0625,0.03125}>>, value = dense<[7, -9]> : tensor<2xi32>}> : () -> tensor<2x!quant.uniform<i32:f32:0, {0.0625,0.03125}>>
  %0 = "tfl.fully_connected"(%a, %weights, %bias) <{fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"}> : (tensor<4x3x!quant.uniform<i8:f32, 0.5:3>>, tensor<2x3x!quant.uniform<i8<-127:127>:f32:0, {0.125,0.0625}>>, tensor<2x!quant.uniform<i32:f32:0, {0.0625,0.03125}>>) -> tensor<4x2x!quant.uniform<i8:f32, 0.5:3>>
  return %0 : tensor<4x2x!quant.uniform<i8:f32, 0.5:3>>
}

// -----

// CHECK-LABEL: @keeps_hybrid(
// CHECK: "tfl.fully_connected"
func.func @keeps_hybrid(%a: tensor<4x3xf32>, %b: tensor<2xf32>) -> tensor<4x2xf32> {
  %weights = "tfl.pseudo_qconst"() <{qtype = tensor<2x3x!quant.uniform<i8<-127:127>:f32, 0.125>>, value = dense<[[1, -2, 3], [-4, 5, 6]]> : tensor<2x3xi8>}> : () -> tensor<2x3x!quant.uniform<i8<-127:127>:f32, 0.125>>
  %0 = "tfl.fully_connected"(%a, %weights, %b) <{fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"}> : (tensor<4x3xf32>, tensor<2x3x!quant.uniform<i8<-127:127>:f32, 0.125>>, tensor<2xf32>) -> tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}

// -----

// CHECK-LABEL: @keeps_shuffled_weights(
// CHECK: "tfl.fully_connected"
func.func @keeps_shuffled_weights(%a: tensor<4x16xf32>, %b: tensor<4x16xf32>) -> tensor<4x4xf32> {
  %none = "tfl.no_value"() <{value}> : () -> none
  %0 = "tfl.fully_connected"(%a, %b, %none) <{fused_activation_function = "NONE", keep_num_dims = false, weights_format = "SHUFFLED4x16INT8"}> : (tensor<4x16xf32>, tensor<4x16xf32>, none) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// -----

// CHECK-LABEL: @keeps_dynamic_size(
// CHECK: "tfl.fully_connected"
func.func @keeps_dynamic_size(%a: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %weights = arith.constant dense<[[1.0, -2.0, 3.0], [-4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %none = "tfl.no_value"() <{value}> : () -> none
  %0 = "tfl.fully_connected"(%a, %weights, %none) <{fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"}> : (tensor<?x3xf32>, tensor<2x3xf32>, none) -> tensor<?x2xf32>
  return %0 : tensor<?x2xf32>
}
