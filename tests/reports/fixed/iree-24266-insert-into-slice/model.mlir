func.func @main(%x: tensor<4x1x4xf32>, %v: tensor<?xf32>) -> tensor<4x1xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %v, %c0 : tensor<?xf32>
  %r = flow.dispatch.region -> (tensor<4x1xf32>) {
    %d = tensor.extract_slice %x[0, 0, 0] [4, 1, 1] [1, 1, 1] : tensor<4x1x4xf32> to tensor<4x1xf32>
    %i = tensor.insert_slice %v into %d[0, 0] [%n, 1] [1, 1] : tensor<?xf32> into tensor<4x1xf32>
    flow.return %i : tensor<4x1xf32>
  }
  return %r : tensor<4x1xf32>
}
