#pragma once

#include <array>
#include <span>
#include <string>

#include "base/text.h"
#include "base/units.h"
#include "record/frames.h"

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
struct KnownTrainer {
  std::string name;
  std::string mark;
  std::string batch;
  std::string evaluation_batch;
  std::string accumulation;
  bool counts = true;
  std::string loop{};
  std::string ended{};

  [[nodiscard]] bool is_spoken_to() const { return !loop.empty(); }
};

// Null if the file is no such trainer's.
const KnownTrainer* known_trainer_in(std::string_view file);

// Where one runs another, as Trainer does DeepSpeed, the one that can be spoken to. Null if there is none.
const KnownTrainer* known_trainer_on(std::span<const Frame> stack);

}  // namespace jobmedic
