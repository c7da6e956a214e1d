// The calls that the HIP and CUDA drivers have in common, on one device whose memory is the
// host's and whose work is finished by the time a call returns.
//
// hip.c and cuda.c export these under each driver's names. Trailing parameters that make no
// difference here (streams, flags) are left undeclared, which the C calling convention allows.
#pragma once

#include "emulator.h"

enum { SUCCESS = 0, NOT_FOUND = 500 };

int driver_succeed(void);
int driver_answer_zero(int *answer);
int driver_answer_one(int *answer);
int driver_create_handle(void **handle);
int driver_device_name(char *name, int capacity);
int driver_device_uuid(char *uuid);
int driver_allocate(void **pointer, size_t bytes);
int driver_free(void *pointer);
int driver_register(void *pointer, size_t bytes);
int driver_unregister(void *pointer);
int driver_device_pointer(void **device, void *host);
int driver_copy(void *to, const void *from, size_t bytes);
int driver_fill_8(uint8_t *to, uint8_t value, size_t count);
int driver_fill_16(uint16_t *to, uint16_t value, size_t count);
int driver_fill_32(uint32_t *to, uint32_t value, size_t count);
int driver_call_host(void *stream, void (*function)(void *), void *argument);
int driver_find_global(void);
int driver_find_kernel(const Kernel **kernel, void *module, const char *name);
int driver_launch(const Kernel *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                  unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                  void *stream, void **arguments, void **packed_arguments);

// An indirect function gives an implementation in another file a second name.
#define EXPORT(name, implementation)                        \
  static void *find_##name(void) { return implementation; } \
  void name(void) __attribute__((ifunc("find_" #name)));

#define REFUSE(name) \
  void name(void) { fault("the driver call " #name); }
