// Solves seeded degenerate problems and checks every answer; `make sanitize` runs it under the
// sanitizers. Usage: stress PROBLEMS. The problems are shared out among the instruction sets.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "common/error.h"
#include "common/parallel.h"
#include "transport/batch.h"

namespace {

using namespace textmetrics;
using namespace textmetrics::transport;
using Values = std::vector<double>;

constexpr int kBatch = 250, kCallers = 2, kThreads = 3;

// Each array is its own allocation, so that AddressSanitizer sees a step past its end.
class Trial {
 public:
  explicit Trial(uint64_t seed) : seed_(seed), random_(seed) {
    const bool vectors = seed % 4 == 3;
    if (seed % 5 == 4) settings_.sinkhorn = {std::pow(10.0, -below(5)), 1e-6, 1 + below(150)};
    if (seed % 15 == 4) {
      settings_.sinkhorn->unbalanced = true;
      settings_.sinkhorn->slack[0] = below(4) ? settings_.sinkhorn->reg / (1 + below(50)) : 0;
      settings_.sinkhorn->slack[1] = settings_.sinkhorn->reg * std::pow(10.0, -below(5));
    }
    // Each side has a weight of 1.
    for (double& mass : masses_) mass = below(3) ? uniform() : below(2);
    if (seed % 5 == 2) settings_.masses = masses_;
    settings_.threads = kThreads;
    batch_.count = kBatch;
    batch_.distance = static_cast<Distance>(below(3));
    batch_.a.emplace(), batch_.b.emplace();
    vectors ? (batch_.x.emplace(), batch_.y.emplace()) : batch_.costs.emplace();
    for (int k = 0; k < kBatch; ++k) {
      const int largest = below(500) == 0 ? 150 : below(10) == 0 ? 40 : 10;
      const int m = 1 + below(largest), n = 1 + below(largest), width = 1 + below(70);
      batch_.a->push_back(weights(m));
      batch_.b->push_back(weights(n));
      if (vectors) {
        batch_.x->push_back(points(m, width));
        batch_.y->push_back(points(n, width));
      } else {
        batch_.costs->push_back(costs(m, n));
      }
      rows_ += m, columns_ += n, cells_ += m * n;
    }
  }

  void run() {
    Values cost(kBatch), objective(kBatch), u(rows_), v(columns_), plans(cells_), costs(cells_);
    std::vector<int64_t> iterations(kBatch);
    bool converged[kBatch], empty[kBatch];
    const Results results{cost.data(), objective.data(), iterations.data(), converged,
                          empty,       u.data(),         v.data(),          plans.data()};
    batch_.check();
    solve(batch_, settings_, results);
    if (!batch_.costs) write_costs(batch_, kThreads, costs.data());
    for (size_t k = 0, row = 0, column = 0, cell = 0; k < kBatch; ++k) {
      const double* matrix = batch_.costs ? data((*batch_.costs)[k]) : &costs[cell];
      require(std::isfinite(cost[k] + objective[k]), k, "a finite value");
      if (converged[k]) check(k, matrix, &plans[cell], &u[row], &v[column], cost[k], objective[k]);
      row += batch_.rows(k), column += batch_.columns(k);
      cell += batch_.rows(k) * batch_.columns(k);
    }
    if (seed_ % 4 == 0) check_gradients(plans, converged);
    if (seed_ % 16 == 0) check_refusal(results);
  }

 private:
  static const double* data(const Matrix& matrix) {
    return static_cast<const double*>(matrix.data);
  }

  int below(int limit) { return static_cast<int>(random_() % limit); }
  double uniform() { return static_cast<double>(random_() >> 11) * 0x1p-53; }

  Matrix keep(Values values, int rows, int columns) {
    return {doubles_.emplace_back(std::move(values)).data(), rows, columns, false};
  }

  Matrix weights(int count) {
    Values values(count);
    const int kind = below(5);
    for (double& value : values) {
      value = kind == 0   ? 1
              : kind == 1 ? below(3)
              : kind == 2 ? 0.1 * (1 + below(3))
              : kind == 3 ? std::pow(10.0, -9 * uniform())
                          : std::pow(10.0, -below(25));
    }
    values[below(count)] = 1;
    return keep(std::move(values), count, 1);
  }

  double cost(int kind, int i, int j) {
    switch (kind) {
      case 0:
        return 0.3;
      case 1:
        return below(2);
      case 2:
        return below(5) - 2;
      case 3:
        return 1 + 0x1p-52 * below(4);
      case 4:
        return 1 + below(3) + 1e-9 * uniform();
      case 5:
        return 0.1 * i + 0.7 * j;
      case 6:
        return std::abs(i - j) / 3.0;
      case 7:
        return i * j;
      case 8:
        return below(3) == 0 ? 1e30 : below(3);
      case 9:
        return std::pow(10.0, below(80) - 40);
      default:
        return 1e-290 * below(3);
    }
  }

  Matrix costs(int m, int n) {
    Values values(m * n);
    const int kind = below(11);
    for (int cell = 0; cell < m * n; ++cell) values[cell] = cost(kind, cell / n, cell % n);
    return keep(std::move(values), m, n);
  }

  // Few distinct vectors, the zero vector among them.
  Matrix points(int count, int width) {
    Values values(count * width);
    for (int i = 0; i < count; ++i) {
      const int word = below(6);
      for (int k = 0; k < width; ++k) values[i * width + k] = word * (k + word) % 7 / 3.0;
    }
    if (below(4) == 0) return keep(std::move(values), count, width);
    return {floats_.emplace_back(values.begin(), values.end()).data(), count, width, true};
  }

  void require(bool holds, size_t k, const char* what) const {
    if (holds) return;
    std::fprintf(stderr, "%s, seed %llu, problem %zu: expected %s\n", isa_name(isa()),
                 static_cast<unsigned long long>(seed_), k, what);
    std::abort();
  }

  // What one side's weights miss after `sums`, and their product with the potentials.
  std::pair<double, double> side(int which, size_t k, const Values& sums,
                                 const double* potentials) const {
    const double* const weights = data((which ? *batch_.b : *batch_.a)[k]);
    double total = 0, miss = 0, value = 0;
    for (size_t i = 0; i < sums.size(); ++i) total += weights[i];
    for (size_t i = 0; i < sums.size(); ++i) {
      if (weights[i] / total < kMassUnit) continue;
      const double share = settings_.as_given() ? weights[i] : weights[i] / total;
      const double give =
          settings_.sinkhorn ? settings_.sinkhorn->slack[which] / settings_.sinkhorn->reg : 0;
      const double over = sums[i] - share * std::exp(-give * potentials[i]);
      miss = std::max(miss, settings_.masses ? over : std::abs(over));
      value += share * potentials[i];
    }
    return {miss, value};
  }

  void check(size_t k, const double* costs, const double* plan, const double* u, const double* v,
             double cost, double price) const {
    const int64_t m = batch_.rows(k), n = batch_.columns(k);
    Values row_sums(m), column_sums(n);
    double primal = 0, scale = 0, violation = 0, finest = 1;
    for (int64_t cell = 0; cell < m * n; ++cell) {
      require(plan[cell] >= 0, k, "a plan without negative mass");
      row_sums[cell / n] += plan[cell], column_sums[cell % n] += plan[cell];
      primal += plan[cell] * costs[cell];
      if (plan[cell] > 0) scale = std::max(scale, std::abs(costs[cell]));
      if (costs[cell] != 0) finest = std::min(finest, std::abs(costs[cell]));
    }
    for (int64_t cell = 0; cell < m * n; ++cell) {
      const int64_t i = cell / n, j = cell % n;
      if (row_sums[i] * column_sums[j] > 0)
        violation = std::max(violation, u[i] + v[j] + price - costs[cell]);
    }
    const auto [row_miss, row_value] = side(0, k, row_sums, u);
    const auto [column_miss, column_value] = side(1, k, column_sums, v);
    const double moved = std::accumulate(row_sums.begin(), row_sums.end(), 0.0);
    const double tolerance =
        (settings_.as_given() ? 1e-9 * (m + n + moved) : 1e-9) * (scale > 0 ? scale : finest);
    require(std::max(row_miss, column_miss) <= (settings_.sinkhorn ? 1.001e-6 : 1e-13), k,
            "a plan that meets the weights");
    require(std::abs(primal - cost) <= tolerance, k, "the cost of the plan");
    if (settings_.sinkhorn) return;
    if (settings_.masses) {
      require(std::abs(moved - masses_[k]) <= 1e-12, k, "the mass that was asked for");
      if (moved == 0) return;
    }
    require(violation <= tolerance, k, "feasible potentials");
    require(std::abs(row_value + column_value + price * moved - cost) <= tolerance, k,
            "no duality gap");
  }

  void check_gradients(const Values& pull, const bool* converged) {
    if (!batch_.costs) return;
    Values ones(kBatch, 1), a(rows_), b(columns_), masses(kBatch), cells(cells_);
    differentiate(batch_, settings_,
                  {ones.data(), ones.data(), settings_.sinkhorn ? pull.data() : nullptr},
                  {a.data(), b.data(), masses.data(), cells.data(), nullptr, nullptr, false});
    for (size_t k = 0, row = 0, column = 0, cell = 0; k < kBatch; ++k) {
      const size_t m = batch_.rows(k), n = batch_.columns(k);
      const double sum = std::accumulate(&a[row], &a[row] + m, masses[k]) +
                         std::accumulate(&b[column], &b[column] + n, 0.0) +
                         std::accumulate(&cells[cell], &cells[cell] + m * n, 0.0);
      require(std::isfinite(sum) || !converged[k], k, "finite gradients");
      row += m, column += n, cell += m * n;
    }
  }

  // An error unwinds one worker while the others run.
  void check_refusal(Results results) {
    const size_t k = below(kBatch);
    const_cast<double*>(data((*batch_.a)[k]))[0] = NAN;
    results.plans = nullptr;
    bool refused = false;
    try {
      solve(batch_, settings_, results);
    } catch (const InputError&) {
      refused = true;
    }
    require(refused, k, "a refusal");
  }

  const uint64_t seed_;
  std::mt19937_64 random_;
  std::vector<Values> doubles_;
  std::vector<std::vector<float>> floats_;
  Batch batch_;
  Settings settings_;
  double masses_[kBatch];
  size_t rows_ = 0, columns_ = 0, cells_ = 0;
};

// Every body runs until it is interrupted, so this returns only if all of them are.
void check_interruption() {
  set_interrupt_hook([] { throw std::runtime_error("interrupted"); });
  try {
    parallel_for(8, kThreads, [](size_t, int) {
      for (;;) check_interrupt();
    });
  } catch (const std::runtime_error&) {
    set_interrupt_hook(nullptr);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const long long wanted = argc == 2 ? std::atoll(argv[1]) : 0;
  if (wanted <= 0) return std::fprintf(stderr, "usage: stress PROBLEMS\n"), 2;
  const std::vector<Isa> levels = isa_levels();
  const uint64_t trials = (wanted - 1) / (kBatch * levels.size()) + 1;
  uint64_t first = 0;
  for (Isa level : levels) {
    set_isa(isa_name(level));
    std::atomic<uint64_t> next{first};
    std::vector<std::thread> callers;
    for (int caller = 0; caller < kCallers; ++caller) {
      callers.emplace_back([&] {
        for (uint64_t seed; (seed = next++) < first + trials;) Trial(seed).run();
      });
    }
    for (std::thread& caller : callers) caller.join();
    std::printf("%s: %llu problems checked\n", isa_name(level),
                static_cast<unsigned long long>(trials * kBatch));
    first += trials;
  }
  check_interruption();
}
