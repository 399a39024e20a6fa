#include "encoder/word_piece.h"

#include <utility>

namespace textmetrics::encoder {

WordPiece::WordPiece(Pieces first, Pieces inner, int32_t unknown, size_t longest_word,
                     bool lowercase, const std::string& refused)
    : first_(std::move(first)),
      inner_(std::move(inner)),
      unknown_(unknown),
      longest_word_(longest_word),
      lowercase_(lowercase) {
  kinds_[' '] = kinds_['\t'] = kinds_['\n'] = kinds_['\r'] = kSpace;
  for (int c = '!'; c <= '~'; ++c) {
    const bool letter = (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z');
    kinds_[c] = letter ? kLetter : kSign;
  }
  for (unsigned char c : refused) kinds_[c] = kRefused;
}

bool WordPiece::split(std::string_view text, std::vector<int32_t>& ids) const {
  for (unsigned char c : text) {
    if (kinds_[c] == kRefused) return false;
  }
  ids.clear();
  std::string word;
  for (size_t at = 0; at < text.size();) {
    const Kind kind = kinds_[uint8_t(text[at])];
    word.clear();
    do {
      const char c = text[at++];
      word.push_back(lowercase_ && c >= 'A' && c <= 'Z' ? char(c | 32) : c);
    } while (kind == kLetter && at < text.size() && kinds_[uint8_t(text[at])] == kLetter);
    if (kind != kSpace) split_word(word, ids);
  }
  return true;
}

// The longest piece that fits, again and again. A word with a gap is unknown as a whole.
void WordPiece::split_word(const std::string& word, std::vector<int32_t>& ids) const {
  if (word.size() > longest_word_) return ids.push_back(unknown_);
  const size_t before = ids.size();
  for (size_t start = 0; start < word.size();) {
    const Pieces& pieces = start ? inner_ : first_;
    std::string piece = word.substr(start);
    auto found = pieces.find(piece);
    while (found == pieces.end() && piece.size() > 1) {
      piece.pop_back();
      found = pieces.find(piece);
    }
    if (found == pieces.end()) {
      ids.resize(before);
      return ids.push_back(unknown_);
    }
    ids.push_back(found->second);
    start += piece.size();
  }
}

}  // namespace textmetrics::encoder
