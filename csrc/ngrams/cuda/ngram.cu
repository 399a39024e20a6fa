// From token vectors to weighted n-grams, and to their best matches.
#include "common/cuda/team.cuh"

namespace textmetrics::cuda {
namespace {

// Each thread sums this many coordinates at a time.
constexpr int kCoordinates = 4;

// A block for each span. It follows ngrams/aggregate.py.
__global__ void __launch_bounds__(kMaxThreads, 2) ngram_aggregate_kernel(const Aggregation work) {
  Team team;
  for (int64_t span = blockIdx.x; span < work.count; span += gridDim.x) {
    const int64_t start = work.spans[2 * span], stop = work.spans[2 * span + 1];
    double mass = 0;
    for (int64_t token = start; token < stop; ++token) mass += work.weights[token];
    if (team.leads()) work.masses[span] = mass;
    const double divisor = work.scale == Aggregation::kSum || mass == 0 ? 1 : mass;
    int64_t low = start, high = stop;
    for (int step = 0; step < work.reach; ++step) {
      low -= !work.opens_text[low];
      high += !work.opens_text[high];
    }

    float* const out = work.out + span * work.width;
    float square = 0;
    for (int64_t first = team.rank(); first < work.width; first += kCoordinates * team.size()) {
      float totals[kCoordinates] = {};
      for (int64_t token = low; token < high; ++token) {
        const int64_t away = greater(start - token, token - stop + 1);
        const double weight =
            away <= 0 ? work.weights[token] : work.neighbors / away * mass / (stop - start);
        const float share = static_cast<float>(weight / divisor);
        const float* const vector = work.vectors + work.rows[token] * work.width;
#pragma unroll
        for (int c = 0; c < kCoordinates; ++c) {
          const int64_t k = first + c * team.size();
          if (k < work.width) totals[c] += share * vector[k];
        }
      }
#pragma unroll
      for (int c = 0; c < kCoordinates; ++c) {
        const int64_t k = first + c * team.size();
        if (k < work.width) out[k] = totals[c];
        square += totals[c] * totals[c];
      }
    }
    if (work.scale != Aggregation::kUnit) continue;
    square = team.sum(square);
    const float factor = square == 0 ? 0 : 1 / sqrtf(square);
    for (int64_t k = team.rank(); k < work.width; k += team.size()) out[k] *= factor;
  }
}

// A block for each pair. It follows ngrams/matching.py.
__global__ void __launch_bounds__(kMaxThreads, 4) ngram_match_kernel(const Matching work) {
  Team team;
  for (int64_t k = blockIdx.x; k < work.count; k += gridDim.x) {
    const Matching::Pair pair = work.pairs[k];
    const int rows = static_cast<int>(pair.rows), columns = static_cast<int>(pair.columns);
    const auto product = [&](int i, int j) {
      return work.products[pair.products + i * pair.columns + j];
    };
    for (int side = 0; side < 2; ++side) {
      const double* const weights = side ? work.b + pair.b : work.a + pair.a;
      double total = 0, mass = 0;
      const auto add = [&](int x, double best) { total += weights[x] * best, mass += weights[x]; };
      side ? team.each_column(rows, columns, Max(), product, add)
           : team.each_row(rows, columns, Max(), product, add);
      total = team.sum(total);
      mass = team.sum(mass);
      if (team.leads()) work.out[2 * k + side] = total / mass;
    }
  }
}

}  // namespace

void ngram_aggregate(const Aggregation& work, Stream stream) {
  const int64_t warps = (work.width + kCoordinates * kWarp - 1) / (kCoordinates * kWarp);
  const int threads = static_cast<int>(std::clamp<int64_t>(warps * kWarp, kWarp, kMaxThreads));
  launch("ngram_aggregate", ngram_aggregate_kernel, {work.count, threads, Team::kBytes}, stream,
         work);
}

void ngram_match(const Matching& work, Stream stream) {
  launch("ngram_match", ngram_match_kernel, {work.count, 2 * kWarp, Team::kBytes}, stream, work);
}

}  // namespace textmetrics::cuda
