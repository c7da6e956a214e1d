func.func @main(%x: tensor<5xi32>, %at: tensor<2x1xi32>) -> tensor<2xi32> {
  // The table is the start of a longer buffer, so that what lies past its end is known.
  %table = stablehlo.slice %x [0:3] : (tensor<5xi32>) -> tensor<3xi32>
  %y = "stablehlo.gather"(%table, %at) <{
    dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = array<i64: 1>
  }> : (tensor<3xi32>, tensor<2x1xi32>) -> tensor<2xi32>
  return %y : tensor<2xi32>
}
