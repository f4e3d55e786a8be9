#include "probe/process/roles.h"

#include <algorithm>
#include <climits>
#include <map>

#include "probe/threads/holdings.h"
#include "record/command_line.h"

namespace jobmedic {
namespace {

constexpr Millis kLongestWayToExec = 1s;
constexpr Millis kMostCpuBeforeExec = 20ms;

bool is_launcher(std::string_view program) {
  return is_one_of<std::string_view>(program, {"torchrun",
                                               "torch.distributed.run",
                                               "torch.distributed.launch",
                                               "paddle.distributed.launch",
                                               "fleetrun",
                                               "deepspeed",
                                               "deepspeed.launcher.launch",
                                               "accelerate",
                                               "horovodrun",
                                               "mpirun",
                                               "mpiexec",
                                               "orterun",
                                               "orted",
                                               "prterun",
                                               "prted",
                                               "hydra_pmi_proxy",
                                               "srun",
                                               "timeout",
                                               "time",
                                               "xargs",
                                               "make",
                                               "sudo",
                                               "uv",
                                               "conda",
                                               "micromamba",
                                               "runuser",
                                               "su"});
}

bool mentions(const Words& command, std::string_view part) {
  return std::ranges::any_of(command, [&](const std::string& word) { return contains(word, part); });
}

}  // namespace

std::optional<int> rank_in_environment(const Environment& environment) {
  std::map<std::string_view, std::string_view> variables;
  for (const auto& [name, value] : environment) variables[name] = value;
  // A batch script gets SLURM_PROCID too, so it counts only within a step of several tasks.
  if (parse_int(variables["SLURM_STEP_NUM_TASKS"]).value_or(1) < 2) variables.erase("SLURM_PROCID");
  for (const char* name : {"RANK", "PADDLE_TRAINER_ID", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const auto rank = parse_int(variables[name]); rank && *rank >= 0 && *rank < INT_MAX)
      return static_cast<int>(*rank);
  }
  return std::nullopt;
}

std::optional<int> world_size_in_environment(const Environment& environment) {
  for (const std::string_view wanted :
       {"WORLD_SIZE", "PADDLE_TRAINERS_NUM", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    for (const auto& [name, value] : environment) {
      if (const auto size = name == wanted ? parse_int(value) : std::nullopt;
          size && *size > 0 && *size <= INT_MAX)
        return static_cast<int>(*size);
    }
  }
  return std::nullopt;
}

Role role_of(const ProcessSeen& process, std::string_view name, bool exec_since_fork,
             const ProcessSeen* parent) {
  const Words& command = process.command;
  if (command.empty()) return Role::main;
  if (is_one_of<std::string_view>(base_name(command[0]),
                                  {"sh", "bash", "dash", "zsh", "ksh", "ash", "csh", "tcsh", "fish"})) {
    return Role::shell;
  }
  if (mentions(command, "resource_tracker import") || mentions(command, "semaphore_tracker import") ||
      is_one_of<std::string_view>(program_of(command), {"torch_shm_manager", "wandb-core", "tee", "cat",
                                                        "grep", "sed", "awk", "head", "tail", "ts"})) {
    return Role::helper;
  }
  const bool forked = parent != nullptr && !exec_since_fork;
  if (forked || name == "pt_data_worker" || mentions(command, "--multiprocessing-fork") ||
      program_of(command).ends_with(".popen_loky_posix"))
    return Role::worker;
  if (is_launcher(program_of(command))) return Role::launcher;
  // Whatever a rank starts inherits its variables.
  const bool inherited = parent != nullptr && parent->rank == process.rank && parent->role != Role::shell &&
                         parent->role != Role::launcher;
  return process.rank && !inherited ? Role::rank : Role::main;
}

bool is_fork_server(const ProcessSeen& process) {
  return process.role != Role::worker && mentions(process.command, "forkserver import main");
}

bool has_settled(const ProcStat& stat, const std::optional<Usage>& earlier, Millis age) {
  const bool has_grown = earlier && stat.address_space > earlier->address_space + kMiB;
  return !stat.exec_since_fork && (has_grown || stat.state == 'S' || stat.threads > 1 ||
                                   stat.cpu > kMostCpuBeforeExec || age > kLongestWayToExec);
}

bool failed_to_exec(const ProcessEnded& end, Millis age) {
  // Shells and posix_spawn exit with the first two, Python's subprocess with the last.
  return age <= kLongestWayToExec && is_one_of(end.exit_code.value_or(0), {126, 127, 255});
}

bool buffers_output(const Words& command, const Environment& environment, std::string_view output) {
  if (is_terminal(output)) return false;
  if (!is_python(command)) return true;
  const auto options = std::find_if_not(command.begin() + 1, command.end(),
                                        [](const std::string& word) { return word.starts_with('-'); });
  const bool flag = std::any_of(command.begin() + 1, options, [](const std::string& word) {
    return word.find('u') < word.find_first_of("-XWm", 1);
  });
  return !flag && std::ranges::none_of(environment, [](const auto& variable) {
    return variable.first == "PYTHONUNBUFFERED" && !variable.second.empty();
  });
}

}  // namespace jobmedic
