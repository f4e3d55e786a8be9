#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "base/text.h"
#include "catalogue/rule_files.h"
#include "record/enum_names.h"

// Reading of TOML tables in rule files. Every mistake throws an Error that names the file and the line.
namespace jobmedic::rule_table {

toml::table parse(const RuleFile& file);
toml::table parse_knowledge(std::string_view name);  // of a file in rules/knowledge

std::string place_of(const toml::node& node);
[[noreturn]] void reject(const toml::node& node, const std::string& why);

const toml::table& as_table(const toml::node& node);
void allow_only(const toml::table& table, std::initializer_list<std::string_view> keys);

std::string required_text(const toml::table& table, std::string_view key);
std::string text_or(const toml::table& table, std::string_view key, std::string_view otherwise);
Words text_list(const toml::table& table, std::string_view key);

// `name` is what stands at `node`, under `key`.
template <class Enum>
Enum one_of(const toml::node& node, std::string_view key, std::string_view name) {
  const auto parsed = parse_name<Enum>(name);
  if (!parsed) reject(node, fmt::format("`{}` must be one of: {}", key, fmt::join(names_of(Enum{}), ", ")));
  return *parsed;
}

template <class Enum>
Enum choice(const toml::table& table, std::string_view key, Enum otherwise) {
  const toml::node* node = table.get(key);
  return node != nullptr ? one_of<Enum>(*node, key, text_or(table, key, "")) : otherwise;
}

}  // namespace jobmedic::rule_table
