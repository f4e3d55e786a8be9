#include "probe/threads/thread_files.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/fd.h"

namespace jobmedic {
namespace {

// True if the mask cannot be read, which is the cautious answer for both.
bool mask_has_any(int pid, std::string_view key, std::initializer_list<int> signals) {
  const auto status = read_thread_file({pid, pid}, "status").value_or("");
  const auto at = status.find(key);
  if (at == std::string::npos) return true;
  const auto mask = parse_hex(std::string_view(status).substr(at + key.size(), 17)).value_or(~0ULL);
  return std::ranges::any_of(
      signals, [&](int signal) { return ((mask >> static_cast<unsigned>(signal - 1)) & 1U) != 0; });
}

// A traced thread shows 't' whatever it stopped for, so the signal must tell.
bool is_in_group_stop(ThreadKey thread) {
  constexpr int kSignalBits = 0x7F;
  const auto stat = parse_stat(read_thread_file(thread, "stat").value_or(""));
  return stat && stat->is_stopped() &&
         is_one_of(stat->wait_status.value_or(SIGSTOP) & kSignalBits, {SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU});
}

}  // namespace

int own_id(ThreadKey thread) {
  const auto status = read_thread_file(thread, "status").value_or("");
  const auto at = status.find("\nNSpid:");
  if (at == std::string::npos) return thread.tid;
  const auto line = std::string_view(status).substr(at, status.find('\n', at + 1) - at);
  return static_cast<int>(parse_int(line.substr(line.rfind('\t') + 1)).value_or(thread.tid));
}

ThreadList::ThreadList(int pid) : pid_(pid) {
  for (const auto& name : list_folder(fmt::format("/proc/{}/task", pid)).value_or(Words{})) {
    if (const auto tid = parse_int(name)) tids_.push_back(static_cast<int>(*tid));
  }
  std::ranges::sort(tids_, {}, [&](int tid) { return std::pair(tid != pid, tid); });
  own_ids_ = tids_;
  if (own_id({pid, pid}) == pid) return;
  for (int& id : own_ids_) id = own_id({pid, id});
}

std::optional<int> ThreadList::from_own_id(int id) const {
  const auto found = std::ranges::find(own_ids_, id);
  return found == own_ids_.end() ? std::nullopt : std::optional(tids_.begin()[found - own_ids_.begin()]);
}

PythonStacks ThreadList::read_python(PythonReader* python) const {
  return python != nullptr ? read_python(*python, LiveMemory(pid_)) : PythonStacks{};
}

PythonStacks ThreadList::read_python(PythonReader& python, const Memory& memory) const {
  PythonStacks stacks;
  for (auto& [id, stack] : python.read(memory, own_ids_))
    stacks.emplace(from_own_id(id).value_or(id), std::move(stack));
  return stacks;
}

std::optional<std::string> read_thread_file(ThreadKey thread, std::string_view name) {
  return read_file(fmt::format("/proc/{}/task/{}/{}", thread.pid, thread.tid, name),
                   name == "status" ? kLongestStatus : kSmallFile);
}

bool is_held_by_us(ThreadKey thread, const ProcStat& stat) {
  // Without the right to read a process, its image and what it stopped for both show as 0.
  if (stat.state != 't' || stat.image == 0) return false;
  if (keyed_number(read_thread_file(thread, "status").value_or(""), "TracerPid") != ::getpid()) return false;
  // Before Linux 4.7 the tracer has to collect the stops of all but the main thread, which clears them.
  return !is_in_group_stop(thread) && !is_in_group_stop({thread.pid, thread.pid});
}

std::optional<ProcStat> read_thread_stat(ThreadKey thread) {
  auto stat = parse_stat(read_thread_file(thread, "stat").value_or(""));
  if (stat && is_held_by_us(thread, *stat)) stat->state = 'R';
  return stat;
}

std::optional<BlockedCall> parse_blocked_call(std::string_view text) {
  const auto columns = split(trim(text), ' ');
  const auto number = columns.size() >= 3 ? parse_int(columns[0]) : std::nullopt;
  if (!number) return std::nullopt;
  const auto column = [&](std::size_t index) { return parse_hex(columns[index]).value_or(0); };
  BlockedCall call{.number = *number,
                   .registers = {.pc = column(columns.size() - 1), .sp = column(columns.size() - 2)}};
  for (std::size_t i = 0; i < call.arguments.size() && i + 3 < columns.size(); ++i)
    call.arguments.at(i) = column(i + 1);
  return call;
}

std::optional<Scheduling> read_scheduling(ThreadKey thread, Millis cpu) {
  const auto text = read_thread_file(thread, "schedstat").value_or("");
  if (const auto columns = split(text, ' '); columns.size() == 3 && parse_int(columns[2]) > 0) {
    const auto column = [&](std::size_t index) { return parse_int(columns[index]).value_or(0); };
    return Scheduling{std::chrono::nanoseconds(column(0)), std::chrono::nanoseconds(column(1)), column(2)};
  }
  // gVisor has this line, and always says 0.
  const auto switches =
      keyed_number(read_thread_file(thread, "status").value_or(""), "voluntary_ctxt_switches");
  return switches > 0 ? std::optional(Scheduling{.running = cpu, .turns = switches.value_or(0)})
                      : std::nullopt;
}

bool catches_any(int pid, std::initializer_list<int> signals) {
  return mask_has_any(pid, "\nSigCgt:", signals);
}

bool ignores(int pid, int signal) { return mask_has_any(pid, "\nSigIgn:", {signal}); }

}  // namespace jobmedic
