#include "probe/scripts/call_sites.h"

#include <ranges>

namespace jobmedic {
namespace {

// They become the program that they are given.
bool is_wrapper(std::string_view word) {
  return is_one_of<std::string_view>(
      base_name(word), {"exec", "env", "time", "command", "eval", "nohup", "nice", "ionice", "stdbuf",
                        "setsid", "taskset", "numactl", "chrt"});
}

bool is_unknown(std::string_view word) { return word.find_first_not_of(kAnything) == std::string_view::npos; }

// A script that is run by its own name has its interpreter in front.
bool could_run(std::string_view program, const Words& command) {
  const std::string_view name = base_name(program);
  return name.find(kAnything) != std::string_view::npos ||
         std::ranges::any_of(command | std::views::take(3), [&](const std::string& word) {
           return base_name(word) == name ||
                  (name.starts_with("python") && base_name(word).starts_with("python"));
         });
}

// `line` has a space at each end.
bool occurs_in(std::string_view line, const std::string& word) {
  const std::string pattern = " " + printable(word) + " ";
  std::size_t at = 0;
  for (const auto piece : split(pattern, kAnything)) {
    at = line.find(piece, at);
    if (at == std::string_view::npos) return false;
    at += piece.size();
  }
  return true;
}

// The words that the command has, less those that it lacks. Empty if it is another program's site.
std::optional<int> fit_of(const CallSite& site, const Words& command, std::string_view line) {
  auto word = site.words.begin();
  if (word != site.words.end() && is_wrapper(*word))
    word = std::find_if(word + 1, site.words.end(),
                        [&](const std::string& one) { return could_run(one, command); });
  if (word == site.words.end() || !could_run(*word, command)) return std::nullopt;
  int fit = word->find(kAnything) == std::string::npos ? 1 : 0;
  while (++word != site.words.end()) {
    if (!is_unknown(*word)) fit += occurs_in(line, *word) ? 1 : -1;
  }
  return fit >= 0 ? std::optional(fit) : std::nullopt;
}

}  // namespace

Handling either(Handling one, Handling other) {
  if (one == other) return one;
  const auto is_sure = [](Handling handling) {
    return is_one_of(handling, {Handling::checked, Handling::passed_on});
  };
  return is_sure(one) && is_sure(other) ? Handling::passed_on : Handling::unclear;
}

std::optional<Handling> handling_at(const CallSites& sites, const Words& command) {
  std::string line = " ";
  for (const auto& word : command) line += printable(word) + " ";
  std::optional<Handling> handling;
  int best = -1;
  for (const CallSite& site : sites) {
    const auto fit = fit_of(site, command, line);
    if (!fit || *fit < best) continue;
    handling = *fit > best ? site.handling : either(handling.value_or(site.handling), site.handling);
    best = *fit;
  }
  return handling;
}

}  // namespace jobmedic
