#v = affine_map<(i) -> (i)>
#s = affine_map<(i) -> ()>
func.func @main(%x: tensor<131072xf16>) -> tensor<i64> {
  %low = arith.constant 0xFF800000 : f32
  %zero = arith.constant 0 : i64
  %ev = tensor.empty() : tensor<f32>
  %ei = tensor.empty() : tensor<i64>
  %fv = linalg.fill ins(%low : f32) outs(%ev : tensor<f32>) -> tensor<f32>
  %fi = linalg.fill ins(%zero : i64) outs(%ei : tensor<i64>) -> tensor<i64>
  %r:2 = linalg.generic {indexing_maps = [#v, #s, #s], iterator_types = ["reduction"]} ins(%x : tensor<131072xf16>) outs(%fv, %fi : tensor<f32>, tensor<i64>) {
  ^bb0(%h: f16, %best: f32, %at: i64):
    %v = arith.extf %h : f16 to f32
    %i = linalg.index 0 : index
    %n = arith.index_cast %i : index to i64
    %m = arith.maximumf %v, %best : f32
    %g = arith.cmpf ogt, %v, %best : f32
    %p = arith.select %g, %n, %at : i64
    linalg.yield %m, %p : f32, i64
  } -> (tensor<f32>, tensor<i64>)
  return %r#1 : tensor<i64>
}
