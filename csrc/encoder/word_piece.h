#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace textmetrics::encoder {

// BERT's tokenizer for printable ASCII and typeset punctuation, where it needs no Unicode tables.
// With static vectors, tokenising would otherwise take longer than everything else together.
class WordPiece {
 public:
  using Pieces = std::unordered_map<std::string, int32_t>;

  // `first` and `inner` are the pieces that open and that continue a word, without their mark.
  WordPiece(const Pieces& first, const Pieces& inner, int32_t unknown, size_t longest_word,
            bool lowercase, const std::string& refused);

  // Sets `ids`; false if the text holds a character that is refused or of another kind.
  bool split(std::string_view text, std::vector<int32_t>& ids) const;

 private:
  enum Kind : uint8_t { kRefused, kSpace, kSign, kLetter };

  // Open addressing. Most tries fail, and a failure here reads one cache line.
  class Table {
   public:
    explicit Table(const Pieces& pieces);

    // The id, or -1.
    int32_t find(std::string_view piece) const;

   private:
    struct Slot {
      uint64_t head;  // The first eight bytes, which are most pieces whole.
      int32_t id = -1;
      uint32_t rest;  // 1 + the index into `rests_`, or 0.
    };

    std::vector<Slot> slots_;
    std::vector<std::string> rests_;
  };

  void split_word(std::string_view word, std::vector<int32_t>& ids) const;

  const Table first_, inner_;
  const int32_t unknown_;
  const size_t longest_word_;
  const bool lowercase_;
  std::array<Kind, 256> kinds_{};
};

}  // namespace textmetrics::encoder
