#include "logs/line_splitter.h"

#include <algorithm>

#include "base/text.h"

namespace jobmedic {
namespace {

constexpr std::size_t kEnd = LineSplitter::kLongestLine / 2;
constexpr char kEscape = '\x1b';

// The length of the ECMA-48 sequence that starts `text`.
std::size_t escape_length(std::string_view text) {
  const auto through = [&](std::size_t from, char lowest) {
    const auto rest = text.substr(from);
    const auto* last = std::ranges::find_if(rest, [&](char c) { return c >= lowest && c <= '~'; });
    return std::min(text.size(), static_cast<std::size_t>(last - text.begin()) + 1);
  };
  if (text.starts_with("\x1b[")) return through(2, '@');
  if (!text.starts_with("\x1b]")) return through(1, '0');
  const auto end = text.find_first_of("\a\x1b", 2);
  if (end == std::string_view::npos) return text.size();
  return std::min(text.size(), end + (text[end] == kEscape ? 2 : 1));
}

std::string clean(std::string_view raw) {
  if (!contains(raw, "\x1b") && !contains(raw, "\b")) return printable(raw);
  std::string plain;
  while (!raw.empty()) {
    // Keras backs over its bar with \b before each \r.
    if (raw[0] != kEscape && raw[0] != '\b') plain.push_back(raw[0]);
    raw.remove_prefix(raw[0] == kEscape ? escape_length(raw) : 1);
  }
  return printable(plain);
}

// Cuts at spaces, so that no piece of a token is left at the cut.
std::string join_ends(std::string_view line) {
  const auto head = line.substr(0, kEnd);
  const auto tail = line.substr(line.size() - kEnd);
  constexpr std::size_t kLongestToken = 512;
  const auto last_space = head.rfind(' ');
  const auto head_end =
      last_space == std::string_view::npos ? kEnd / 2 : std::max(last_space, kEnd - kLongestToken);
  return std::string(head.substr(0, head_end))
      .append(" [...] ")
      .append(tail.substr(std::min(tail.find(' '), kLongestToken)));
}

}  // namespace

void LineSplitter::feed(std::string_view bytes, const Sink& sink) {
  while (!bytes.empty()) {
    const auto* stop = std::ranges::find_if(bytes, [](char c) { return c == '\n' || c == '\r'; });
    const auto length = static_cast<std::size_t>(stop - bytes.begin());
    if (length > 0 && returned_) emit(true, sink);
    if (!skipping_) append(bytes.substr(0, length));
    if (stop == bytes.end()) return;
    if (skipping_) {
      skipping_ = false;
    } else if (*stop == '\n') {
      emit(false, sink);
    } else {
      returned_ = !pending_.empty();
    }
    bytes.remove_prefix(length + 1);
  }
}

void LineSplitter::finish(const Sink& sink) {
  if (!pending_.empty()) emit(false, sink);
}

void LineSplitter::skip_to_next_line() {
  *this = {};
  skipping_ = true;
}

std::string LineSplitter::unfinished() const { return clean(overlong_ ? join_ends(pending_) : pending_); }

void LineSplitter::append(std::string_view bytes) {
  pending_.append(bytes);
  if (pending_.size() <= kLongestLine) return;
  pending_.erase(kEnd, pending_.size() - kLongestLine);
  overlong_ = true;
}

void LineSplitter::emit(bool redrawn, const Sink& sink) {
  sink({.text = unfinished(), .redrawn = redrawn});
  pending_.clear();
  overlong_ = false;
  returned_ = false;
}

}  // namespace jobmedic
