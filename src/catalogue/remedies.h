#pragma once

#include <array>
#include <string>

#include "base/text.h"
#include "base/units.h"

namespace jobmedic {

enum class Remedy : std::uint8_t { workers, pinning, batch, allocator, descriptors, threads, restart };

constexpr auto names_of(Remedy /*tag*/) {
  return std::array{"workers", "pinning", "batch", "allocator", "descriptors", "threads", "restart"};
}

// An entry of rules/knowledge/remedies.toml.
struct Cure {
  std::string name;
  Remedy remedy = Remedy::restart;
  bool no_workers = false;
  Words variables{};  // NAME=VALUE
  Millis wait{};
};

const Cure* find_cure(std::string_view name);
const Cure& cure_named(std::string_view name);  // throws Error if there is none

// An entry of rules/knowledge/trainers.toml.
struct CountingTrainer {
  std::string name;
  std::string mark;
  std::string batch;
  std::string evaluation_batch;
  std::string accumulation;
};

const std::vector<CountingTrainer>& counting_trainers();

// Null if the file is no such trainer's.
const CountingTrainer* counting_trainer_in(std::string_view file);

}  // namespace jobmedic
