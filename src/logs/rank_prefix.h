#pragma once

#include <optional>
#include <string_view>

namespace jobmedic {

struct RankedLine {
  std::optional<int> rank;
  std::string_view text;
};

// Takes off the tag that PyTorch ("[rank2]: "), torchrun ("[default2]:") or mpirun ("[1,2]<stderr>:") adds.
RankedLine split_rank_prefix(std::string_view line);

}  // namespace jobmedic
