#include "supervise/recorder/script_watch.h"

#include <fmt/core.h>

#include <filesystem>
#include <ranges>

#include "base/fd.h"
#include "probe/threads/holdings.h"
#include "record/command_line.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostScripts = 256;
constexpr int kBashScriptDescriptor = 255;

// The first word that is no option of the interpreter's, and whether it is the script itself.
std::pair<std::string, bool> script_argument(const std::vector<std::string_view>& words) {
  bool is_text = false;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (!word.starts_with('-') && !word.starts_with('+')) return {std::string(word), is_text};
    if (word.starts_with("--")) continue;
    is_text = is_text || contains(word, "c");
    if (word.ends_with('o') || word == "-X" || word == "-W") ++i;
  }
  return {};
}

bool is_plain_file(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_regular_file(path, missing);
}

// The script may have changed its folder by now. bash holds it open, and others are tried where we are too.
std::string locate(const std::string& name, int pid) {
  std::error_code gone;
  const auto folder = std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", pid), gone);
  for (const std::string& path :
       {descriptor_target(pid, kBashScriptDescriptor), (folder / name).native(), name}) {
    if (base_name(path) == base_name(name) && is_plain_file(path)) return path;
  }
  return {};
}

const ProcessSeen* find_process(const Timeline& timeline, const Events& events, std::optional<ProcessId> id) {
  for (const Event& event : events | std::views::reverse) {
    if (const auto* seen = std::get_if<ProcessSeen>(&event); seen != nullptr && seen->id == id) return seen;
  }
  const Process* process = timeline.find(id);
  return process != nullptr ? &process->seen : nullptr;
}

}  // namespace

void ScriptWatch::update(const Timeline& timeline, Events& events) {
  for (const Event& event : events) {
    const auto* seen = std::get_if<ProcessSeen>(&event);
    if (const ProcessSeen* parent = seen != nullptr ? find_process(timeline, events, seen->parent) : nullptr)
      meet(*parent);
  }
  for (Event& event : events) {
    auto* end = std::get_if<ProcessEnded>(&event);
    const ProcessSeen* child =
        end != nullptr && end->exit_code != 0 ? find_process(timeline, events, end->id) : nullptr;
    const ProcessSeen* parent = child != nullptr ? find_process(timeline, events, child->parent) : nullptr;
    if (parent != nullptr && child->role != Role::helper) end->handling = handling_of(*child, *parent);
  }
}

void ScriptWatch::meet(const ProcessSeen& process) {
  const bool is_shell = process.role == Role::shell;
  if ((!is_shell && !is_python(process.command)) || scripts_.contains(process.command)) return;
  // A sweep may run thousands of commands, while the scripts that matter are the outer ones, which came
  // first.
  if (scripts_.size() >= kMostScripts) return;
  // What is on record has been shortened and masked.
  const std::string raw = read_file(fmt::format("/proc/{}/cmdline", process.pid)).value_or("");
  auto words = split(raw, '\0');
  if (words.empty() || words.front() != process.command.front())
    words.assign(process.command.begin(), process.command.end());
  auto [argument, is_text] = script_argument(words);
  Script& script = scripts_[process.command] = {.is_shell = is_shell};
  if (is_text) {
    script.text = std::move(argument);
  } else if (!argument.empty()) {
    script.path = locate(argument, process.pid);
  }
}

std::optional<Handling> ScriptWatch::handling_of(const ProcessSeen& child, const ProcessSeen& parent) {
  const auto known = scripts_.find(parent.command);
  if (known == scripts_.end() || child.command == parent.command || child.role == Role::worker)
    return std::nullopt;
  Script& script = known->second;
  if (!std::exchange(script.was_read, true)) {
    const std::string text =
        is_plain_file(script.path) ? read_file(script.path).value_or("") : std::exchange(script.text, {});
    script.sites = script.is_shell ? call_sites_in_shell(text) : call_sites_in_python(text);
  }
  return handling_at(script.sites, child.command);
}

}  // namespace jobmedic
