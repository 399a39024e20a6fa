// Seeded random input for the tokenizers, the guards, TER, the graph store and the encoder. It runs
// under the sanitizers, and as an Arm build under QEMU.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <string>

#include "encoder/layer.h"
#include "encoder/word_piece.h"
#include "graph/hop_attention.h"
#include "graph/hops.h"
#include "graph/neighbors.h"
#include "matching/head.h"
#include "ngrams/ter.h"
#include "ngrams/tokenize.h"
#include "rewards/guards.h"

using namespace textmetrics;

namespace {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;
std::mt19937_64 generator;
uint64_t seed;

size_t below(size_t bound) { return generator() % bound; }

Floats normal(size_t count, double size = 1) {
  Floats values(count);
  for (float& value : values) value = float(std::normal_distribution<>(0, size)(generator));
  return values;
}

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "seed %llu, %s: %s\n", (unsigned long long)seed, isa_name(isa()), what);
  std::exit(1);
}

template <class T>
graph::Span<T> span(const std::vector<T>& values) {
  return {values.data(), values.size()};
}

void fuzz_tokenizers() {
  static const std::string kSigns[] = {"a", "b", "A", "1",  ".", "-",  " ", std::string(1, '\0'),
                                       "é", "İ", "K", "語", "ก", "🙂", "’"};
  // Each text has an allocation of its own size, so that a read past its end is seen.
  std::vector<std::vector<char>> held(below(200));
  std::vector<std::string_view> texts;
  for (std::vector<char>& bytes : held) {
    std::string text;
    for (size_t n = below(below(9) ? 9 : 300), kinds = below(2) ? 7 : 15; n--;)
      text += kSigns[below(kinds)];
    bytes.assign(text.begin(), text.end());
    texts.emplace_back(bytes.data(), bytes.size());
  }
  const encoder::WordPiece pieces({{"a", 1}, {"ab", 2}, {".", 3}, {"aaaaaaaab", 6}},
                                  {{"b", 4}, {"a1", 5}}, 0, below(20), below(2), "[");
  std::vector<int32_t> ids;
  for (std::string_view text : texts) {
    if (pieces.split(text, ids)) require(ids.size() <= text.size(), "more pieces than bytes");
  }
  std::vector<uint8_t> kinds(129 + below(4000));
  for (size_t point = 0; point < kinds.size(); ++point) {
    kinds[point] = uint8_t(below(ngrams::kJoin + 1));
    if (point >= 128 && kinds[point] == ngrams::kEdge) kinds[point] = ngrams::kLetter;
  }
  const std::vector<char> lowered = ngrams::lower_to_ascii(texts, below(2));
  const ngrams::Rules rules{kinds.data(), kinds.size(), bool(below(2))};
  const ngrams::Tokens one = ngrams::tokenize(texts, rules, 1),
                       three = ngrams::tokenize(texts, rules, 3);
  require(one.ids == three.ids && one.offsets == three.offsets, "tokens depend on the threads");
  for (int32_t id : one.ids) require(!one.words.at(id).empty(), "a token is empty");
}

void fuzz_guards() {
  const auto draw = [] {
    rewards::Hashes words(below(below(3) ? 12 : 80));
    const size_t vocabulary = 1 + below(30);
    for (uint64_t& word : words) word = 1 + below(vocabulary);
    return rewards::Words(words, {1, 2, 3}, below(200), below(4));
  };
  const rewards::Words text = draw();
  rewards::Texts references, given;
  for (size_t n = below(3); n--;) references.push_back(draw());
  for (size_t n = below(3); n--;) given.push_back(below(2) ? text : draw());
  for (double factor : {repetition(text, references), copy(text, references, given),
                        order(text, references), keywords(text, references)}) {
    require(0 <= factor && factor <= 1, "a guard's factor is not from 0 to 1");
  }
}

void fuzz_edits() {
  const size_t vocabulary = 1 + below(below(2) ? 4 : 200);
  const int64_t n = below(below(4) ? 20 : 200), m = below(below(4) ? 20 : 200);
  std::vector<int32_t> ids(n + m);
  for (int32_t& id : ids) id = int32_t(below(vocabulary));
  std::vector<int64_t> plain(m + 1);  // the edit distance without shifts
  std::iota(plain.begin(), plain.end(), 0);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0, corner = plain[0]++; j < m; ++j) {
      const int64_t swapped = corner + (ids[i] != ids[n + j]);
      corner = plain[j + 1];
      plain[j + 1] = std::min({swapped, corner + 1, plain[j] + 1});
    }
  }
  const int64_t offsets[] = {0, n, n + m}, candidate = 0, references[] = {1, 0}, pairs[] = {0, 2};
  const ngrams::Texts texts{ids.data(), offsets, 2, vocabulary};
  int64_t whole[2], parted[2];
  ngrams::count_edits(texts, {&candidate, references, pairs, 1}, SIZE_MAX, 1, whole);
  ngrams::count_edits(texts, {&candidate, references, pairs, 1}, 0, 1, parted);
  require(whole[1] == 0 && parted[1] == 0, "a copy needs edits");
  require(std::abs(n - m) <= parted[0] && whole[0] <= n + m, "the edits are impossible");
  require(parted[0] <= std::min(plain[m], whole[0]), "searching in parts adds edits");
}

template <class T>
void damage(std::vector<T>& values) {
  if (values.empty() || below(4)) return;
  if (!below(4))
    values = std::vector<T>(values.begin(), values.begin() + below(values.size()));
  else
    values[below(values.size())] = below(2) ? T(generator()) : T(below(90)) - 3;
}

// A damaged store may give any answer or be refused, but reads nothing outside its arrays.
void fuzz_store() {
  const size_t nodes = 1 + below(40), dim = 1 + below(20);
  std::vector<uint8_t> text;
  std::vector<int64_t> starts{0};
  std::vector<int32_t> offsets{0}, neighbors, components(nodes), rows, slots(64), asked;
  for (size_t node = 0; node < nodes; ++node) {
    for (char sign : std::to_string(node)) text.push_back(sign);
    starts.push_back(text.size());
    for (size_t n = below(5); n--;) neighbors.push_back(below(nodes));
    offsets.push_back(neighbors.size());
    rows.push_back(int32_t(below(nodes + 1)) - 1);
    if (!below(4)) asked.push_back(int32_t(below(nodes + 1)) - 1);
  }
  graph::Terms{span(text), span(starts), {}}.write_slots(slots.data(), slots.size());
  damage(text), damage(starts), damage(offsets), damage(neighbors), damage(components);
  damage(slots), damage(rows);
  const graph::Terms terms{span(text), span(starts), span(slots)};
  const graph::Adjacency adjacency{span(offsets), span(neighbors), span(components)};
  const Floats matrix = normal(nodes * dim);
  std::vector<int32_t> out(asked.size() * (asked.size() + 6));
  for (int query = 0; query < 4; ++query) {
    try {
      if (query == 0) terms.find(std::to_string(below(50)));
      if (query == 1) graph::hops(adjacency, {{span(asked), span(asked), out.data()}}, below(9), 2);
      if (query == 2) graph::reach(adjacency, span(asked), below(4));
      if (query == 3) {
        const graph::NodeVectors vectors{matrix.data(), nodes, dim, span(rows)};
        graph::best_neighbors(adjacency, terms, vectors, span(asked), {2, 3, bool(below(2))}, 2,
                              out.data());
      }
    } catch (const InputError&) {
    }
  }
}

struct Map {
  size_t inputs, outputs;
  Floats weight = normal(inputs * outputs, 1 / std::sqrt(inputs)), bias = normal(outputs, 0.1);

  encoder::Layer::Part packed(bool int8) const {
    return std::make_shared<encoder::Linear>(weight.data(), bias.data(), outputs, inputs, int8);
  }
  Doubles operator()(const Doubles& x) const {
    Doubles y(bias.begin(), bias.end());
    for (size_t i = 0; i < weight.size(); ++i) y[i / inputs] += weight[i] * x[i % inputs];
    return y;
  }
};

Doubles normed(Doubles x) {
  double mean = 0, variance = 0;
  for (double value : x) mean += value / x.size();
  for (double value : x) variance += (value - mean) * (value - mean) / x.size();
  for (double& value : x) value = (value - mean) / std::sqrt(variance + 0.1);
  return x;
}

// One layer of any architecture against its formulas in float64.
void fuzz_encoder() {
  const size_t heads = 1 + below(3), half = 1 + below(12), narrow = 2 * half,
               width = heads * narrow;
  const size_t inner = 1 + below(80), tokens = 1 + below(below(4) ? 20 : 110), far = 2 * tokens - 1;
  const bool int8 = below(2), gated = below(2), norms_first = below(2);
  enum { kAbsolute, kRelative, kBias, kRotary };
  const size_t kind = below(4), reach = kind != kRelative && below(2) ? below(40) : tokens;
  const Map project{width, 3 * width}, mix{width, width}, expand{width, inner}, gate{width, inner},
      reduce{inner, width};
  const encoder::Norm norm{Floats(width, 1), Floats(width, 0), 0.1f};
  encoder::Layer layer(heads, project.packed(int8), mix.packed(int8), norm, expand.packed(int8),
                       reduce.packed(int8), norm, gated ? gate.packed(int8) : nullptr, norms_first);
  const Floats keys = normal(far * width), queries = normal(far * width),
               bias = normal(heads * far), angles = normal(half);
  std::vector<int32_t> position_of(far);
  for (size_t distance = 0; distance < far; ++distance) position_of[distance] = distance;
  if (kind == kRelative) layer.set_relative(keys.data(), queries.data(), far, position_of);
  if (kind == kBias) layer.set_bias(bias);
  if (kind == kRotary) layer.set_rotary(angles);
  layer.set_reach(reach);

  Floats hidden = normal(tokens * width);
  std::vector<Doubles> x, qkv;
  for (size_t i = 0; i < tokens; ++i) {
    x.emplace_back(&hidden[i * width], &hidden[i * width] + width);
    qkv.push_back(project(norms_first ? normed(x[i]) : x[i]));
    for (size_t k = 0; kind == kRotary && k < 2 * width; ++k) {
      if (k % narrow >= half) continue;
      const double angle = double(i) * angles[k % narrow], a = qkv[i][k], b = qkv[i][k + half];
      qkv[i][k] = a * std::cos(angle) - b * std::sin(angle);
      qkv[i][k + half] = b * std::cos(angle) + a * std::sin(angle);
    }
  }
  const int64_t offsets[] = {0, 0, int64_t(tokens)};
  layer.forward(hidden.data(), offsets, 2, 1 + below(3));

  for (size_t i = 0; i < tokens; ++i) {
    Doubles context(width), totals(heads);
    for (size_t j = i - std::min(i, reach); j < std::min(tokens, i + reach + 1); ++j) {
      for (size_t head = 0, at = (i - j + tokens - 1) * width; head < heads; ++head) {
        double score = 0;
        for (size_t k = head * narrow; k < (head + 1) * narrow; ++k) {
          score += qkv[i][k] * qkv[j][width + k];
          if (kind == kRelative)
            score += qkv[i][k] * keys[at + k] + qkv[j][width + k] * queries[at + k];
        }
        score /= std::sqrt(narrow * (kind == kRelative ? 3 : 1));
        const double share =
            std::exp(score + (kind == kBias) * bias[head * far + j - i + tokens - 1]);
        totals[head] += share;
        for (size_t k = head * narrow; k < (head + 1) * narrow; ++k)
          context[k] += share * qkv[j][2 * width + k];
      }
    }
    for (size_t k = 0; k < width; ++k) context[k] /= totals[k / narrow];
    Doubles y = mix(context);
    for (size_t k = 0; k < width; ++k) y[k] += x[i][k];
    Doubles wide = expand(normed(y)), gates = gate(normed(y));
    for (size_t k = 0; k < inner; ++k)
      wide[k] *= std::erfc(-wide[k] / std::sqrt(2)) / 2 * (gated ? gates[k] : 1);
    Doubles z = reduce(wide), rest = norms_first ? y : normed(y);
    for (size_t k = 0; k < width; ++k) z[k] += rest[k];
    if (!norms_first) z = normed(z);
    for (size_t k = 0; k < width; ++k) {
      require(std::abs(hidden[i * width + k] - z[k]) < (int8 ? 0.25 : 2e-4) * (1 + std::abs(z[k])),
              "the layer is wrong");
    }
  }
}

// Few kinds of token, so that costs tie and the plans are degenerate.
void fuzz_matching() {
  const size_t directions = 1 + below(20), width = 2 * directions + below(9),
               hidden = 1 + below(20), narrow = 1 + below(20), m = 1 + below(40),
               tokens = m + 1 + below(40);
  const matching::Head head(
      directions, width, Map{2 * (width - directions) + matching::kFacts, hidden}.packed(false),
      Map{3 * hidden, narrow}.packed(false), Map{2 * hidden, narrow}.packed(false),
      Map{narrow, 1}.packed(false), 0.5f);
  const Floats kinds = normal(8 * width, 1 / std::sqrt(directions));
  Floats vectors, masses, penalties(tokens, -1);
  std::vector<int32_t> ids;
  for (size_t t = 0; t < tokens; ++t) {
    ids.push_back(below(8)), masses.push_back(0.05f * (1 + below(40)));
    vectors.insert(vectors.end(), &kinds[ids[t] * width], &kinds[ids[t] * width] + width);
  }
  Scratch scratch;
  head.charge({&vectors[0], &masses[0], &ids[0], int(m)},
              {&vectors[m * width], &masses[m], &ids[m], int(tokens - m)}, &penalties[0], scratch);
  for (float penalty : penalties) require(penalty >= 0 && penalty < 1e9, "a penalty is not finite");
}

// Hop attention against its formula, and its gradients against a difference quotient.
void fuzz_attention() {
  const size_t nodes = 1 + below(30), heads = 1 + below(5), dim = 1 + below(40),
               width = heads * dim;
  std::vector<int64_t> indptr{0}, indices;
  for (size_t node = 0; node < nodes; ++node) {
    for (size_t n = below(12); n--;) indices.push_back(below(nodes));
    indptr.push_back(indices.size());
  }
  const size_t edges = indices.size();
  Floats reals[] = {normal(nodes * width), normal(width, 0.2), normal(width, 0.2), normal(edges)};
  Floats grads[] = {reals[0], reals[1], reals[2], reals[3]}, steps[4];
  for (int part = 0; part < 4; ++part) steps[part] = normal(reals[part].size());
  const auto formula = [&](double step) {
    const auto at = [&](int part, size_t k) { return reals[part][k] + step * steps[part][k]; };
    Doubles z(nodes * width);
    for (size_t row = 0; row < nodes * heads; ++row) {
      const size_t i = row / heads, first = row % heads * dim;
      double total = 1e-300;
      for (int64_t e = indptr[i]; e < indptr[i + 1]; ++e) {
        double sum = 0;
        for (size_t k = first; k < first + dim; ++k)
          sum += at(1, k) * at(0, i * width + k) + at(2, k) * at(0, indices[e] * width + k);
        const double share = std::exp(at(3, e) * std::max(sum, kSlope * sum));
        total += share;
        for (size_t k = first; k < first + dim; ++k)
          z[i * width + k] += share * at(0, indices[e] * width + k);
      }
      for (size_t k = first; k < first + dim; ++k) z[i * width + k] /= total;
    }
    return z;
  };
  const graph::HopAttention<float> in{nodes,           edges,           {heads, dim},
                                      reals[0].data(), reals[1].data(), reals[2].data(),
                                      indptr.data(),   indices.data(),  reals[3].data()};
  Floats z(nodes * width), scores(2 * nodes * heads), attention(edges * heads),
      pull = normal(z.size());
  graph::hop_attention_forward(in, 2, z.data(), scores.data(), attention.data());
  graph::hop_attention_backward<float>(
      in, scores.data(), attention.data(), {pull.data(), width}, 2,
      {grads[0].data(), grads[1].data(), grads[2].data(), grads[3].data()});
  const Doubles here = formula(0), there = formula(1e-9);
  double gap = 0, size = 1;
  for (size_t k = 0; k < z.size(); ++k) {
    require(std::abs(z[k] - here[k]) < 1e-4, "hop attention is wrong");
    gap += pull[k] * (there[k] - here[k]) / 1e-9;
  }
  for (int part = 0; part < 4; ++part) {
    for (size_t k = 0; k < steps[part].size(); ++k)
      gap -= grads[part][k] * steps[part][k], size += std::abs(grads[part][k]);
  }
  require(std::abs(gap) < 1e-4 * size, "hop attention's gradients are wrong");
}

}  // namespace

int main(int argc, char** argv) {
  const long long rounds = argc == 2 ? std::atoll(argv[1]) : 0;
  if (rounds <= 0) return std::fprintf(stderr, "usage: fuzz ROUNDS\n"), 2;
  for (Isa level : isa_levels()) {
    set_isa(isa_name(level));
    for (long long round = 0; round < rounds; ++round) {
      generator.seed(++seed);
      fuzz_tokenizers();
      fuzz_guards();
      fuzz_edits();
      for (int store = 0; store < 10; ++store) fuzz_store();
      if (round % 4 == 0) fuzz_encoder(), fuzz_matching(), fuzz_attention();
    }
    std::printf("%s%s: %lld rounds fuzzed\n", isa_name(level),
                has_dot_product() && level != Isa::kPortable ? " with dot products" : "", rounds);
  }
}
