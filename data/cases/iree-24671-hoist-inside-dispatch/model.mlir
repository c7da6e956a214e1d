#each = affine_map<(i) -> (i)>
util.func public @main() -> tensor<2xi32> {
  %y = flow.dispatch.region -> (tensor<2xi32>) {
    %c = arith.constant dense<[2, 3]> : tensor<2xi32>
    %e = tensor.empty() : tensor<2xi32>
    %squares = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
        ins(%c : tensor<2xi32>) outs(%e : tensor<2xi32>) {
    ^bb0(%a: i32, %unused: i32):
      %s = arith.muli %a, %a : i32
      linalg.yield %s : i32
    } -> tensor<2xi32>
    flow.return %squares : tensor<2xi32>
  }
  util.return %y : tensor<2xi32>
}
