#include "remedy/fit/knobs.h"

#include <fmt/core.h>

#include "probe/process/roles.h"
#include "probe/settings/setting_files.h"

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
  if (const auto accumulation = place_of(Knob::accumulation)) accumulation_ = accumulation->value;
  const bool new_batch = batch && batch->value > 0;
  const bool new_workers = workers && !workers_;
  if (new_batch) batch_ = batch;
  if (new_workers) workers_ = workers;
  return new_batch || new_workers;
}

void Knobs::learn_from_files(int pid, const Words& command) {
  constexpr std::size_t kMostCommandsRead = 64;
  std::error_code gone;
  const auto folder = std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", pid), gone);
  const Words files = files_named_by(command);
  if (gone || files.empty() || read_for_.size() >= kMostCommandsRead || !read_for_.insert(files).second)
    return;
  std::ranges::move(read_setting_files(0, folder, command, files, is_a_setting),
                    std::back_inserter(files_.settings));
}

std::optional<Setting> Knobs::written(Knob knob, std::optional<Count> value) const {
  for (Setting& setting : written_settings(files_, knob)) {
    if (!setting.secondary && setting.value == value.value_or(setting.value)) return std::move(setting);
  }
  return std::nullopt;
}

// Training's loader is the one that a file names, or else the first.
void Knobs::learn_from_loader(std::optional<Place>& place, Knob knob, Count asked,
                              std::optional<Count> probed) {
  if (place && place->flag && asked == probed.value_or(place->value)) place->is_sure = true;
  if (place && place->is_sure) return;
  const auto setting = written(knob, asked);
  const bool outranks_flag = setting && !setting->in_code;
  if (!place || (place->flag ? outranks_flag : setting.has_value()))
    place = {.value = asked, .is_sure = setting.has_value()};
}

bool Knobs::learn_from_loaders(const std::vector<LoaderNote>& loaders, const Load& probed) {
  const auto state = [&] { return std::tuple(given(), batch_ && batch_->flag, workers_ && workers_->flag); };
  const auto before = state();
  for (const auto& note : loaders) {
    // A batch of 1 is also what a data set that makes its own batches has.
    if (note.name == "batch_size" && (note.asked > 1 || probed.batch == 1))
      learn_from_loader(batch_, Knob::batch_size, note.asked, probed.batch);
    if (note.name == "num_workers" && (note.asked > 0 || probed.workers == 0))
      learn_from_loader(workers_, Knob::workers, note.asked, probed.workers);
  }
  return state() != before;
}

std::optional<Setting> Knobs::batch_setting() const {
  if (!batch_) return std::nullopt;
  return batch_->flag ? batch_->flag : written(Knob::batch_size, batch_->value);
}

Count Knobs::accumulation() const {
  const auto in_file = accumulation_ ? std::nullopt : written(Knob::accumulation);
  return std::max<Count>(in_file ? in_file->value : accumulation_.value_or(1), 1);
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
