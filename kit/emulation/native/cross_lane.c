// Operations in which a lane reads another lane's registers.
#include "emulator.h"

enum { NO_LANE = -1 };

static void return_argument_of(Lane *lane, int source, int argument) {
  if (!is_active(lane->wave, source)) fault("a read of a register in an inactive lane");
  memcpy(lane->result.data, lane->wave->lanes[source].arguments[argument].data, lane->result.bytes);
}

static void return_argument_or_zero(Lane *lane, int source, int argument) {
  if (is_active(lane->wave, source))
    return_argument_of(lane, source, argument);
  else
    memset(lane->result.data, 0, lane->result.bytes);
}

static uint64_t ballot(const Wave *wave, int argument) {
  uint64_t votes = 0;
  for (unsigned id = 0; id < wave->size; id++)
    if (is_active(wave, id)) votes |= (integer(&wave->lanes[id], argument) & 1) << id;
  return votes;
}

// AMD, with 64 lanes in 4 rows of 16.

// (value, lane)
void model_readlane(Lane *lane) { return_argument_of(lane, integer(lane, 1) % 64, 0); }

// (value)
void model_readfirstlane(Lane *lane) {
  return_argument_of(lane, __builtin_ctzll(lane->wave->active), 0);
}

// (4 * lane, value)
void model_bpermute(Lane *lane) { return_argument_or_zero(lane, integer(lane, 0) / 4 % 64, 1); }

// (predicate)
void model_ballot(Lane *lane) { return_integer(lane, ballot(lane->wave, 0)); }

static int dpp_source(int id, unsigned control) {
  int row = id & ~15, column = id & 15, count = control & 15;
  if (control <= 0xff) return (id & ~3) + (control >> 2 * (id & 3) & 3);  // quad_perm
  switch (count ? control & ~15 : 0) {
    case 0x100: return column + count < 16 ? id + count : NO_LANE;  // row_shl
    case 0x110: return column >= count ? id - count : NO_LANE;      // row_shr
    case 0x120: return row + ((column - count) & 15);               // row_ror
  }
  switch (control) {
    case 0x140: return id ^ 15;                      // row_mirror
    case 0x141: return id ^ 7;                       // row_half_mirror
    case 0x142: return row > 0 ? row - 1 : NO_LANE;  // row_bcast:15
    case 0x143: return id >= 32 ? 31 : NO_LANE;      // row_bcast:31
  }
  fault("DPP control %#x", control);
}

// (old value, value, control, row mask, bank mask, whether a missing source reads as zero)
void model_dpp(Lane *lane) {
  int source = dpp_source(lane->id, integer(lane, 2));
  int row = lane->id / 16, bank = lane->id / 4 % 4;
  bool enabled = (integer(lane, 3) >> row & 1) && (integer(lane, 4) >> bank & 1);
  if (enabled && (is_active(lane->wave, source) || (integer(lane, 5) & 1)))
    return_argument_or_zero(lane, source, 1);
  else
    return_argument_of(lane, lane->id, 0);
}

// NVIDIA, with 32 lanes. The first argument names the lanes that take part.

static uint32_t members(const Lane *lane) {
  uint32_t mask = integer(lane, 0);
  if ((mask & lane->wave->live & ~lane->wave->active) || !(mask >> lane->id & 1))
    fault("a warp operation whose mask differs from the lanes that reach it");
  return mask;
}

// (members, predicate)
void model_vote_ballot(Lane *lane) { return_integer(lane, ballot(lane->wave, 1) & members(lane)); }

typedef enum { INDEX, UP, DOWN, BUTTERFLY } Shuffle;

// (members, value, lane or distance, segment mask << 8 | clamp)
static void shuffle(Lane *lane, Shuffle kind) {
  int id = lane->id, operand = integer(lane, 2) & 31;
  int segment = integer(lane, 3) >> 8 & 31, clamp = integer(lane, 3) & 31;
  int first = id & segment, limit = first | (clamp & ~segment);
  int sources[] = {[INDEX] = first | (operand & ~segment), [UP] = id - operand,
                   [DOWN] = id + operand, [BUTTERFLY] = id ^ operand};
  bool in_range = kind == UP ? sources[kind] >= limit : sources[kind] <= limit;
  int source = in_range ? sources[kind] : id;
  return_argument_of(lane, members(lane) >> source & 1 ? source : NO_LANE, 1);
}

void model_shuffle_idx(Lane *lane) { shuffle(lane, INDEX); }
void model_shuffle_up(Lane *lane) { shuffle(lane, UP); }
void model_shuffle_down(Lane *lane) { shuffle(lane, DOWN); }
void model_shuffle_bfly(Lane *lane) { shuffle(lane, BUTTERFLY); }
