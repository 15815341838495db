module attributes {opplace.contiguous, opplace.cost = 1512.9346666666665 : f64, opplace.format = 1 : i64, opplace.host = "CPU", opplace.objective = "throughput"} {
  func.func @main(%arg0: tensor<50160xf32> loc("input0")) -> (tensor<103963xf32>, tensor<2271xf32>) {
    %0:2 = call @func_0_GPU_FLOAT(%arg0) {tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "func_0"} : (tensor<50160xf32>) -> (tensor<99198xf32>, tensor<1216xf32>)
    %1:2 = call @func_1_TPU_FLOAT(%arg0, %0#1) {tac.device = "TPU", tac.inference_type = "FLOAT", tac.interface_name = "func_1"} : (tensor<50160xf32>, tensor<1216xf32>) -> (tensor<2777xf32>, tensor<33563xf32>)
    %2:2 = call @func_2_CPU_FLOAT(%arg0, %0#0, %1#0, %1#1) {tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_2"} : (tensor<50160xf32>, tensor<99198xf32>, tensor<2777xf32>, tensor<33563xf32>) -> (tensor<103963xf32>, tensor<2271xf32>)
    return %2#0, %2#1 : tensor<103963xf32>, tensor<2271xf32>
  }
  func.func private @func_0_GPU_FLOAT(%arg0: tensor<50160xf32>) -> (tensor<99198xf32>, tensor<1216xf32>) attributes {tac.cost = 1.153410e+03 : f32, tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "func_0"} {
    %0 = "conv"(%arg0) {opplace.costs = {CPU = 740.38999999999999 : f64, GPU = 1.960400e+02 : f64, TPU = 1.969800e+02 : f64}, opplace.weights = 3.494700e+04 : f64, tac.cost = 1.960400e+02 : f32, tac.device = "GPU", tac.inference_type = "FLOAT"} : (tensor<50160xf32>) -> tensor<5608xf32> loc("conv1")
    %1 = "conv"(%arg0) {opplace.costs = {CPU = 1.426400e+02 : f64, GPU = 87.069999999999993 : f64, TPU = 3.923000e+01 : f64}, opplace.weights = 0x4145A2FD00000000 : f64, tac.cost = 8.707000e+01 : f32, tac.device = "GPU", tac.inference_type = "FLOAT"} : (tensor<50160xf32>) -> tensor<10072xf32> loc("conv2")
    %2 = "add"(%0, %1) {opplace.costs = {CPU = 7.266000e+01 : f64, GPU = 2.332000e+01 : f64, TPU = 4.509000e+01 : f64}, tac.cost = 2.332000e+01 : f32, tac.device = "GPU", tac.inference_type = "FLOAT"} : (tensor<5608xf32>, tensor<10072xf32>) -> tensor<99198xf32> loc("add3")
    %3 = "conv"(%arg0) {opplace.costs = {CPU = 4.334860e+03 : f64, GPU = 8.469800e+02 : f64, TPU = 9.286200e+02 : f64}, opplace.weights = 1.616360e+05 : f64, tac.cost = 846.97998 : f32, tac.device = "GPU", tac.inference_type = "FLOAT"} : (tensor<50160xf32>) -> tensor<1216xf32> loc("conv5")
    return %2, %3 : tensor<99198xf32>, tensor<1216xf32>
  }
  func.func private @func_1_TPU_FLOAT(%arg0: tensor<50160xf32>, %arg1: tensor<1216xf32>) -> (tensor<2777xf32>, tensor<33563xf32>) attributes {tac.cost = 915.97998 : f32, tac.device = "TPU", tac.inference_type = "FLOAT", tac.interface_name = "func_1"} {
    %0 = "conv"(%arg0) {opplace.costs = {CPU = 1.164880e+03 : f64, GPU = 3.807600e+02 : f64, TPU = 1.834400e+02 : f64}, opplace.weights = 3.826900e+04 : f64, tac.cost = 1.834400e+02 : f32, tac.device = "TPU", tac.inference_type = "FLOAT"} : (tensor<50160xf32>) -> tensor<7840xf32> loc("conv4")
    %1 = "add"(%0, %arg1) {opplace.costs = {CPU = 3.772000e+01 : f64, GPU = 2.812000e+01 : f64, TPU = 1.029000e+01 : f64}, tac.cost = 1.029000e+01 : f32, tac.device = "TPU", tac.inference_type = "FLOAT"} : (tensor<7840xf32>, tensor<1216xf32>) -> tensor<2777xf32> loc("add6")
    %2 = "conv"(%1) {opplace.costs = {CPU = 2.516390e+03 : f64, GPU = 1.908910e+03 : f64, TPU = 6.922500e+02 : f64}, opplace.weights = 5.132300e+04 : f64, tac.cost = 6.922500e+02 : f32, tac.device = "TPU", tac.inference_type = "FLOAT"} : (tensor<2777xf32>) -> tensor<33563xf32> loc("conv11")
    return %1, %2 : tensor<2777xf32>, tensor<33563xf32>
  }
  func.func private @func_2_CPU_FLOAT(%arg0: tensor<50160xf32>, %arg1: tensor<99198xf32>, %arg2: tensor<2777xf32>, %arg3: tensor<33563xf32>) -> (tensor<103963xf32>, tensor<2271xf32>) attributes {tac.cost = 1.303680e+03 : f32, tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_2"} {
    %0 = "conv"(%arg0) {opplace.costs = {CPU = 8.824500e+02 : f64, GPU = 571.53999999999996 : f64, TPU = 2.592100e+02 : f64}, opplace.weights = 4.224000e+05 : f64, tac.cost = 8.824500e+02 : f32, tac.device = "CPU", tac.inference_type = "FLOAT"} : (tensor<50160xf32>) -> tensor<982xf32> loc("conv7")
    %1 = "conv"(%arg1) {opplace.costs = {CPU = 1.796800e+02 : f64, TPU = 4.258000e+01 : f64}, opplace.weights = 1.112560e+05 : f64, tac.cost = 1.796800e+02 : f32, tac.device = "CPU", tac.inference_type = "FLOAT"} : (tensor<99198xf32>) -> tensor<3599xf32> loc("conv8")
    %2 = "add"(%0, %1) {opplace.costs = {CPU = 3.169000e+01 : f64, GPU = 2.343000e+01 : f64}, tac.cost = 3.169000e+01 : f32, tac.device = "CPU", tac.inference_type = "FLOAT"} : (tensor<982xf32>, tensor<3599xf32>) -> tensor<103963xf32> loc("add9")
    %3 = "conv"(%arg2) {opplace.costs = {CPU = 1.985800e+02 : f64, GPU = 1.044800e+02 : f64, TPU = 2.975000e+01 : f64}, opplace.weights = 9.021900e+04 : f64, tac.cost = 1.985800e+02 : f32, tac.device = "CPU", tac.inference_type = "FLOAT"} : (tensor<2777xf32>) -> tensor<4454xf32> loc("conv10")
    %4 = "add"(%3, %arg3) {opplace.costs = {CPU = 1.128000e+01 : f64, GPU = 1.073000e+01 : f64}, tac.cost = 1.128000e+01 : f32, tac.device = "CPU", tac.inference_type = "FLOAT"} : (tensor<4454xf32>, tensor<33563xf32>) -> tensor<2271xf32> loc("add12")
    return %2, %4 : tensor<103963xf32>, tensor<2271xf32>
  }
}
