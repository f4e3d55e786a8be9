#pragma once

#include <re2/re2.h>
#include <re2/set.h>

#include <memory>
#include <string_view>
#include <vector>

#include "catalogue/signatures.h"

namespace jobmedic {

// Tries all signatures on a line in one pass.
class SignatureMatcher {
 public:
  // Throws Error, with the rule's place, for a bad pattern.
  explicit SignatureMatcher(std::vector<Signature> signatures);

  // The first rule of each role that fits; nothing if a harmless or boilerplate rule does.
  // The caller fills in where and when.
  [[nodiscard]] std::vector<SignatureMatch> match(std::string_view line);

 private:
  struct Rule {
    Signature signature;
    std::unique_ptr<RE2> unless;
    std::unique_ptr<RE2> captures;  // compiled when the rule first fires
  };

  static SignatureMatch describe(Rule& rule, std::string_view line);

  std::vector<Rule> rules_;
  RE2::Set all_;
};

}  // namespace jobmedic
