#include "remedy/fit/knobs.h"

#include "probe/process/roles.h"

namespace jobmedic {

Knobs::Knobs(Words command) : command_(std::move(command)) { learn_from_process(command_); }

bool Knobs::learn_from_process(const Words& command) {
  const bool is_launcher = role_of({.command = command}, "", true, nullptr) == Role::launcher;
  const auto place_of = [&](Knob knob) -> std::optional<Place> {
    const auto flag = find_setting(command, knob);
    // `make -j 8` means something else.
    if (!flag || flag->secondary || (flag->is_short_flag() && is_launcher)) return std::nullopt;
    return Place{flag->value, flag, Target::of(command, "")};
  };
  const auto batch = batch_ ? std::nullopt : place_of(Knob::batch_size);
  const auto workers = place_of(Knob::workers);
  if (const auto accumulation = place_of(Knob::accumulation))
    accumulation_ = std::max<Count>(accumulation->value, 1);
  const bool new_batch = batch && batch->value > 0;
  const bool new_workers = workers && !workers_;
  if (new_batch) batch_ = batch;
  if (new_workers) workers_ = workers;
  return new_batch || new_workers;
}

bool Knobs::learn_from_loaders(const std::vector<LoaderNote>& loaders) {
  const Load before = given();
  for (const auto& note : loaders) {
    // Training's loader is made first. A batch of 1 is also what a data set that makes its own batches has.
    if (!batch_ && note.name == "batch_size" && note.asked > 1) batch_ = {note.asked};
    if (!workers_ && note.name == "num_workers" && note.asked > 0) workers_ = {note.asked};
  }
  return given() != before;
}

Load Knobs::given() const {
  return {batch_ ? std::optional(batch_->value) : std::nullopt,
          workers_ ? std::optional(workers_->value) : std::nullopt};
}

Treatment Knobs::treatment_for(const Load& load) const {
  constexpr Count kUntilKnown = 2;
  Treatment treatment{.loaders = {.count_batches = true}};
  const auto set = [&](const std::optional<Place>& place, std::optional<Count> value,
                       std::optional<Count>& in_loaders) {
    if (place && place->flag) {
      treatment.set_flag(*place->flag, value.value_or(place->value), place->target, command_);
    } else {
      in_loaders = value.value_or(kUntilKnown);
    }
  };
  set(batch_, load.batch, treatment.loaders.batch);
  set(workers_, load.workers, treatment.loaders.workers);
  // Steps must show at once, and TensorFlow and JAX must take only what they use.
  treatment.variables = {{"PYTHONUNBUFFERED", "1"},
                         {"TF_FORCE_GPU_ALLOW_GROWTH", "true"},
                         {"XLA_PYTHON_CLIENT_PREALLOCATE", "false"}};
  if (load.tight_heap) treatment.variables["MALLOC_MMAP_THRESHOLD_"] = std::to_string(128 * kKiB);
  return treatment;
}

}  // namespace jobmedic
