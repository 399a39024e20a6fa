#pragma once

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
    if (count * sizeof(T) > bytes_) {
      storage_.reset(new char[count * sizeof(T) + kLine]);
      bytes_ = count * sizeof(T);
      size_t room = bytes_ + kLine;
      start_ = storage_.get();
      std::align(kLine, bytes_, start_, room);
    }
    return static_cast<T*>(start_);
  }

  template <class T>
  const T* as() const {
    return static_cast<const T*>(start_);
  }

 private:
  static constexpr size_t kLine = 64;
  std::unique_ptr<char[]> storage_;
  void* start_ = nullptr;
  size_t bytes_ = 0;
};

// The scratch space of one caller, reused from layer to layer and from batch to batch.
struct Workspace {
  Buffer projected, context, quantised, per_worker;
};

}  // namespace textmetrics::encoder
