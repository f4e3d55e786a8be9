#pragma once

#include <optional>
#include <string>

#include "datacheck/dataset.h"

namespace jobmedic::datacheck {

enum class Depth : std::uint8_t { headers, whole };

// What decoding a file showed.
struct Media {
  std::optional<Defect> defect;
  std::optional<Extent> extent;
  bool turned = false;  // its EXIF orientation swaps width and height
  std::optional<double> seconds;
  Count sample_rate = 0;
  std::uint64_t identity = 0;
  std::uint64_t content = 0;  // a hash; 0 if it was not all read
};

inline constexpr std::string_view kUnchecked = "defect.unchecked";
inline constexpr std::string_view kTruncated = "defect.truncated";

// Goes by the content, not by the name.
Media read_media(const std::string& path, Medium expected, Depth depth);

}  // namespace jobmedic::datacheck
