#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace jobmedic {

// A problem that ends a command. Its text is the one line that the user sees.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline std::string errno_text(int number) { return std::generic_category().message(number); }

[[noreturn]] inline void throw_errno(const std::string& what, int number = errno) {
  throw Error(what + ": " + errno_text(number));
}

}  // namespace jobmedic
