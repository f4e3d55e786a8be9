#pragma once

// What rules/knowledge/causes.toml says of each cause. One that it lacks has no kind, traits or remedies.

#include <string_view>

#include "base/text.h"

namespace jobmedic {

enum class CauseKind : std::uint8_t { other, host, device, data, hang, network, loss, crash, killed };

enum class CauseTrait : std::uint8_t {
  bare,
  relays,
  out_of_memory,
  sporadic,
  check_data,
  may_await_ranks,
  of_files
};

CauseKind kind_of_cause(std::string_view cause);
bool has_trait(std::string_view cause, CauseTrait trait);
bool may_follow_from_device(std::string_view cause);
const Words& remedies_of(std::string_view cause);

}  // namespace jobmedic
