// Widens a table and adds each entry's position to it, then looks up three entries.
#same = affine_map<(i) -> (i)>

func.func @main(%table: tensor<8xi8>, %keys: tensor<3xi32>) -> tensor<3xi32> {
  %empty8 = tensor.empty() : tensor<8xi32>
  %wide = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%table : tensor<8xi8>) outs(%empty8 : tensor<8xi32>) {
  ^bb0(%entry: i8, %unused: i32):
    %value = arith.extsi %entry : i8 to i32
    %i = linalg.index 0 : index
    %position = arith.index_cast %i : index to i32
    %sum = arith.addi %value, %position : i32
    linalg.yield %sum : i32
  } -> tensor<8xi32>
  %empty3 = tensor.empty() : tensor<3xi32>
  %found = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%keys : tensor<3xi32>) outs(%empty3 : tensor<3xi32>) {
  ^bb0(%key: i32, %unused: i32):
    %i = arith.index_cast %key : i32 to index
    %entry = tensor.extract %wide[%i] : tensor<8xi32>
    linalg.yield %entry : i32
  } -> tensor<3xi32>
  return %found : tensor<3xi32>
}
