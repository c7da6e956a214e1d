// Gathers the windows of two padded 3x4 images, as a weight gradient does.
// Spelled for 3.4 to 3.8.
!images = tensor<2x3x4x8xf32>
!padded = tensor<2x3x6x8xf32>
!columns = tensor<8x3x24xf32>

func.func @main(%input: !images) -> !columns {
  %border = arith.constant 0.0 : f32
  %padded = tensor.pad %input low[0, 0, 1, 0] high[0, 0, 1, 0] {
  ^bb0(%image: index, %row: index, %col: index, %channel: index):
    tensor.yield %border : f32
  } : !images to !padded
  %empty = tensor.empty() : !columns
  %columns = iree_linalg_ext.im2col strides = [1] dilations = [1] kernel_size = [4]
    m_offset = [0] * [1] k_offset = [0] * [1]
    batch_pos = [3] m_pos = [2] k_pos = [0, 1] input_k_perm = [0, 1, 2]
    ins(%padded : !padded) outs(%empty : !columns) -> !columns
  return %columns : !columns
}
