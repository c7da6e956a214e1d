// Where a lane is: in its wave, its workgroup and the grid.
#include "emulator.h"

static uint32_t thread_id(const Lane *lane, int axis) {
  uint32_t id = lane->thread;
  for (int inner = 0; inner < axis; inner++) id /= launch.block[inner];
  return id % launch.block[axis];
}

#define AXIS(name, axis)                                                                       \
  void model_thread_##name(Lane *lane) { return_integer(lane, thread_id(lane, axis)); }        \
  void model_workgroup_##name(Lane *lane) { return_integer(lane, launch.workgroup[axis]); }    \
  void model_workgroup_size_##name(Lane *lane) { return_integer(lane, launch.block[axis]); }   \
  void model_grid_size_##name(Lane *lane) { return_integer(lane, launch.grid[axis]); }

AXIS(x, 0)
AXIS(y, 1)
AXIS(z, 2)

void model_lane_id(Lane *lane) { return_integer(lane, lane->id); }

// (half of a lane mask, base): AMD's mbcnt adds the mask's bits below this lane to the base.
static void count_lanes_below(Lane *lane, int shift) {
  uint64_t below = (integer(lane, 0) << shift) & ((1ull << lane->id) - 1);
  return_integer(lane, integer(lane, 1) + __builtin_popcountll(below));
}

void model_mbcnt_lo(Lane *lane) { count_lanes_below(lane, 0); }
void model_mbcnt_hi(Lane *lane) { count_lanes_below(lane, 32); }
