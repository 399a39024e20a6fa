// Kernels with the classic mistakes, to show that the shim catches them.
#include "common/cuda/team.cuh"

namespace {

using namespace textmetrics::cuda;

struct Fault {
  int kind;
  int* out;
};

__global__ void faulty_kernel(const Fault fault) {
  int* const shared = reinterpret_cast<int*>(shared_memory());
  if (fault.kind == 0 && threadIdx.x < 32) __syncthreads();
  if (fault.kind == 1 && lane() < 16) __shfl_sync(kAllLanes, 1, 0);
  if (fault.kind == 2) __shfl_sync(kAllLanes, 1, lane() + 1);
  if (fault.kind == 3 && lane() % 2 == 0) __syncthreads();
  if (fault.kind == 3 && lane() % 2 == 1) __syncthreads();
  if (fault.kind == 4) {
    // No barrier between the write and the read.
    if (threadIdx.x == 0) *shared = 7;
    if (threadIdx.x == 40) *fault.out = *shared;
  }
}

}  // namespace

// Returns the error, or null.
extern "C" [[gnu::visibility("default")]] const char* shim_launch_faulty(int kind, unsigned blocks,
                                                                         int shared, int stream,
                                                                         int* out) {
  Fault fault{kind, out};
  void* arguments[] = {&fault};
  cudaSetDevice(0);
  const cudaError_t error = cudaLaunchKernel(faulty_kernel, blocks, 64, arguments, shared,
                                             reinterpret_cast<cudaStream_t>(intptr_t{stream}));
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}
