func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = stablehlo.constant dense_resource<weights> : tensor<4xf32>
  %r = stablehlo.reshape %w : (tensor<4xf32>) -> tensor<2x2xf32>
  %y = stablehlo.add %x, %r : tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
{-#
  dialect_resources: { builtin: { weights: "0x040000000000803F000000400000404000008040" } }
#-}
