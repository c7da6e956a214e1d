// The weight gradient of a 1x3 convolution, with its input padded by one column on each side.
!images = tensor<16x24x16x96xbf16>
!padded = tensor<16x24x18x96xbf16>
!weights = tensor<96x1x3x96xf32>
#window = affine_map<(filter, i, j, channel, image, row, col) -> (image, i + row, j + col, channel)>
#pixel = affine_map<(filter, i, j, channel, image, row, col) -> (image, row, col, filter)>
#weight = affine_map<(filter, i, j, channel, image, row, col) -> (filter, i, j, channel)>

func.func @main(%input: !images, %output_gradient: !images) -> !weights {
  %border = arith.constant 0.0 : bf16
  %padded = tensor.pad %input low[0, 0, 1, 0] high[0, 0, 1, 0] {
  ^bb0(%image: index, %row: index, %col: index, %channel: index):
    tensor.yield %border : bf16
  } : !images to !padded
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !weights
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !weights) -> !weights
  %gradient = linalg.generic {
    indexing_maps = [#window, #pixel, #weight],
    iterator_types = ["parallel", "parallel", "parallel", "parallel",
                      "reduction", "reduction", "reduction"]
  } ins(%padded, %output_gradient : !padded, !images) outs(%zeros : !weights) {
  ^bb0(%x: bf16, %dy: bf16, %sum: f32):
    %wide_x = arith.extf %x : bf16 to f32
    %wide_dy = arith.extf %dy : bf16 to f32
    %term = arith.mulf %wide_x, %wide_dy : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> !weights
  return %gradient : !weights
}
