#pragma once

#include <functional>
#include <streambuf>
#include <string_view>

#include "base/units.h"
#include "record/frames.h"

namespace jobmedic::datacheck {

// Hands Python's JSON to a strict parser, and knows how far that has read. NaN and Infinity go in as null.
class PythonJsonBuffer final : public std::streambuf {
 public:
  static constexpr std::size_t kLongestWord = 9;

  // Gives the text from an offset on: all of it, or at least kLongestWord bytes.
  using Reader = std::function<std::string_view(Bytes offset)>;

  explicit PythonJsonBuffer(Reader read) : read_(std::move(read)) {}

  // These are about the byte that the parser took last. Both count from 1.
  [[nodiscard]] Count line() const { return line_; }
  [[nodiscard]] Bytes byte() const { return end_ - (egptr() - gptr()); }

  [[nodiscard]] bool is_in_non_finite() const { return eback() == kNull.data(); }
  [[nodiscard]] bool is_exhausted() const { return exhausted_; }

 protected:
  int_type underflow() override;

 private:
  static constexpr std::string_view kNull = "null";

  int_type give(std::string_view piece, std::size_t taken);
  std::size_t plain_length(std::string_view text);

  Reader read_;
  Bytes end_ = 0;
  Count line_ = 1;
  bool after_newline_ = false;
  bool after_backslash_ = false;
  bool in_string_ = false;
  bool exhausted_ = false;
};

}  // namespace jobmedic::datacheck
