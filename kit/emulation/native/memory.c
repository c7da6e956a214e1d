// The memory a kernel may touch, and the bounds check on every access.
#include <stdlib.h>

#include "emulator.h"

typedef struct Allocation {
  char *begin, *end;
  struct Allocation *next;
} Allocation;

static Allocation *allocations;

// Kernels refer to this by name; each launch says how much of it they may use.
_Alignas(256) char emulator_dynamic_shared[MAX_SHARED_BYTES];

// A pointer into an AMD buffer is 160 bits on the GPU. Here it is the number of a descriptor in
// the top 16 bits, which no host address uses, and an offset in the low 32. The bit in between
// absorbs the borrow from a negative offset.
typedef struct {
  uint64_t base, bytes;
} Descriptor;

enum { DESCRIPTOR_SHIFT = 48, MAX_DESCRIPTORS = 4096, RAW_BUFFER_FLAGS = 0x27000 };
static Descriptor descriptors[MAX_DESCRIPTORS];
static uint64_t descriptor_count;

// The start of AMD's hidden kernel arguments (code object version 5).
static struct {
  uint32_t grid[3];
  uint16_t block[3], remainder[3];
} hidden_arguments;

void add_allocation(void *begin, size_t bytes) {
  Allocation *added = malloc(sizeof *added);
  if (!added) fault("the host is out of memory");
  *added = (Allocation){begin, (char *)begin + bytes, allocations};
  allocations = added;
}

void remove_allocation(void *begin) {
  Allocation **link = &allocations;
  while (*link && (*link)->begin != begin) link = &(*link)->next;
  Allocation *removed = *link;
  if (!removed) fault("the release of memory that was never allocated");
  *link = removed->next;
  free(removed);
}

void reset_workgroup_memory(void) {
  if (launch.dynamic_shared_bytes > sizeof emulator_dynamic_shared)
    fault("%zu bytes of shared memory", launch.dynamic_shared_bytes);
  memset(emulator_dynamic_shared, UNWRITTEN, launch.dynamic_shared_bytes);
  for (int i = 0; i < launch.kernel->variable_count; i++) {
    Variable variable = launch.kernel->variables[i];
    if (variable.is_shared) memset(variable.begin, UNWRITTEN, variable.end - variable.begin);
  }
  descriptor_count = 0;
}

static bool within(uint64_t address, size_t bytes, const void *begin, size_t length) {
  return bytes <= length && address - (uint64_t)begin <= length - bytes;
}

static bool is_mapped(const Lane *lane, uint64_t address, size_t bytes) {
  for (Allocation *each = allocations; each; each = each->next)
    if (within(address, bytes, each->begin, each->end - each->begin)) return true;
  for (int i = 0; i < launch.kernel->variable_count; i++) {
    Variable variable = launch.kernel->variables[i];
    if (within(address, bytes, variable.begin, variable.end - variable.begin)) return true;
  }
  return within(address, bytes, emulator_dynamic_shared, launch.dynamic_shared_bytes) ||
         within(address, bytes, lane->stack, LANE_STACK_BYTES) ||
         within(address, bytes, &hidden_arguments, sizeof hidden_arguments);
}

static const Descriptor *buffer_of(uint64_t address) {
  uint64_t number = address >> DESCRIPTOR_SHIFT;
  return number >= 1 && number <= descriptor_count ? &descriptors[number - 1] : NULL;
}

// The host address of an access, or NULL for one that an AMD buffer's bounds check discards.
static void *locate(const Lane *lane, uint64_t address, size_t bytes, const char *access) {
  const Descriptor *buffer = buffer_of(address);
  if (buffer) {
    uint64_t offset = (uint32_t)address;
    if (offset >= buffer->bytes && offset + bytes <= 1ull << 32) return NULL;
    if (offset + bytes > buffer->bytes) fault("a %s partly out of a buffer's bounds", access);
    address = buffer->base + offset;
  }
  if (!is_mapped(lane, address, bytes)) fault("a %s outside all allocated memory", access);
  return (void *)address;
}

// AMD checks each dword of a wide access on its own, so one that runs off the end of a buffer
// keeps its start. For unaligned or wrapping accesses that depends on the instructions chosen.
static size_t checked_unit(uint64_t address, size_t bytes) {
  bool in_dwords = address % 4 == 0 && bytes % 4 == 0 && (uint32_t)address + bytes <= 1ull << 32;
  return buffer_of(address) && in_dwords ? 4 : bytes;
}

void read_memory(const Lane *lane, void *to, uint64_t address, size_t bytes) {
  for (size_t unit = checked_unit(address, bytes), done = 0; done < bytes; done += unit) {
    const void *from = locate(lane, address + done, unit, "read");
    from ? memcpy((char *)to + done, from, unit) : memset((char *)to + done, 0, unit);
  }
}

void write_memory(const Lane *lane, uint64_t address, const void *from, size_t bytes) {
  for (size_t unit = checked_unit(address, bytes), done = 0; done < bytes; done += unit) {
    void *to = locate(lane, address + done, unit, "write");
    if (to) memcpy(to, (const char *)from + done, unit);
  }
}

// (pointer, a value of the type accessed). Lanes run one at a time, so the kernel can follow this
// with the host's own atomic instruction.
void model_atomic_address(Lane *lane) {
  void *address = locate(lane, integer(lane, 0), lane->arguments[1].bytes, "atomic update");
  if (!address) fault("an atomic update out of a buffer's bounds");
  return_integer(lane, (uint64_t)address);
}

// (base, stride, bytes, flags)
void model_make_buffer(Lane *lane) {
  if (integer(lane, 1) != 0 || integer(lane, 3) != RAW_BUFFER_FLAGS)
    fault("a buffer descriptor with a stride or unusual flags");
  Descriptor wanted = {integer(lane, 0), (uint32_t)integer(lane, 2)};
  uint64_t index = 0;
  while (index < descriptor_count && memcmp(&descriptors[index], &wanted, sizeof wanted)) index++;
  if (index == MAX_DESCRIPTORS) fault("more than %d buffer descriptors", MAX_DESCRIPTORS);
  if (index == descriptor_count) descriptors[descriptor_count++] = wanted;
  return_integer(lane, (index + 1) << DESCRIPTOR_SHIFT | 1ull << (DESCRIPTOR_SHIFT - 1));
}

void model_hidden_arguments(Lane *lane) {
  for (int axis = 0; axis < 3; axis++) {
    hidden_arguments.grid[axis] = launch.grid[axis];
    hidden_arguments.block[axis] = launch.block[axis];
  }
  return_integer(lane, (uint64_t)&hidden_arguments);
}
