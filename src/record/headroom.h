#pragma once

// How far a sample is from its limits.

#include <optional>
#include <string_view>

#include "record/events.h"

namespace jobmedic {

const MemoryPool* find_pool(const Sample& sample, std::string_view name);

// What can still be allocated, swap included. Empty for a pool without a limit.
std::optional<Bytes> headroom(const Sample& sample, const MemoryPool& pool);

// The pool that runs out first: among those that bind a process in `cgroup`, or among all without one.
const MemoryPool* tightest_pool(const Sample& sample, std::optional<std::string_view> cgroup = std::nullopt);

bool is_full(const Volume& volume);

}  // namespace jobmedic
