#include "notebook/kernel.h"

#include <unistd.h>

#include "cli/commands.h"
#include "notebook/install.h"
#include "present/json.h"
#include "present/terminal.h"
#include "supervise/job/launch.h"

namespace jobmedic {

int kernel_install_command(const KernelArguments& arguments, bool json) {
  const std::string name = lower_case(arguments.name.value_or("jobmedic"));
  const auto [folder, title, python] =
      install_kernel({.python = arguments.python.value_or(check_command("python") ? "python3" : "python"),
                      .name = name,
                      .title = arguments.title,
                      .prefix = arguments.prefix,
                      .trace = arguments.trace});
  const Message done{"notebook.installed", {{"title", title}, {"python", python}, {"folder", folder}}};
  print(json ? kernel_json(name, title, python, folder) : render_notice(done, {}, Style::of(STDOUT_FILENO)));
  return kNothingWrong;
}

int kernel_start_command(const KernelArguments& arguments) {
  return run_kernel(arguments.command, arguments.trace);
}

}  // namespace jobmedic
