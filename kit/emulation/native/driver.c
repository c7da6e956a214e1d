#include "driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

// Runtimes call from several threads; the emulator has one set of lanes and allocations.
static pthread_mutex_t device = PTHREAD_MUTEX_INITIALIZER;

int driver_succeed(void) { return SUCCESS; }

int driver_answer_zero(int *answer) {
  *answer = 0;
  return SUCCESS;
}

int driver_answer_one(int *answer) {
  *answer = 1;
  return SUCCESS;
}

// Contexts, streams, events, pools and modules hold no state, but must be told apart.
int driver_create_handle(void **handle) {
  static _Atomic uintptr_t count;
  *handle = (void *)++count;
  return SUCCESS;
}

int driver_device_name(char *name, int capacity) {
  snprintf(name, capacity, "emulated GPU");
  return SUCCESS;
}

int driver_device_uuid(char *uuid) {
  memset(uuid, 0, 16);
  return SUCCESS;
}

int driver_register(void *pointer, size_t bytes) {
  pthread_mutex_lock(&device);
  add_allocation(pointer, bytes);
  pthread_mutex_unlock(&device);
  return SUCCESS;
}

int driver_unregister(void *pointer) {
  pthread_mutex_lock(&device);
  remove_allocation(pointer);
  pthread_mutex_unlock(&device);
  return SUCCESS;
}

int driver_allocate(void **pointer, size_t bytes) {
  if (posix_memalign(pointer, 256, bytes)) fault("%zu bytes of device memory", bytes);
  memset(*pointer, UNWRITTEN, bytes);
  return driver_register(*pointer, bytes);
}

int driver_free(void *pointer) {
  if (pointer) driver_unregister(pointer);
  free(pointer);
  return SUCCESS;
}

int driver_device_pointer(void **on_device, void *on_host) {
  *on_device = on_host;
  return SUCCESS;
}

int driver_copy(void *to, const void *from, size_t bytes) {
  memmove(to, from, bytes);
  return SUCCESS;
}

#define FILL(bits)                                                                   \
  int driver_fill_##bits(uint##bits##_t *to, uint##bits##_t value, size_t count) { \
    for (size_t i = 0; i < count; i++) to[i] = value;                                \
    return SUCCESS;                                                                  \
  }

FILL(8)
FILL(16)
FILL(32)

int driver_call_host(void *stream, void (*function)(void *), void *argument) {
  function(argument);
  return SUCCESS;
}

// Kernels with variables that the host can set are refused when they are translated.
int driver_find_global(void) { return NOT_FOUND; }

// The GPU's machine code is ignored: a kernel is found by name among the translated ones.
int driver_find_kernel(const Kernel **kernel, void *module, const char *name) {
  const char *path = getenv("KIT_EMULATED_KERNELS");
  if (!path) fault("KIT_EMULATED_KERNELS is not set");
  void *library = dlopen(path, RTLD_NOW);
  if (!library) fault("kernels that do not load: %s", dlerror());
  char symbol[strlen(name) + sizeof "kernel."];
  snprintf(symbol, sizeof symbol, "kernel.%s", name);
  *kernel = dlsym(library, symbol);
  if (!*kernel) fault("kernel %s, which has no LLVM IR", name);
  return SUCCESS;
}

int driver_launch(const Kernel *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                  unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                  void *stream, void **arguments, void **packed_arguments) {
  if (packed_arguments) fault("a launch with packed arguments");
  pthread_mutex_lock(&device);
  run_launch((Launch){.kernel = kernel,
                      .arguments = arguments,
                      .grid = {grid_x, grid_y, grid_z},
                      .block = {block_x, block_y, block_z},
                      .dynamic_shared_bytes = shared_bytes});
  pthread_mutex_unlock(&device);
  return SUCCESS;
}
