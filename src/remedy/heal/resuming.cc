#include "remedy/heal/resuming.h"

#include <wordexp.h>

#include <filesystem>

#include "base/error.h"
#include "base/fd.h"
#include "diagnose/job/death.h"

namespace jobmedic {
namespace {

bool is_shell(std::string_view path) {
  return is_one_of<std::string_view>(base_name(path), {"sh", "bash", "dash", "zsh", "ksh", "ash"});
}

// The text of the script that the command runs, be it under a launcher. Empty if it runs none.
std::optional<std::string> script_in(const Words& command) {
  for (auto word = command.begin(); word != command.end(); ++word) {
    if (is_shell(*word)) {
      const auto script = std::find_if(word + 1, command.end(),
                                       [](const std::string& other) { return !other.starts_with('-'); });
      return script != command.end() ? read_file(*script).value_or("") : "";
    }
    if (base_name(*word).starts_with("python")) break;
    std::error_code missing;
    auto text = std::filesystem::is_regular_file(*word, missing) ? read_file(*word).value_or("") : "";
    const auto first_line = split(std::string_view(text).substr(0, text.find('\n')), ' ');
    if (text.starts_with("#!") && std::ranges::any_of(first_line, is_shell)) return text;
  }
  return std::nullopt;
}

bool passes_arguments_on(const Words& command) {
  const auto script = script_in(command);
  return base_name(command.front()) != "make" &&
         (!script || std::ranges::any_of(std::array{"$@", "$*", "${@", "${*", "$#", "getopts"},
                                         [&](const char* use) { return contains(*script, use); }));
}

}  // namespace

Words expand_words(const std::string& text) {
  wordexp_t expanded{};
  if (::wordexp(text.c_str(), &expanded, WRDE_NOCMD) != 0)
    throw Error("--resume-with takes words as a shell would, without $(...), pipes or open quotes, not `" +
                text + "`");
  Words words(expanded.we_wordv, expanded.we_wordv + expanded.we_wordc);
  ::wordfree(&expanded);
  return words;
}

std::optional<Target> resume_target(const Timeline& timeline, const ProcessSeen& program,
                                    const Words& given) {
  if (passes_arguments_on(given)) return std::nullopt;
  const ProcessSeen* named = &program;
  // A rank that was spawned has no command line of its own.
  for (const Process* ancestor : ancestors(timeline, program)) {
    if (std::ranges::count(named->command, "--multiprocessing-fork") > 0) named = &ancestor->seen;
  }
  return Target::of(named->command, script_of(timeline, program));
}

}  // namespace jobmedic
