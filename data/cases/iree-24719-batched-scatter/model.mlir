func.func @main(%x: tensor<2x3xi32>, %at: tensor<2x2x1xi32>, %new: tensor<2x2xi32>) -> tensor<2x3xi32> {
  %y = "stablehlo.scatter"(%x, %at, %new) <{
    scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [1], input_batching_dims = [0],
      scatter_indices_batching_dims = [0], scatter_dims_to_operand_dims = [1], index_vector_dim = 2>
  }> ({
  ^bb0(%old: tensor<i32>, %update: tensor<i32>):
    stablehlo.return %update : tensor<i32>
  }) : (tensor<2x3xi32>, tensor<2x2x1xi32>, tensor<2x2xi32>) -> tensor<2x3xi32>
  return %y : tensor<2x3xi32>
}
