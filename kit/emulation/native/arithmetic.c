// The GPUs' own f32 instructions. Where hardware approximates, these round as the host does.
#include <fenv.h>
#include <math.h>

#include "emulator.h"

static float real(const Lane *lane, int index) { return *(float *)lane->arguments[index].data; }

static float flushed(float x) { return fpclassify(x) == FP_SUBNORMAL ? copysignf(0, x) : x; }

#define FLOAT_MODEL(name, expression)           \
  void model_##name(Lane *lane) {               \
    float x = real(lane, 0);                    \
    *(float *)lane->result.data = (expression); \
  }

FLOAT_MODEL(fabs, fabsf(x))
FLOAT_MODEL(rcp, 1 / x)
FLOAT_MODEL(rcp_flushed, flushed(1 / flushed(x)))
FLOAT_MODEL(sqrt, sqrtf(x))
FLOAT_MODEL(rsqrt, 1 / sqrtf(x))
FLOAT_MODEL(exp2, exp2f(x))
FLOAT_MODEL(log2, log2f(x))
FLOAT_MODEL(div, x / real(lane, 1))

// Being volatile keeps the C compiler from moving the arithmetic out of the rounding mode.
static float fma_toward_zero(volatile float x, float y, float z) {
  fesetround(FE_TOWARDZERO);
  x = fmaf(x, y, z);
  fesetround(FE_TONEAREST);
  return x;
}

FLOAT_MODEL(fma_toward_zero, fma_toward_zero(x, real(lane, 1), real(lane, 2)))

// (x, y), and in newer IR a rounding mode, in which 0 is toward zero.
void model_add_toward_zero(Lane *lane) {
  if (lane->argument_count > 2 && integer(lane, 2) != 0) fault("this rounding mode");
  *(float *)lane->result.data = fma_toward_zero(real(lane, 0), 1, real(lane, 1));
}

// LLVM calls this to round to bf16, and GCC's support library has it only from version 13. The
// result travels in the low half of a floating-point register.
float __truncsfbf2(float value) {
  union { float value; uint32_t bits; } cast = {value};
  uint32_t to_even = 0x7fff + (cast.bits >> 16 & 1);
  cast.bits = isnan(value) ? cast.bits >> 16 | 0x40 : (cast.bits + to_even) >> 16;
  return cast.value;
}
