// Checked launches.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <stdexcept>
#include <string>

#include "common/cuda/kernels.h"

namespace textmetrics::cuda {

constexpr int kWarp = 32;
// A block of this size has room for any number of registers, so every kernel can be launched.
constexpr int kMaxThreads = 256;
// More shared memory than this has to be asked for.
constexpr int64_t kUsualShared = 48 * 1024;
// Kernels stride over their work, so any grid will do.
constexpr int64_t kMaxBlocks = 1 << 20;

inline void check(cudaError_t error, const char* what) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // Or the next call would report it again.
  throw std::runtime_error(std::string(what) + ": " + cudaGetErrorString(error));
}

// The most shared memory that a block can have.
inline int shared_limit(int device) {
  int bytes = 0;
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
        "reading the device's limits");
  return bytes;
}

// A thread that PyTorch has not used yet has no context. The caller restores its device afterwards.
inline cudaStream_t enter(Stream stream) {
  check(cudaSetDevice(stream.device), "choosing the device");
  return static_cast<cudaStream_t>(stream.handle);
}

inline void clear(void* memory, size_t bytes, Stream stream) {
  check(cudaMemsetAsync(memory, 0, bytes, enter(stream)), "clearing device memory");
}

struct Grid {
  int64_t blocks;
  int threads;
  int64_t shared;
};

template <class Work>
void launch(const char* name, void (*kernel)(Work), Grid grid, Stream stream, Work work) {
  if (grid.blocks == 0) return;
  if (grid.threads % kWarp != 0 || grid.threads > kMaxThreads) {
    throw std::runtime_error(std::string(name) + ": a block must be 1 to 8 whole warps");
  }
  const cudaStream_t queue = enter(stream);
  if (grid.shared > kUsualShared) {
    // Always the limit: a lower figure could undercut another thread's launch.
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               shared_limit(stream.device)),
          name);
  }
  void* arguments[] = {&work};
  const dim3 blocks(static_cast<unsigned>(std::min(grid.blocks, kMaxBlocks)));
  check(cudaLaunchKernel(kernel, blocks, dim3(grid.threads), arguments, grid.shared, queue), name);
}

}  // namespace textmetrics::cuda
