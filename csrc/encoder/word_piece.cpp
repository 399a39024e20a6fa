#include "encoder/word_piece.h"

namespace textmetrics::encoder {
namespace {

constexpr size_t kHead = sizeof(uint64_t);

uint64_t head_of(std::string_view piece) {
  uint64_t head = 0;
  for (unsigned char c : piece.substr(0, kHead)) head = head << 8 | c;
  return head;
}

// U+2010 to U+2027 are dashes, quotes and dots: punctuation that no normaliser of BERT changes.
bool opens_with_mark(std::string_view text) {
  return text.size() >= 3 && text[0] == '\xE2' && text[1] == '\x80' && uint8_t(text[2]) >= 0x90 &&
         uint8_t(text[2]) <= 0xA7;
}

size_t hash_of(uint64_t head, size_t size) { return (head + size) * 0x9E3779B97F4A7C15 >> 36; }

}  // namespace

WordPiece::Table::Table(const Pieces& pieces) {
  size_t size = 2;
  while (size < 2 * pieces.size()) size *= 2;
  slots_.resize(size);
  for (const auto& [piece, id] : pieces) {
    // A zero byte would pass for a shorter piece, and no text that is split here has one.
    if (piece.find('\0') != piece.npos) continue;
    const uint64_t head = head_of(piece);
    size_t at = hash_of(head, piece.size());
    while (slots_[at &= size - 1].id >= 0) ++at;
    if (piece.size() > kHead) rests_.push_back(piece.substr(kHead));
    slots_[at] = {head, id, piece.size() > kHead ? uint32_t(rests_.size()) : 0};
  }
}

int32_t WordPiece::Table::find(std::string_view piece) const {
  const uint64_t head = head_of(piece);
  for (size_t at = hash_of(head, piece.size());; ++at) {
    const Slot& slot = slots_[at & (slots_.size() - 1)];
    if (slot.id < 0) return -1;
    if (slot.head != head || (slot.rest > 0) != (piece.size() > kHead)) continue;
    if (!slot.rest || rests_[slot.rest - 1] == piece.substr(kHead)) return slot.id;
  }
}

WordPiece::WordPiece(const Pieces& first, const Pieces& inner, int32_t unknown, size_t longest_word,
                     bool lowercase, const std::string& refused)
    : first_(first),
      inner_(inner),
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
  ids.clear();
  std::string folded(text);
  const uint8_t shift = lowercase_ ? 32 : 0;
  for (char& c : folded) c |= uint8_t(c - 'A') < 26 ? shift : 0;
  for (size_t at = 0; at < text.size();) {
    const size_t start = at++;
    const Kind kind = kinds_[uint8_t(text[start])];
    if (kind == kRefused) {
      if (!opens_with_mark(text.substr(start))) return false;
      at += 2;
    }
    while (kind == kLetter && at < text.size() && kinds_[uint8_t(text[at])] == kLetter) ++at;
    if (kind != kSpace) split_word({folded.data() + start, at - start}, ids);
  }
  return true;
}

// The longest piece that fits, again and again. A word with a gap is unknown as a whole.
void WordPiece::split_word(std::string_view word, std::vector<int32_t>& ids) const {
  if (word.size() > longest_word_) return ids.push_back(unknown_);
  const size_t before = ids.size();
  for (size_t start = 0; start < word.size();) {
    const Table& pieces = start ? inner_ : first_;
    std::string_view piece = word.substr(start);
    int32_t found;
    while ((found = pieces.find(piece)) < 0 && piece.size() > 1) piece.remove_suffix(1);
    if (found < 0) {
      ids.resize(before);
      return ids.push_back(unknown_);
    }
    ids.push_back(found);
    start += piece.size();
  }
}

}  // namespace textmetrics::encoder
