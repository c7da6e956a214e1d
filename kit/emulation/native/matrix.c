// Matrix instructions: D = A * B + C, with each matrix spread over the registers of a wave.
#include <math.h>

#include "emulator.h"

typedef float Element(const char *data, int index);

static float f32(const char *data, int index) { return ((const float *)data)[index]; }

static float i8(const char *data, int index) { return (int8_t)data[index]; }

static float bf16(const char *data, int index) {
  uint32_t bits = (uint32_t)((const uint16_t *)data)[index] << 16;
  return f32((const char *)&bits, 0);
}

static float f16(const char *data, int index) {
  int bits = ((const uint16_t *)data)[index], exponent = bits >> 10 & 31, fraction = bits & 1023;
  float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                    : exponent == 0 ? ldexpf(fraction, -24)
                                    : ldexpf(fraction + 1024, exponent - 25);
  return bits >> 15 ? -magnitude : magnitude;
}

static const char *held_by(const Lane *lane, int id, int argument) {
  return lane->wave->lanes[id].arguments[argument].data;
}

// (A, B, C, three broadcast controls): AMD's MFMA on one 16x16 or 32x32 block. Lane l holds part
// of row l % size of A, and parts of column l % size of B, C and D. This is element r of A * B.
static float mfma_product(const Lane *lane, int r, Element *element, int element_bytes) {
  require_whole_wave(lane, "a matrix instruction");
  if (integer(lane, 3) || integer(lane, 4) || integer(lane, 5)) fault("an MFMA with broadcasts");
  int size = lane->result.bytes == 16 ? 16 : 32, groups = 64 / size;
  int row = 4 * (r / 4 * groups + lane->id / size) + r % 4, column = lane->id % size;
  float sum = 0;
  for (int group = 0; group < groups; group++)
    for (int k = 0; k < lane->arguments[0].bytes / element_bytes; k++)
      sum = fmaf(element(held_by(lane, group * size + row, 0), k),
                 element(held_by(lane, group * size + column, 1), k), sum);
  return sum;
}

#define MFMA(element, element_bytes, Sum)                                    \
  void model_mfma_##element(Lane *lane) {                                    \
    Sum *c = (Sum *)lane->arguments[2].data, *d = (Sum *)lane->result.data;  \
    for (int r = 0; r < lane->result.bytes / 4; r++)                         \
      d[r] = c[r] + (Sum)mfma_product(lane, r, element, element_bytes);      \
  }

MFMA(f32, 4, float)
MFMA(f16, 2, float)
MFMA(bf16, 2, float)
MFMA(i8, 1, int32_t)  // 32 products of bytes sum exactly in a float

// (4 pairs of A, 2 pairs of B, 4 elements of C): NVIDIA's mma.m16n8k16. Lanes 4n to 4n + 3 hold
// rows n and n + 8 of A, C and D, and column n of B.
static void mma(Lane *lane, Element *element) {
  require_whole_wave(lane, "a matrix instruction");
  for (int r = 0; r < 4; r++) {
    int row = lane->id / 4, lower_half = r / 2, column = lane->id % 4 * 2 + r % 2;
    float sum = f32(lane->arguments[6 + r].data, 0);
    for (int k = 0; k < 16; k++)
      sum = fmaf(element(held_by(lane, 4 * row + k / 2 % 4, k / 8 * 2 + lower_half), k % 2),
                 element(held_by(lane, 4 * column + k / 2 % 4, 4 + k / 8), k % 2), sum);
    ((float *)lane->result.data)[r] = sum;
  }
}

void model_mma_f16(Lane *lane) { mma(lane, f16); }
void model_mma_bf16(Lane *lane) { mma(lane, bf16); }

// (pointer to a row): NVIDIA's ldmatrix. Lanes 8m to 8m + 7 point at the rows of 8x8 matrix m,
// and each lane receives two 16-bit elements of every matrix.
static void load_matrices(Lane *lane, bool transposed) {
  require_whole_wave(lane, "a matrix load");
  for (int i = 0; i < lane->result.bytes / 2; i++) {
    int major = lane->id / 4, minor = lane->id % 4 * 2 + i % 2;
    const Lane *row = &lane->wave->lanes[i / 2 * 8 + (transposed ? minor : major)];
    uint64_t address = integer(row, 0) + 2 * (transposed ? major : minor);
    read_memory(lane, lane->result.data + 2 * i, address, 2);
  }
}

void model_ldmatrix(Lane *lane) { load_matrices(lane, false); }
void model_ldmatrix_transposed(Lane *lane) { load_matrices(lane, true); }
