#id = affine_map<(i) -> (i)>
func.func @main(%table: tensor<16xi8>, %s: tensor<f32>, %ids: tensor<5xi32>) -> tensor<5xf32> {
  %scale = tensor.extract %s[] : tensor<f32>
  %e = tensor.empty() : tensor<16xf32>
  %dq = linalg.generic {indexing_maps = [#id, affine_map<(i) -> ()>, #id], iterator_types = ["parallel"]} ins(%table, %scale : tensor<16xi8>, f32) outs(%e : tensor<16xf32>) {
  ^bb0(%q: i8, %k: f32, %o: f32):
    %w = arith.extsi %q : i8 to i32
    %f = arith.sitofp %w : i32 to f32
    %m = arith.mulf %f, %k : f32
    linalg.yield %m : f32
  } -> tensor<16xf32>
  %e2 = tensor.empty() : tensor<5xf32>
  %r = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]} ins(%ids : tensor<5xi32>) outs(%e2 : tensor<5xf32>) {
  ^bb0(%n: i32, %o: f32):
    %i = arith.index_cast %n : i32 to index
    %v = tensor.extract %dq[%i] : tensor<16xf32>
    linalg.yield %v : f32
  } -> tensor<5xf32>
  return %r : tensor<5xf32>
}
