// What the parts of the emulator share. docs/emulation.md describes the machine they model.
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { MAX_WAVE_SIZE = 64, MAX_WORKGROUP_SIZE = 1024 };
enum { MAX_SHARED_BYTES = 256 * 1024, LANE_STACK_BYTES = 512 * 1024 };

// Unwritten memory holds this byte, so that a float read from it is a NaN.
enum { UNWRITTEN = 0xff };

// translate.py and calls.py lay out the next three structures in LLVM IR.
typedef struct {
  char *begin, *end;
  int64_t is_shared;
} Variable;

typedef struct {
  const char *name;
  void (*entry)(void **arguments);
  const Variable *variables;
  int64_t variable_count, wave_size;
} Kernel;

typedef struct {
  char *data;
  int64_t bytes;
} Operand;

typedef struct Lane Lane;

// A model performs one GPU operation for one lane, while the whole wave stands still.
typedef void Model(Lane *lane);

typedef struct {
  Lane *lanes;
  unsigned size;    // smaller than the kernel's wave size in a workgroup's last, partial wave
  uint64_t live;    // lanes that have not returned
  uint64_t active;  // lanes that perform the current operation
  bool at_barrier;
} Wave;

struct Lane {
  Wave *wave;
  unsigned id;      // within the wave
  unsigned thread;  // within the workgroup
  int position;     // how far through the kernel it is; see control_flow.py
  Model *model;     // the operation it waits to perform, with its result and arguments
  Operand result;
  const Operand *arguments;
  int argument_count;
  char *stack;
  jmp_buf resume;
};

typedef struct {
  const Kernel *kernel;
  void **arguments;
  uint32_t grid[3], block[3], workgroup[3];
  size_t dynamic_shared_bytes;
} Launch;

// scheduler.c
extern Launch launch;
void run_launch(Launch request);

// fault.c: ends the process, saying what the emulator cannot vouch for.
_Noreturn void fault(const char *format, ...) __attribute__((format(printf, 1, 2)));

// memory.c
void add_allocation(void *begin, size_t bytes);
void remove_allocation(void *begin);
void reset_workgroup_memory(void);
void read_memory(const Lane *lane, void *to, uint64_t address, size_t bytes);
void write_memory(const Lane *lane, uint64_t address, const void *from, size_t bytes);

// An integer or pointer argument, zero-extended.
static inline uint64_t integer(const Lane *lane, int index) {
  uint64_t value = 0;
  memcpy(&value, lane->arguments[index].data, lane->arguments[index].bytes);
  return value;
}

static inline void return_integer(Lane *lane, uint64_t value) {
  memcpy(lane->result.data, &value, lane->result.bytes);
}

static inline bool is_active(const Wave *wave, int id) {
  return id >= 0 && id < MAX_WAVE_SIZE && (wave->active >> id & 1);
}

static inline void require_whole_wave(const Lane *lane, const char *operation) {
  if (__builtin_popcountll(lane->wave->active) != launch.kernel->wave_size)
    fault("%s in only some lanes of a wave", operation);
}
