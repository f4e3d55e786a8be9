#include "probe/threads/activity.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "catalogue/known_frames.h"
#include "catalogue/phases.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostThreadsAsked = 16;
constexpr std::size_t kMostTrainers = 32;

bool is_threading(const Frame& frame) { return base_name(frame.file) == "threading.py"; }

// Training begins with imports, which may take minutes on a network disk, and go from module to module.
const Frame* innermost_import(std::span<const Frame> stack) {
  const auto inwards = stack | std::views::reverse;
  const auto found = std::ranges::find(inwards, "<module>", &Frame::function);
  return is_importing(stack) && found != inwards.end() && found->is_in_library() ? &*found : nullptr;
}

std::size_t path_into_training(std::span<const Frame> stack) {
  const Frame* last = innermost_meaning(stack, FrameMeaning::training);
  if (last == nullptr) last = innermost_import(stack);
  if (last == nullptr) return 0;
  std::size_t hash = 1;
  for (const Frame& frame : std::span(stack.data(), last + 1))
    hash = (hash * 31 + std::hash<std::string>{}(frame.function)) * 31 + static_cast<std::size_t>(frame.line);
  return hash;
}

}  // namespace

void Activity::note_phase(std::span<const Frame> stack, Millis now) {
  const auto sign = phase_of_stack(stack, trainers_);
  phase_ = sign ? PhaseBegan{now, sign->phase, *sign->frame} : PhaseBegan{now};
  if (!sign || sign->phase != Phase::training) return;
  for (const Frame& frame : std::span(stack.data(), sign->frame)) {
    if (!frame.is_in_library() && trainers_.size() < kMostTrainers &&
        std::ranges::count(trainers_, frame.function) == 0)
      trainers_.push_back(frame.function);
  }
}

void Activity::note(std::span<const Frame> stack, Millis now) {
  if (stack.empty()) return;
  note_phase(stack, now);
  delegated_at_ = is_threading(stack.front()) ? delegated_at_.value_or(now) : std::optional<Millis>();

  const auto first = std::ranges::find_if_not(stack, is_threading);
  if (first == stack.end()) return;
  const Position position{path_into_training(stack), now};
  has_trained_ = has_trained_ || innermost_meaning(stack, FrameMeaning::training) != nullptr;
  if (positions_.size() > kMostThreadsAsked) positions_.clear();
  Position& before = positions_.try_emplace(first->function, position).first->second;
  // It moved at some time after the earlier sample, and may have been stuck ever since.
  if (before.path != position.path) trained_at_ = std::max(before.time, trained_at_.value_or(before.time));
  before = position;
}

}  // namespace jobmedic
