#include <toml++/toml.h>
#include <yaml-cpp/yaml.h>

#include "probe/settings/setting_files.h"

namespace jobmedic {
namespace {

// Aliases let a short YAML file stand for a vast or an endless one.
constexpr Count kMostNodes = 20000;
constexpr int kDeepestKey = 12;

class ConfigWalk {
 public:
  explicit ConfigWalk(KeyTest is_wanted) : is_wanted_(is_wanted) {}

  FoundSettings found;

  void walk(const YAML::Node& node, const std::string& key, int depth) {
    if (++nodes_ > kMostNodes || depth > kDeepestKey) return;
    if (node.IsScalar()) {
      note(key, node.Scalar(), node.Mark().line + 1);
      return;
    }
    for (const auto& entry : node) {
      if (node.IsSequence() && key == "defaults") {
        note_hydra_default(entry);
      } else if (node.IsSequence()) {
        walk(entry, key, depth + 1);
      } else if (entry.first.IsScalar()) {
        walk(entry.second, below(key, entry.first.Scalar()), depth + 1);
      }
    }
  }

  void walk(const toml::node& node, const std::string& key) {
    if (const auto* table = node.as_table()) {
      for (const auto& [name, value] : *table) walk(value, below(key, name.str()));
    } else if (const auto* list = node.as_array()) {
      for (const auto& item : *list) walk(item, key);
    } else {
      const auto number = node.value_exact<Count>();
      note(key, number ? std::to_string(*number) : node.value_or(std::string()), node.source().begin.line);
    }
  }

 private:
  static std::string below(const std::string& key, std::string_view name) {
    return key.empty() ? std::string(name) : key + "." + std::string(name);
  }

  void note(const std::string& key, const std::string& text, Count line) {
    if (const auto value = parse_int(text)) {
      // A list of sizes is one setting.
      if (is_wanted_(key) && (found.settings.empty() || found.settings.back().key != key))
        found.settings.push_back({printable(key), *value, line});
      return;
    }
    const std::string lower = lower_case(key);
    const bool includes = std::ranges::any_of(std::array{"base", "include", "extends", "config", "deepspeed"},
                                              [&](const char* part) { return contains(lower, part); });
    if (includes && is_config_name(text)) found.leads.push_back(text);
  }

  // "- data: imagenet" stands for data/imagenet.yaml.
  void note_hydra_default(const YAML::Node& entry) {
    const auto lead = [&](const std::string& name) {
      found.leads.push_back(is_config_name(name) ? name : name + ".yaml");
    };
    if (entry.IsScalar()) lead(entry.Scalar());
    if (!entry.IsMap()) return;
    for (const auto& pair : entry) {
      if (pair.first.IsScalar() && pair.second.IsScalar())
        lead(pair.first.Scalar() + "/" + pair.second.Scalar());
    }
  }

  KeyTest is_wanted_;
  Count nodes_ = 0;
};

}  // namespace

FoundSettings settings_in_yaml(const std::string& text, KeyTest is_wanted) {
  try {
    ConfigWalk config(is_wanted);
    config.walk(YAML::Load(text), "", 0);
    return std::move(config.found);
  } catch (const YAML::Exception&) {
    return {};
  }
}

FoundSettings settings_in_toml(std::string_view text, KeyTest is_wanted) {
  try {
    ConfigWalk config(is_wanted);
    config.walk(toml::parse(text), "");
    return std::move(config.found);
  } catch (const toml::parse_error&) {
    return {};
  }
}

}  // namespace jobmedic
