func.func @main(%x: tensor<4xf64>) -> tensor<4xf64> {
  %w = arith.constant dense_resource<weights> : tensor<4xf64>
  %y = arith.addf %x, %w : tensor<4xf64>
  return %y : tensor<4xf64>
}

// The alignment, then 1, 2, 3 and 4.
{-# dialect_resources: { builtin: { weights: "0x08000000000000000000F03F000000000000004000000000000008400000000000001040" } } #-}
