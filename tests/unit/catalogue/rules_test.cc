#include <gmock/gmock.h>
#include <re2/re2.h>

#include <random>

#include "base/error.h"
#include "catalogue/catalogue.h"
#include "logs/keywords.h"
#include "logs/rule_check.h"

namespace jobmedic {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Signatures, EachFiresOnItsExamplesAndNotOnItsNearMisses) {
  for (const auto& signature : with_built_in_signatures({})) {
    EXPECT_FALSE(signature.fires_on.empty() || signature.silent_on.empty()) << signature.place;
    EXPECT_NO_THROW(check_rule(signature));
  }
}

TEST(Signatures, NoneIsShadowedByARuleForAnotherCause) {
  const auto all = with_built_in_signatures({});
  SignatureMatcher matcher(all);
  for (const auto& signature : all) {
    if (is_one_of(signature.role,
                  {SignatureRole::harmless, SignatureRole::boilerplate, SignatureRole::detail}))
      continue;
    for (const auto& example : signature.fires_on) {
      const auto agrees = [&](const SignatureMatch& match) {
        return match.role == signature.role && (match.cause == signature.cause || signature.cause.empty());
      };
      EXPECT_TRUE(std::ranges::any_of(matches_in(example, matcher), agrees))
          << signature.id << ": " << example;
    }
  }
}

TEST(Signatures, EachNamesAKnownCauseAndHasWordsToBeFoundBy) {
  for (const auto& signature : with_built_in_signatures({})) {
    EXPECT_TRUE(signature.cause.empty() || Catalogue::built_in().find_cause(signature.cause) != nullptr)
        << signature.id;
    EXPECT_FALSE(required_words(signature.pattern).empty()) << signature.id;
  }
}

TEST(Signatures, ABadRuleNamesItsFileAndLine) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"\n[[signature]\n", "x.toml:2:"},
      {"[[signature]]\nid = 'a'\ncause = 'c'\n", "x.toml:1: `pattern` is missing"},
      {"[[signature]]\nid = 'a'\ncause = 'c'\npattern = ''\n", "x.toml:4: `pattern` is empty"},
      {"[[signature]]\nid = 'a'\npatern = 'b'\n", "x.toml:3: unknown key `patern`"},
      {"[[signature]]\nid = 'a'\nrole = 'b'\n", "x.toml:3: `role` must be one of"},
      {"\n[[signature]]\nid = 'a'\ncause = 'c'\npattern = '('\n", "x.toml:2: bad `pattern`"},
      {"[[signature]]\nid = 'a'\ncause = 'c'\npattern = 'abc'\nafter = '['\n", "x.toml:1: bad `after`"},
      {"[[signature]]\nid = 'a'\ncause = 'c'\npattern = 'abc'\nfires_on = ['ab']\n",
       "x.toml:1: `a` does not fire"},
      {"[[signature]]\nid = 'a'\ncause = 'c'\npattern = 'abc'\nsilent_on = ['abcd']\n",
       "x.toml:1: `a` fires on its near miss"},
  };
  for (const auto& bad : cases) {
    const std::array files{RuleFile{"x.toml", bad.first}};
    EXPECT_THAT([&] { check_rule(load_signatures(files).at(0)); },
                ThrowsMessage<Error>(HasSubstr(bad.second)));
  }
}

TEST(Keywords, AreTheRarestThatEveryMatchHolds) {
  EXPECT_EQ(required_words(R"(Errno \d+\] Too many)"), Words{"] too many"});
  EXPECT_EQ(required_words("(?i)CUDA (?:error: )?OOM|no GPU"),
            (Words{"cuda error: oom", "cuda oom", "no gpu"}));
  EXPECT_EQ(required_words(R"(long enough|\d+)"), Words{});
}

// A wrong keyword would silence a rule without a sign.
TEST(Keywords, NeverHideAMatchOfARandomPattern) {
  const Words parts{"ab",  "abc", "B",     "cab", "(",     "(?:",  "(?i)", ")",     ")",           "|",
                    "?",   "*",   "+",     "{2}", "{0,1}", "[ab]", "[^a]", "[a-c]", "[]a]",        ".",
                    "\\.", "\\b", "\\x61", "^",   "$",     "显",   "\\w",  "??",    "[[:alpha:]]", "\\Qa\\E"};
  const Words letters{"a", "b", "c", "ab", "abc", "cab", "B", ".", "显", "]"};
  std::mt19937 random(4);  // NOLINT(*-msc*,*-random-generator-seed): the same cases every time
  const auto join = [&](const Words& from, std::size_t most) {
    std::string text;
    for (auto count = 1 + random() % most; count > 0; --count) text += from[random() % from.size()];
    return text;
  };
  int checked = 0;
  for (int round = 0; round < 40'000; ++round) {
    const std::string pattern = join(parts, 8);
    const Words words = required_words(pattern);
    if (words.empty()) continue;
    const RE2 expression(pattern, RE2::Quiet);
    KeywordIndex index;
    for (const auto& word : words) index.add(word, 0);
    for (int attempt = 0; expression.ok() && attempt < 40; ++attempt) {
      const std::string text = join(letters, 7);
      if (!RE2::PartialMatch(text, expression)) continue;
      std::vector<std::size_t> owners;
      std::string plain = text;
      std::ranges::transform(plain, plain.begin(), folded);
      index.find(plain, owners);
      ASSERT_FALSE(owners.empty()) << pattern << " on " << text;
      ++checked;
    }
  }
  EXPECT_GT(checked, 10'000);
}

}  // namespace
}  // namespace jobmedic
