#pragma once

#include <toml++/toml.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "base/text.h"
#include "catalogue/rule_files.h"

// Reading of TOML tables in rule files. Every mistake throws an Error that names the file and the line.
namespace jobmedic::rule_table {

toml::table parse(const RuleFile& file);

std::string place_of(const toml::node& node);
[[noreturn]] void reject(const toml::node& node, const std::string& why);

const toml::table& as_table(const toml::node& node);
void allow_only(const toml::table& table, std::initializer_list<std::string_view> keys);

std::string required_text(const toml::table& table, std::string_view key);
std::string text_or(const toml::table& table, std::string_view key, std::string_view otherwise);
Words text_list(const toml::table& table, std::string_view key);

}  // namespace jobmedic::rule_table
