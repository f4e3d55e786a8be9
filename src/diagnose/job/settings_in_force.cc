#include "diagnose/job/settings_in_force.h"

#include <functional>

#include "diagnose/job/stated.h"

namespace jobmedic {
namespace {

template <class Test>
std::optional<Setting> first_setting(const std::vector<Setting>& settings, Test test) {
  const auto found = std::ranges::find_if(settings, test);
  return found != settings.end() ? std::optional(*found) : std::nullopt;
}

}  // namespace

ShownSetting show_setting(const char* name, const Setting& setting) {
  if (!setting.file.empty())
    return {name,           setting.value, setting.in_code ? "code" : "file",
            setting.name(), setting.file,  setting.line};
  const std::string key = setting.name();
  return {name, setting.value, key.starts_with('-') ? "flag" : "override", key, setting.script, {}};
}

std::vector<Setting> SettingsInForce::all(Knob knob) const {
  std::vector<Setting> settings;
  const Timeline& timeline = job_->timeline;
  if (!job_->is_watched()) {
    if (auto stated = is_one_of(knob, {Knob::batch_size, Knob::workers}) ? find_setting(job_->logs, knob)
                                                                         : std::nullopt)
      settings.push_back(std::move(*stated));
    return settings;
  }
  if (const auto best = find_setting(timeline, *process_, knob)) {
    settings = find_settings(find_bearer(timeline, *process_, knob)->command, knob);
    for (Setting& setting : settings) setting.script = best->script;
    settings.front() = *best;
  }
  // A script's other programs have settings of their own.
  const auto above = ancestors(timeline, *process_);
  const auto is_its_own = [&](const Setting& setting) {
    return setting.owner == process_->id ||
           std::ranges::any_of(above,
                               [&](const Process* other) { return other->seen.id == setting.owner; }) ||
           (timeline.find(setting.owner) != nullptr &&
            timeline.find(setting.owner)->seen.command == process_->command);
  };
  std::ranges::copy_if(written_settings(timeline, knob), std::back_inserter(settings), is_its_own);
  return settings;
}

std::optional<Setting> SettingsInForce::find(Knob knob, std::optional<Count> seen) const {
  auto settings = all(knob);
  std::ranges::stable_sort(settings, {}, [&](const Setting& setting) {
    return std::pair(setting.secondary, setting.value != seen);
  });
  return settings.empty() ? std::nullopt : std::optional(settings.front());
}

std::optional<Setting> SettingsInForce::training_batch() const {
  auto settings = all(Knob::batch_size);
  std::ranges::stable_sort(settings, {}, &Setting::secondary);
  return first_setting(settings, [](const Setting& setting) { return !setting.for_evaluation; });
}

std::optional<Setting> SettingsInForce::own_evaluation_batch() const {
  return first_setting(all(Knob::batch_size), std::mem_fn(&Setting::for_evaluation));
}

std::optional<Setting> SettingsInForce::twin_of(const Setting& flag, Knob knob) const {
  return first_setting(all(knob), [&](const Setting& other) {
    return flag.prefix.starts_with('-') && !other.file.empty() && !other.in_code &&
           other.value == flag.value && other.secondary == flag.secondary;
  });
}

std::vector<ShownSetting> SettingsInForce::list() const {
  std::vector<ShownSetting> shown;
  const auto global = find(Knob::global_batch);
  auto batch = training_batch();
  if (batch && batch->secondary) batch.reset();
  for (const auto& [name, setting] : {std::pair{"batch_size", batch},
                                      {"evaluation_batch_size", own_evaluation_batch()},
                                      {"global_batch_size", global},
                                      {"accumulation", find(Knob::accumulation)},
                                      {"workers", find(Knob::workers)},
                                      {"n_jobs", find(Knob::jobs)},
                                      {"threads", find(Knob::threads)},
                                      {"sequence_length", find(Knob::sequence_length)},
                                      {"image_size", find(Knob::image_size)},
                                      {"shuffle_buffer", find(Knob::shuffle_buffer)}}) {
    if (setting) shown.push_back(show_setting(name, *setting));
  }
  return shown;
}

}  // namespace jobmedic
