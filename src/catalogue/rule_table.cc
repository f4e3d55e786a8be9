#include "catalogue/rule_table.h"

#include <fmt/core.h>

#include "base/error.h"

namespace jobmedic::rule_table {
namespace {

std::string as_text(const toml::node& node, std::string_view key) {
  if (!node.is_string()) reject(node, fmt::format("`{}` must be text", key));
  return node.as_string()->get();
}

}  // namespace

toml::table parse(const RuleFile& file) {
  try {
    return toml::parse(file.content, file.name);
  } catch (const toml::parse_error& error) {
    throw Error(fmt::format("{}:{}: {}", file.name, error.source().begin.line, error.description()));
  }
}

toml::table parse_knowledge(std::string_view name) {
  for (const RuleFile& file : knowledge_files()) {
    if (base_name(file.name) == name) return parse(file);
  }
  throw Error(fmt::format("rules/knowledge/{} is missing", name));
}

std::string place_of(const toml::node& node) {
  const auto& source = node.source();
  return fmt::format("{}:{}", source.path ? *source.path : "", source.begin.line);
}

void reject(const toml::node& node, const std::string& why) { throw Error(place_of(node) + ": " + why); }

const toml::table& as_table(const toml::node& node) {
  if (!node.is_table()) reject(node, "expected a table");
  return *node.as_table();
}

void allow_only(const toml::table& table, std::initializer_list<std::string_view> keys) {
  for (const auto& [key, value] : table) {
    if (!is_one_of(key.str(), keys)) reject(value, fmt::format("unknown key `{}`", key.str()));
  }
}

std::string required_text(const toml::table& table, std::string_view key) {
  if (!table.contains(key)) reject(table, fmt::format("`{}` is missing", key));
  auto text = text_or(table, key, "");
  if (text.empty()) reject(*table.get(key), fmt::format("`{}` is empty", key));
  return text;
}

std::string text_or(const toml::table& table, std::string_view key, std::string_view otherwise) {
  const toml::node* node = table.get(key);
  return node != nullptr ? as_text(*node, key) : std::string(otherwise);
}

Words text_list(const toml::table& table, std::string_view key) {
  const toml::node* node = table.get(key);
  if (node == nullptr) return {};
  if (!node->is_array()) reject(*node, fmt::format("`{}` must be a list", key));
  Words texts;
  for (const auto& item : *node->as_array()) texts.push_back(as_text(item, key));
  return texts;
}

}  // namespace jobmedic::rule_table
