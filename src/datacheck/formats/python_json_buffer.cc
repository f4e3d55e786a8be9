#include "datacheck/formats/python_json_buffer.h"

#include <utility>

namespace jobmedic::datacheck {

PythonJsonBuffer::int_type PythonJsonBuffer::underflow() {
  const std::string_view rest = read_(end_);
  exhausted_ = rest.empty();
  if (exhausted_) return traits_type::eof();
  if (std::exchange(after_newline_, false)) ++line_;
  if (!in_string_) {
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (rest.starts_with(word)) return give(kNull, word.size());
    }
    // The parser would take it for the end.
    if (rest.front() == '\0') return give("?", 1);
  }
  const std::size_t length = plain_length(rest);
  return give(rest.substr(0, length), length);
}

PythonJsonBuffer::int_type PythonJsonBuffer::give(std::string_view piece, std::size_t taken) {
  char* first = const_cast<char*>(piece.data());  // NOLINT(*-const-cast): it is only read
  setg(first, first, first + piece.size());
  end_ += static_cast<Bytes>(taken);
  return traits_type::to_int_type(*first);
}

// To the end of the line, or to the next byte that underflow() must look at.
std::size_t PythonJsonBuffer::plain_length(std::string_view text) {
  std::size_t length = 0;
  for (; length < text.size() && !after_newline_; ++length) {
    const char c = text[length];
    if (!in_string_ && length > 0 && (c == 'N' || c == 'I' || c == '-' || c == '\0')) break;
    const bool escaped = std::exchange(after_backslash_, c == '\\' && !after_backslash_);
    if (c == '"' && !escaped) in_string_ = !in_string_;
    after_newline_ = c == '\n';
  }
  return length;
}

}  // namespace jobmedic::datacheck
