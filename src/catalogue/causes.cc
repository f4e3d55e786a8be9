#include "catalogue/causes.h"

#include <map>

#include "catalogue/rule_table.h"

namespace jobmedic {

// NOLINTBEGIN(misc-use-internal-linkage): found through their arguments' namespace
constexpr auto names_of(CauseKind /*tag*/) {
  return std::array{"other", "host", "device", "data", "hang", "network", "loss", "crash", "killed"};
}
constexpr auto names_of(CauseTrait /*tag*/) {
  return std::array{"bare",       "relays",          "out-of-memory", "sporadic",
                    "check-data", "may-await-ranks", "of-files"};
}
// NOLINTEND(misc-use-internal-linkage)

namespace {

struct CauseFacts {
  CauseKind kind = CauseKind::other;
  std::vector<CauseTrait> traits;
  Words remedies;
};

std::map<std::string, CauseFacts, std::less<>> load_cause_facts() {
  using namespace rule_table;
  std::map<std::string, CauseFacts, std::less<>> all;
  for (const auto& [id, node] : parse_knowledge("causes.toml")) {
    const auto& table = as_table(node);
    allow_only(table, {"kind", "traits", "remedies"});
    CauseFacts& facts = all[std::string(id.str())];
    facts.kind = choice(table, "kind", CauseKind::other);
    for (const auto& name : text_list(table, "traits"))
      facts.traits.push_back(one_of<CauseTrait>(table, "traits", name));
    facts.remedies = text_list(table, "remedies");
  }
  return all;
}

const CauseFacts& facts_of(std::string_view cause) {
  static const auto kAll = load_cause_facts();
  static const CauseFacts kNothingKnown;
  const auto found = kAll.find(cause);
  return found != kAll.end() ? found->second : kNothingKnown;
}

}  // namespace

CauseKind kind_of_cause(std::string_view cause) { return facts_of(cause).kind; }

bool has_trait(std::string_view cause, CauseTrait trait) {
  return std::ranges::count(facts_of(cause).traits, trait) > 0;
}

bool may_follow_from_device(std::string_view cause) {
  return !is_one_of(kind_of_cause(cause), {CauseKind::host, CauseKind::killed, CauseKind::data});
}

const Words& remedies_of(std::string_view cause) { return facts_of(cause).remedies; }

}  // namespace jobmedic
