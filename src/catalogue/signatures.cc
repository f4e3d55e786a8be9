#include "catalogue/signatures.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "catalogue/rule_table.h"
#include "record/enum_names.h"

namespace jobmedic {
namespace {

template <class Enum>
Enum choice(const toml::table& table, std::string_view key, Enum otherwise) {
  const auto parsed = parse_name<Enum>(rule_table::text_or(table, key, name_of(otherwise)));
  if (!parsed) {
    rule_table::reject(*table.get(key),
                       fmt::format("`{}` must be one of: {}", key, fmt::join(names_of(otherwise), ", ")));
  }
  return *parsed;
}

Signature read_signature(const toml::table& table) {
  using namespace rule_table;
  allow_only(table,
             {"id", "role", "cause", "certainty", "pattern", "unless", "fixes", "fires_on", "silent_on"});
  const auto role = choice(table, "role", SignatureRole::cause);
  return {.id = required_text(table, "id"),
          .place = place_of(table),
          .role = role,
          .cause = role == SignatureRole::cause ? required_text(table, "cause") : text_or(table, "cause", ""),
          .certainty = choice(table, "certainty", Certainty::confirmed),
          .pattern = required_text(table, "pattern"),
          .unless = text_or(table, "unless", ""),
          .fixes = text_list(table, "fixes"),
          .fires_on = text_list(table, "fires_on"),
          .silent_on = text_list(table, "silent_on")};
}

}  // namespace

std::vector<Signature> load_signatures(std::span<const RuleFile> files) {
  std::vector<Signature> signatures;
  for (const auto& file : files) {
    const auto document = rule_table::parse(file);
    rule_table::allow_only(document, {"signature"});
    const toml::node* list = document.get("signature");
    if (list == nullptr) continue;
    if (!list->is_array()) rule_table::reject(*list, "write [[signature]], with two brackets");
    for (const auto& node : *list->as_array()) {
      auto signature = read_signature(rule_table::as_table(node));
      if (const auto twin = std::ranges::find(signatures, signature.id, &Signature::id);
          twin != signatures.end()) {
        rule_table::reject(node, fmt::format("the id `{}` is taken by {}", signature.id, twin->place));
      }
      signatures.push_back(std::move(signature));
    }
  }
  return signatures;
}

}  // namespace jobmedic
