#include "notebook/scripts.h"

#include "supervise/helpers/apart.h"

namespace jobmedic {

std::string ask_python(const std::string& python, std::string_view script, const Words& arguments,
                       Millis patience) {
  // Or a random.py beside the notebook would be imported.
  constexpr std::string_view kWithoutOwnFolder = "import sys; sys.path[:] = filter(None, sys.path)\n";
  Words command{python, "-c", std::string(kWithoutOwnFolder).append(script)};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const std::string answer = await_answer(start_program(command), patience).value_or("");
  const auto lines = split(answer, '\n');
  return lines.empty() ? "" : std::string(lines.back());
}

}  // namespace jobmedic
