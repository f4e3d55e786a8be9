#include "remedy/heal/prescription.h"

#include <fmt/core.h>

#include "diagnose/advice/phrases.h"
#include "record/secrets.h"

namespace jobmedic {
namespace {

Argument place_of(const Target& target) {
  return target.script.empty() ? nested({"heal.where-started", {{"program", target.program}}})
                               : target.script;
}

std::optional<Knob> knob_of(const std::string& argument) {
  if (argument.ends_with("batch_size")) return Knob::batch_size;
  if (argument == "num_workers") return Knob::workers;
  if (argument == "n_jobs") return Knob::jobs;
  return contains(argument, "accumulat") ? std::optional(Knob::accumulation) : std::nullopt;
}

// Where the value that was asked for is written. A loader that we changed did not go by a flag.
const Setting* origin_of(const LoaderNote& note, const KnownSettings& settings) {
  const auto knob = knob_of(note.name);
  if (!knob) return nullptr;
  const auto& all = settings.at(*knob);
  const auto origin = std::ranges::find_if(all, [&](const Setting& setting) {
    const bool is_its_kind = !note.of_trainer || setting.for_evaluation == contains(note.name, "eval");
    const bool is_another_loaders = setting.in_code && !note.of_trainer && setting.key == note.name &&
                                    note.place != fmt::format("{}:{}", base_name(setting.file), setting.line);
    return setting.value == note.asked && is_its_kind && !is_another_loaders &&
           (note.of_trainer || !setting.file.empty());
  });
  return origin != all.end() ? &*origin : nullptr;
}

Message keep_argument(const LoaderNote& note, const Setting* origin) {
  const bool is_at_hand =
      origin == nullptr || (origin->in_code && origin->key == note.name && !note.of_trainer);
  if (!is_at_hand) return change_advice(*origin, note.given).message;
  if (note.of_trainer || note.name == "n_jobs") {
    const bool is_lightnings_loader = note.name == "evaluation_batch_size";
    return {is_lightnings_loader ? "heal.keep-evaluation-batch" : "heal.keep-setting",
            {{"place", note.place}, {"key", note.name}, {"old", note.asked}, {"new", note.given}}};
  }
  if (note.name == "places") return {"heal.keep-places", {{"place", note.place}}};
  const bool is_count = note.name == "num_workers" || note.name == "batch_size";
  if (!is_count && note.name != "pin_memory" && note.name != "use_buffer_reader")
    return {"heal.drop-argument", {{"place", note.place}, {"old", note.name}}};
  const auto with = [&](Count value) {
    return is_count ? fmt::format("{}={}", note.name, value) : note.name + (value != 0 ? "=True" : "=False");
  };
  return {"heal.keep-argument",
          {{"place", note.place}, {"old", with(note.asked)}, {"new", with(note.given)}}};
}

// It was changed, and then the loaders had to be as well.
bool was_ignored(const FlagChange& flag, const Treatment& treatment, const LoaderNotes& notes) {
  const auto ignores = [&](const std::optional<FlagCheck>& check, Knob knob, const char* argument) {
    return check && names_knob(flag.setting.name(), knob) && !notes.followed.contains(argument) &&
           std::ranges::any_of(notes.settings, [&](const LoaderNote& note) {
             return note.name == argument && check->old.contains(note.asked) && note.given != note.asked;
           });
  };
  return ignores(treatment.loaders.workers_flag, Knob::workers, "num_workers") ||
         ignores(treatment.loaders.batch_flag, Knob::batch_size, "batch_size");
}

std::vector<Message> keep_arguments(const LoaderNotes& notes, const KnownSettings& settings) {
  std::vector<Message> steps;
  std::set<const Setting*> told;
  const Setting* batch = nullptr;
  for (const auto& note : notes.settings) {
    const Setting* origin = origin_of(note, settings);
    if (note.asked == note.given || (origin != nullptr && !told.insert(origin).second)) continue;
    // What was left at its default belongs beside the batch, wherever that is set.
    if (origin == nullptr && batch != nullptr && knob_of(note.name) == Knob::accumulation &&
        batch->name().ends_with("per_device_train_batch_size")) {
      steps.push_back({"heal.keep-beside",
                       {{"other", batch->name()},
                        {"key", (batch->name().starts_with('-') ? "--" : "") + note.name},
                        {"new", note.given}}});
      continue;
    }
    if (note.of_trainer && knob_of(note.name) == Knob::batch_size) batch = origin;
    steps.push_back(keep_argument(note, origin));
  }
  return steps;
}

}  // namespace

std::vector<Message> prescribe(Treatment treatment, const Words& given, const LoaderNotes& notes,
                               const KnownSettings& settings) {
  std::vector<Message> steps = keep_arguments(notes, settings);
  const Treatment tried = treatment;
  std::erase_if(treatment.flags, [&](const FlagChange& flag) {
    const bool ignored = was_ignored(flag, tried, notes);
    if (ignored) steps.push_back({"heal.flag-is-ignored", {{"flag", flag.setting.name()}}});
    return ignored;
  });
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
