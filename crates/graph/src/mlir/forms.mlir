module {
  func.func @hlo(%arg0: tensor<1x4x4xf32>, %arg1: tensor<f32>) {
    %0 = stablehlo.convolution(%arg0, %arg0) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [1], pad = [[0, 0]], reverse = [false]} {batch_group_count = 1 : i64} : (tensor<1x4x4xf32>, tensor<1x4x4xf32>) -> tensor<1x4x4xf32>
    %1 = stablehlo.dot_general %arg0, %0, batching_dims = [0] x [0], contracting_dims = [2] x [1], precision = [DEFAULT, HIGH] : (tensor<1x4x4xf32>, tensor<1x4x4xf32>) -> tensor<1x4x4xf32>
    %2 = stablehlo.slice %1 [0:1, 0:4:2, 1:2] : (tensor<1x4x4xf32>) -> tensor<1x2x1xf32>
    %3 = mhlo.reduce(%arg0 init: %arg1) applies mhlo.add across dimensions = [0, 1, 2] : (tensor<1x4x4xf32>, tensor<f32>) -> tensor<f32>
    %4 = stablehlo.reduce(%arg0 init: %arg1) across dimensions = [0, 1, 2] : (tensor<1x4x4xf32>, tensor<f32>) -> tensor<f32>
     reducer(%arg2: tensor<f32>, %arg3: tensor<f32>)  {
      stablehlo.return %arg3 : tensor<f32>
    }
    %5 = stablehlo.while(%iterArg = %arg1) : tensor<f32>
    cond {
      %8 = stablehlo.compare LT, %iterArg, %arg1, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %8 : tensor<i1>
    } do {
      %8 = stablehlo.reduce_precision %iterArg, format = e5m10 : tensor<f32>
      stablehlo.return %8 : tensor<f32>
    }
    %values, %indices = chlo.top_k(%arg0, k = 4) : tensor<1x4x4xf32> -> (tensor<1x4x4xf32>, tensor<1x4x4xi32>)
    %6 = stablehlo.custom_call @own(%arg1) {has_side_effect = true} : (tensor<f32>) -> tensor<f32>
    %7 = arith.addf %arg1, %arg1 fastmath<fast> : tensor<f32>
    return
  }
  func.func @more(%arg0: tensor<i32>, %arg1: tensor<f32>) {
    %0 = chlo.mulhi %arg0, %arg0 : tensor<i32>, tensor<i32> -> tensor<i32>
    %1 = chlo.broadcast_add %arg0, %0 : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %2 = mhlo.acos %arg1 : tensor<f32>
    %3 = stablehlo.unary_einsum %2, config = "->" : (tensor<f32>) -> tensor<f32>
    %4 = sdy.reshard %3 <@mesh, []> : tensor<f32>
    %cst = stablehlo.constant dense<(1.000000e+00,2.000000e+00)> : tensor<complex<f32>>
    return
  }
  func.func @executor(%arg0: tensor<f32>, %arg1: tensor<i32>) {
    tf_executor.graph {
      %outputs:2, %control = tf_executor._SwitchN %arg0, %arg1 of 2 : tensor<f32>
      %0 = tf_executor.ControlTrigger %control
      %output, %control_0 = tf_executor.Enter %arg0, %0 frame "f" parallel_iterations 4 constant  : tensor<f32>
      %output_1, %token, %control_2 = tf_executor.NextIteration.Source : tensor<f32>
      %output_3, %value_index, %control_4 = tf_executor.Merge %output, %output_1, %arg0 : (tensor<f32>, tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<i32>, !tf_executor.control)
      %outputs_5, %control_6 = tf_executor.island(%0) wraps "tf.Neg"(%output_3) : (tensor<f32>) -> tensor<f32>
      tf_executor.NextIteration.Sink[%token] %outputs_5 : tensor<f32>
      %control_7 = tf_executor.island {
        %1:2 = tf_device.replicate([%arg0, %arg0] as %arg2: tensor<f32>, %arg1 as %arg3: tensor<i32>) {n = 2 : i32} {
          tf_device.return %arg2 : tensor<f32>
        }
        tf_executor.yield
      }
      tf_executor.fetch
    }
    return
  }
  tfg.func @nodes(%arg0: tensor<f32> {tfg.name = "x"}) -> (tensor<f32>) {
    %Neg, %ctl = Neg(%Abs) [%arg0.ctl] device("/gpu:0") name("a") {T = f32} : (tensor<f32>) -> (tensor<f32>)
    %Abs, %ctl_0 = Abs(%arg0) : (tensor<f32>) -> (tensor<f32>)
    return(%Neg) [%ctl {tfg.name = "a"}] : tensor<f32>
  }
}
