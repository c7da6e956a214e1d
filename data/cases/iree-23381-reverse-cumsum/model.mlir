func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %sums = "stablehlo.reduce_window"(%x, %zero) <{
    window_dimensions = array<i64: 4>, padding = dense<[[0, 3]]> : tensor<1x2xi64>,
    window_strides = array<i64: 1>, base_dilations = array<i64: 1>, window_dilations = array<i64: 1>
  }> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %s = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %s : tensor<i32>
  }) : (tensor<4xi32>, tensor<i32>) -> tensor<4xi32>
  return %sums : tensor<4xi32>
}
