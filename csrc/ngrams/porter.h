// Porter's stemmer (1980), with the departures that NLTK makes by default. ROUGE and METEOR are
// reported with exactly this variant, which Snowball's "porter" is not.
#pragma once

#include <string>
#include <string_view>

namespace textmetrics::ngrams {

// `word` is lower-case UTF-8. A character outside ASCII is a consonant.
std::string porter_stem(std::string_view word);

}  // namespace textmetrics::ngrams
