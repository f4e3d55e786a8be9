#include "logs/rank_prefix.h"

#include <re2/re2.h>

namespace jobmedic {

RankedLine split_rank_prefix(std::string_view line) {
  if (!line.starts_with('[')) return {.rank = std::nullopt, .text = line};
  // Only PyTorch's tag is followed by a space; after the others a space is the line's own indent.
  static const RE2 kTorch(R"(\[rank(\d{1,6})\]: ?)");
  static const RE2 kLauncher(R"(\[(?:default|\d+,)(\d{1,6})\](?:<std(?:out|err)>)?:)");
  re2::StringPiece rest(line.data(), line.size());
  int rank = 0;
  const bool launcher = RE2::Consume(&rest, kLauncher, &rank);
  const bool torch = RE2::Consume(&rest, kTorch, &rank);
  return {.rank = launcher || torch ? std::optional(rank) : std::nullopt, .text = {rest.data(), rest.size()}};
}

}  // namespace jobmedic
