func.func @main(%x: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  // Two tensors go in, and one comes out.
  %r:2 = scf.while (%i = %c0, %a = %x, %b = %y) : (index, tensor<2xf32>, tensor<2xf32>) -> (index, tensor<2xf32>) {
    %again = arith.cmpi slt, %i, %c2 : index
    %sum = arith.addf %a, %b : tensor<2xf32>
    scf.condition(%again) %i, %sum : index, tensor<2xf32>
  } do {
  ^bb0(%i: index, %sum: tensor<2xf32>):
    %next = arith.addi %i, %c1 : index
    %square = arith.mulf %sum, %sum : tensor<2xf32>
    scf.yield %next, %sum, %square : index, tensor<2xf32>, tensor<2xf32>
  }
  return %r#1 : tensor<2xf32>
}
