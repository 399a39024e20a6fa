#include "ngrams/count.h"

#include <numeric>

namespace textmetrics::ngrams {
namespace {

// From the name of an n-gram and the token after it to the name of the longer n-gram.
class Extensions {
 public:
  void reset(size_t most) {
    int bits = 4;
    while ((size_t(1) << bits) < (most < 4096 ? 4 : 2) * most) ++bits;
    shift_ = 64 - bits;
    slots_.assign(size_t(1) << bits, -1);
    entries_.clear();
  }

  int32_t find(int32_t prefix, int32_t token) const {
    const int32_t entry = slots_[place(prefix, token)];
    return entry < 0 ? -1 : entries_[entry].name;
  }

  // The name that the n-gram has already, or else `name`, which it gets.
  int32_t insert(int32_t prefix, int32_t token, int32_t name) {
    int32_t& entry = slots_[place(prefix, token)];
    if (entry >= 0) return entries_[entry].name;
    entry = int32_t(entries_.size());
    entries_.push_back({prefix, token, name});
    return name;
  }

  size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    int32_t prefix, token, name;
  };

  size_t place(int32_t prefix, int32_t token) const {
    size_t at =
        (uint32_t(prefix) * 0x9E3779B97F4A7C15u + uint32_t(token) * 0xC2B2AE3D27D4EB4Fu) >> shift_;
    for (; slots_[at] >= 0; at = (at + 1) & (slots_.size() - 1)) {
      const Entry& entry = entries_[slots_[at]];
      if (entry.prefix == prefix && entry.token == token) break;
    }
    return at;
  }

  std::vector<int32_t> slots_;
  std::vector<Entry> entries_;
  int shift_ = 0;
};

// The n-grams of one text, each named by one place where it starts. An n-gram that goes on as
// the text does at that place keeps its name, so only the branches of repeated n-grams are hashed.
// The lists are filled without branches, which would be mispredicted about every other time.
class Index {
 public:
  explicit Index(size_t vocabulary) : place_of_(vocabulary, -1) {}

  void build(Span text, size_t order) {
    for (size_t at = 0; at + 1 < text_.size(); ++at) place_of_[text_[at]] = -1;
    copy(text, kTextEnd, text_);
    levels_.resize(order);
    seen_.assign(text.size, 0);
    size_t repeats = 0;
    for (size_t at = text.size; at-- > 0;) place_of_[text[at]] = int32_t(at);
    for (int32_t at = 0; at < int32_t(text.size); ++at) {
      live_[repeats] = {at, place_of_[text[at]]};
      repeats += place_of_[text[at]] != at;
    }
    for (size_t n = 0; n < order; ++n) {
      Level& level = levels_[n];
      if (n > 0) repeats = extend_repeats(repeats, n);
      level.counts.assign(text.size, 1);
      level.matched.clear();
      for (size_t k = 0; k < repeats; ++k) ++level.counts[live_[k].name];
    }
  }

  void match(Span other, bool pooled, int64_t* matches) {
    copy(other, kOtherEnd, other_);
    size_t live = 0;
    for (int32_t at = 0; at < int32_t(other.size); ++at) {
      live_[live] = {at, place_of_[other[at]]};
      live += place_of_[other[at]] >= 0;
    }
    for (size_t n = 0; n < levels_.size(); ++n) {
      if (n > 0) live = extend_matches(live, n);
      matches[n] = clip(live, levels_[n], pooled);
    }
  }

 private:
  static constexpr int32_t kTextEnd = -1, kOtherEnd = -2;

  struct Gram {
    int32_t start, name;
  };

  struct Level {
    Extensions branches;
    std::vector<int32_t> counts;   // by name
    std::vector<int32_t> matched;  // by name: the most that a reference has had, when pooling
  };

  void copy(Span text, int32_t end, std::vector<int32_t>& to) {
    to.assign(text.begin(), text.end());
    to.push_back(end);
    if (live_.size() < to.size()) live_.resize(to.size()), forks_.resize(to.size());
  }

  // From the n-grams that are named after another place to the (n + 1)-grams that are.
  size_t extend_repeats(size_t count, size_t n) {
    size_t kept = 0, forks = 0;
    for (size_t k = 0; k < count; ++k) {
      const Gram gram = live_[k];
      const int32_t token = text_[gram.start + n];
      const bool same = token == text_[gram.name + n];
      live_[kept] = forks_[forks] = gram;
      kept += same;
      forks += !same & (token != kTextEnd);
    }
    Extensions& branches = levels_[n].branches;
    branches.reset(forks);
    for (size_t k = 0; k < forks; ++k) {
      const Gram gram = forks_[k];
      const int32_t name = branches.insert(gram.name, text_[gram.start + n], gram.start);
      live_[kept] = {gram.start, name};
      kept += name != gram.start;
    }
    return kept;
  }

  // From the other text's n-grams that this one has to its (n + 1)-grams that this one has.
  size_t extend_matches(size_t count, size_t n) {
    const int32_t* counts = levels_[n - 1].counts.data();
    size_t kept = 0, forks = 0;
    for (size_t k = 0; k < count; ++k) {
      const Gram gram = live_[k];
      const bool same = other_[gram.start + n] == text_[gram.name + n];
      live_[kept] = forks_[forks] = gram;
      kept += same;
      forks += !same & (counts[gram.name] > 1);
    }
    for (size_t k = 0; k < forks; ++k) {
      const Gram gram = forks_[k];
      const int32_t name = levels_[n].branches.find(gram.name, other_[gram.start + n]);
      live_[kept] = {gram.start, name};
      kept += name >= 0;
    }
    return kept;
  }

  int64_t clip(size_t count, Level& level, bool pooled) {
    int64_t matches = 0;
    if (pooled) {
      level.matched.resize(seen_.size());
      for (size_t k = 0; k < count; ++k) {
        const int32_t name = live_[k].name, seen = ++seen_[name];
        const bool fresh = (seen <= level.counts[name]) & (seen > level.matched[name]);
        level.matched[name] += fresh;
        matches += fresh;
      }
    } else {
      for (size_t k = 0; k < count; ++k) {
        matches += ++seen_[live_[k].name] <= level.counts[live_[k].name];
      }
    }
    for (size_t k = 0; k < count; ++k) seen_[live_[k].name] = 0;
    return matches;
  }

  std::vector<int32_t> place_of_;  // by token
  std::vector<int32_t> text_, other_, seen_;
  std::vector<Gram> live_, forks_;
  std::vector<Level> levels_;
};

}  // namespace

void match_ngrams(const Texts& texts, const Rows& rows, size_t order, bool pooled, int threads,
                  int64_t* matches) {
  for_each_row<Index>(texts, rows, threads, [&](Index& index, size_t row) {
    const int64_t first = rows.offsets[row], stop = rows.offsets[row + 1];
    index.build(texts[rows.candidates[row]], order);
    for (int64_t pair = first; pair < stop; ++pair) {
      index.match(texts[rows.references[pair]], pooled && stop - first > 1, matches + pair * order);
      if ((pair - first) % 256 == 255) check_interrupt();
    }
  });
}

size_t number_ngrams(const Texts& texts, size_t order, int32_t* numbers) {
  const Span all = texts.join(0, texts.count);
  std::copy(all.begin(), all.end(), numbers);
  Extensions names;
  for (size_t n = 1; n < order; ++n) {
    names.reset(all.size);
    for (size_t k = 0; k < texts.count; ++k) {
      const size_t stop = texts.offsets[k + 1];
      for (size_t at = texts.offsets[k]; at < stop; ++at) {
        numbers[at] =
            at + n < stop ? names.insert(numbers[at], all[at + n], int32_t(names.size())) : -1;
      }
    }
    check_interrupt();
  }
  return order == 1 ? texts.vocabulary : names.size();
}

Bags count_bags(const Texts& texts, const int64_t* members, const int64_t* offsets, size_t groups) {
  Bags bags;
  std::vector<int64_t> place(texts.vocabulary, -1), last_member(texts.vocabulary, -1);
  for (size_t group = 0; group < groups; ++group) {
    const int64_t start = bags.offsets.back();
    for (int64_t member = offsets[group]; member < offsets[group + 1]; ++member) {
      for (int32_t id : texts[members[member]]) {
        if (place[id] < start) {
          place[id] = int64_t(bags.ids.size());
          bags.ids.push_back(id);
          bags.counts.push_back(0);
          bags.documents.push_back(0);
        }
        ++bags.counts[place[id]];
        bags.documents[place[id]] += last_member[id] != member;
        last_member[id] = member;
      }
    }
    bags.offsets.push_back(int64_t(bags.ids.size()));
  }
  return bags;
}

void look_up(const Texts& queries, const Texts& bags, const int64_t* bag_of, int64_t* places) {
  std::vector<size_t> order(queries.count);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return bag_of[a] < bag_of[b]; });
  // Bags are spread out in rising order, so what an earlier one left lies below the current start.
  std::vector<int64_t> place(bags.vocabulary, -1);
  int64_t spread = -1;
  for (size_t query : order) {
    const int64_t bag = bag_of[query], start = bags.offsets[bag];
    if (bag != spread) {
      for (int64_t at = start; at < bags.offsets[bag + 1]; ++at) place[bags.ids[at]] = at;
      spread = bag;
    }
    int64_t* out = places + queries.offsets[query];
    for (int32_t id : queries[query]) *out++ = place[id] >= start ? place[id] : -1;
  }
}

}  // namespace textmetrics::ngrams
