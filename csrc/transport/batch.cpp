#include "transport/batch.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "common/error.h"
#include "common/parallel.h"
#include "transport/support.h"

namespace textmetrics::transport {
namespace {

// Names a problem in a message.
struct Place {
  const Batch& batch;
  size_t k;

  friend std::ostream& operator<<(std::ostream& out, const Place& place) {
    out << "problem " << place.k;
    if (place.batch.pairs) {
      out << " (x[" << place.batch.left(place.k) << "], y[" << place.batch.right(place.k) << "])";
    }
    return out << ": ";
  }
};

// A run of problems, and where its arrays start among the results.
struct Task {
  size_t begin, end;
  int64_t row, column, cell;
  int64_t work;
};

// Small problems go in runs. The few that could hold up the end of the call go first.
std::vector<Task> schedule(const Batch& batch, int threads) {
  constexpr int64_t kOverhead = 64;
  int64_t total = 0;
  for (size_t k = 0; k < batch.count; ++k) total += batch.rows(k) * batch.columns(k) + kOverhead;
  // Long runs keep the threads off each other's cache lines in the results.
  const int64_t run_work = std::min<int64_t>(total / threads / 128, 65536);
  std::vector<Task> tasks;
  int64_t row = 0, column = 0, cell = 0;
  for (size_t k = 0; k < batch.count; ++k) {
    if (tasks.empty() || tasks.back().work >= run_work)
      tasks.push_back({k, k, row, column, cell, 0});
    const int64_t m = batch.rows(k), n = batch.columns(k);
    tasks.back().end = k + 1;
    tasks.back().work += m * n + kOverhead;
    row += m, column += n, cell += m * n;
  }
  if (threads > 1) {
    const int64_t large = std::max<int64_t>(32768, total / threads / 48);
    const auto rest = std::stable_partition(tasks.begin(), tasks.end(),
                                            [&](const Task& task) { return task.work > large; });
    std::stable_sort(tasks.begin(), rest,
                     [](const Task& one, const Task& other) { return one.work > other.work; });
  }
  return tasks;
}

// Calls visit(k, at, scratch) for each problem; `at` says where its arrays start.
template <class Visit>
void for_each_problem(const Batch& batch, int threads, Visit visit) {
  const std::vector<Task> tasks = schedule(batch, threads);
  std::vector<Scratch> scratches(std::min<size_t>(threads, tasks.size()));
  parallel_for(tasks.size(), threads, [&](size_t index, int worker) {
    Task at = tasks[index];
    for (size_t k = at.begin; k < at.end; ++k) {
      const Scratch::Frame frame(scratches[worker]);
      visit(k, at, scratches[worker]);
      at.row += batch.rows(k), at.column += batch.columns(k);
      at.cell += batch.rows(k) * batch.columns(k);
    }
  });
}

Matrix widened(const Matrix& matrix, Scratch& scratch) {
  if (!matrix.single) return matrix;
  const size_t size = matrix.rows * matrix.columns;
  double* const copy = scratch.take<double>(size);
  std::copy_n(static_cast<const float*>(matrix.data), size, copy);
  return {copy, matrix.rows, matrix.columns, false};
}

const double* doubles(const Matrix& matrix, Scratch& scratch) {
  return static_cast<const double*>(widened(matrix, scratch).data);
}

// A large problem is bound by arithmetic, and would push the present one out of the cache.
Lookahead::Span span_if_small(const Matrix& matrix) {
  const char* const begin = static_cast<const char*>(matrix.data);
  const int64_t bytes = matrix.rows * matrix.columns * (matrix.single ? 4 : 8);
  return {begin, begin + (matrix.rows < 64 && bytes < 128 * 1024 ? bytes : 0)};
}

void compute_costs(const Batch& batch, size_t k, double* costs, Scratch& scratch) {
  Matrix x = (*batch.x)[batch.left(k)], y = (*batch.y)[batch.right(k)];
  if (x.single != y.single) x = widened(x, scratch), y = widened(y, scratch);
  Lookahead ahead;
  if (k + 1 < batch.count) {
    ahead = {{span_if_small((*batch.x)[batch.left(k + 1)]),
              span_if_small((*batch.y)[batch.right(k + 1)])}};
  }
  TM_DISPATCH(fill_costs)(x, y, batch.distance, costs, ahead, scratch);
}

void require_finite(Place place, const char* name, const Matrix& matrix, Scratch& scratch) {
  const double* const values = doubles(matrix, scratch);
  for (int64_t at = 0; at < matrix.rows * matrix.columns; ++at) {
    if (std::isfinite(values[at])) continue;
    refuse(place, name, " has ", std::isnan(values[at]) ? "NaN" : "an infinite value", " at [",
           at / matrix.columns, ", ", at % matrix.columns, "]; give finite numbers");
  }
}

[[noreturn]] void refuse_costs(Place place, Scratch& scratch) {
  const auto& [batch, k] = place;
  if (batch.costs) {
    require_finite(place, "costs", (*batch.costs)[k], scratch);
  } else {
    require_finite(place, "x", (*batch.x)[batch.left(k)], scratch);
    require_finite(place, "y", (*batch.y)[batch.right(k)], scratch);
  }
  refuse(place, "a cost is beyond ±", kMaxCost, "; scale the input down");
}

// Scales one side's weights to sum to 1, and zeroes those under kMassUnit.
const double* shares(Place place, const char* name, const Batch::Items& weights, size_t item,
                     int count, Scratch& scratch) {
  double* const out = scratch.take<double>(count);
  if (!weights) return std::fill_n(out, count, 1.0 / count), out;
  const double* const given = doubles((*weights)[item], scratch);
  double largest = 0;
  for (int i = 0; i < count; ++i) {
    if (!(given[i] >= 0 && given[i] <= std::numeric_limits<double>::max())) {
      refuse(place, "weight ", i, " of ", name, " is ",
             std::isnan(given[i]) ? "NaN"
             : given[i] < 0       ? "negative"
                                  : "infinite",
             "; give finite weights of 0 or more");
    }
    largest = std::max(largest, given[i]);
  }
  if (largest == 0) refuse(place, name, " has no mass; give at least one weight above 0");
  // A power of two keeps the sum in range and rounds nothing. The sum is compensated, so that the
  // same weights in another order get the same shares.
  const double scale = largest > 1e200 ? 0x1p-600 : largest < 1e-200 ? 0x1p600 : 1;
  double sum = 0, lost = 0;
  for (int i = 0; i < count; ++i) {
    const double weight = out[i] = given[i] * scale, next = sum + weight, added = next - sum;
    lost += (sum - (next - added)) + (weight - added);
    sum = next;
  }
  sum += lost;
  for (int i = 0; i < count; ++i) {
    const double share = out[i] / sum;
    out[i] = share < kMassUnit ? 0 : share;
  }
  return out;
}

Problem read_problem(Place place, Scratch& scratch) {
  const auto& [batch, k] = place;
  const int m = static_cast<int>(batch.rows(k)), n = static_cast<int>(batch.columns(k));
  const size_t cells = static_cast<size_t>(m) * n;
  Problem problem{m, n, nullptr, nullptr, nullptr, {}};
  problem.a = shares(place, "a", batch.a, batch.left(k), m, scratch);
  problem.b = shares(place, "b", batch.b, batch.right(k), n, scratch);
  if (batch.costs) {
    problem.costs = doubles((*batch.costs)[k], scratch);
  } else {
    double* const costs = scratch.take<double>(cells);
    compute_costs(batch, k, costs, scratch);
    problem.costs = costs;
  }
  problem.range = TM_DISPATCH(range_of)(problem.costs, cells);
  if (!problem.range.finite || problem.range.low < -kMaxCost) refuse_costs(place, scratch);
  return problem;
}

// Potentials are free up to a constant; this gives each side half of the value.
void centre(const Problem& problem, Solution& solution) {
  double shift = 0;
  for (int i = 0; i < problem.m; ++i) shift += problem.a[i] * solution.u[i] / 2;
  for (int j = 0; j < problem.n; ++j) shift -= problem.b[j] * solution.v[j] / 2;
  for (int i = 0; i < problem.m; ++i) solution.u[i] -= shift;
  for (int j = 0; j < problem.n; ++j) solution.v[j] += shift;
}

void solve_one(Place place, const Task& at, const Settings& settings, const Results& results,
               Scratch& scratch) {
  const size_t k = place.k;
  const Problem whole = read_problem(place, scratch);
  const Support support(whole, scratch);
  const Problem& problem = support.problem;
  Solution solution{results.u ? results.u + at.row : scratch.take<double>(whole.m),
                    results.v ? results.v + at.column : scratch.take<double>(whole.n),
                    results.plans ? results.plans + at.cell : nullptr};
  if (settings.cutoffs && TM_DISPATCH(relaxed_cost)(problem, scratch) > settings.cutoffs[k]) {
    solution.cost = std::numeric_limits<double>::infinity();
  } else {
    if (settings.sinkhorn) {
      if (whole.range.high > kMaxCost) refuse_costs(place, scratch);
      TM_DISPATCH(solve_sinkhorn)(problem, *settings.sinkhorn, solution, scratch);
    } else {
      TM_DISPATCH(solve_exact)(problem, solution, scratch);
      if (!solution.converged) {
        refuse(place, "costs from ", problem.range.low, " to ", problem.range.high,
               " are too far apart to certify a plan in float64; clip the extreme ones");
      }
    }
    if (results.u) {
      centre(problem, solution);
      support.extend_potentials(solution, settings.sinkhorn ? settings.sinkhorn->reg : 0);
    }
    if (solution.plan) support.extend_plan(solution.plan);
  }
  results.cost[k] = solution.cost;
  results.objective[k] = solution.objective;
  results.iterations[k] = solution.iterations;
  results.converged[k] = solution.converged;
}

void check_count(const char* name, const Batch::Items& items, const char* owner, size_t count) {
  if (items && items->size() != count) {
    refuse(name, " has ", items->size(), " items and ", owner, " has ", count,
           "; give one for each");
  }
}

void check_weights(Place place, const char* name, const Batch::Items& weights, size_t item,
                   int64_t points) {
  if (weights && (*weights)[item].rows != points) {
    refuse(place, name, " has ", (*weights)[item].rows, " weights for ", points,
           " points; give a one weight per row and b one per column");
  }
}

}  // namespace

void Batch::check() const {
  check_count("a", a, costs ? "costs" : "x", (costs ? costs : x)->size());
  check_count("b", b, costs ? "costs" : "y", (costs ? costs : y)->size());
  if (!costs && !pairs) check_count("y", y, "x", x->size());
  for (size_t k = 0; k < count; ++k) {
    const Place place{*this, k};
    if (pairs && (left(k) >= x->size() || right(k) >= y->size())) {
      refuse("problem ", k, ": the pair (", pairs[2 * k], ", ", pairs[2 * k + 1],
             ") is out of range; x has ", x->size(), " items and y has ", y->size());
    }
    const int64_t m = rows(k), n = columns(k);
    if (m == 0 || n == 0) {
      refuse(place, "it is ", m, " × ", n, ", so one side is empty and has no mass; leave it out");
    }
    if (m > kMaxSide || n > kMaxSide || m * n > kMaxCells) {
      refuse(place, m, " × ", n, " is past the size limit of ", kMaxSide, " points a side and ",
             kMaxCells, " cells; merge or drop points");
    }
    if (!costs) {
      const int64_t width = (*x)[left(k)].columns, other = (*y)[right(k)].columns;
      if (width != other || width == 0) {
        refuse(place, "x has ", width, " dimensions and y has ", other,
               "; give vectors of one size, at least 1");
      }
    }
    check_weights(place, "a", a, left(k), m);
    check_weights(place, "b", b, right(k), n);
  }
}

void solve(const Batch& batch, const Settings& settings, const Results& results) {
  for_each_problem(batch, settings.threads, [&](size_t k, const Task& at, Scratch& scratch) {
    solve_one({batch, k}, at, settings, results, scratch);
  });
}

void write_costs(const Batch& batch, int threads, double* costs) {
  for_each_problem(batch, threads, [&](size_t k, const Task& at, Scratch& scratch) {
    compute_costs(batch, k, costs + at.cell, scratch);
  });
}

}  // namespace textmetrics::transport
