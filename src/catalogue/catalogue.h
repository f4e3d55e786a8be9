#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/text.h"
#include "catalogue/rule_files.h"

namespace jobmedic {

struct Cause {
  std::string id;
  bool detected = false;  // some verdict can name it
  std::string meaning;
  Words checks;
  Words fixes;
};

// The causes and the wording of every message, in one language.
class Catalogue {
 public:
  // Throws Error for a bad file.
  explicit Catalogue(std::span<const RuleFile> files);

  static const Catalogue& built_in();

  [[nodiscard]] const std::vector<Cause>& causes() const { return causes_; }
  [[nodiscard]] const Cause* find_cause(std::string_view id) const;

  // A template with {placeholders}, or null. "cause.ID" gives that cause's meaning.
  [[nodiscard]] const std::string* find_message(std::string_view id) const;

 private:
  std::vector<Cause> causes_;
  std::map<std::string, std::string, std::less<>> messages_;
};

}  // namespace jobmedic
