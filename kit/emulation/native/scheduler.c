// Runs a launch: workgroups in turn, each wave up to its next barrier, lanes in lock-step.
//
// Each lane is a fiber, which runs plain arithmetic alone and stops at every operation that
// another lane could notice. The lanes of a wave that stopped earliest in the kernel then perform
// theirs together, so lanes that took different branches meet again as they do on a GPU.
#include <limits.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "emulator.h"

Launch launch;

static Lane lanes[MAX_WORKGROUP_SIZE];
static Lane *running;
static jmp_buf scheduler;

// Fibers switch with _longjmp, because swapcontext makes a system call every time.
static void pause_lane(void) {
  if (!_setjmp(running->resume)) _longjmp(scheduler, 1);
}

static void resume_lane(Lane *lane) {
  running = lane;
  if (!_setjmp(scheduler)) _longjmp(lane->resume, 1);
}

static void lane_main(void) {
  for (;;) {
    pause_lane();
    running->position = 0;
    launch.kernel->entry(launch.arguments);
    running->wave->live &= ~(1ull << running->id);
  }
}

static void create_fiber(Lane *lane) {
  lane->stack = mmap(NULL, LANE_STACK_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (lane->stack == MAP_FAILED) fault("no memory for a lane's stack");
  mprotect(lane->stack, getpagesize(), PROT_NONE);  // an overflow must not reach a neighbour
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = lane->stack, .ss_size = LANE_STACK_BYTES};
  makecontext(&context, lane_main, 0);
  running = lane;
  if (!_setjmp(scheduler)) setcontext(&context);
}

// Called by kernels. operands[0] receives the result; the arguments follow.
void emulator_perform(int position, Model *model, const Operand *operands, int argument_count) {
  running->position = position;
  running->model = model;
  running->result = operands[0];
  running->arguments = operands + 1;
  running->argument_count = argument_count;
  pause_lane();
}

// Called by kernels at the top of a loop. A lane that comes round again waits as if at the
// loop's end, so that it cannot start an iteration while others are still in the last one.
void emulator_loop(int top, int end) {
  if (running->position >= top) {
    running->position = end;
    running->model = NULL;
    pause_lane();
  }
  running->position = top;
}

void model_barrier(Lane *lane) {
  if (lane->wave->active != lane->wave->live) fault("a barrier in only some lanes of a wave");
  lane->wave->at_barrier = true;
}

void model_numbered_barrier(Lane *lane) {
  if (integer(lane, 0) != 0) fault("a named barrier");
  model_barrier(lane);
}

// Every access completes at once, so waits, fences and scheduling hints have nothing to do.
void model_nothing(Lane *lane) {}

#define FOR_EACH_LANE(lane, wave, mask)                                       \
  for (Lane *lane = (wave)->lanes; lane < (wave)->lanes + (wave)->size; lane++) \
    if ((mask) >> lane->id & 1)

static uint64_t earliest_lanes(const Wave *wave) {
  int earliest = INT_MAX;
  uint64_t chosen = 0;
  FOR_EACH_LANE(lane, wave, wave->live) {
    if (lane->position < earliest) earliest = lane->position, chosen = 0;
    if (lane->position == earliest) chosen |= 1ull << lane->id;
  }
  return chosen;
}

static void run_to_barrier(Wave *wave) {
  wave->at_barrier = false;
  while (wave->live && !wave->at_barrier) {
    FOR_EACH_LANE(lane, wave, wave->active) resume_lane(lane);
    wave->active = earliest_lanes(wave);
    FOR_EACH_LANE(lane, wave, wave->active) if (lane->model) lane->model(lane);
  }
}

static void run_workgroup(unsigned threads) {
  static Wave waves[MAX_WORKGROUP_SIZE];
  unsigned wave_size = launch.kernel->wave_size;
  for (unsigned thread = 0; thread < threads; thread++) {
    Lane *lane = &lanes[thread];
    Wave *wave = &waves[thread / wave_size];
    if (thread % wave_size == 0) *wave = (Wave){.lanes = lane};
    if (!lane->stack) create_fiber(lane);
    lane->wave = wave;
    lane->thread = thread;
    lane->id = wave->size++;
    wave->active = wave->live |= 1ull << lane->id;
  }
  reset_workgroup_memory();
  for (bool unfinished = true; unfinished;) {
    unfinished = false;
    for (Wave *wave = waves; wave <= lanes[threads - 1].wave; wave++) {
      run_to_barrier(wave);
      unfinished |= wave->live != 0;
    }
  }
}

void run_launch(Launch request) {
  launch = request;
  uint64_t threads = (uint64_t)launch.block[0] * launch.block[1] * launch.block[2];
  if (threads == 0 || threads > MAX_WORKGROUP_SIZE)
    fault("a workgroup of %llu threads", (unsigned long long)threads);
  uint32_t *at = launch.workgroup;
  for (at[2] = 0; at[2] < launch.grid[2]; at[2]++)
    for (at[1] = 0; at[1] < launch.grid[1]; at[1]++)
      for (at[0] = 0; at[0] < launch.grid[0]; at[0]++) run_workgroup(threads);
  launch.kernel = NULL;
}
