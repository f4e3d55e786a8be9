#include "catalogue/frame_pattern.h"

#include "catalogue/rule_table.h"

namespace jobmedic {

FramePattern FramePattern::read(const toml::table& table) {
  using namespace rule_table;
  return {text_list(table, "files"), text_list(table, "functions"), table["installed"].value<bool>()};
}

bool FramePattern::fits(const Frame& frame) const {
  return fits_any(frame.function, functions) &&
         fits_any(frame.file.empty() && frame.module ? *frame.module : frame.file, files) &&
         (!installed || *installed == frame.is_in_library());
}

bool fits_any(std::string_view name, const Words& patterns) {
  return patterns.empty() || std::ranges::any_of(patterns, [&](std::string_view pattern) {
           const bool open_start = pattern.starts_with('*');
           const bool open_end = pattern.ends_with('*');
           const auto fixed =
               pattern.substr(0, pattern.size() - (open_end ? 1 : 0)).substr(open_start ? 1 : 0);
           if (open_start) return open_end ? contains(name, fixed) : name.ends_with(fixed);
           return open_end ? name.starts_with(fixed) : name == fixed;
         });
}

}  // namespace jobmedic
