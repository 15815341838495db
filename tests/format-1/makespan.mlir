module attributes {opplace.cost = 2043.5518333333332 : f64, opplace.format = 1 : i64, opplace.host = "CPU", opplace.objective = "makespan"} {
  func.func @main(%arg0: tensor<50160xf32> loc("input0")) -> (tensor<103963xf32>, tensor<2271xf32>) {
    %0 = call @func_0_CPU_FLOAT(%arg0) {tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_0"} : (tensor<50160xf32>) -> tensor<10072xf32>
    %1 = call @func_1_GPU_FLOAT(%arg0) {tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "func_1"} : (tensor<50160xf32>) -> tensor<1216xf32>
    %2 = call @func_2_TPU_FLOAT(%arg0) {tac.device = "TPU", tac.inference_type = "FLOAT", tac.interface_name = "func_2"} : (tensor<50160xf32>) -> tensor<7840xf32>
    %3 = call @func_3_TPU_FLOAT(%arg0) {tac.device = "TPU", tac.inference_type = "FLOAT", tac.interface_name = "func_3"} : (tensor<50160xf32>) -> tensor<5608xf32>
    %4 = call @func_4_TPU_FLOAT(%arg0) {tac.device = "TPU", tac.inference_type = "FLOAT", tac.interface_name = "func_4"} : (tensor<50160xf32>) -> tensor<982xf32>
    %5 = call @func_5_CPU_FLOAT(%3, %0) {tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_5"} : (tensor<5608xf32>, tensor<10072xf32>) -> tensor<3599xf32>
    %6 = call @func_6_GPU_FLOAT(%2, %1) {tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "func_6"} : (tensor<7840xf32>, tensor<1216xf32>) -> tensor<2777xf32>
    %7 = call @func_7_GPU_FLOAT(%6) {tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "func_7"} : (tensor<2777xf32>) -> tensor<4454xf32>
    %8 = call @func_8_CPU_FLOAT(%4, %5) {tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_8"} : (tensor<982xf32>, tensor<3599xf32>) -> tensor<103963xf32>
    %9 = call @func_9_TPU_FLOAT(%6) {tac.device = "TPU", tac.inference_type = "FLOAT", tac.interface_name = "func_9"} : (tensor<2777xf32>) -> tensor<33563xf32>
    %10 = call @func_10_CPU_FLOAT(%7, %9) {tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_10"} : (tensor<4454xf32>, tensor<33563xf32>) -> tensor<2271xf32>
    return %8, %10 : tensor<103963xf32>, tensor<2271xf32>
  }
  func.func private @func_0_CPU_FLOAT(%arg0: tensor<50160xf32>) -> tensor<10072xf32> attributes {opplace.start = 0.000000e+00 : f64, tac.cost = 1.426400e+02 : f32, tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_0"} {
    %0 = "conv"(%arg0) {opplace.costs = {CPU = 1.426400e+02 : f64, GPU = 87.069999999999993 : f64, TPU = 3.923000e+01 : f64}, opplace.weights = 0x4145A2FD00000000 : f64, tac.cost = 1.426400e+02 : f32, tac.device = "CPU", tac.inference_type = "FLOAT"} : (tensor<50160xf32>) -> tensor<10072xf32> loc("conv2")
    return %0 : tensor<10072xf32>
  }
  func.func private @func_1_GPU_FLOAT(%arg0: tensor<50160xf32>) -> tensor<1216xf32> attributes {opplace.start = 85.079999999999998 : f64, tac.cost = 846.97998 : f32, tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "func_1"} {
    %0 = "conv"(%arg0) {opplace.costs = {CPU = 4.334860e+03 : f64, GPU = 8.469800e+02 : f64, TPU = 9.286200e+02 : f64}, opplace.weights = 1.616360e+05 : f64, tac.cost = 846.97998 : f32, tac.device = "GPU", tac.inference_type = "FLOAT"} : (tensor<50160xf32>) -> tensor<1216xf32> loc("conv5")
    return %0 : tensor<1216xf32>
  }
  func.func private @func_2_TPU_FLOAT(%arg0: tensor<50160xf32>) -> tensor<7840xf32> attributes {opplace.start = 1.868800e+02 : f64, tac.cost = 2.134400e+02 : f32, tac.device = "TPU", tac.inference_type = "FLOAT", tac.interface_name = "func_2"} {
    %0 = "conv"(%arg0) {opplace.costs = {CPU = 1.164880e+03 : f64, GPU = 3.807600e+02 : f64, TPU = 1.834400e+02 : f64}, opplace.weights = 3.826900e+04 : f64, tac.cost = 1.834400e+02 : f32, tac.device = "TPU", tac.inference_type = "FLOAT"} : (tensor<50160xf32>) -> tensor<7840xf32> loc("conv4")
    return %0 : tensor<7840xf32>
  }
  func.func private @func_3_TPU_FLOAT(%arg0: tensor<50160xf32>) -> tensor<5608xf32> attributes {opplace.start = 4.003200e+02 : f64, tac.cost = 2.269800e+02 : f32, tac.device = "TPU", tac.inference_type = "FLOAT", tac.interface_name = "func_3"} {
    %0 = "conv"(%arg0) {opplace.costs = {CPU = 740.38999999999999 : f64, GPU = 1.960400e+02 : f64, TPU = 1.969800e+02 : f64}, opplace.weights = 3.494700e+04 : f64, tac.cost = 1.969800e+02 : f32, tac.device = "TPU", tac.inference_type = "FLOAT"} : (tensor<50160xf32>) -> tensor<5608xf32> loc("conv1")
    return %0 : tensor<5608xf32>
  }
  func.func private @func_4_TPU_FLOAT(%arg0: tensor<50160xf32>) -> tensor<982xf32> attributes {opplace.start = 6.273000e+02 : f64, tac.cost = 2.892100e+02 : f32, tac.device = "TPU", tac.inference_type = "FLOAT", tac.interface_name = "func_4"} {
    %0 = "conv"(%arg0) {opplace.costs = {CPU = 8.824500e+02 : f64, GPU = 571.53999999999996 : f64, TPU = 2.592100e+02 : f64}, opplace.weights = 4.224000e+05 : f64, tac.cost = 2.592100e+02 : f32, tac.device = "TPU", tac.inference_type = "FLOAT"} : (tensor<50160xf32>) -> tensor<982xf32> loc("conv7")
    return %0 : tensor<982xf32>
  }
  func.func private @func_5_CPU_FLOAT(%arg0: tensor<5608xf32>, %arg1: tensor<10072xf32>) -> tensor<3599xf32> attributes {opplace.start = 754.77733333333333 : f64, tac.cost = 2.523400e+02 : f32, tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_5"} {
    %0 = "add"(%arg0, %arg1) {opplace.costs = {CPU = 7.266000e+01 : f64, GPU = 2.332000e+01 : f64, TPU = 4.509000e+01 : f64}, tac.cost = 7.266000e+01 : f32, tac.device = "CPU", tac.inference_type = "FLOAT"} : (tensor<5608xf32>, tensor<10072xf32>) -> tensor<99198xf32> loc("add3")
    %1 = "conv"(%0) {opplace.costs = {CPU = 1.796800e+02 : f64, TPU = 4.258000e+01 : f64}, opplace.weights = 1.112560e+05 : f64, tac.cost = 1.796800e+02 : f32, tac.device = "CPU", tac.inference_type = "FLOAT"} : (tensor<99198xf32>) -> tensor<3599xf32> loc("conv8")
    return %1 : tensor<3599xf32>
  }
  func.func private @func_6_GPU_FLOAT(%arg0: tensor<7840xf32>, %arg1: tensor<1216xf32>) -> tensor<2777xf32> attributes {opplace.start = 932.06000000000006 : f64, tac.cost = 2.812000e+01 : f32, tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "func_6"} {
    %0 = "add"(%arg0, %arg1) {opplace.costs = {CPU = 3.772000e+01 : f64, GPU = 2.812000e+01 : f64, TPU = 1.029000e+01 : f64}, tac.cost = 2.812000e+01 : f32, tac.device = "GPU", tac.inference_type = "FLOAT"} : (tensor<7840xf32>, tensor<1216xf32>) -> tensor<2777xf32> loc("add6")
    return %0 : tensor<2777xf32>
  }
  func.func private @func_7_GPU_FLOAT(%arg0: tensor<2777xf32>) -> tensor<4454xf32> attributes {opplace.start = 960.18000000000006 : f64, tac.cost = 1.044800e+02 : f32, tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "func_7"} {
    %0 = "conv"(%arg0) {opplace.costs = {CPU = 1.985800e+02 : f64, GPU = 1.044800e+02 : f64, TPU = 2.975000e+01 : f64}, opplace.weights = 9.021900e+04 : f64, tac.cost = 1.044800e+02 : f32, tac.device = "GPU", tac.inference_type = "FLOAT"} : (tensor<2777xf32>) -> tensor<4454xf32> loc("conv10")
    return %0 : tensor<4454xf32>
  }
  func.func private @func_8_CPU_FLOAT(%arg0: tensor<982xf32>, %arg1: tensor<3599xf32>) -> tensor<103963xf32> attributes {opplace.start = 1037.8193333333334 : f64, tac.cost = 3.169000e+01 : f32, tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_8"} {
    %0 = "add"(%arg0, %arg1) {opplace.costs = {CPU = 3.169000e+01 : f64, GPU = 2.343000e+01 : f64}, tac.cost = 3.169000e+01 : f32, tac.device = "CPU", tac.inference_type = "FLOAT"} : (tensor<982xf32>, tensor<3599xf32>) -> tensor<103963xf32> loc("add9")
    return %0 : tensor<103963xf32>
  }
  func.func private @func_9_TPU_FLOAT(%arg0: tensor<2777xf32>) -> tensor<33563xf32> attributes {opplace.start = 1145.2711666666667 : f64, tac.cost = 7.222500e+02 : f32, tac.device = "TPU", tac.inference_type = "FLOAT", tac.interface_name = "func_9"} {
    %0 = "conv"(%arg0) {opplace.costs = {CPU = 2.516390e+03 : f64, GPU = 1.908910e+03 : f64, TPU = 6.922500e+02 : f64}, opplace.weights = 5.132300e+04 : f64, tac.cost = 6.922500e+02 : f32, tac.device = "TPU", tac.inference_type = "FLOAT"} : (tensor<2777xf32>) -> tensor<33563xf32> loc("conv11")
    return %0 : tensor<33563xf32>
  }
  func.func private @func_10_CPU_FLOAT(%arg0: tensor<4454xf32>, %arg1: tensor<33563xf32>) -> tensor<2271xf32> attributes {opplace.start = 2032.2718333333332 : f64, tac.cost = 1.128000e+01 : f32, tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_10"} {
    %0 = "add"(%arg0, %arg1) {opplace.costs = {CPU = 1.128000e+01 : f64, GPU = 1.073000e+01 : f64}, tac.cost = 1.128000e+01 : f32, tac.device = "CPU", tac.inference_type = "FLOAT"} : (tensor<4454xf32>, tensor<33563xf32>) -> tensor<2271xf32> loc("add12")
    return %0 : tensor<2271xf32>
  }
}
