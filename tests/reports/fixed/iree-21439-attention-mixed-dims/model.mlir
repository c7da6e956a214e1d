func.func @main(%q: tensor<?x8x16xf32>, %k: tensor<4x8x16xf32>, %v: tensor<4x8x16xf32>) -> tensor<2x2x8x16xf32> {
  %scale = arith.constant 0.25 : f32
  %e = tensor.empty() : tensor<4x8x16xf32>
  %a = iree_linalg_ext.attention {indexing_maps = [affine_map<(b, m, c, s, n) -> (b, m, c)>, affine_map<(b, m, c, s, n) -> (b, s, c)>, affine_map<(b, m, c, s, n) -> (b, s, n)>, affine_map<(b, m, c, s, n) -> ()>, affine_map<(b, m, c, s, n) -> (b, m, n)>]} ins(%q, %k, %v, %scale : tensor<?x8x16xf32>, tensor<4x8x16xf32>, tensor<4x8x16xf32>, f32) outs(%e : tensor<4x8x16xf32>) {
  ^bb0(%s: f32):
    iree_linalg_ext.yield %s : f32
  } -> tensor<4x8x16xf32>
  %r = tensor.expand_shape %a [[0, 1], [2], [3]] output_shape [2, 2, 8, 16] : tensor<4x8x16xf32> into tensor<2x2x8x16xf32>
  return %r : tensor<2x2x8x16xf32>
}
