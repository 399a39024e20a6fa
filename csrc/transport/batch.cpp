#include "transport/batch.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/parallel.h"
#include "transport/gradients.h"
#include "transport/solved.h"

namespace textmetrics::transport {
namespace {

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
    if ((m == 0 || n == 0) && !allow_empty) {
      refuse(place, "it is ", m, " × ", n,
             ", so one side is empty and has no mass; leave it out, or give allow_empty=True");
    }
    if (m > kMaxSide || n > kMaxSide || m * n > kMaxCells) {
      refuse(place, m, " × ", n, " is past the size limit of ", kMaxCells, " cells and ", kMaxSide,
             " points a side; merge or drop points");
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
    const int64_t m = batch.rows(k), n = batch.columns(k);
    const Solution out{results.u ? results.u + at.row : scratch.take<double>(m),
                       results.v ? results.v + at.column : scratch.take<double>(n),
                       results.plans ? results.plans + at.cell : nullptr};
    const Massless massless = results.u ? Massless::kFeasible : Massless::kNone;
    const Solved solved = solve_one({batch, k}, settings, out, massless, scratch);
    if (results.u) {
      const auto unknown = [](double potential) { return std::isnan(potential); };
      std::replace_if(out.u, out.u + m, unknown, 0.0);
      std::replace_if(out.v, out.v + n, unknown, 0.0);
    }
    results.cost[k] = solved.solution.cost;
    results.objective[k] = settings.masses ? solved.solution.price : solved.solution.objective;
    results.iterations[k] = solved.solution.iterations;
    results.converged[k] = solved.solution.converged;
    results.empty[k] = solved.empty;
  });
}

void differentiate(const Batch& batch, const Settings& settings, const Upstream& upstream,
                   const Gradients& gradients) {
  for_each_problem(batch, settings.threads, [&](size_t k, const Task& at, Scratch& scratch) {
    const int64_t m = batch.rows(k), n = batch.columns(k);
    Pull pull{upstream.cost[k], upstream.objective[k], nullptr};
    if (const double* plan = upstream.plans) {
      const auto moves = [](double value) { return value != 0; };
      if (std::any_of(plan + at.cell, plan + at.cell + m * n, moves)) pull.plan = plan + at.cell;
    }
    if (pull.plan && !settings.sinkhorn) {
      refuse("an exact plan has no gradient, since it moves only in jumps; use sinkhorn, or ",
             "solver='sinkhorn', or detach() the plan");
    }
    if (pull.cost == 0 && pull.objective == 0 && !pull.plan) return;
    double* const cells = batch.costs ? gradients.costs + at.cell : scratch.take<double>(m * n);
    std::fill_n(cells, m * n, 0.0);
    const Solution out{scratch.take<double>(m), scratch.take<double>(n), cells};
    const Solved solved = solve_one({batch, k}, settings, out, Massless::kMarginal, scratch);
    if (solved.empty) return;
    TM_DISPATCH(pull_back)(solved, settings, pull, gradients.a + at.row, gradients.b + at.column,
                           scratch);
    gradients.masses[k] = pull.cost * solved.solution.price;
    if (batch.costs) return;
    Matrix x = (*batch.x)[batch.left(k)], y = (*batch.y)[batch.right(k)];
    if (!gradients.single) x = widened(x, scratch), y = widened(y, scratch);
    const int64_t bytes = x.columns * (gradients.single ? sizeof(float) : sizeof(double));
    TM_DISPATCH(pull_back_distances)(x, y, batch.distance, solved.problem.costs, cells,
                                     gradients.x + at.row * bytes, gradients.y + at.column * bytes,
                                     scratch);
  });
}

void write_costs(const Batch& batch, int threads, double* costs) {
  for_each_problem(batch, threads, [&](size_t k, const Task& at, Scratch& scratch) {
    compute_costs(batch, k, costs + at.cell, scratch);
  });
}

}  // namespace textmetrics::transport
