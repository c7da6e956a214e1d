func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %x, %c0 : tensor<?x?xf32>
  %n = tensor.dim %x, %c1 : tensor<?x?xf32>
  %k = arith.divui %n, %m : index
  %e = tensor.empty(%n, %m) : tensor<?x?xf32>
  %t = linalg.transpose ins(%x : tensor<?x?xf32>) outs(%e : tensor<?x?xf32>) permutation = [1, 0]
  %s = tensor.expand_shape %t [[0, 1], [2]] output_shape [%k, %m, %m] : tensor<?x?xf32> into tensor<?x?x?xf32>
  %r = arith.addf %s, %s : tensor<?x?x?xf32>
  return %r : tensor<?x?x?xf32>
}
