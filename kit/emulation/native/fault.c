// The emulator's only way to fail. It never hands an error code to the runtime, which would
// report it as its own.
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "emulator.h"

void fault(const char *format, ...) {
  va_list values;
  va_start(values, format);
  fputs("\nGPU emulator: ", stderr);  // device.py looks for this prefix
  vfprintf(stderr, format, values);
  if (launch.kernel) fprintf(stderr, ", in kernel %s", launch.kernel->name);
  fputc('\n', stderr);
  _exit(1);
}

void model_unreachable(Lane *lane) { fault("a trap or unreachable code was reached"); }
