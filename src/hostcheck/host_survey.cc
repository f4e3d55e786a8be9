#include "hostcheck/host_survey.h"

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "hostcheck/frameworks.h"
#include "hostcheck/host_facts.h"
#include "probe/host/volumes.h"
#include "supervise/helpers/apart.h"
#include "supervise/helpers/gpu_sampler.h"

namespace jobmedic {
namespace {

constexpr const char* kHelper = "jm-check";
constexpr Count kMostDefaultWorkers = 8;
constexpr Millis kKernelPatience = 3s;
constexpr Millis kPythonPatience = 10s;
constexpr Millis kDriverPatience = 15s;  // without persistence mode, each GPU takes a second or so to wake

std::string ask_apart(const std::function<std::string()>& question) {
  const Apart child = start_apart(kHelper, [&](int answer) { return write_all(answer, question()) ? 0 : 1; });
  return await_answer(child, kKernelPatience).value_or("");
}

// A folder that does not exist yet would be made in this one.
std::string nearest_existing(const std::string& folder) {
  std::error_code failure;
  auto path = std::filesystem::absolute(folder, failure);
  while (path.has_relative_path() && !std::filesystem::exists(path, failure)) path = path.parent_path();
  return path;
}

void measure(Folder& folder, bool made_on_demand) {
  const auto answer = ask_apart([&] {
    const auto path = made_on_demand ? nearest_existing(folder.path) : folder.path;
    std::string lines = ::access(path.c_str(), W_OK) == 0 ? "writable 1\n" : "writable 0\n";
    if (const auto volume = read_volume(path)) {
      lines += fmt::format("size {}\nroom {}\n", volume->size, volume->free);
      if (volume->free_inodes) lines += fmt::format("inodes {}\n", *volume->free_inodes);
    }
    return lines;
  });
  folder.writable = keyed_number(answer, "writable") != 0;
  const auto size = keyed_number(answer, "size");
  const auto room = keyed_number(answer, "room");
  if (size && room) folder.volume = Volume{folder.path, *size, *room, keyed_number(answer, "inodes")};
}

// Only trying tells, as seccomp and security modules do not publish their rules. Some kill whoever tries.
std::optional<bool> try_tracing() {
  const auto answer = ask_apart([]() -> std::string {
    char byte = 0;
    const Apart subject = start_apart(kHelper, [](int /*answer*/) { return ::pause(); });
    if (subject.pid < 0) return "";
    const iovec place{&byte, 1};
    const bool allowed = ::process_vm_readv(subject.pid, &place, 1, &place, 1, 0) == 1 &&
                         ::ptrace(PTRACE_SEIZE, subject.pid, nullptr, nullptr) == 0;
    ::kill(subject.pid, SIGKILL);
    ::waitpid(subject.pid, nullptr, 0);
    return allowed ? "yes" : "no";
  });
  return answer.empty() ? std::nullopt : std::optional(answer == "yes");
}

std::variant<PythonInstall, NoPython> ask_python(const Words& candidates) {
  for (const auto& python : candidates) {
    const auto answer = await_answer(start_program(framework_question(python)), kPythonPatience);
    if (!answer) return NoPython::late;
    if (auto install = parse_frameworks(*answer)) return std::move(*install);
  }
  return NoPython::absent;
}

}  // namespace

HostFacts survey_host(const std::optional<std::string>& python, std::optional<Count> workers) {
  HostFacts facts = read_host_facts();
  facts.workers = workers.value_or(std::min(facts.cores, kMostDefaultWorkers));
  for (Folder* folder : {&facts.shared_memory, &facts.working, &facts.temporary, &facts.cache})
    measure(*folder, folder == &facts.cache);
  facts.access.traces_children = try_tracing();
  facts.python = ask_python(python ? Words{*python} : Words{"python3", "python"});
  facts.gpus = read_gpus_once(kDriverPatience);
  return facts;
}

}  // namespace jobmedic
