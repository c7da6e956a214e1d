// Loads, stores and copies. A comment in brackets lists a model's arguments.
#include "emulator.h"

// (pointer)
void model_load(Lane *lane) {
  read_memory(lane, lane->result.data, integer(lane, 0), lane->result.bytes);
}

// (value, pointer)
void model_store(Lane *lane) {
  write_memory(lane, integer(lane, 1), lane->arguments[0].data, lane->arguments[0].bytes);
}

// Masks arrive with a byte for each element. They are found from the end of the arguments,
// because LLVM 22 dropped an alignment that came before them.
typedef uint64_t ElementAddress(Operand pointers, int element, size_t element_bytes);

static uint64_t consecutive(Operand pointer, int element, size_t element_bytes) {
  return *(uint64_t *)pointer.data + element * element_bytes;
}

static uint64_t scattered(Operand pointers, int element, size_t element_bytes) {
  return ((uint64_t *)pointers.data)[element];
}

static size_t element_bytes(Operand vector, Operand mask) {
  if (vector.bytes % mask.bytes) fault("a masked access to elements smaller than a byte");
  return vector.bytes / mask.bytes;
}

// (pointers, ..., mask, values for the masked-off elements)
static void masked_read(Lane *lane, ElementAddress *address) {
  Operand mask = lane->arguments[lane->argument_count - 2];
  Operand values = lane->result;
  size_t bytes = element_bytes(values, mask);
  memcpy(values.data, lane->arguments[lane->argument_count - 1].data, values.bytes);
  for (int i = 0; i < mask.bytes; i++)
    if (mask.data[i])
      read_memory(lane, values.data + i * bytes, address(lane->arguments[0], i, bytes), bytes);
}

// (values, pointers, ..., mask)
static void masked_write(Lane *lane, ElementAddress *address) {
  Operand values = lane->arguments[0], mask = lane->arguments[lane->argument_count - 1];
  size_t bytes = element_bytes(values, mask);
  for (int i = 0; i < mask.bytes; i++)
    if (mask.data[i])
      write_memory(lane, address(lane->arguments[1], i, bytes), values.data + i * bytes, bytes);
}

void model_masked_load(Lane *lane) { masked_read(lane, consecutive); }
void model_gather(Lane *lane) { masked_read(lane, scattered); }
void model_masked_store(Lane *lane) { masked_write(lane, consecutive); }
void model_scatter(Lane *lane) { masked_write(lane, scattered); }

static void copy_and_pad(Lane *lane, uint64_t copied_bytes, uint64_t total_bytes) {
  for (uint64_t i = 0; i < total_bytes; i++) {
    char byte = 0;
    if (i < copied_bytes) read_memory(lane, &byte, integer(lane, 1) + i, 1);
    write_memory(lane, integer(lane, 0) + i, &byte, 1);
  }
}

// (to, from, bytes)
void model_copy(Lane *lane) { copy_and_pad(lane, integer(lane, 2), integer(lane, 2)); }

// (to, byte, bytes)
void model_fill(Lane *lane) {
  for (uint64_t i = 0; i < integer(lane, 2); i++)
    write_memory(lane, integer(lane, 0) + i, lane->arguments[1].data, 1);
}

// (to, from, bytes to read if not all): NVIDIA's cp.async, which pads with zeros.
static void async_copy(Lane *lane, uint64_t bytes) {
  copy_and_pad(lane, lane->argument_count > 2 ? integer(lane, 2) : bytes, bytes);
}

void model_async_copy_4(Lane *lane) { async_copy(lane, 4); }
void model_async_copy_8(Lane *lane) { async_copy(lane, 8); }
void model_async_copy_16(Lane *lane) { async_copy(lane, 16); }

// (to, from, bytes, bytes to read): the same, written as inline assembly.
void model_async_copy_sized(Lane *lane) { copy_and_pad(lane, integer(lane, 3), integer(lane, 2)); }
