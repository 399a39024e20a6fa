#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "common/buffer.h"

namespace textmetrics {

// One thread's working memory: a stack of aligned blocks that are kept when given back, so that a
// run of problems allocates only when it meets a larger one.
class alignas(64) Scratch {
 public:
  // Gives back, on leaving its scope, all that was taken since its creation.
  class Frame {
   public:
    explicit Frame(Scratch& scratch) : scratch_(scratch), used_(scratch.used_) {}
    Frame(const Frame&) = delete;
    ~Frame() { scratch_.used_ = used_; }

   private:
    Scratch& scratch_;
    size_t used_;
  };

  // Uninitialised room for `count` values.
  template <class T>
  T* take(size_t count) {
    const size_t bytes = count * sizeof(T);
    if (used_ == blocks_.size() || blocks_[used_].bytes < bytes) grow(bytes);
    return reinterpret_cast<T*>(blocks_[used_++].data.get());
  }

 private:
  struct Block {
    Buffer<char> data;
    size_t bytes = 0;
  };

  [[gnu::noinline]] void grow(size_t bytes) {
    if (used_ == blocks_.size()) blocks_.emplace_back();
    Block& block = blocks_[used_];
    bytes = std::max(bytes, block.bytes + block.bytes / 2);
    block = {};
    block.data = take_buffer<char>(bytes);
    block.bytes = bytes;
  }

  std::vector<Block> blocks_;
  size_t used_ = 0;
};

}  // namespace textmetrics
