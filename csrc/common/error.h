#pragma once

#include <sstream>
#include <stdexcept>

namespace textmetrics {

// Bad input. Python sees it as textmetrics.InputError.
class InputError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

// Throws an InputError made of `parts`, which should name the place, the cause and the cure.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw InputError(message.str());
}

}  // namespace textmetrics
