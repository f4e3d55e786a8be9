// The calls by which a Python driver runs other programs.

#include <re2/re2.h>

#include "probe/scripts/call_sites.h"

namespace jobmedic {
namespace {

constexpr std::size_t kLongestCall = 8 * kKiB;
constexpr std::size_t kMostPythonSites = 256;

struct Call {
  std::string arguments;
  Words literals;  // of the first argument
  std::string_view after;
};

bool has(std::string_view text, const RE2& pattern) {
  return RE2::PartialMatch({text.data(), text.size()}, pattern);
}

// Takes a string off the front of `text`. What is formatted into it becomes kAnything.
std::string take_literal(std::string_view& text) {
  static const RE2 kFormatted(R"(\{[^}]*\}|%[sdf]|\\.)");
  std::size_t end = 1;
  while (end < text.size() && text[end] != text[0]) end += text[end] == '\\' ? 2U : 1U;
  std::string literal(text.substr(1, end - 1));
  text.remove_prefix(std::min(end + 1, text.size()));
  RE2::GlobalReplace(&literal, kFormatted, std::string(1, kAnything));
  return literal;
}

// `text` starts after the opening bracket.
Call read_call(std::string_view text) {
  Call call;
  bool in_first = true;
  text = text.substr(0, kLongestCall);
  for (int depth = 1; depth > 0 && !text.empty();) {
    const char c = text.front();
    if (c == '"' || c == '\'') {
      const std::string literal = take_literal(text);
      for (const auto word : split(in_first ? std::string_view(literal) : "", ' '))
        call.literals.emplace_back(word);
      continue;
    }
    depth += contains("([{", {&c, 1}) ? 1 : 0;
    depth -= contains(")]}", {&c, 1}) ? 1 : 0;
    in_first = in_first && (c != ',' || depth > 1);
    call.arguments += c;
    text.remove_prefix(1);
  }
  call.after = text;
  return call;
}

// A driver that asks for an error and still exits 0 has caught it, so `try` need not be looked for.
bool is_checked(const std::string& function, std::string_view before, const Call& call,
                std::string_view source) {
  static const RE2 kRaises(R"(\bcheck\s*=\s*True)");
  static const RE2 kStatus(R"(^\.(?:returncode|check_returncode))");
  static const RE2 kUsed(R"(\b(?:if|elif|while|assert|return)\b)");
  static const RE2 kAssigned(R"(([\w.]+)\s*:?=\s*$)");
  if (function.starts_with("check_") || has(call.arguments, kRaises) || has(call.after, kStatus)) return true;
  const bool gives_status = function == "call" || function == "system" || call.after.starts_with(".wait(");
  if (gives_status && has(before, kUsed)) return true;
  std::string name;
  if (!RE2::PartialMatch({before.data(), before.size()}, kAssigned, &name))
    return has(before, kUsed) && contains(source, ".returncode");
  name = RE2::QuoteMeta(name);
  if (gives_status)
    return has(call.after, RE2(R"(\b(?:if|elif|while|assert|return)\b.*\b)" + name + R"(\b)"));
  return has(call.after, RE2(R"(\b)" + name + R"(\.(?:check_)?returncode|(?:\bif\b|\breturn\b|=).*\b)" +
                             name + R"(\.wait\()"));
}

}  // namespace

CallSites call_sites_in_python(std::string_view source) {
  static const RE2 kCall(
      R"((?m)^([^#\n]*?)(?:\b(?:subprocess|sp|os)\.|(?:^|\b))(run|call|check_call|check_output|Popen|system)\()");
  CallSites sites;
  re2::StringPiece rest(source.data(), source.size());
  std::string before;
  std::string function;
  while (sites.size() < kMostPythonSites && RE2::FindAndConsume(&rest, kCall, &before, &function)) {
    // Another object's method, or a function of the driver's own.
    const std::string_view so_far = source.substr(0, source.size() - rest.size() - function.size() - 1);
    const bool is_bare = !so_far.ends_with('.');
    if (before.ends_with('.') || (is_bare && !contains(source, "from subprocess import")) ||
        before.ends_with("def "))
      continue;
    const Call call = read_call({rest.data(), rest.size()});
    CallSite site{{std::string(1, kAnything)},
                  is_checked(function, before, call, source) ? Handling::checked : Handling::ignored};
    site.words.insert(site.words.end(), call.literals.begin(), call.literals.end());
    sites.push_back(std::move(site));
  }
  return sites;
}

}  // namespace jobmedic
