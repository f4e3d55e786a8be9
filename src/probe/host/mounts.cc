#include "probe/host/mounts.h"

#include <fmt/core.h>

#include "base/fd.h"
#include "base/text.h"

namespace jobmedic {
namespace {

// The kernel writes a space in a path as \040.
std::string unescape(std::string_view field) {
  std::string path;
  for (std::size_t i = 0; i < field.size(); ++i) {
    if (field[i] == '\\' && i + 3 < field.size()) {
      path.push_back(
          static_cast<char>((field[i + 1] - '0') * 64 + (field[i + 2] - '0') * 8 + (field[i + 3] - '0')));
      i += 3;
    } else {
      path.push_back(field[i]);
    }
  }
  return path;
}

}  // namespace

bool Mount::has_option(std::string_view option) const {
  return contains(options, fmt::format(",{},", option));
}

std::vector<Mount> parse_mountinfo(std::string_view text) {
  std::vector<Mount> mounts;
  for (const auto line : split(text, '\n')) {
    const auto fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 3) continue;
    mounts.push_back({.root = unescape(fields[3]),
                      .point = unescape(fields[4]),
                      .type = std::string(dash[1]),
                      .options = fmt::format(",{},{},", fields[5], fields.back())});
  }
  return mounts;
}

std::vector<Mount> read_mounts(const std::string& root) {
  return parse_mountinfo(read_file(root + "/proc/self/mountinfo", 4 * kMiB).value_or(""));
}

}  // namespace jobmedic
