func.func @main(%x: tensor<10xi32>, %i: tensor<i32>, %j: tensor<i32>) -> tensor<2xi32> {
  %window = stablehlo.dynamic_slice %x, %i, sizes = [4] : (tensor<10xi32>, tensor<i32>) -> tensor<4xi32>
  %pair = stablehlo.dynamic_slice %window, %j, sizes = [2] : (tensor<4xi32>, tensor<i32>) -> tensor<2xi32>
  return %pair : tensor<2xi32>
}
