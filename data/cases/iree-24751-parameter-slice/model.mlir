util.global private @table = #flow.parameter.named<"net"::"table"> : tensor<4xf32>
func.func @main() -> tensor<2xf32> {
  %table = util.global.load @table : tensor<4xf32>
  %part = tensor.extract_slice %table[1] [2] [1] : tensor<4xf32> to tensor<2xf32>
  return %part : tensor<2xf32>
}
