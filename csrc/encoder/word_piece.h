#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace textmetrics::encoder {

// BERT's tokenizer for printable ASCII, where it needs no Unicode tables. With static vectors,
// tokenising would otherwise take longer than everything else together.
class WordPiece {
 public:
  using Pieces = std::unordered_map<std::string, int32_t>;

  // `first` and `inner` are the pieces that open and that continue a word, without their mark.
  WordPiece(Pieces first, Pieces inner, int32_t unknown, size_t longest_word, bool lowercase,
            const std::string& refused);

  // Sets `ids`; false if the text holds a character that is refused or not printable ASCII.
  bool split(std::string_view text, std::vector<int32_t>& ids) const;

 private:
  enum Kind : uint8_t { kRefused, kSpace, kSign, kLetter };

  void split_word(const std::string& word, std::vector<int32_t>& ids) const;

  const Pieces first_, inner_;
  const int32_t unknown_;
  const size_t longest_word_;
  const bool lowercase_;
  std::array<Kind, 256> kinds_{};
};

}  // namespace textmetrics::encoder
