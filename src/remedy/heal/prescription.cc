#include "remedy/heal/prescription.h"

#include <fmt/core.h>

#include "record/secrets.h"

namespace jobmedic {
namespace {

Argument place_of(const Target& target) {
  return target.script.empty() ? nested({"heal.where-started", {{"program", target.program}}})
                               : target.script;
}

Message keep_argument(const LoaderNote& note) {
  const bool is_count = note.name == "num_workers" || note.name == "batch_size";
  if (!is_count && note.name != "pin_memory" && note.name != "use_buffer_reader")
    return {"heal.drop-argument", {{"place", note.place}, {"old", note.name}}};
  const auto with = [&](Count value) {
    return is_count ? fmt::format("{}={}", note.name, value) : note.name + (value != 0 ? "=True" : "=False");
  };
  return {"heal.keep-argument",
          {{"place", note.place}, {"old", with(note.asked)}, {"new", with(note.given)}}};
}

}  // namespace

std::vector<Message> prescribe(Treatment treatment, const Words& given,
                               const std::vector<LoaderNote>& loaders) {
  std::vector<Message> steps;
  for (const auto& [setting, value, target] : treatment.flags) {
    if (!target) continue;
    steps.push_back(
        {"heal.keep-flag",
         {{"place", place_of(*target)}, {"old", setting.with(setting.value)}, {"new", setting.with(value)}}});
  }
  for (const auto& [words, target] : treatment.rewordings) {
    if (!target) continue;
    steps.push_back({words.replacement.empty() ? "heal.drop-flag" : "heal.keep-flag",
                     {{"place", place_of(*target)}, {"old", words.old_text()}, {"new", words.new_text()}}});
  }
  for (const auto& note : loaders) {
    if (note.asked != note.given) steps.push_back(keep_argument(note));
  }

  treatment.appended.clear();
  std::string line = treatment.open_files ? fmt::format("ulimit -n {}; ", *treatment.open_files) : "";
  for (const auto& [name, value] : treatment.variables)
    line += fmt::format("{}={} ", name, shell_join(std::array{value}));
  const Words command = treatment.apply_to(given);
  if (!line.empty() || command != given)
    steps.push_back(
        {"heal.keep-command", {{"command", line + shell_join(SecretMask().mask_command(command))}}});
  return steps;
}

}  // namespace jobmedic
