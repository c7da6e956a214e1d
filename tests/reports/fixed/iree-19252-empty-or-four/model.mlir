func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %d = tensor.dim %x, %c0 : tensor<?xf32>
  %n = util.assume.int %d[<umin = 0, umax = 0>, <umin = 4, umax = 4>] : index
  %some = arith.cmpi ugt, %n, %c0 : index
  %r = arith.select %some, %x, %y : tensor<?xf32>
  return %r : tensor<?xf32>
}
