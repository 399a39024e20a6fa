#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <new>

namespace textmetrics::encoder {

// Uninitialised memory that starts on a cache line and only grows.
class Buffer {
 public:
  // Room for `count` values. Growing loses the content.
  template <class T>
  T* reserve(size_t count) {
    if (count * sizeof(T) > bytes_) grow(count * sizeof(T));
    return static_cast<T*>(start_);
  }

  template <class T>
  const T* as() const {
    return static_cast<const T*>(start_);
  }

 private:
  void grow(size_t bytes) {
    // Huge pages, where the system gives them on request, spare the kernels most TLB misses.
    constexpr size_t kLine = 64, kHugePage = 2 << 20;
    const size_t alignment = bytes < kHugePage ? kLine : kHugePage;
    size_t room = bytes + alignment;
    storage_.reset(new char[room]);
    start_ = storage_.get();
    bytes_ = bytes;
    std::align(alignment, bytes, start_, room);
#ifdef MADV_HUGEPAGE
    if (alignment == kHugePage) madvise(start_, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  }

  std::unique_ptr<char[]> storage_;
  void* start_ = nullptr;
  size_t bytes_ = 0;
};

// The scratch space of one caller, reused from layer to layer and from batch to batch.
struct Workspace {
  Buffer projected, context, quantised, per_worker;
};

}  // namespace textmetrics::encoder
