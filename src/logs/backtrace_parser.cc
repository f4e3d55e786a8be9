#include "logs/backtrace_parser.h"

#include <re2/re2.h>

#include <utility>

#include "base/regex.h"
#include "base/symbol_names.h"
#include "logs/python_frames.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostNativeFrames = 40;
constexpr std::size_t kLongestSymbol = 1000;

Frame native_frame(const std::string& symbol, std::string module) {
  const bool unknown =
      symbol.starts_with("(unknown)") || symbol.starts_with("<unknown") || symbol.starts_with("??");
  return {.function = unknown ? "" : readable_symbol(shorten(symbol, kLongestSymbol)),
          .module = std::move(module)};
}

std::optional<Frame> parse_numbered(std::string_view text) {
  static const RE2 kFrame(R"(\d{1,3} {1,3}(\S.*))");
  std::string symbol;
  return RE2::FullMatch(piece(text), kFrame, &symbol) ? std::optional(native_frame(symbol, ""))
                                                      : std::nullopt;
}

std::optional<Frame> parse_addressed(std::string_view text) {
  const bool debugger = trim(text).starts_with('#');
  if (!debugger && !contains(text, "0x")) return std::nullopt;
  static const RE2 kGlog(R"((?:PC:)?\s*@\s+0x[0-9a-f]+\s+(?:\d+\s+|\(unknown\)\s+)?(\S.*))");
  static const RE2 kC10(R"(frame #\d+: (.*) \+ 0x[0-9a-f]+ \(0x[0-9a-f]+ in (.*)\))");
  static const RE2 kGlibc(R"((?:.*\] (?:\(\d+\) )?)?(\S+?)\((.*)\+0x[0-9a-f]+\) ?\[0x[0-9a-f]+\])");
  static const RE2 kDebugger(
      R"((?:\s*#\d+\s+(?:0x[0-9a-f]+ in )?|0x[0-9a-f]+ in )(.+?) \(.*?(?: from (\S+))?\s*)");
  static const RE2 kSanitizer(R"(\s*#\d+\s+0x[0-9a-f]+ in (.+?)(?: /.*)?)");
  static const RE2 kUcx(R"(\s*\d+\s+0x[0-9a-f]{8,}p?\s+(\S.*?)(?: \+ \d+|  +\S+)?)");
  std::string symbol;
  std::string module;
  const bool found =
      RE2::FullMatch(piece(text), kGlog, &symbol) || RE2::FullMatch(piece(text), kC10, &symbol, &module) ||
      RE2::FullMatch(piece(text), kGlibc, &module, &symbol) ||
      RE2::FullMatch(piece(text), kDebugger, &symbol, &module) ||
      RE2::FullMatch(piece(text), kSanitizer, &symbol) || RE2::FullMatch(piece(text), kUcx, &symbol);
  return found ? std::optional(native_frame(symbol, std::move(module))) : std::nullopt;
}

bool only_reports(const Frame& frame) {
  const auto name = lower_case(frame.function);
  return frame.is_native() && (contains(name, "signalhandle") || contains(name, "signal_handler") ||
                               contains(name, "backtrace") || contains(name, "stacktrace"));
}

}  // namespace

bool BacktraceParser::read(std::string_view text) {
  // gdb wraps a long frame.
  if (frames_ > 0 && (trim(text).starts_with("from ") || trim(text).starts_with("at "))) {
    ++frames_;
    return true;
  }
  auto frame = numbered_ ? parse_numbered(text) : parse_dumped_frame(text);
  if (!frame) frame = parse_addressed(text);
  // People often leave Paddle's heading out.
  if (!frame && frames_ == 0 && !text.empty() && is_digit(text[0]) && contains(text, "::") &&
      contains(text.substr(0, 5), "  ")) {
    frame = parse_numbered(text);
    numbered_ = frame.has_value();
  }
  if (!frame) {
    read_heading(text);
    return false;
  }
  if (++frames_ == 1) {
    open_ = {.occasion = frame->is_native() ? Occasion::crash : python_occasion_};
  }
  if (only_reports(*frame)) return true;
  Stack& stack = open_.stack;
  stack.insert(numbered_ ? stack.end() : stack.begin(), std::move(*frame));
  shorten_stack(stack, kMostNativeFrames);
  grown_ = true;
  return true;
}

void BacktraceParser::read_heading(std::string_view text) {
  numbered_ = text.starts_with("C++ Traceback (most recent call last)") ||
              text.starts_with("C++ Call Stacks") || (numbered_ && frames_ == 0 && text.starts_with("---"));
  python_occasion_ = Occasion::dump;
  if (text.starts_with("Thread ") && contains(text, "(active+gil)"))
    python_occasion_ = Occasion::dump_while_busy;
  if (text.starts_with("Current thread 0x") || text.starts_with("Stack ("))
    python_occasion_ = Occasion::crash;
  frames_ = 0;
}

std::optional<Backtrace> BacktraceParser::take() {
  return std::exchange(grown_, false) ? std::optional(open_) : std::nullopt;
}

}  // namespace jobmedic
