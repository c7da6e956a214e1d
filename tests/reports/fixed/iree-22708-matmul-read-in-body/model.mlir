#id = affine_map<(i, j) -> (i, j)>
func.func @main(%a: tensor<6x5xf32>, %b: tensor<5x7xf32>) -> tensor<6x7xf32> {
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %e = tensor.empty() : tensor<6x7xf32>
  %f = linalg.fill ins(%zero : f32) outs(%e : tensor<6x7xf32>) -> tensor<6x7xf32>
  %m = linalg.matmul ins(%a, %b : tensor<6x5xf32>, tensor<5x7xf32>) outs(%f : tensor<6x7xf32>) -> tensor<6x7xf32>
  %r = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]} ins(%m : tensor<6x7xf32>) outs(%e : tensor<6x7xf32>) {
  ^bb0(%v: f32, %o: f32):
    %first = tensor.extract %m[%c0, %c0] : tensor<6x7xf32>
    %d = arith.subf %v, %first : f32
    linalg.yield %d : f32
  } -> tensor<6x7xf32>
  return %r : tensor<6x7xf32>
}
