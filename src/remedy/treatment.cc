#include "remedy/treatment.h"

#include <fmt/core.h>

#include "record/command_line.h"

namespace jobmedic {
namespace {

// Returns whether the command has the words.
bool rewrite(Words& command, const Rewording& words) {
  Words changed;
  bool found = false;
  for (const std::string& word : command) {
    if (changed.empty() || word != words.word || (!words.before.empty() && changed.back() != words.before)) {
      changed.push_back(word);
      continue;
    }
    found = true;
    if (!words.replacement.empty()) {
      changed.push_back(words.replacement);
    } else if (!words.before.empty()) {
      changed.pop_back();
    }
  }
  command = std::move(changed);
  return found;
}

bool rewrite(Words& command, const Setting& setting, Count value) {
  const auto [before, old_word] = words_of(setting, setting.value);
  return rewrite(command, {before, old_word, words_of(setting, value).second});
}

}  // namespace

Target Target::of(const Words& command, std::string script) {
  return {command.empty() ? "" : std::string(base_name(command[0])), program_of(command), std::move(script)};
}

std::pair<std::string, std::string> words_of(const Setting& setting, Count value) {
  if (!setting.prefix.ends_with(' ')) return {"", setting.with(value)};
  return {std::string(trim(setting.prefix)), std::to_string(value)};
}

void Treatment::set_flag(const Setting& setting, Count value, const Target& process, const Words& given) {
  const auto ours = std::ranges::find_if(flags, [&](const FlagChange& change) {
    return change.setting.prefix == setting.prefix && change.value == setting.value;
  });
  if (ours != flags.end()) {
    ours->value = value;
    return;
  }
  Words command = given;
  flags.push_back({setting, value, rewrite(command, setting, value) ? std::nullopt : std::optional(process)});
}

void Treatment::reword(const Rewording& words, const Target& process, const Words& given) {
  Words command = given;
  rewordings.push_back({words, rewrite(command, words) ? std::nullopt : std::optional(process)});
}

std::string describe(const Rewording& words) {
  return fmt::format("{} -> {}", words.old_text(),
                     words.replacement.empty() ? "(removed)" : words.new_text());
}

Words Treatment::apply_to(Words given) const {
  for (const auto& change : flags) {
    if (!change.target) rewrite(given, change.setting, change.value);
  }
  for (const auto& change : rewordings) {
    if (!change.target) rewrite(given, change.words);
  }
  if (!appended_to) given.insert(given.end(), appended.begin(), appended.end());
  return given;
}

Words Treatment::describe() const {
  Words changes;
  for (const auto& change : flags)
    changes.push_back(fmt::format("{} -> {}", change.setting.with(change.setting.value), change.value));
  for (const auto& change : rewordings) changes.push_back(jobmedic::describe(change.words));
  if (loaders.most_workers)
    changes.push_back(fmt::format("DataLoader num_workers -> {}", *loaders.most_workers));
  if (loaders.batch_divisor > 1)
    changes.push_back(fmt::format("DataLoader batch_size / {}", loaders.batch_divisor));
  if (loaders.most_jobs) changes.push_back(fmt::format("n_jobs -> {}", *loaders.most_jobs));
  if (const Count divisor = Count{1} << trainer.training_halvings; divisor > 1)
    changes.push_back(fmt::format("{} / {}, {} * {}", trainer.trainer->batch, divisor,
                                  trainer.trainer->accumulation, divisor));
  if (const Count divisor = Count{1} << trainer.evaluation_halvings; divisor > 1)
    changes.push_back(fmt::format("evaluation's {} / {}", trainer.trainer->evaluation_batch, divisor));
  if (loaders.no_pinning) changes.emplace_back("DataLoader pin_memory -> False");
  for (const auto& [name, value] : variables) changes.push_back(fmt::format("{}={}", name, value));
  if (open_files) changes.push_back(fmt::format("ulimit -n {}", *open_files));
  return changes;
}

}  // namespace jobmedic
