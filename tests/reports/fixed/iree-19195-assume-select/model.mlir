func.func @main(%flag: tensor<1xi32>, %count: tensor<1xi32>) -> tensor<1xi32> {
  %z = arith.constant 0 : index
  %one = arith.constant 1 : index
  %two = arith.constant 2 : i32
  %f = tensor.extract %flag[%z] : tensor<1xi32>
  %b = arith.cmpi sgt, %f, %two : i32
  %c = tensor.extract %count[%z] : tensor<1xi32>
  %i = arith.index_cast %c : i32 to index
  %n = util.assume.int %i<umin = 1> : index
  %s = arith.select %b, %n, %one : index
  %v = arith.index_cast %s : index to i32
  %r = tensor.from_elements %v : tensor<1xi32>
  return %r : tensor<1xi32>
}
