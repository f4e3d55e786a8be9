#include "notebook/kernel.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"
#include "diagnose/judge.h"
#include "notebook/obituary.h"
#include "notebook/scripts.h"
#include "present/json.h"
#include "probe/process/process_handle.h"
#include "probe/process/process_list.h"
#include "record/journal.h"
#include "record/reader.h"
#include "supervise/job/front.h"

namespace jobmedic {
namespace {

constexpr const char* kVerdictVariable = "JOBMEDIC_KERNEL_VERDICT";
// The hook travels in a variable, so that the kernel's command line stays nearly the usual one.
constexpr const char* kRunHook =
    "--IPKernelApp.code_to_run=exec(__import__('os').environ.pop('JOBMEDIC_KERNEL_HOOK'), {})";
constexpr Millis kLongestDelivery = 15s;

std::optional<Path> connection_file_of(const Words& command) {
  for (std::size_t i = 1; i < command.size(); ++i) {
    if (command[i - 1] == "-f" || command[i - 1] == "--f") return command[i];
    if (command[i].starts_with("-f=") || command[i].starts_with("--f="))
      return command[i].substr(command[i].find('=') + 1);
  }
  return std::nullopt;
}

// A restarted kernel has the same connection file, so a verdict that no cell could show waits beside that.
Path waiting_verdict(const Path& connection_file) { return connection_file.native() + ".jobmedic"; }

// It has no name, so nothing is left of it however we end.
Fd create_notes(const Path& connection_file) {
  std::string name = connection_file.native() + ".XXXXXX";
  Fd notes(::mkostemp(name.data(), O_CLOEXEC | O_APPEND));
  if (!notes) throw_errno("cannot write beside " + connection_file.native());
  ::unlink(name.c_str());
  return notes;
}

void prepare_hook(const Fd& notes, const Path& connection_file) {
  ::setenv("JOBMEDIC_KERNEL_HOOK", std::string(kernel_hook()).c_str(), 1);
  // The copy goes to the kernel, and `supervise` closes ours.
  ::setenv("JOBMEDIC_KERNEL_NOTES", std::to_string(::fcntl(notes.get(), F_DUPFD, STDERR_FILENO + 1)).c_str(),
           1);
  const char* server = std::getenv("JPY_PARENT_PID");
  if (server != nullptr && parse_int(server) == ::getppid() && proc_is_ours())
    ::setenv("JOBMEDIC_KERNEL_FRONT", std::to_string(::getpid()).c_str(), 1);
  if (const auto verdict = read_file(waiting_verdict(connection_file), 64 * kKiB)) {
    ::setenv(kVerdictVariable, verdict->c_str(), 1);
    ::unlink(waiting_verdict(connection_file).c_str());
  }
}

// Forked children hold the dead kernel's sockets. Jupyter kills the same processes before it restarts one.
void end_kernels_children() {
  const auto processes = processes_by_parent();
  std::vector<int> family{::getpid()};
  for (std::size_t i = 0; i < family.size() && i <= processes.size(); ++i) {
    const auto [first, last] = processes.equal_range(family[i]);
    for (auto child = first; child != last; ++child) family.push_back(child->second.first);
    if (i > 0 && ::getpgid(family[i]) == ::getpgrp()) ::kill(family[i], SIGKILL);
  }
}

bool show_under_cell(const std::string& text, const RunningCell& running, const std::string& python,
                     const Path& connection_file) {
  end_kernels_children();
  ::setenv(kVerdictVariable, text.c_str(), 1);
  return ask_python(python, kernel_messenger(), {connection_file, running.request}, kLongestDelivery) ==
         "sent";
}

void report_death(const Path& record, const Cells& cells, const std::string& python,
                  const Path& connection_file) {
  Timeline timeline = read_record(record);
  name_cells(cells, timeline);
  const Verdict verdict = judge(timeline);
  if (!verdict.is_fault()) return;
  // So that `explain` names the cells too.
  if (Journal(record, timeline).rewrite())
    replace_file(record / kVerdictFile, verdict_json(verdict, timeline.run));
  const std::string text = write_obituary(timeline, verdict, cells, record);
  if (!cells.running || !show_under_cell(text, *cells.running, python, connection_file))
    replace_file(waiting_verdict(connection_file), text);
  write_all(STDERR_FILENO, text);
}

[[noreturn]] void become_plain_kernel(Words command, const std::optional<SignalGate>& signals) {
  if (signals) signals->restore();
  std::vector<char*> arguments;
  for (auto& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  ::execvp(arguments[0], arguments.data());
  throw_errno("cannot run " + command.front());
}

}  // namespace

int run_kernel(const Words& command, bool trace) {
  const auto connection_file = connection_file_of(command);
  if (!connection_file)
    throw Error(
        "Jupyter runs this, with a kernel's command and its -f FILE; see `jobmedic kernel install --help`");
  const int server = ::getppid();
  RunOptions options{.command = command, .trace = trace, .is_kernel = true};
  options.command.emplace_back(kRunHook);
  std::optional<SignalGate> signals;
  Fd notes;
  JobEnd end;
  try {
    notes = create_notes(*connection_file);
    prepare_hook(notes, *connection_file);
    end = supervise(std::move(options), signals);
  } catch (const Error& error) {
    write_all(STDERR_FILENO, "jobmedic: this kernel runs unwatched: " + printable(error.what()) + "\n");
    become_plain_kernel(command, signals);
  }
  const Cells cells = parse_cell_notes(read_from_start(notes, kMostCellNotes).value_or(""));
  const bool was_meant = end.exit_status == 0 || end.asked_to_end || cells.leaving || ::getppid() != server;
  if (end.record && !was_meant && !end.interrupted)
    report_death(*end.record, cells, command.front(), *connection_file);
  return end_like(end);
}

}  // namespace jobmedic
