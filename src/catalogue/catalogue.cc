#include "catalogue/catalogue.h"

#include "catalogue/rule_table.h"

namespace jobmedic {
namespace {

Cause read_cause(const toml::table& table) {
  using namespace rule_table;
  allow_only(table, {"id", "detected", "meaning", "checks", "fixes"});
  return {.id = required_text(table, "id"),
          .detected = table["detected"].value_or(false),
          .meaning = required_text(table, "meaning"),
          .checks = text_list(table, "checks"),
          .fixes = text_list(table, "fixes")};
}

}  // namespace

Catalogue::Catalogue(std::span<const RuleFile> files) {
  for (const auto& file : files) {
    const auto document = rule_table::parse(file);
    for (const auto& [section, node] : document) {
      if (section == "cause" && node.is_array()) {
        for (const auto& item : *node.as_array()) causes_.push_back(read_cause(rule_table::as_table(item)));
        continue;
      }
      const auto& table = rule_table::as_table(node);
      for (const auto& [name, text] : table) {
        messages_[std::string(section.str()).append(".").append(name.str())] =
            rule_table::required_text(table, name);
      }
    }
  }
  for (const auto& cause : causes_) messages_["cause." + cause.id] = cause.meaning;
}

const Catalogue& Catalogue::built_in() {
  static const Catalogue kCatalogue(built_in_wording_files());
  return kCatalogue;
}

const Cause* Catalogue::find_cause(std::string_view id) const {
  const auto found = std::ranges::find(causes_, id, &Cause::id);
  return found == causes_.end() ? nullptr : &*found;
}

const std::string* Catalogue::find_message(std::string_view id) const {
  const auto found = messages_.find(id);
  return found == messages_.end() ? nullptr : &found->second;
}

}  // namespace jobmedic
