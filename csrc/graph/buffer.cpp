#include "graph/buffer.h"

#include <mutex>
#include <new>
#include <vector>

namespace textmetrics::graph {
namespace {

// Each block is preceded by a cache line that holds its size.
constexpr size_t kLine = 64;
constexpr size_t kSmallest = 1 << 15, kMostKept = 1 << 26, kMostBlocks = 32;

size_t& size_of(void* data) { return *reinterpret_cast<size_t*>(static_cast<char*>(data) - kLine); }

void release(void* data) { ::operator delete(&size_of(data), std::align_val_t{kLine}); }

struct Spares {
  Spares() { blocks.reserve(kMostBlocks + 1); }

  // Never waited for, so that a child forked while it was locked merely does without.
  std::mutex mutex;
  std::vector<void*> blocks;  // Oldest first.
  size_t bytes = 0;

  void* remove(size_t index) {
    void* data = blocks[index];
    blocks.erase(blocks.begin() + index);
    bytes -= size_of(data);
    return data;
  }
};

// Never destroyed, since arrays may be freed while the process exits.
Spares& spares = *new Spares;

}  // namespace

void* take_bytes(size_t bytes) {
  if (bytes >= kSmallest) {
    if (std::unique_lock lock(spares.mutex, std::try_to_lock); lock) {
      for (size_t index = spares.blocks.size(); index-- > 0;) {
        const size_t size = size_of(spares.blocks[index]);
        if (bytes <= size && size <= bytes + bytes / 2) return spares.remove(index);
      }
    }
    // Room for the next batch, which is seldom of just this size.
    bytes += bytes / 8;
  }
  void* data = static_cast<char*>(::operator new(kLine + bytes, std::align_val_t{kLine})) + kLine;
  size_of(data) = bytes;
  return data;
}

void give_back(void* data) {
  const size_t size = size_of(data);
  std::unique_lock lock(spares.mutex, std::defer_lock);
  if (size < kSmallest || size > kMostKept || !lock.try_lock()) return release(data);
  spares.blocks.push_back(data);
  spares.bytes += size;
  while (spares.bytes > kMostKept || spares.blocks.size() > kMostBlocks) release(spares.remove(0));
}

}  // namespace textmetrics::graph
