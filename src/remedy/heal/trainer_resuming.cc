#include "remedy/heal/trainer_resuming.h"

#include <re2/re2.h>

#include <set>

#include "record/output_log.h"

namespace jobmedic {
namespace {

// The folder that holds the checkpoint which this file is, or is a part of.
std::optional<std::string> folder_of_checkpoint(const std::string& file) {
  static const RE2 kCheckpoint(R"((?s)(.*?)/(?:checkpoint-\d+/.+|[^/]*\.ckpt))", RE2::Latin1);
  std::string folder;
  return RE2::FullMatch(file, kCheckpoint, &folder) ? std::optional(folder) : std::nullopt;
}

}  // namespace

bool ran_several_trainings(const Timeline& timeline, const Patient& patient, const Path& record) {
  const KnownTrainer& trainer = *patient.trainer;
  const bool was_training =
      patient.stack.empty() || std::ranges::any_of(patient.stack, [&](const Frame& frame) {
        return frame.function == trainer.loop && contains(frame.file, trainer.mark);
      });
  Count trainings = was_training ? 1 : 0;
  for (const auto& name : list_folder(record).value_or(Words{})) {
    const std::string text = is_output_log(name) ? read_file(record / name, 4 * kMiB).value_or("") : "";
    trainings += std::ranges::count_if(split(text, '\n'),
                                       [&](std::string_view line) { return contains(line, trainer.ended); });
  }
  return trainings > 1 || std::ranges::any_of(timeline.losses, [](const LossCurve& curve) {
           return curve.trial || curve.started_over ||
                  std::ranges::any_of(curve.others, &LossSeries::started_over);
         });
}

std::string describe_attempt(const Timeline& timeline, const Saved& saved) {
  std::set<std::string> facts;
  for (const auto& [file, size] : saved.files) {
    if (const auto folder = folder_of_checkpoint(file)) facts.insert("saved " + *folder);
    for (Path folder = Path(file).parent_path(); folder.has_relative_path(); folder = folder.parent_path())
      facts.insert("changed " + folder.native());
  }
  for (const Trait& trait : timeline.traits) {
    if (is_one_of(trait.kind, {TraitKind::checkpoint, TraitKind::writes})) facts.insert("open " + trait.name);
  }
  std::string text;
  for (const std::string& fact : facts) text += fact + '\0';
  return text;
}

void set_checkpoints_aside(Saved& saved) {
  std::erase_if(saved.files,
                [](const SavedFile& file) { return folder_of_checkpoint(file.path).has_value(); });
}

}  // namespace jobmedic
