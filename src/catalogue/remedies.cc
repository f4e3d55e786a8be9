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

std::vector<CountingTrainer> load_trainers() {
  using namespace rule_table;
  std::vector<CountingTrainer> trainers;
  for (const auto& [name, node] : parse_knowledge("trainers.toml")) {
    const auto& table = as_table(node);
    trainers.push_back({std::string(name.str()), required_text(table, "mark"), required_text(table, "batch"),
                        required_text(table, "evaluation_batch"), required_text(table, "accumulation")});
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

const std::vector<CountingTrainer>& counting_trainers() {
  static const auto kTrainers = load_trainers();
  return kTrainers;
}

const CountingTrainer* counting_trainer_in(std::string_view file) {
  const auto& trainers = counting_trainers();
  const auto found = std::ranges::find_if(
      trainers, [&](const CountingTrainer& trainer) { return contains(file, trainer.mark); });
  return found != trainers.end() ? &*found : nullptr;
}

}  // namespace jobmedic
