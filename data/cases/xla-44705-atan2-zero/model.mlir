func.func @main(%x: tensor<4xi32>, %y: tensor<4xi32>) -> tensor<4xf32> {
  %a = stablehlo.compare NE, %x, %y : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi1>
  %b = stablehlo.compare NE, %x, %y : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi1>
  %never = stablehlo.xor %a, %b : tensor<4xi1>
  %zero = stablehlo.convert %never : (tensor<4xi1>) -> tensor<4xf32>
  %angle = stablehlo.atan2 %zero, %zero : tensor<4xf32>
  return %angle : tensor<4xf32>
}
