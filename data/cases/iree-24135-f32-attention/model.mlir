// One head of f32 attention with a head size of 128.
// The op is in generic syntax, which every release reads.
!rows = tensor<1x128x128xf32>

func.func @main(%query: !rows, %key: !rows, %value: !rows) -> !rows {
  %scale = arith.constant 0.0625 : f32
  %empty = tensor.empty() : !rows
  %result = "iree_linalg_ext.attention"(%query, %key, %value, %scale, %empty) <{indexing_maps = [
      affine_map<(b, m, c, s, n) -> (b, m, c)>,
      affine_map<(b, m, c, s, n) -> (b, s, c)>,
      affine_map<(b, m, c, s, n) -> (b, s, n)>,
      affine_map<(b, m, c, s, n) -> ()>,
      affine_map<(b, m, c, s, n) -> (b, m, n)>]}> ({
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  }) : (!rows, !rows, !rows, f32, !rows) -> !rows
  return %result : !rows
}
