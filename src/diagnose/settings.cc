#include "diagnose/settings.h"

#include <algorithm>

#include "diagnose/death.h"
#include "diagnose/phrases.h"

namespace jobmedic {
namespace {

// 0 if the name is not this knob's; higher for the setting that decides training memory.
int fitness(std::string_view name, Knob knob) {
  if (name == "-b") return knob == Knob::batch_size ? 1 : 0;
  if (name == "-j") return knob == Knob::workers ? 1 : 0;
  std::string key = lower_case(name);
  const bool secondary =
      contains(key, "val") || contains(key, "test") || contains(key, "global") || contains(key, "preprocess");
  std::erase_if(key, [](char c) { return c == '_' || c == '-'; });
  key = key.substr(key.rfind('.') + 1);
  const bool fits =
      knob == Knob::batch_size
          ? contains(key, "batchsize") ||
                is_one_of<std::string_view>(key, {"batch", "bs", "imsperbatch", "samplespergpu"})
          : key.ends_with("workers") ||
                is_one_of<std::string_view>(key, {"numworker", "workernum", "workerspergpu", "numreaders"});
  if (!fits) return 0;
  return secondary ? 2 : 3;
}

}  // namespace

std::optional<Setting> find_setting(const Words& command, Knob knob) {
  std::optional<Setting> best;
  int best_fitness = 1;
  for (std::size_t i = 1; i < command.size(); ++i) {
    const std::string& word = command[i];
    const auto equals = word.find('=');
    const bool joined = equals != std::string::npos;
    if (!joined && (i + 1 == command.size() || !(word.starts_with('-') || contains(word, ".")))) continue;
    const auto value = parse_int(joined ? word.substr(equals + 1) : command[i + 1]);
    const int fit = contains(word, " ") ? 0 : fitness(word.substr(0, equals), knob);
    // Of two alike, the later one is in force.
    if (!value || *value < 0 || fit < best_fitness) continue;
    best_fitness = fit;
    best = Setting{.prefix = joined ? word.substr(0, equals + 1) : word + " ", .value = *value};
  }
  return best;
}

std::optional<Setting> find_setting(const Timeline& timeline, const ProcessSeen& process, Knob knob) {
  auto setting = find_setting(process.command, knob);
  for (const Process* ancestor : ancestors(timeline, process)) {
    if (auto given = find_setting(ancestor->seen.command, knob)) {
      if (!setting || given->value == setting->value) setting = std::move(given);
    } else if (setting && setting->script.empty() && ancestor->seen.role == Role::shell &&
               std::ranges::find(ancestor->seen.command, "-c") == ancestor->seen.command.end()) {
      setting->script = title_of(ancestor->seen);
    }
  }
  return setting;
}

}  // namespace jobmedic
