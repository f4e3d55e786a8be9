#pragma once

#include <span>
#include <string>
#include <vector>

#include "catalogue/rule_files.h"
#include "record/events.h"

namespace jobmedic {

// One rule for a line of output. docs/rules.md explains each key.
struct Signature {
  std::string id;
  std::string place;  // file:line
  SignatureRole role = SignatureRole::cause;
  std::string cause;
  Certainty certainty = Certainty::confirmed;
  std::string pattern;
  std::string unless;
  Words fixes;
  Words fires_on;
  Words silent_on;
};

// In file order, which is also their order of precedence. Throws Error for a bad rule.
std::vector<Signature> load_signatures(std::span<const RuleFile> files);

}  // namespace jobmedic
