// Sinkhorn's iteration, with a block of one to eight warps for each problem, which stops by its own
// error. The method is that of transport/sinkhorn.simd.cpp, in float64: over-relaxed scaling with
// the drift folded into the potentials, and Newton steps for a problem that is slow.
#include "transport/cuda/support.cuh"
#include "transport/relaxation.h"

namespace textmetrics::cuda {
namespace {

using namespace transport;

// A kernel cannot be interrupted, so a problem that wants more than this goes to the CPU.
constexpr int64_t kMaxIterations = 100000;

class Sinkhorn {
 public:
  static constexpr int kBytesPerPoint = 48;

  // K follows the rest in `memory`, unless `kernel` is given.
  TM_DEVICE Sinkhorn(const Entropic& work, Support& support, Team& team, char*& memory,
                     double* kernel, double* links)
      : work_(work),
        support_(support),
        team_(team),
        m_(support.m),
        n_(support.n),
        stride_(support.n | 1),  // Odd, so that a column is spread over the banks of shared memory.
        room_(support.room()),
        arrays_(take<double>(memory, kBytesPerPoint / sizeof(double) * room_)),
        kernel_(kernel ? kernel : reinterpret_cast<double*>(memory)),
        links_(links) {}

  TM_DEVICE void solve() {
    const int64_t max_iter = lesser(work_.max_iter, kMaxIterations);
    const int64_t patience = n_ <= kMaxNewtonColumns ? 50 + n_ / 2 : max_iter;
    bool converged = false;
#pragma unroll 1
    for (int round = 0; round < 2 && !converged && iterations_ < max_iter; ++round) {
      if (round > 0) absorb();
      converged = iterate(round > 0 ? max_iter - iterations_ : lesser(patience, max_iter));
      if (round == 0 && !converged) converged = newton(max_iter);
    }
    if (!converged && max_iter < work_.max_iter) return support_.report(Transport::kDeclined);
    write(converged);
  }

 private:
  // The plan is a[i] u[i] K[i][j] b[j] v[j], with K = exp((f[i] + g[j] - cost) / reg). A column's
  // values are written only by the thread that Team::each gives it to.
  TM_DEVICE double a(int i) const { return support_.weight[i]; }
  TM_DEVICE double b(int j) const { return support_.weight[m_ + j]; }
  TM_DEVICE double& f(int i) const { return support_.potential[i]; }
  TM_DEVICE double& g(int j) const { return support_.potential[m_ + j]; }
  TM_DEVICE double& u(int i) const { return arrays_[i]; }
  TM_DEVICE double& v(int j) const { return arrays_[m_ + j]; }
  TM_DEVICE double& weighted_u(int i) const { return arrays_[room_ + i]; }
  TM_DEVICE double& weighted_v(int j) const { return arrays_[room_ + m_ + j]; }
  TM_DEVICE double& sum(int j) const { return arrays_[2 * room_ + j]; }
  TM_DEVICE double& before(int j) const { return arrays_[3 * room_ + j]; }
  TM_DEVICE double& step(int j) const { return arrays_[4 * room_ + j]; }
  TM_DEVICE double& ground(int j) const { return arrays_[5 * room_ + j]; }
  TM_DEVICE double& kernel(int i, int j) const { return kernel_[i * stride_ + j]; }
  TM_DEVICE double& link(int j, int k) const { return links_[j * n_ + k]; }

  // Builds K from g, with the f that makes each row peak at 1.
  TM_DEVICE void build() {
    team_.sync();
    team_.each_cell(m_, n_, [&](int i, int j) { kernel(i, j) = support_.cost(i, j) - g(j); });
    team_.sync();
    team_.each_row(
        m_, n_, Min(), [&](int i, int j) { return kernel(i, j); },
        [&](int i, double least) { f(i) = least, u(i) = 1; });
    team_.sync();
    const double sharpness = 1 / work_.reg;
    team_.each_cell(m_, n_, [&](int i, int j) {
      kernel(i, j) = exp(greater((f(i) - kernel(i, j)) * sharpness, kLeastExponent));
    });
    team_.each(n_, [&](int j) { v(j) = 1, weighted_v(j) = b(j); });
    team_.sync();
  }

  TM_DEVICE void absorb() {
    team_.each(n_, [&](int j) { g(j) += work_.reg * log(v(j)); });
  }

  static TM_DEVICE double overshoot(double ratio, double theta) {
    return 1 + theta * (1 - ratio) / greater(ratio, 1.0);
  }

  // Updates u and sums the columns. Returns the error of the two marginals.
  TM_DEVICE double scale_rows(double theta) {
    double error = 0;
    team_.each_row(
        m_, n_, Add(), [&](int i, int j) { return kernel(i, j) * weighted_v(j); },
        [&](int i, double total) {
          const double factor = overshoot(u(i) * total, theta), miss = a(i) * (factor - 1);
          u(i) = factor / total;
          weighted_u(i) = a(i) * u(i);
          error += miss * miss;
        });
    team_.sync();
    team_.each_column(
        m_, n_, Add(), [&](int i, int j) { return kernel(i, j) * weighted_u(i); },
        [&](int j, double total) {
          const double miss = weighted_v(j) * total - b(j);
          sum(j) = total;
          error += miss * miss;
        });
    ++iterations_;
    return sqrt(team_.sum(error));
  }

  // Updates v; returns whether it is still near enough to 1.
  TM_DEVICE bool scale_columns(double theta) {
    bool drifted = false;
    team_.each(n_, [&](int j) {
      const double next = v(j) = overshoot(v(j) * sum(j), theta) / sum(j);
      weighted_v(j) = next * b(j);
      drifted |= !(next > 1 / kDrift && next < kDrift);
    });
    return !team_.any(drifted);
  }

  // Ends on a plain row step, so the rows are exact and all the error is in the columns.
  TM_DEVICE bool iterate(int64_t budget) {
    Relaxation relaxation;
    bool plain = true, stale = true;
    for (int64_t done = 1;; ++done) {
      if (stale) build();
      plain |= stale || done == budget;
      const double error = scale_rows(plain ? 0 : relaxation.theta);
      const bool exact_rows = plain || relaxation.theta == 0, met = error <= work_.tol;
      if ((exact_rows && met) || done == budget) return met;
      relaxation.observe(error);
      plain = met;
      stale = !scale_columns(plain ? 0 : relaxation.theta);
      if (stale) absorb();
    }
  }

  struct Point {
    double error, dual, rounding;
  };

  // One plain iteration from g alone.
  TM_DEVICE Point evaluate() {
    build();
    const double error = scale_rows(0);
    double dual = 0, size = 0;
    team_.each(m_ + n_, [&](int x) {
      const double weight = support_.weight[x], potential = support_.potential[x];
      dual += weight * (potential + (x < m_ ? work_.reg * log(u(x)) : 0));
      size += weight * fabs(potential);
    });
    return {error, team_.sum(dual), (work_.reg + team_.sum(size)) * 1e-14};
  }

  // The damped Newton step on g, in units of reg. The Hessian is the Laplacian of a graph that
  // links two columns by the rows that they share. Eliminating a column only adds to the links and
  // the ground of the others, so nothing cancels, however weakly the graph hangs together.
  TM_DEVICE void find_step(double damping) {
    team_.each_cell(n_, n_, [&](int j, int k) {
      if (k <= j) return;
      double total = 0;
#pragma unroll 2
      for (int i = 0; i < m_; ++i) total += weighted_u(i) * kernel(i, j) * (u(i) * kernel(i, k));
      link(j, k) = total * weighted_v(j) * weighted_v(k);
    });
    team_.each(n_, [&](int j) {
      ground(j) = damping * b(j);
      step(j) = b(j) - weighted_v(j) * sum(j);
    });
    team_.sync();
    for (int j = 0; j < n_; ++j) {
      const int next = j + 1, rest = n_ - next;
      double own = 0;
      team_.each(rest, [&](int k) { own += link(j, next + k); });
      const double pivot = ground(j) + team_.sum(own);
      if (team_.leads()) link(j, j) = pivot;
      team_.each(rest, [&](int k) {
        const double share = link(j, next + k) / pivot;
        step(next + k) += share * step(j);
        ground(next + k) += share * ground(j);
        link(next + k, j) = share;
      });
      team_.sync();
      if (rest == 0) break;
      team_.each_cell(rest, rest, [&](int k, int l) {
        if (l > k) link(next + k, next + l) += link(next + k, j) * link(j, next + l);
      });
      team_.sync();
    }
    for (int j = n_ - 1; j >= 0; --j) {
      double pull = 0;
      team_.each(n_ - j - 1, [&](int k) { pull += link(j, j + 1 + k) * step(j + 1 + k); });
      pull = team_.sum(pull);
      if (team_.leads()) step(j) = (step(j) + pull) / link(j, j);
      team_.sync();
    }
  }

  // Levenberg-Marquardt steps, with a plain iteration before each. One loop serves the three places
  // that evaluate, which keeps the kernel's code small.
  TM_DEVICE bool newton(int64_t max_iter) {
    enum { kFresh, kStepped, kSteppedBack } state = kFresh;
    double damping = 1e-3;
    Point old{};
    for (int round = 0;;) {
      if (state == kFresh) {
        if (round++ == kMaxNewtonSteps || iterations_ + 3 > max_iter) return false;
        scale_columns(0);
        absorb();
      }
      const Point point = evaluate();
      if (state == kFresh) {
        old = point;
        if (old.error <= greater(work_.tol, 1e-16)) return old.error <= work_.tol;
        find_step(damping);
        team_.each(n_, [&](int j) {
          before(j) = g(j);
          g(j) += lesser(greater(work_.reg * step(j), -kMaxCost), kMaxCost);
        });
        state = kStepped;
      } else if (state == kStepped) {
        if (point.error <= work_.tol) return true;
        const double gain = point.dual - old.dual;
        const bool better =
            gain > old.rounding || (gain > -old.rounding && point.error < old.error);
        damping = better ? greater(damping / 4, 1e-15) : damping * 8;
        if (!better) team_.each(n_, [&](int j) { g(j) = before(j); });
        state = better ? kFresh : kSteppedBack;
      } else {
        if (damping > 1e6) return false;
        state = kFresh;
      }
    }
  }

  TM_DEVICE void write(bool converged) {
    double cost = 0, objective = 0;
    team_.each_cell(m_, n_, [&](int i, int j) {
      const double entry = kernel(i, j);
      const double mass = entry > kAboveFloor ? entry * weighted_v(j) * weighted_u(i) : 0;
      cost += mass * support_.cost(i, j);
      support_.write_mass(i, j, mass);
    });
    // cost + reg * log(plan / (a * b)) = f + g in every cell.
    team_.each(m_, [&](int i) { objective += a(i) * (f(i) += work_.reg * log(u(i))); });
    absorb();
    team_.each(n_, [&](int j) { objective += weighted_v(j) * sum(j) * g(j); });
    cost = team_.sum(cost);
    objective = team_.sum(objective);
    support_.write_potentials(work_.reg);
    support_.report(converged ? Transport::kConverged : Transport::kStopped, iterations_, cost,
                    objective);
  }

  const Entropic& work_;
  Support& support_;
  Team& team_;
  const int m_, n_, stride_, room_;
  double *const arrays_, *const kernel_, *const links_;
  int iterations_ = 0;
};

// A block's bytes. Its scratch space holds the links, then whichever of the others do not fit in
// shared memory.
struct Layout {
  int64_t links, arrays, kernel;
  bool shared_arrays, shared_kernel;

  Layout(const Extent& extent, int device) {
    const int64_t linked = std::min<int64_t>(extent.columns, kMaxNewtonColumns);
    links = linked * linked * sizeof(double);
    arrays = padded(extent.points) * (Support::kBytesPerPoint + Sinkhorn::kBytesPerPoint);
    kernel = extent.cells * sizeof(double);
    const int64_t room = shared_limit(device) - Team::kBytes;
    shared_arrays = arrays <= room;
    shared_kernel = arrays + kernel <= room;
  }

  __host__ __device__ int64_t in_shared() const {
    return (shared_arrays ? arrays : 0) + (shared_kernel ? kernel : 0);
  }
  __host__ __device__ int64_t in_scratch() const { return links + arrays + kernel - in_shared(); }
};

struct Launch {
  Entropic work;
  Layout layout;
};

// With `Resident`, the compiler knows that the inner loops read shared memory.
template <bool Resident>
__global__ void __launch_bounds__(kMaxThreads, Resident ? 2 : 1)
    sinkhorn_kernel(const Launch launch) {
  const Entropic& work = launch.work;
  const Layout& layout = launch.layout;
  Team team;
  each_problem(work.batch, team, [&](const Transport::Problem& problem) {
    char* scratch = work.batch.scratch + blockIdx.x * layout.in_scratch();
    double* const links = take<double>(scratch, layout.links / sizeof(double));
    double* const kernel =
        Resident ? nullptr : take<double>(scratch, layout.kernel / sizeof(double));
    char* memory = Resident || layout.shared_arrays ? team.free_memory() : scratch;
    Support support(work.batch, problem, team, memory);
    if (!support.read() || support.highest > kMaxCost) return support.report(Transport::kDeclined);
    if (work.warm) {
      support.load_column_potentials();
    } else if (support.high - support.low > kSharp * work.reg) {
      return support.report(Transport::kNeedsExactStart);
    } else {
      support.reduce_costs();
    }
    Sinkhorn(work, support, team, memory, kernel, links).solve();
  });
}

}  // namespace

int64_t sinkhorn_scratch(const Extent& extent, int device) {
  return Layout(extent, device).in_scratch();
}

void sinkhorn(const Entropic& work, Stream stream) {
  const Layout layout(work.batch.extent, stream.device);
  launch("sinkhorn", layout.shared_kernel ? sinkhorn_kernel<true> : sinkhorn_kernel<false>,
         {work.batch.blocks, work.batch.threads, Team::kBytes + layout.in_shared()}, stream,
         Launch{work, layout});
}

}  // namespace textmetrics::cuda
