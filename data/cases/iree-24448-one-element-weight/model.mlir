// Returns a weight of one element. It is stored as a resource, as the importers store weights.
func.func @main() -> tensor<1xf32> {
  %weight = arith.constant dense_resource<weight> : tensor<1xf32>
  return %weight : tensor<1xf32>
}

{-#
  dialect_resources: {
    builtin: {
      weight: "0x0400000000002040"
    }
  }
#-}
