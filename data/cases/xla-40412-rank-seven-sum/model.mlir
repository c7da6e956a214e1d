func.func @main(%a: tensor<3x1x2x2x8x8x8xf32>, %b: tensor<3x1x2x2x8x8x8xf32>) -> tensor<3x1x2x8x8x8xf32> {
  %products = stablehlo.multiply %a, %b : tensor<3x1x2x2x8x8x8xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sums = stablehlo.reduce(%products init: %zero) applies stablehlo.add across dimensions = [3]
    : (tensor<3x1x2x2x8x8x8xf32>, tensor<f32>) -> tensor<3x1x2x8x8x8xf32>
  return %sums : tensor<3x1x2x8x8x8xf32>
}
