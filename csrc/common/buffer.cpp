#include "common/buffer.h"

#include <sys/mman.h>

#include <cstdint>
#include <mutex>
#include <new>
#include <vector>

namespace textmetrics {
namespace {

constexpr size_t kLine = 64, kHugePage = 2 << 20;
constexpr size_t kSmallest = 1 << 15, kMostKept = 1 << 26, kMostBlocks = 32;

// Stands just before each block.
struct Header {
  void* allocation;
  size_t bytes;
};

Header& header_of(void* data) { return static_cast<Header*>(data)[-1]; }
size_t size_of(void* data) { return header_of(data).bytes; }
void release(void* data) { ::operator delete(header_of(data).allocation); }

void* allocate(size_t bytes) {
  // Huge pages, where the system gives them on request, spare the kernels most TLB misses.
  const size_t alignment = bytes < kHugePage ? kLine : kHugePage;
  void* const allocation = ::operator new(sizeof(Header) + alignment + bytes);
  const uintptr_t first = reinterpret_cast<uintptr_t>(allocation) + sizeof(Header);
  void* const data = reinterpret_cast<void*>((first + alignment - 1) / alignment * alignment);
#ifdef MADV_HUGEPAGE
  if (alignment == kHugePage) madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  header_of(data) = {allocation, bytes};
  return data;
}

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
  return allocate(bytes);
}

void give_back(void* data) {
  const size_t size = size_of(data);
  std::unique_lock lock(spares.mutex, std::defer_lock);
  if (size < kSmallest || size > kMostKept || !lock.try_lock()) return release(data);
  spares.blocks.push_back(data);
  spares.bytes += size;
  while (spares.bytes > kMostKept || spares.blocks.size() > kMostBlocks) release(spares.remove(0));
}

}  // namespace textmetrics
