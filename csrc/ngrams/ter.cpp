#include "ngrams/ter.h"

#include <cmath>
#include <numeric>
#include <tuple>

namespace textmetrics::ngrams {
namespace {

// sacreBLEU's limits, on which its numbers depend.
constexpr int kLongestShift = 10, kFarthestShift = 50, kBeam = 25;
constexpr size_t kMostTries = 1000;

constexpr int kPart = 64;  // tokens of a long reference that are searched at a time
constexpr int32_t kFar = 1 << 29;

// The cells of one row of the table that lie in the beam, and where they are stored.
struct Band {
  int low, high;
  size_t start;

  int32_t at(const int32_t* cells, int column) const {
    return unsigned(column - low) < unsigned(high - low) ? cells[column - low] : kFar;
  }
};

// Moving `length` words from `start` to before `target`, as a rotation of `first` to `stop`.
struct Shift {
  int start, length, target;

  int first() const { return std::min(start, target); }
  int middle() const { return target < start ? start : start + length; }
  int stop(int size) const {
    if (target < start) return start + length;
    return target > start + length ? target : std::min(target + length, size);
  }
};

// Cell (i, j) is for the first i words and the first j of the reference. Costs are kept both from
// the start and to the end, so trying a shift takes only the rows that it changes.
class Search {
 public:
  explicit Search(size_t) {}

  int64_t edits(Span candidate, Span reference, int beam) {
    if (candidate.size == 0 || reference.size == 0) return candidate.size + reference.size;
    words_.assign(candidate.begin(), candidate.end());
    reference_ = reference;
    n_ = int(candidate.size), m_ = int(reference.size);
    lay_out(beam);
    size_t tries = 0;
    for (int shifts = 0, first = 0, stop = n_;; ++shifts) {
      for (int i = first; i < n_; ++i) advance(i, words_[i], ahead(i), ahead(i + 1));
      const int32_t distance = bands_[n_].at(ahead(n_), m_);
      align();
      list_shifts(kMostTries - tries);
      tries += shifts_.size();
      // The round that reaches the limit does not count.
      if (shifts_.empty() || tries >= kMostTries) return shifts + distance;
      for (int i = stop; i-- > 0;) retreat(i);

      std::tuple best{distance, -kLongestShift - 1, 0, 0};
      const Shift* chosen = nullptr;
      for (const Shift& shift : shifts_) {
        const std::tuple rank{distance_after(shift), -shift.length, shift.start, shift.target};
        if (rank < best) best = rank, chosen = &shift;
      }
      if (!chosen) return shifts + distance;
      first = chosen->first(), stop = chosen->stop(n_);
      std::rotate(words_.begin() + first, words_.begin() + chosen->middle(), words_.begin() + stop);
    }
  }

  // Cuts both texts where a cheapest alignment without shifts crosses the ends of equal parts.
  int64_t edits_in_parts(Span candidate, Span reference) {
    const size_t parts = (reference.size + kPart - 1) / kPart, width = candidate.size + 1;
    const auto cut = [&](size_t part) { return part * reference.size / parts; };
    // For each part and column: the column at which the best path to there entered the part.
    std::vector<int32_t> costs(width), entries(parts * width);
    std::iota(costs.begin(), costs.end(), 0);
    for (size_t part = 0; part < parts; ++part) {
      int32_t* entry = entries.data() + part * width;
      std::iota(entry, entry + width, 0);
      for (size_t i = cut(part); i < cut(part + 1); ++i) {
        int32_t corner = costs[0]++, corner_entry = entry[0];
        for (size_t j = 1; j < width; ++j) {
          int32_t cost = corner + (reference[i] != candidate[j - 1]), from = corner_entry;
          corner = costs[j], corner_entry = entry[j];
          if (corner + 1 < cost) cost = corner + 1, from = corner_entry;
          if (costs[j - 1] + 1 < cost) cost = costs[j - 1] + 1, from = entry[j - 1];
          costs[j] = cost, entry[j] = from;
        }
        count_work(width);
      }
    }
    int64_t total = 0;
    for (size_t part = parts, stop = candidate.size; part-- > 0;) {
      const size_t start = part > 0 ? entries[part * width + stop] : 0;
      total += edits({candidate.data + start, stop - start},
                     {reference.data + cut(part), cut(part + 1) - cut(part)}, kPart + 1);
      stop = start;
    }
    return total;
  }

 private:
  int32_t* ahead(int row) { return ahead_.data() + bands_[row].start; }
  int32_t* behind(int row) { return behind_.data() + bands_[row].start; }

  void count_work(size_t cells) {
    if ((work_ += cells) > (1 << 19)) work_ = 0, check_interrupt();
  }

  void lay_out(int beam) {
    const double slope = double(m_) / n_;
    if (slope / 2 > beam) beam = int(std::ceil(slope / 2 + beam));
    bands_.assign(1, {0, m_ + 1, 0});
    size_t cells = m_ + 1;
    for (int i = 1; i <= n_; ++i) {
      const int centre = int(i * slope), low = std::max(centre - beam, 0);
      bands_.push_back({low, i == n_ ? m_ + 1 : std::min(centre + beam, m_ + 1), cells});
      cells += bands_[i].high - low;
    }
    ahead_.resize(cells), behind_.resize(cells), spare_.resize(2 * (m_ + 1));
    std::iota(ahead(0), ahead(0) + m_ + 1, 0);
    for (int j = bands_[n_].low; j <= m_; ++j) behind(n_)[j - bands_[n_].low] = m_ - j;
  }

  // From the costs of `row` to those of the next, over `word`.
  void advance(int row, int32_t word, const int32_t* from, int32_t* to) {
    const Band above = bands_[row], band = bands_[row + 1];
    int32_t cost = kFar, corner = above.at(from, band.low - 1);
    for (int j = band.low; j < band.high; ++j) {
      const int32_t up = above.at(from, j);
      const bool same = j > 0 && word == reference_[j - 1];
      to[j - band.low] = cost = std::min(cost + 1, std::min(up + 1, corner + !same));
      corner = up;
    }
    count_work(band.high - band.low);
  }

  // The costs from `row` to the end, out of those of the next.
  void retreat(int row) {
    const Band below = bands_[row + 1], band = bands_[row];
    const int32_t* from = behind(row + 1);
    int32_t *to = behind(row), cost = kFar, corner = below.at(from, band.high);
    for (int j = band.high; j-- > band.low;) {
      const int32_t down = below.at(from, j);
      const bool same = j < m_ && words_[row] == reference_[j];
      to[j - band.low] = cost = std::min(cost + 1, std::min(down + 1, corner + !same));
      corner = down;
    }
  }

  // Follows the cheapest path back. Of equal steps it takes a match or a substitution, then one
  // over a word of the candidate.
  void align() {
    wrong_word_.assign(n_, true), wrong_reference_.assign(m_, true), after_.assign(m_ + 1, 0);
    for (int i = n_, j = m_; i > 0 && j > 0;) {
      const int32_t cost = bands_[i].at(ahead(i), j);
      const bool differ = words_[i - 1] != reference_[j - 1];
      if (cost == bands_[i - 1].at(ahead(i - 1), j - 1) + differ) {
        after_[j--] = i--;
        wrong_word_[i] = wrong_reference_[j] = differ;
      } else if (cost == bands_[i - 1].at(ahead(i - 1), j) + 1) {
        --i;
      } else {
        after_[j--] = i;
      }
    }
  }

  // Runs that both texts have, that hold an error in both, and that are not aligned already.
  void list_shifts(size_t enough) {
    shifts_.clear();
    for (int i = 0; i < n_ && shifts_.size() < enough; ++i) {
      const int last = std::min(i + kFarthestShift, m_ - 1);
      for (int j = std::max(i - kFarthestShift, 0); j <= last; ++j) {
        if (words_[i] != reference_[j]) continue;
        const int longest = std::min({kLongestShift, n_ - i, m_ - j});
        bool wrong_here = false, wrong_there = false;
        for (int k = 0; k < longest && words_[i + k] == reference_[j + k]; ++k) {
          wrong_here |= wrong_word_[i + k], wrong_there |= wrong_reference_[j + k];
          const bool aligned = i < after_[j + 1] && after_[j + 1] <= i + k + 1;
          if (!wrong_here || !wrong_there || aligned) continue;
          for (int at = j; at <= j + k + 1; ++at) {
            if (at == j || after_[at] != after_[at - 1]) shifts_.push_back({i, k + 1, after_[at]});
          }
        }
      }
    }
  }

  int32_t distance_after(const Shift& shift) {
    const int first = shift.first(), stop = shift.stop(n_);
    const int32_t* costs = ahead(first);
    for (int row = first, source = shift.middle(); row < stop; ++row, ++source) {
      if (source == stop) source = first;
      int32_t* next = spare_.data() + row % 2 * (m_ + 1);
      advance(row, words_[source], costs, next);
      costs = next;
    }
    const int32_t* rest = behind(stop);
    int32_t least = kFar;
    for (int k = 0; k < bands_[stop].high - bands_[stop].low; ++k) {
      least = std::min(least, costs[k] + rest[k]);
    }
    return least;
  }

  Span reference_{};
  int n_ = 0, m_ = 0;
  std::vector<int32_t> words_, ahead_, behind_, spare_;
  std::vector<int32_t> after_;  // by column: the words that the path has passed when it gets there
  std::vector<uint8_t> wrong_word_, wrong_reference_;
  std::vector<Band> bands_;
  std::vector<Shift> shifts_;
  size_t work_ = 0;
};

}  // namespace

void count_edits(const Texts& texts, const Rows& rows, size_t long_from, int threads,
                 int64_t* edits) {
  for_each_row<Search>(texts, rows, threads, [&](Search& search, size_t row) {
    const Span candidate = texts[rows.candidates[row]];
    for (int64_t pair = rows.offsets[row]; pair < rows.offsets[row + 1]; ++pair) {
      const Span reference = texts[rows.references[pair]];
      edits[pair] = search.edits(candidate, reference, kBeam);
      if (reference.size > long_from) {
        edits[pair] = std::min(edits[pair], search.edits_in_parts(candidate, reference));
      }
    }
  });
}

}  // namespace textmetrics::ngrams
