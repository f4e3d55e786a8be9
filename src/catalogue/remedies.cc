#include "catalogue/remedies.h"

#include "base/error.h"
#include "catalogue/rule_table.h"

namespace jobmedic {
namespace {

std::vector<Cure> load_cures() {
  using namespace rule_table;
  std::vector<Cure> cures;
  for (const auto& [name, node] : parse_knowledge("remedies.toml")) {
    const auto& table = as_table(node);
    allow_only(table, {"change", "to_zero", "variables", "wait_seconds"});
    cures.push_back({.name = std::string(name.str()),
                     .remedy = one_of<Remedy>(table, "change", required_text(table, "change")),
                     .no_workers = table["to_zero"].value_or(false),
                     .variables = text_list(table, "variables"),
                     .wait = std::chrono::seconds(table["wait_seconds"].value_or(0))});
  }
  return cures;
}

std::vector<KnownTrainer> load_trainers() {
  using namespace rule_table;
  std::vector<KnownTrainer> trainers;
  for (const auto& [name, node] : parse_knowledge("trainers.toml")) {
    const auto& table = as_table(node);
    trainers.push_back({std::string(name.str()), required_text(table, "mark"), required_text(table, "batch"),
                        required_text(table, "evaluation_batch"), required_text(table, "accumulation"),
                        table["counts"].value_or(true), table["loop"].value_or(""),
                        table["ended"].value_or("")});
  }
  return trainers;
}

}  // namespace

const Cure* find_cure(std::string_view name) {
  static const auto kCures = load_cures();
  const auto found = std::ranges::find(kCures, name, &Cure::name);
  return found != kCures.end() ? &*found : nullptr;
}

const Cure& cure_named(std::string_view name) {
  const Cure* cure = find_cure(name);
  if (cure == nullptr) throw Error(fmt::format("no remedy is called `{}`", name));
  return *cure;
}

const KnownTrainer* known_trainer_in(std::string_view file) {
  static const auto kTrainers = load_trainers();
  const auto found = std::ranges::find_if(
      kTrainers, [&](const KnownTrainer& trainer) { return contains(file, trainer.mark); });
  return found != kTrainers.end() ? &*found : nullptr;
}

const KnownTrainer* known_trainer_on(std::span<const Frame> stack) {
  const KnownTrainer* first = nullptr;
  for (const Frame& frame : stack) {
    const KnownTrainer* trainer = known_trainer_in(frame.file);
    if (trainer != nullptr && trainer->is_spoken_to()) return trainer;
    if (first == nullptr) first = trainer;
  }
  return first;
}

}  // namespace jobmedic
