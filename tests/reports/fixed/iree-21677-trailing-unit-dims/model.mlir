func.func @main(%x: tensor<24x1xf32>) -> tensor<4x6xf32> {
  %e = tensor.expand_shape %x [[0, 1], [2, 3]] output_shape [4, 6, 1, 1] : tensor<24x1xf32> into tensor<4x6x1x1xf32>
  %c = tensor.collapse_shape %e [[0], [1, 2, 3]] : tensor<4x6x1x1xf32> into tensor<4x6xf32>
  %r = arith.addf %c, %c : tensor<4x6xf32>
  return %r : tensor<4x6xf32>
}
