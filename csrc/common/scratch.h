#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <vector>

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
    return static_cast<T*>(blocks_[used_++].data.get());
  }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Free {
    void operator()(void* data) const { ::operator delete(data, kAlignment); }
  };
  struct Block {
    std::unique_ptr<void, Free> data;
    size_t bytes = 0;
  };

  [[gnu::noinline]] void grow(size_t bytes) {
    if (used_ == blocks_.size()) blocks_.emplace_back();
    Block& block = blocks_[used_];
    bytes = std::max(bytes, block.bytes + block.bytes / 2);
    block = {};
    block.data.reset(::operator new(bytes, kAlignment));
    block.bytes = bytes;
  }

  std::vector<Block> blocks_;
  size_t used_ = 0;
};

}  // namespace textmetrics
