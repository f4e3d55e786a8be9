#pragma once

#include <toml++/toml.h>

#include "record/frames.h"

namespace jobmedic {

// The part of a rule that says which frames it is for. rules/knowledge/frames.toml describes it.
struct FramePattern {
  Words files;
  Words functions;
  std::optional<bool> installed;

  static FramePattern read(const toml::table& table);

  [[nodiscard]] bool fits(const Frame& frame) const;
};

// With * at either end of a pattern. No patterns fit anything.
bool fits_any(std::string_view name, const Words& patterns);

}  // namespace jobmedic
