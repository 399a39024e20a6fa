// Row and column minima of costs less potentials. Include it after lanes.h.
#pragma once

namespace textmetrics::transport::TM_ISA {

using namespace lanes::TM_ISA;

// Ragged ends are covered by a last vector that overlaps the one before: a minimum does not mind.

// min over j of row[j] - v[j]
inline double row_minimum(const double* row, const double* v, int n) {
  constexpr int kStep = kLanes<double>;
  if (n < kStep) {
    double least = kInfinity;
    for (int j = 0; j < n; ++j) least = min(least, row[j] - v[j]);
    return least;
  }
  auto least = load(row + n - kStep) - load(v + n - kStep), other = least;
  int j = 0;
  for (; j + 2 * kStep <= n; j += 2 * kStep) {
    least = min(least, load(row + j) - load(v + j));
    other = min(other, load(row + j + kStep) - load(v + j + kStep));
  }
  if (j + kStep < n) least = min(least, load(row + j) - load(v + j));
  return min_of(min(least, other));
}

// u = the row minima, then v = the column minima of what is left: feasible potentials.
inline void reduce_costs(const Problem& problem, double* u, double* v) {
  const int n = problem.n;
  std::fill_n(v, n, 0.0);
  for (int i = 0; i < problem.m; ++i) u[i] = row_minimum(problem.row(i), v, n);
  std::fill_n(v, n, kInfinity);
  for (int i = 0; i < problem.m; ++i) {
    const double* row = problem.row(i);
    const double least = u[i];
    int j = 0;
    for (; j + kLanes<double> <= n; j += kLanes<double>) {
      store(v + j, min(load(v + j), load(row + j) - least));
    }
    for (; j < n; ++j) v[j] = min(v[j], row[j] - least);
  }
}

inline double dot(const double* left, const double* right, int count) {
  double sum = 0;
  for (int k = 0; k < count; ++k) sum += left[k] * right[k];
  return sum;
}

}  // namespace textmetrics::transport::TM_ISA
