// Run-time choice of the instruction set.
//
// A file named *.simd.cpp is compiled once per level:
//
//   // scale.h, inside namespace textmetrics::area
//   TM_DECLARE_PER_ISA(void scale(float* values, size_t count);)
//
//   // scale.simd.cpp: every other include comes first, so that it stays baseline code
//   #include "area/scale.h"
//   #include "common/simd_begin.h"
//   namespace textmetrics::area::TM_ISA { void scale(float* values, size_t count) { ... } }
//   #include "common/simd_end.h"
//
//   // a caller, inside namespace textmetrics::area
//   TM_DISPATCH(scale)(values, count);
#pragma once

#include <string>
#include <vector>

#define TM_LEVEL_PORTABLE 0
#define TM_LEVEL_AVX2 1
#define TM_LEVEL_AVX512 2
#define TM_LEVEL_NEON 3

#define TM_HAS_PORTABLE 1
#if defined(__x86_64__)
#define TM_HAS_AVX2 1
#define TM_HAS_AVX512 1
#define TM_HAS_NEON 0
#define TM_DISPATCH(name)                                             \
  (::textmetrics::isa() == ::textmetrics::Isa::kAvx512 ? avx512::name \
   : ::textmetrics::isa() == ::textmetrics::Isa::kAvx2 ? avx2::name   \
                                                       : portable::name)
#elif defined(__aarch64__)
#define TM_HAS_AVX2 0
#define TM_HAS_AVX512 0
#define TM_HAS_NEON 1
#define TM_DISPATCH(name) \
  (::textmetrics::isa() == ::textmetrics::Isa::kNeon ? neon::name : portable::name)
#else
#define TM_HAS_AVX2 0
#define TM_HAS_AVX512 0
#define TM_HAS_NEON 0
#define TM_DISPATCH(name) (portable::name)
#endif

#define TM_DECLARE_PER_ISA(...) \
  namespace portable {          \
  __VA_ARGS__                   \
  }                             \
  namespace avx2 {              \
  __VA_ARGS__                   \
  }                             \
  namespace avx512 {            \
  __VA_ARGS__                   \
  }                             \
  namespace neon {              \
  __VA_ARGS__                   \
  }

namespace textmetrics {

// kAvx2 includes FMA, BMI1, BMI2, F16C and POPCNT; kAvx512 adds F, VL, BW and DQ.
enum class Isa { kPortable, kAvx2, kAvx512, kNeon };

const char* isa_name(Isa level);

// The levels that this CPU runs, slowest first.
std::vector<Isa> isa_levels();

// The level in use: the one that TEXTMETRICS_ISA names, or else the fastest.
Isa isa();

// Whether the level in use multiplies four bytes into 32 bits on this CPU: by AVX-512 VNNI,
// AVX-VNNI or Arm's dot product.
bool has_dot_product();

// Switches level; for tests, while no kernel is running.
void set_isa(const std::string& name);

}  // namespace textmetrics
