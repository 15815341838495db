module attributes {opplace.colocate = [["0", "2"]], opplace.cost = 4.250000e+00 : f64, opplace.format = 1 : i64, opplace.host = "CPU", opplace.objective = "throughput", opplace.workload} {
  func.func @main() {
    %0 = call @func_0_FPGA_FLOAT() {tac.device = "FPGA:0", tac.inference_type = "FLOAT", tac.interface_name = "func_0"} : () -> tensor<70368744177664xi8>
    %1 = call @func_1_CPU_FLOAT(%0) {tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_1"} : (tensor<70368744177664xi8>) -> tensor<35184372088832xi8>
    call @func_2_FPGA_FLOAT(%1) {tac.device = "FPGA:0", tac.inference_type = "FLOAT", tac.interface_name = "func_2"} : (tensor<35184372088832xi8>) -> ()
    return
  }
  func.func private @func_0_FPGA_FLOAT() -> tensor<70368744177664xi8> attributes {tac.cost = 1.500000e+00 : f32, tac.device = "FPGA:0", tac.inference_type = "FLOAT", tac.interface_name = "func_0"} {
    %0 = "workload.node"() {opplace.costs = {CPU = 8.000000e+00 : f64, FPGA = 1.500000e+00 : f64}, opplace.weights = 4.000000e+00 : f64, tac.cost = 1.500000e+00 : f32, tac.device = "FPGA:0", tac.inference_type = "FLOAT"} : () -> tensor<70368744177664xi8> loc("0")
    return %0 : tensor<70368744177664xi8>
  }
  func.func private @func_1_CPU_FLOAT(%arg0: tensor<70368744177664xi8>) -> tensor<35184372088832xi8> attributes {tac.cost = 2.000000e+00 : f32, tac.device = "CPU", tac.inference_type = "FLOAT", tac.interface_name = "func_1"} {
    %0 = "workload.node"(%arg0) {opplace.costs = {CPU = 2.000000e+00 : f64}, opplace.weights = 0.000000e+00 : f64, tac.cost = 2.000000e+00 : f32, tac.device = "CPU", tac.inference_type = "FLOAT"} : (tensor<70368744177664xi8>) -> tensor<35184372088832xi8> loc("1")
    return %0 : tensor<35184372088832xi8>
  }
  func.func private @func_2_FPGA_FLOAT(%arg0: tensor<35184372088832xi8>) attributes {tac.cost = 2.000000e+00 : f32, tac.device = "FPGA:0", tac.inference_type = "FLOAT", tac.interface_name = "func_2"} {
    %0 = "workload.node"(%arg0) {opplace.backward, opplace.costs = {CPU = 9.000000e+00 : f64, FPGA = 2.000000e+00 : f64}, opplace.weights = 5.000000e+00 : f64, tac.cost = 2.000000e+00 : f32, tac.device = "FPGA:0", tac.inference_type = "FLOAT"} : (tensor<35184372088832xi8>) -> tensor<0xi8> loc("2")
    return
  }
}
