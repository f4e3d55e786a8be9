#pragma once

#include <span>
#include <string_view>

namespace jobmedic {

struct RuleFile {
  std::string_view name;
  std::string_view content;
};

// The files under rules/, compiled in by cmake/embed_rules.cmake.
std::span<const RuleFile> built_in_signature_files();
std::span<const RuleFile> knowledge_files();
std::span<const RuleFile> english_wording_files();
std::span<const RuleFile> chinese_wording_files();

}  // namespace jobmedic
