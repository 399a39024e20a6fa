#include "common/isa.h"

#include <atomic>
#include <cstdlib>

#include "common/error.h"

#if TM_HAS_AVX2
#include <cpuid.h>
#elif TM_HAS_NEON && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace textmetrics {
namespace {

constexpr int kUnset = -1;
std::atomic<int> chosen{kUnset};
std::atomic<bool> dot_product{false};

bool detect_dot_product([[maybe_unused]] Isa level) {
#if TM_HAS_AVX2
  if (level == Isa::kAvx512) return __builtin_cpu_supports("avx512vnni");
  constexpr unsigned kAvxVnni = 1 << 4;
  unsigned a, b, c, d;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && a >= 1 &&
         __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & kAvxVnni);
#elif TM_HAS_NEON && defined(__linux__)
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#elif TM_HAS_NEON && defined(__APPLE__)
  return true;
#else
  return false;
#endif
}

}  // namespace

const char* isa_name(Isa level) {
  static constexpr const char* kNames[] = {"portable", "avx2", "avx512", "neon"};
  return kNames[static_cast<int>(level)];
}

std::vector<Isa> isa_levels() {
  std::vector<Isa> levels{Isa::kPortable};
#if TM_HAS_AVX2
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
    levels.push_back(Isa::kAvx2);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq")) {
      levels.push_back(Isa::kAvx512);
    }
  }
#elif TM_HAS_NEON
  levels.push_back(Isa::kNeon);
#endif
  return levels;
}

void set_isa(const std::string& name) {
  std::string available;
  for (Isa level : isa_levels()) {
    if (name == isa_name(level)) {
      dot_product = detect_dot_product(level);
      chosen = static_cast<int>(level);
      return;
    }
    available += (available.empty() ? "" : ", ") + std::string(isa_name(level));
  }
  refuse("TEXTMETRICS_ISA=", name, " is not an instruction set that this CPU runs; unset it or ",
         "choose one of ", available);
}

bool has_dot_product() { return dot_product.load(std::memory_order_relaxed); }

Isa isa() {
  if (chosen.load(std::memory_order_relaxed) == kUnset) {
    const char* forced = std::getenv("TEXTMETRICS_ISA");
    set_isa(forced && *forced ? forced : isa_name(isa_levels().back()));
  }
  return static_cast<Isa>(chosen.load(std::memory_order_relaxed));
}

}  // namespace textmetrics
