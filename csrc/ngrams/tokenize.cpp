#include "ngrams/tokenize.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "common/parallel.h"

namespace textmetrics::ngrams {
namespace {

constexpr size_t kBytesPerThread = 1 << 15;
constexpr uint8_t kWide = 255;  // in place of a kind, for the bytes of a longer character

uint64_t mix(uint64_t value) {
  const __uint128_t product = __uint128_t(value) * 0x9E3779B97F4A7C15u;
  return uint64_t(product) ^ uint64_t(product >> 64);
}

uint64_t load(const char* at) {
  uint64_t bytes;
  std::memcpy(&bytes, at, 8);
  return bytes;
}

// Numbers words. A slot holds a word's first eight bytes, so most need no look at the text.
class Vocabulary {
 public:
  Vocabulary() : slots_(256) { single_.fill(-1); }

  // Memory may be read up to `limit`.
  int32_t id(const char* word, size_t size, const char* limit) {
    uint64_t head = 0;
    if (limit - word >= 8) {
      static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
      head = load(word) & (~uint64_t(0) >> (64 - 8 * std::min<size_t>(size, 8)));
    } else {
      std::memcpy(&head, word, size);
    }
    const size_t mask = slots_.size() - 1;
    for (size_t at = hash(head, word, size) & mask;; at = (at + 1) & mask) {
      const Slot& slot = slots_[at];
      if (slot.head == head && slot.size == uint32_t(size) &&
          (size <= 8 || words[slot.id] == std::string_view(word, size))) {
        return slot.id;
      }
      if (slot.id < 0) return add(at, head, {word, size});
    }
  }

  int32_t ascii_id(const char* sign) {
    int32_t& known = single_[uint8_t(*sign)];
    if (known < 0) known = id(sign, 1, sign + 1);
    return known;
  }

  std::vector<std::string_view> words;

 private:
  struct Slot {
    uint64_t head = 0;
    uint32_t size = 0;
    int32_t id = -1;
  };

  static uint64_t hash(uint64_t head, const char* word, size_t size) {
    uint64_t value = mix(head + size);
    for (size_t at = 8; at < size; at += 8) {
      value = mix(value ^ load(word + std::min(at, size - 8)));
    }
    return value;
  }

  [[gnu::noinline]] int32_t add(size_t at, uint64_t head, std::string_view word) {
    slots_[at] = {head, uint32_t(word.size()), int32_t(words.size())};
    words.push_back(word);
    if (2 * words.size() > slots_.size()) {
      std::vector<Slot> grown(4 * slots_.size());
      const size_t mask = grown.size() - 1;
      for (const Slot& slot : slots_) {
        if (slot.id < 0) continue;
        size_t to = hash(slot.head, words[slot.id].data(), words[slot.id].size()) & mask;
        while (grown[to].id >= 0) to = (to + 1) & mask;
        grown[to] = slot;
      }
      slots_.swap(grown);
    }
    return int32_t(words.size() - 1);
  }

  std::vector<Slot> slots_;
  std::array<int32_t, 128> single_;
};

class Splitter {
 public:
  explicit Splitter(const Rules& rules) : rules_(rules) {
    byte_kinds_.fill(kWide);
    std::copy_n(rules.kinds, 128, byte_kinds_.begin());
    for (size_t byte = 0; byte < 256; ++byte) is_sign_[byte] = byte_kinds_[byte] != kLetter;
    has_edges_ = std::count(byte_kinds_.begin(), byte_kinds_.end(), kEdge) > 0;
  }

  // Writes at most one id for each byte, and returns the end of what it wrote.
  int32_t* split(std::string_view text, int32_t* out) {
    const char *at = text.data(), *const end = at + text.size(), *word = at;
    // mteval pads a stop that follows a non-digit, unless that one was just padded the same way.
    bool pads_stop = rules_.padded, after_digit = false;
    // Going from one non-letter to the next by a mask spares a misprediction at each word's end.
    for (size_t start = 0; start < text.size(); start += 64) {
      const char* const block = text.data() + start;
      for (uint64_t signs = non_letters(block, end); signs; signs &= signs - 1) {
        const char* const sign = block + __builtin_ctzll(signs);
        if (sign < at) continue;  // inside the last character
        pads_stop |= sign > at;
        after_digit &= sign == at;
        const uint8_t kind = read(at = sign);
        bool alone = kind == kAlone || (kind == kDash && after_digit);
        if (kind == kStop) {
          const char* next = at;
          alone = pads_stop || (at == end ? rules_.padded : read(next) != kDigit);
        }
        if (kind >= kLead) {
          alone = true;
          at = end_of_cluster(kind, at, end);
        }
        pads_stop = kind == kStop ? !pads_stop : kind != kDigit;
        after_digit = kind == kDigit;
        if (!alone && kind != kSeparator) continue;
        if (word < sign) out = emit(word, sign, end, out);
        if (alone) {
          *out++ = at - sign == 1 ? vocabulary.ascii_id(sign) : vocabulary.id(sign, at - sign, end);
        }
        word = at;
      }
    }
    return word < end ? emit(word, end, end, out) : out;
  }

  Vocabulary vocabulary;

 private:
  // A bit for each of the next 64 bytes that is not an ASCII letter.
  uint64_t non_letters(const char* block, const char* end) const {
    const size_t size = std::min<size_t>(64, end - block);
    uint64_t signs = 0;
    size_t k = 0;
    for (; k + 8 <= size; k += 8) {
      uint64_t eight = 0;
      for (size_t j = 8; j-- > 0;) eight = 2 * eight + is_sign_[uint8_t(block[k + j])];
      signs |= eight << k;
    }
    for (; k < size; ++k) signs |= uint64_t(is_sign_[uint8_t(block[k])]) << k;
    return signs;
  }

  uint8_t read(const char*& at) const {
    const uint8_t kind = byte_kinds_[uint8_t(*at)];
    if (kind == kWide) return rules_.kinds[std::min<size_t>(decode(at), rules_.size - 1)];
    ++at;
    return kind;
  }

  const char* end_of_cluster(uint8_t kind, const char* at, const char* end) const {
    for (const char* next = at; at < end; at = next) {
      const bool takes_next = kind == kLead || kind == kJoin;
      kind = read(next);
      if (kind < (takes_next ? kHead : kTail)) break;
    }
    return at;
  }

  int32_t* emit(const char* word, const char* stop, const char* limit, int32_t* out) {
    if (has_edges_ && stop - word > 1) {
      const char* cut = byte_kinds_[uint8_t(stop[-1])] == kEdge ? stop - 1
                        : byte_kinds_[uint8_t(*word)] == kEdge  ? word + 1
                                                                : word;
      if (word < cut) *out++ = vocabulary.id(word, cut - word, limit);
      word = cut;
    }
    *out++ = vocabulary.id(word, stop - word, limit);
    return out;
  }

  Rules rules_;
  std::array<uint8_t, 256> byte_kinds_, is_sign_;
  bool has_edges_;
};

}  // namespace

std::vector<char> lower_to_ascii(std::vector<std::string_view>& texts, bool all) {
  size_t bytes = 0;
  for (std::string_view text : texts) bytes += text.size();
  std::vector<char> lowered(bytes);
  char* out = lowered.data();
  for (std::string_view& text : texts) {
    char* const start = out;
    uint8_t bits = 0;
    for (uint8_t byte : text) {
      *out++ = char(uint8_t(byte - 'A') < 26 ? byte + 32 : byte);
      bits |= byte;
    }
    if (all && bits >= 0x80) {
      // The Kelvin sign becomes k, and a dotted capital I becomes i and a combining dot.
      for (const auto& [sign, plain] : {std::pair{"\u212A", "k"}, {"\u0130", "i "}}) {
        if (std::string_view(start, out - start).find(sign) == std::string_view::npos) continue;
        const size_t from = std::strlen(sign), to = std::strlen(plain);
        const char *read = start, *const end = out;
        for (out = start; read < end;) {
          if (size_t(end - read) >= from && std::memcmp(read, sign, from) == 0) {
            out = std::copy_n(plain, to, out);
            read += from;
          } else {
            *out++ = *read++;
          }
        }
      }
    }
    text = {start, size_t(out - start)};
  }
  return lowered;
}

// Each thread numbers the words of one run of texts; the first run's numbers are then extended.
Tokens tokenize(const std::vector<std::string_view>& texts, const Rules& rules, int threads) {
  std::vector<size_t> bytes_before{0};
  for (std::string_view text : texts) bytes_before.push_back(bytes_before.back() + text.size());
  const size_t runs = std::clamp<size_t>(bytes_before.back() / kBytesPerThread, 1, threads);
  const auto first_of = [&](size_t run) -> size_t {
    if (run == runs) return texts.size();
    const size_t bytes = bytes_before.back() / runs * run;
    return std::lower_bound(bytes_before.begin(), bytes_before.end(), bytes) - bytes_before.begin();
  };

  std::vector<Splitter> splitters(runs, Splitter(rules));
  std::vector<std::vector<int32_t>> ids(runs);
  Tokens tokens;
  tokens.offsets.assign(texts.size() + 1, 0);
  parallel_for(runs, threads, [&](size_t run, int) {
    const size_t first = first_of(run), stop = first_of(run + 1);
    const size_t bytes = bytes_before[stop] - bytes_before[first];
    std::vector<int32_t> found, one;
    found.reserve(rules.kinds['a'] == kAlone ? bytes : bytes / 4);
    for (size_t k = first; k < stop; ++k) {
      if (one.size() < texts[k].size()) one.resize(texts[k].size());
      int32_t* const end = splitters[run].split(texts[k], one.data());
      found.insert(found.end(), one.data(), end);
      tokens.offsets[k + 1] = end - one.data();
      if (k % 256 == 255) check_interrupt();
    }
    ids[run] = std::move(found);
  });

  for (size_t k = 0; k < texts.size(); ++k) tokens.offsets[k + 1] += tokens.offsets[k];
  Vocabulary& vocabulary = splitters[0].vocabulary;
  tokens.ids = std::move(ids[0]);
  tokens.ids.resize(tokens.offsets.back());
  for (size_t run = 1; run < runs; ++run) {
    std::vector<int32_t> renamed;
    for (std::string_view word : splitters[run].vocabulary.words) {
      renamed.push_back(vocabulary.id(word.data(), word.size(), word.data() + word.size()));
    }
    int32_t* out = tokens.ids.data() + tokens.offsets[first_of(run)];
    for (int32_t id : ids[run]) *out++ = renamed[id];
  }
  tokens.words = std::move(vocabulary.words);
  return tokens;
}

}  // namespace textmetrics::ngrams
