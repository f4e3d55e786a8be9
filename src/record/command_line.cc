#include "record/command_line.h"

namespace jobmedic {

bool is_python(const Words& command) {
  return !command.empty() &&
         (base_name(command[0]).starts_with("python") || base_name(command[0]).starts_with("pypy"));
}

std::string program_of(const Words& command) {
  if (command.empty()) return {};
  for (std::size_t i = 1; is_python(command) && i < command.size(); ++i) {
    const std::string& word = command[i];
    if (!word.starts_with('-') || word == "-") return std::string(base_name(word));
    if (word == "-X" || word == "-W") {
      ++i;
    } else if (word.starts_with("-m") && word.size() > 2) {
      return word.substr(2);
    } else if (word.starts_with("-X") || word.starts_with("-W") || word.starts_with("--")) {
      continue;
    } else if (word.ends_with('c')) {  // short options may be joined, as in -uc
      return "-c";
    } else if (word.ends_with('m') && i + 1 < command.size()) {
      return command[i + 1];
    }
  }
  return std::string(base_name(command[0]));
}

std::string short_command(Words command, std::size_t longest) {
  if (command.empty()) return {};
  if (command[0].starts_with('/')) command[0] = std::string(base_name(command[0]));
  // Flags say more than folders do.
  for (auto& word : command) {
    const bool is_path = word.starts_with('/') && !contains(word, " ") && !base_name(word).empty();
    if (is_path && shell_join(command).size() > longest) word = ".../" + std::string(base_name(word));
  }
  return shorten(shell_join(command), longest);
}

}  // namespace jobmedic
