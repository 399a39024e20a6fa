// Stands in for CUDA's header, so that the kernels' own source builds for the host. For tests only.
//
// Each thread of a block is a fiber that runs until it reaches a barrier or a warp's collective.
// What a GPU would refuse, or answer with a hang or with undefined results, fails the launch here.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct dim3 {
  unsigned x;
  dim3(unsigned x = 1) : x(x) {}
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace shim {

enum class Stop { kExit, kBarrier, kBarrierOr, kSyncWarp, kShuffle, kBallot, kReduceMin };

// Where the source asks for a stop. All threads that take part must ask in the same place.
struct Place {
  const char* file;
  int line;

  static Place here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

// Waits for the others, and returns what the operation gives this thread.
uint64_t meet(Stop stop, unsigned mask, uint64_t value, int source, Place place);

extern char* block_memory;

int run(const void* kernel, dim3 grid, dim3 block, size_t shared, void* stream,
        const std::function<void()>& thread);
int allow_shared(const void* kernel, int bytes);

}  // namespace shim

#define SHIM_PLACE shim::Place place = shim::Place::here()

// Exactly as large as the launch asked for, and full of rubbish.
inline char* shared_memory() { return shim::block_memory; }

inline void __syncthreads(SHIM_PLACE) { shim::meet(shim::Stop::kBarrier, ~0u, 0, 0, place); }

inline int __syncthreads_or(int own, SHIM_PLACE) {
  return static_cast<int>(shim::meet(shim::Stop::kBarrierOr, ~0u, own != 0, 0, place));
}

inline void __syncwarp(unsigned mask = ~0u, SHIM_PLACE) {
  shim::meet(shim::Stop::kSyncWarp, mask, 0, 0, place);
}

template <class T>
T __shfl_sync(unsigned mask, T value, int source, SHIM_PLACE) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = shim::meet(shim::Stop::kShuffle, mask, bits, source, place);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline unsigned __ballot_sync(unsigned mask, int own, SHIM_PLACE) {
  return static_cast<unsigned>(shim::meet(shim::Stop::kBallot, mask, own != 0, 0, place));
}

inline unsigned __reduce_min_sync(unsigned mask, unsigned own, SHIM_PLACE) {
  return static_cast<unsigned>(shim::meet(shim::Stop::kReduceMin, mask, own, 0, place));
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
inline unsigned __umulhi(unsigned one, unsigned other) { return uint64_t{one} * other >> 32; }

// Fibers do not interrupt each other.
template <class T>
T atomicExch(T* at, T value) {
  const T old = *at;
  *at = value;
  return old;
}

template <class T>
T atomicAdd(T* at, T value) {
  return atomicExch(at, *at + value);
}

using cudaError_t = int;
using cudaStream_t = struct StreamHandle*;
constexpr cudaError_t cudaSuccess = 0;
enum cudaDeviceAttr { cudaDevAttrMaxSharedMemoryPerBlockOptin };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
struct cudaFuncAttributes {};

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream);

template <class Work>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, void (*)(Work)) {
  return cudaSuccess;
}

template <class Work>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Work), cudaFuncAttribute, int bytes) {
  return shim::allow_shared(reinterpret_cast<const void*>(kernel), bytes);
}

template <class Work>
cudaError_t cudaLaunchKernel(void (*kernel)(Work), dim3 grid, dim3 block, void** arguments,
                             size_t shared, cudaStream_t stream) {
  static_assert(std::is_trivially_copyable_v<Work> && sizeof(Work) <= 4096);
  return shim::run(reinterpret_cast<const void*>(kernel), grid, block, shared, stream,
                   [&] { kernel(*static_cast<Work*>(arguments[0])); });
}
