func.func @main(%x: tensor<3x8xf32>, %i: tensor<4x1xi32>) -> tensor<6x4x2xf32> {
  %z = stablehlo.constant dense<0.0> : tensor<f32>
  %p = stablehlo.pad %x, %z, low = [0, 0], high = [3, 0], interior = [0, 0] : (tensor<3x8xf32>, tensor<f32>) -> tensor<6x8xf32>
  %s = stablehlo.reshape %p : (tensor<6x8xf32>) -> tensor<6x4x2xf32>
  %r = "stablehlo.gather"(%s, %i) {dimension_numbers = #stablehlo.gather<offset_dims = [0, 2], collapsed_slice_dims = [1], start_index_map = [1], index_vector_dim = 1>, slice_sizes = array<i64: 6, 1, 2>} : (tensor<6x4x2xf32>, tensor<4x1xi32>) -> tensor<6x4x2xf32>
  return %r : tensor<6x4x2xf32>
}
