module attributes {opplace.assume = [["dim", "batch", "1"], ["trips", "decode", "6"], ["probability", "gate", "0.25"]], opplace.colocate = [["encode", "attend"]], opplace.cost = 9.237300e+01 : f64, opplace.format = 1 : i64, opplace.host = "CPU", opplace.objective = "latency", opplace.pin = [["encode", "GPU"]], opplace.set = [["devices.GPU.launch", "6us"]]} {
  func.func @main(%arg0: tensor<1x64xf32> loc("x"), %arg1: tensor<64x!quant.uniform<i8:f32, 5.000000e-01>> loc("codes")) -> (tensor<64xf32>, tensor<64x!quant.uniform<i8:f32, 5.000000e-01>>, tensor<1xi32>) {
    %0 = "opplace.transfer"(%arg0) {from = "CPU", tac.cost = 2.032000e+00 : f32, to = "GPU:0"} : (tensor<1x64xf32>) -> tensor<1x64xf32>
    %1 = "opplace.transfer"(%arg1) {from = "CPU", tac.cost = 3.064000e+00 : f32, to = "TPU"} : (tensor<64x!quant.uniform<i8:f32, 5.000000e-01>>) -> tensor<64x!quant.uniform<i8:f32, 5.000000e-01>>
    %2 = call @func_0_GPU_FLOAT(%0) {tac.device = "GPU:0", tac.inference_type = "FLOAT", tac.interface_name = "func_0"} : (tensor<1x64xf32>) -> tensor<64xf32>
    %3 = call @func_1_CPU_FLOAT(%2) {tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_1"} : (tensor<64xf32>) -> tensor<1xi32>
    %4 = call @func_2_TPU_QUANTIZED_INT8(%1) {tac.device = "TPU", tac.inference_type = "QUANTIZED_INT8", tac.interface_name = "func_2"} : (tensor<64x!quant.uniform<i8:f32, 5.000000e-01>>) -> tensor<64x!quant.uniform<i8:f32, 5.000000e-01>>
    %5 = call @func_3_GPU_FLOAT(%2) {tac.device = "GPU:0", tac.inference_type = "FLOAT", tac.interface_name = "func_3"} : (tensor<64xf32>) -> tensor<64xf32>
    %6 = call @func_4_CPU_FLOAT(%5) {tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_4"} : (tensor<64xf32>) -> tensor<64xf32>
    return %6, %4, %3 : tensor<64xf32>, tensor<64x!quant.uniform<i8:f32, 5.000000e-01>>, tensor<1xi32>
  }
  func.func private @func_0_GPU_FLOAT(%arg0: tensor<1x64xf32>) -> tensor<64xf32> attributes {tac.cost = 7.500000e+00 : f32, tac.device = "GPU:0", tac.inference_type = "FLOAT", tac.interface_name = "func_0"} {
    %0 = "opplace.constant"() <{value = dense_resource<__elided__> : tensor<1000xi8>}> : () -> tensor<1000xi8> loc("table")
    %1 = "matmul"(%arg0, %0) {opplace.flops = 4.000000e+05 : f64, opplace.weights = 4.000000e+03 : f64, tac.cost = 1.500000e+00 : f32, tac.device = "GPU:0", tac.inference_type = "FLOAT"} : (tensor<1x64xf32>, tensor<1000xi8>) -> tensor<64xf32> loc("encode")
    return %1 : tensor<64xf32>
  }
  func.func private @func_1_CPU_FLOAT(%arg0: tensor<64xf32>) -> tensor<1xi32> attributes {tac.cost = 1.000000e+00 : f32, tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_1"} {
    %0 = "custom"(%arg0) {opplace.costs = {CPU = 1.000000e+00 : f64}, opplace.shape_only, tac.cost = 1.000000e+00 : f32, tac.device = "CPU", tac.inference_type = "FLOAT"} : (tensor<64xf32>) -> tensor<1xi32> loc("size")
    return %0 : tensor<1xi32>
  }
  func.func private @func_2_TPU_QUANTIZED_INT8(%arg0: tensor<64x!quant.uniform<i8:f32, 5.000000e-01>>) -> tensor<64x!quant.uniform<i8:f32, 5.000000e-01>> attributes {tac.cost = 5.000000e+00 : f32, tac.device = "TPU", tac.inference_type = "QUANTIZED_INT8", tac.interface_name = "func_2"} {
    %0 = "opplace.constant"() <{value = dense_resource<__elided__> : tensor<1000xi8>}> : () -> tensor<1000xi8> loc("table")
    %1 = "custom"(%arg0, %0) {opplace.costs = {CPU = 3.000000e+02 : f64, TPU = {QUANTIZED_INT8 = 5.000000e+00 : f64}}, opplace.inference_type = "QUANTIZED_INT8", opplace.weights = 2.000000e+03 : f64, tac.cost = 5.000000e+00 : f32, tac.device = "TPU", tac.inference_type = "QUANTIZED_INT8"} : (tensor<64x!quant.uniform<i8:f32, 5.000000e-01>>, tensor<1000xi8>) -> tensor<64x!quant.uniform<i8:f32, 5.000000e-01>> loc("look_up")
    %2 = "opplace.transfer"(%1) {from = "TPU", tac.cost = 3.064000e+00 : f32, to = "CPU"} : (tensor<64x!quant.uniform<i8:f32, 5.000000e-01>>) -> tensor<64x!quant.uniform<i8:f32, 5.000000e-01>>
    return %2 : tensor<64x!quant.uniform<i8:f32, 5.000000e-01>>
  }
  func.func private @func_3_GPU_FLOAT(%arg0: tensor<64xf32>) -> tensor<64xf32> attributes {tac.cost = 5.400000e+01 : f32, tac.device = "GPU:0", tac.inference_type = "FLOAT", tac.interface_name = "func_3"} {
    %0 = "custom"(%arg0) ({
    ^bb0(%arg1: tensor<64xf32> loc("state")):
      %2 = "attention"(%arg1, %arg0) <{heads = 4 : i32}> {opplace.costs = {CPU = 9.000000e+01 : f64, GPU = 8.000000e+00 : f64}, opplace.sequence = 0 : i64, opplace.stateful = "cache", tac.cost = 4.800000e+01 : f32, tac.device = "GPU:0", tac.inference_type = "FLOAT"} : (tensor<64xf32>, tensor<64xf32>) -> tensor<64xf32> loc("attend")
      "opplace.yield"(%2) : (tensor<64xf32>) -> ()
    }) {opplace.costs = {CPU = 0.000000e+00 : f64, GPU = 0.000000e+00 : f64}, opplace.trips = 6.000000e+00 : f64, tac.cost = 0.000000e+00 : f32, tac.device = "GPU:0", tac.inference_type = "FLOAT"} : (tensor<64xf32>) -> tensor<64xf32> loc("decode")
    %1 = "opplace.transfer"(%0) {from = "GPU:0", tac.cost = 2.032000e+00 : f32, to = "CPU"} : (tensor<64xf32>) -> tensor<64xf32>
    return %1 : tensor<64xf32>
  }
  func.func private @func_4_CPU_FLOAT(%arg0: tensor<64xf32>) -> tensor<64xf32> attributes {tac.cost = 0.000000e+00 : f32, tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_4"} {
    %0 = "custom"() ({
      %1 = func.call @func_5_CPU_FLOAT(%arg0) {tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_5"} : (tensor<64xf32>) -> tensor<64xf32>
      "opplace.yield"(%1) : (tensor<64xf32>) -> ()
    }, {
      %1 = "opplace.transfer"(%arg0) {from = "CPU", tac.cost = 1.524000e+00 : f32, to = "GPU:0"} : (tensor<64xf32>) -> tensor<64xf32>
      %2 = func.call @func_6_GPU_FLOAT(%1) {tac.device = "GPU:0", tac.inference_type = "FLOAT", tac.interface_name = "func_6"} : (tensor<64xf32>) -> tensor<64xf32>
      "opplace.yield"(%2) : (tensor<64xf32>) -> ()
    }) {opplace.costs = {CPU = 0.000000e+00 : f64}, opplace.probabilities = [2.500000e-01, 7.500000e-01], tac.cost = 0.000000e+00 : f32, tac.device = "CPU", tac.inference_type = "FLOAT"} : () -> tensor<64xf32> loc("gate")
    return %0 : tensor<64xf32>
  }
  func.func private @func_5_CPU_FLOAT(%arg0: tensor<64xf32>) -> tensor<64xf32> attributes {tac.cost = 5.008000e+00 : f32, tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_5"} {
    %0 = "sample"(%arg0) {tac.cost = 5.008000e+00 : f32, tac.device = "CPU", tac.inference_type = "FLOAT"} : (tensor<64xf32>) -> tensor<64xf32> loc("rare")
    return %0 : tensor<64xf32>
  }
  func.func private @func_6_GPU_FLOAT(%arg0: tensor<64xf32>) -> tensor<64xf32> attributes {tac.cost = 5.625000e+00 : f32, tac.device = "GPU:0", tac.inference_type = "FLOAT", tac.interface_name = "func_6"} {
    %0 = "add"(%arg0) {tac.cost = 1.125000e+00 : f32, tac.device = "GPU:0", tac.inference_type = "FLOAT"} : (tensor<64xf32>) -> tensor<64xf32> loc("usual")
    %1 = "opplace.transfer"(%0) {from = "GPU:0", tac.cost = 1.524000e+00 : f32, to = "CPU"} : (tensor<64xf32>) -> tensor<64xf32>
    return %1 : tensor<64xf32>
  }
}
