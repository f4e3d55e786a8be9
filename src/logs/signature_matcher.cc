#include "logs/signature_matcher.h"

#include <algorithm>

#include "base/error.h"

namespace jobmedic {
namespace {

constexpr std::size_t kLongestCapture = 300;

}  // namespace

SignatureMatcher::SignatureMatcher(std::vector<Signature> signatures) : all_(RE2::Quiet, RE2::UNANCHORED) {
  for (auto& signature : signatures) {
    std::string why;
    if (all_.Add(signature.pattern, &why) < 0) throw Error(signature.place + ": bad `pattern`: " + why);
    auto unless = signature.unless.empty() ? nullptr : std::make_unique<RE2>(signature.unless, RE2::Quiet);
    if (unless && !unless->ok()) throw Error(signature.place + ": bad `unless`: " + unless->error());
    rules_.push_back({.signature = std::move(signature), .unless = std::move(unless), .captures = nullptr});
  }
  if (!all_.Compile()) throw Error("the signatures are too large to compile");
}

std::vector<SignatureMatch> SignatureMatcher::match(std::string_view line) {
  const re2::StringPiece text(line.data(), line.size());
  std::vector<int> hits;
  if (!all_.Match(text, &hits)) return {};
  std::ranges::sort(hits);
  std::vector<SignatureMatch> matches;
  for (const int hit : hits) {
    Rule& rule = rules_.at(static_cast<std::size_t>(hit));
    const auto role = rule.signature.role;
    if (rule.unless && RE2::PartialMatch(text, *rule.unless)) continue;
    if (role == SignatureRole::harmless || role == SignatureRole::boilerplate) return {};
    if (std::ranges::find(matches, role, &SignatureMatch::role) == matches.end())
      matches.push_back(describe(rule, line));
  }
  return matches;
}

SignatureMatch SignatureMatcher::describe(Rule& rule, std::string_view line) {
  const Signature& signature = rule.signature;
  SignatureMatch match{.rule = signature.id,
                       .role = signature.role,
                       .cause = signature.cause,
                       .certainty = signature.certainty,
                       .fixes = signature.fixes};
  if (!contains(signature.pattern, "(?P<")) return match;
  if (!rule.captures) rule.captures = std::make_unique<RE2>(signature.pattern, RE2::Quiet);
  const int count = rule.captures->NumberOfCapturingGroups() + 1;
  std::vector<re2::StringPiece> groups(static_cast<std::size_t>(count));
  rule.captures->Match({line.data(), line.size()}, 0, line.size(), RE2::UNANCHORED, groups.data(), count);
  for (const auto& [name, index] : rule.captures->NamedCapturingGroups()) {
    const auto group = groups.at(static_cast<std::size_t>(index));
    if (!group.empty()) match.captures[name] = shorten({group.data(), group.size()}, kLongestCapture);
  }
  return match;
}

}  // namespace jobmedic
