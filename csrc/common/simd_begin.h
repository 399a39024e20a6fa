// Opens the part of a *.simd.cpp file that is compiled for one level; see isa.h.
//
// Defines TM_ISA (the level's namespace) and TM_VECTOR_BYTES. Test the level with
// `#if TM_LEVEL == TM_LEVEL_AVX2`: a target pragma does not define __AVX2__.
//
// Pragmas stand in for -mavx2, which would also apply to inline functions of the standard library;
// the linker could then pick that copy for a CPU that cannot run it.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "common/isa.h"

#ifndef TM_LEVEL
#define TM_LEVEL TM_LEVEL_PORTABLE
#endif

#if TM_LEVEL == TM_LEVEL_AVX2
#include <immintrin.h>
#define TM_ISA avx2
#define TM_VECTOR_BYTES 32
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,bmi,bmi2,f16c,popcnt"))), \
                             apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma,bmi,bmi2,f16c,popcnt")
#endif

#elif TM_LEVEL == TM_LEVEL_AVX512
#include <immintrin.h>
#define TM_ISA avx512
#define TM_VECTOR_BYTES 64
#ifdef __clang__
#pragma clang attribute push(                                                                    \
    __attribute__((target("avx2,fma,bmi,bmi2,f16c,popcnt,avx512f,avx512vl,avx512bw,avx512dq"))), \
    apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma,bmi,bmi2,f16c,popcnt,avx512f,avx512vl,avx512bw,avx512dq")
#endif

#elif TM_LEVEL == TM_LEVEL_NEON
#include <arm_neon.h>
#define TM_ISA neon
#define TM_VECTOR_BYTES 16

#else
#define TM_ISA portable
#define TM_VECTOR_BYTES 16
#endif
