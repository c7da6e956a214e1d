func.func @main(%x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %a = stablehlo.abs %x : tensor<8xf32>
  %b = stablehlo.abs %y : tensor<8xf32>
  %p = stablehlo.rsqrt %a : tensor<8xf32>
  %q = stablehlo.rsqrt %b : tensor<8xf32>
  %r = stablehlo.multiply %p, %q : tensor<8xf32>
  return %r : tensor<8xf32>
}
