// Runs the blocks of a launch one after another. Within a block, one warp gets as far ahead of the
// others as the barriers allow, and one lane as far ahead as its warp's collectives allow, so that
// a missing barrier shows in one of the orders.
#include <cuda_runtime.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "fiber.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_UNPOISON_MEMORY_REGION(memory, bytes)
#endif

// For the scheduler, which touches none of a kernel's memory and runs far more often than it.
#define SHIM_UNCHECKED __attribute__((no_sanitize("address", "undefined")))

dim3 threadIdx, blockIdx, blockDim, gridDim;
extern "C" {
[[gnu::visibility("default")]] int shim_last_shared;
}

namespace shim {

char* block_memory;

namespace {

constexpr int kLanes = 32, kMaxThreads = 1024, kDevices = 2, kUsualShared = 48 * 1024;
// Not a multiple of the page size, or all stacks would compete for the same cache lines.
constexpr size_t kStackBytes = 64 * 1024 + 192;
enum Order { kForward, kBackward, kShuffled };

struct Thread {
  Fiber fiber;
  Stop stop;
  Place place;
  unsigned mask;
  int source;
  uint64_t value, result;
};

std::mutex one_launch;
Order order = kShuffled;
int shared_limit = 227 * 1024;
std::minstd_rand randomness;
std::map<std::pair<int, const void*>, int> allowed_shared;
thread_local int device = -1;
thread_local std::string message;

Thread threads[kMaxThreads];
alignas(64) char stacks[kMaxThreads][kStackBytes];
Fiber scheduler;
const std::function<void()>* body;

// Visits `count` things in the chosen order.
class Sequence {
 public:
  explicit Sequence(uint64_t count = 1) : count_(count) {
    if (order == kBackward) first_ = step_ = count - 1;
    if (order != kShuffled) return;
    first_ = randomness() % count;
    do step_ = randomness() % count;
    while (std::gcd(step_, count) != 1);
  }

  SHIM_UNCHECKED unsigned operator[](uint64_t turn) const {
    const uint64_t place = first_ + turn * step_;
    return static_cast<unsigned>(count_ == kLanes ? place % kLanes : place % count_);
  }

 private:
  uint64_t count_, first_ = 0, step_ = 1;
};

// The warp that is running.
Sequence lanes;
unsigned first_thread;
int turn;

int fail(const std::string& what) {
  message = what;
  return 1;
}

std::string describe(const Thread& thread) {
  const std::string who = "thread " + std::to_string(&thread - threads);
  if (thread.stop == Stop::kExit) return who + " has left";
  return who + " waits at " + thread.place.file + ":" + std::to_string(thread.place.line);
}

SHIM_UNCHECKED bool together(const Thread& one, const Thread& other) {
  return one.stop == other.stop && one.place.line == other.place.line;
}

int diverged(const Thread& one, const Thread& other) {
  return fail("divergence: " + describe(one) + ", but " + describe(other));
}

SHIM_UNCHECKED void pass_on(Fiber& from) {
  if (++turn == kLanes) return from.switch_to(scheduler);
  threadIdx.x = first_thread + lanes[turn];
  from.switch_to(threads[threadIdx.x].fiber);
}

// A thread that has left starts again, as one of the next block.
void entry() {
  for (;;) {
    (*body)();
    meet(Stop::kExit, ~0u, 0, 0, {"", 0});
  }
}

// Runs a warp up to a barrier of the block, or to its end.
SHIM_UNCHECKED int run_warp(unsigned warp) {
  Thread* const own = threads + warp * kLanes;
  for (;;) {
    lanes = Sequence(kLanes);
    first_thread = warp * kLanes;
    turn = -1;
    pass_on(scheduler);
    uint64_t ballot = 0, least = ~uint64_t{0};
    for (int lane = 0; lane < kLanes; ++lane) {
      if (!together(own[0], own[lane])) return diverged(own[0], own[lane]);
      if (own[lane].mask != ~0u)
        return fail("only full masks are emulated: " + describe(own[lane]));
      if (own[lane].source / kLanes != 0 || own[lane].source < 0) {
        return fail("no such lane: " + describe(own[lane]));
      }
      ballot |= (own[lane].value & 1) << lane;
      if (own[lane].value < least) least = own[lane].value;
    }
    const Stop stop = own[0].stop;
    if (stop == Stop::kExit || stop == Stop::kBarrier || stop == Stop::kBarrierOr) return 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      own[lane].result = stop == Stop::kShuffle  ? own[own[lane].source].value
                         : stop == Stop::kBallot ? ballot
                                                 : least;
    }
  }
}

int run_block() {
  const unsigned warps = blockDim.x / kLanes;
  do {
    const Sequence sequence(warps);
    for (unsigned k = 0; k < warps; ++k) {
      if (run_warp(sequence[k])) return 1;
    }
    for (unsigned warp = 1; warp < warps; ++warp) {
      const Thread& other = threads[warp * kLanes];
      if (!together(threads[0], other)) return diverged(threads[0], other);
    }
    if (threads[0].stop != Stop::kBarrierOr) continue;
    uint64_t any = 0;
    for (unsigned k = 0; k < blockDim.x; ++k) any |= threads[k].value;
    for (unsigned k = 0; k < blockDim.x; ++k) threads[k].result = any;
  } while (threads[0].stop != Stop::kExit);
  return 0;
}

// The tests give device d the one stream 0x1000 + d, so that the default stream is a mistake too.
int require_stream(void* stream) {
  if (device >= 0 && reinterpret_cast<uintptr_t>(stream) == 0x1000u + device) return 0;
  return fail("the stream is not that of the current device");
}

}  // namespace

SHIM_UNCHECKED uint64_t meet(Stop stop, unsigned mask, uint64_t value, int source, Place place) {
  Thread& thread = threads[threadIdx.x];
  thread.stop = stop, thread.mask = mask, thread.value = value, thread.source = source;
  thread.place = place;
  pass_on(thread.fiber);
  return thread.result;
}

int allow_shared(const void* kernel, int bytes) {
  const std::lock_guard lock(one_launch);
  if (bytes > shared_limit) return fail("the device has less shared memory than that");
  allowed_shared[{device, kernel}] = bytes;
  return 0;
}

int run(const void* kernel, dim3 grid, dim3 block, size_t shared, void* stream,
        const std::function<void()>& thread) {
  const std::lock_guard lock(one_launch);
  if (require_stream(stream)) return 1;
  if (grid.x == 0 || grid.x > 0x7fffffff) return fail("the grid is empty or too large");
  if (block.x == 0 || block.x > kMaxThreads || block.x % kLanes) {
    return fail("a block must be 1 to 32 whole warps");
  }
  const int allowed = std::clamp(allowed_shared[{device, kernel}], kUsualShared, shared_limit);
  if (shared > static_cast<size_t>(allowed)) return fail("more shared memory than was asked for");

  shim_last_shared = static_cast<int>(shared);
  gridDim = grid, blockDim = block, body = &thread;
  ASAN_UNPOISON_MEMORY_REGION(stacks, block.x * kStackBytes);
  for (unsigned k = 0; k < block.x; ++k) threads[k].fiber.start(entry, stacks[k], kStackBytes);
  const std::unique_ptr<char[]> memory(block_memory = new char[shared]);
  const Sequence blocks(grid.x);
  for (unsigned k = 0; k < grid.x; ++k) {
    blockIdx.x = blocks[k];
    std::memset(block_memory, 0xff, shared);
    if (run_block()) return 1;
  }
  return 0;
}

}  // namespace shim

const char* cudaGetErrorString(cudaError_t) { return shim::message.c_str(); }

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= shim::kDevices) return shim::fail("invalid device ordinal");
  shim::device = device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) {
  *value = shim::shared_limit;
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  std::memset(memory, value, bytes);
  return shim::require_stream(stream);
}

// The tests' controls.
extern "C" [[gnu::visibility("default")]] void shim_configure(int order, int shared_limit) {
  const std::lock_guard lock(shim::one_launch);
  shim::order = static_cast<shim::Order>(order);
  shim::shared_limit = shared_limit;
  shim::randomness.seed(1);
  shim::allowed_shared.clear();
}
