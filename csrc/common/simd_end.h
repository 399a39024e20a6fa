// Closes what simd_begin.h opened.

#if TM_LEVEL == TM_LEVEL_AVX2 || TM_LEVEL == TM_LEVEL_AVX512
#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif
#endif
