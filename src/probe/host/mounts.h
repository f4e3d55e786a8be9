#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jobmedic {

struct Mount {
  std::string root;  // the folder of the file system that is mounted; not "/" in most containers
  std::string point;
  std::string type;
  std::string options;  // with a comma before and after each, so that one can be searched for

  [[nodiscard]] bool has_option(std::string_view option) const;
};

std::vector<Mount> parse_mountinfo(std::string_view text);

// `root` stands in for "/".
std::vector<Mount> read_mounts(const std::string& root = "");

}  // namespace jobmedic
