// Memory that is recycled between calls. malloc returns large blocks to the system, and faulting
// their pages in again takes several times as long as some kernels that fill them.
#pragma once

#include <cstddef>
#include <memory>

namespace textmetrics {

// Uninitialised bytes, aligned to a cache line.
void* take_bytes(size_t bytes);

// Any thread may give them back. The most recent 64 MB are kept.
void give_back(void* data);

struct GiveBack {
  void operator()(void* data) const { give_back(data); }
};

template <class T>
using Buffer = std::unique_ptr<T[], GiveBack>;

template <class T>
Buffer<T> take_buffer(size_t count) {
  return Buffer<T>(static_cast<T*>(take_bytes(count * sizeof(T))));
}

}  // namespace textmetrics
