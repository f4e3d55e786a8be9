#include "probe/ptrace/tracer.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <memory>
#include <thread>

#include "base/fd.h"
#include "base/old_glibc.h"
#include "probe/ptrace/faults.h"
#include "probe/threads/stack_copier.h"
#include "probe/threads/surveyor.h"

namespace jobmedic {
namespace {

constexpr long kOptions =
    PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD;
constexpr int kMostEarlySnapshots =
    2;  // a process that survives more is one that lives on faults, like a JVM
constexpr Bytes kSnapshotAllowance = 4 * kMiB;
constexpr Millis kLongestStop = 3s;
constexpr Millis kInterruptPatience = 500ms;  // a thread must get a core before it can stop
constexpr Bytes kRunningStackCopy = 64 * kKiB;

bool is_fault_signal(int signal) {
  return is_one_of(signal, {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP, SIGSYS});
}

int process_of(int tid) {
  return static_cast<int>(
      keyed_number(read_thread_file({tid, tid}, "status").value_or(""), "Tgid").value_or(tid));
}

std::optional<Registers> registers_of(int tid) { return parse_registers(read_register_set(tid)); }

bool same_place(const Registers& a, const Registers& b) { return a.sp == b.sp && a.pc == b.pc; }

// While a handler runs, the registers that it interrupted are on its stack, these two side by side.
bool is_handling(int tid, const Registers& now, const Registers& struck) {
  constexpr std::size_t kDeepestHandler = 256 * kKiB;
  const std::array pair{struck.sp, struck.pc};
  const std::string_view pattern(reinterpret_cast<const char*>(pair.data()), sizeof pair);
  return contains(LiveMemory(tid).bytes(now.sp, kDeepestHandler), pattern);
}

// A running thread shows no registers. The process is about to die, so an interrupt can do no harm.
std::map<int, Registers> stop_running_threads(const ProcessView& process, int crashed, Deadline deadline) {
  std::vector<int> asked;
  for (const auto& thread : process.threads) {
    if (thread.wait.kind == WaitKind::running && thread.tid != crashed &&
        ::ptrace(PTRACE_INTERRUPT, thread.tid, nullptr, nullptr) == 0)
      asked.push_back(thread.tid);
  }
  std::map<int, Registers> stopped;
  for (; !asked.empty() && Deadline::clock::now() < deadline; std::this_thread::sleep_for(100us)) {
    std::erase_if(asked, [&](int tid) {
      const auto registers = registers_of(tid);
      if (registers) stopped.emplace(tid, *registers);
      return registers.has_value();
    });
  }
  return stopped;
}

Snapshot read_circumstances(ThreadKey thread, const siginfo_t& signal) {
  const auto read = [&](const char* name) { return read_thread_file(thread, name).value_or(""); };
  Snapshot snapshot{.crash = describe_signal(signal, own_id({thread.pid, thread.pid}), thread.tid),
                    .parent_pid = static_cast<int>(keyed_number(read("status"), "PPid").value_or(0))};
  snapshot.crash.limits = parse_limits(read("limits"));
  return snapshot;
}

Snapshot read_place(Snapshot snapshot, const siginfo_t& signal, const Registers& registers) {
  const ThreadKey thread{snapshot.raw.pid, snapshot.crash.tid};
  Crash crash = describe_signal(signal, own_id({thread.pid, thread.pid}), thread.tid, registers,
                                LiveMemory(thread.tid), read_mappings(thread.tid));
  crash.limits = snapshot.crash.limits;
  crash.process = std::move(snapshot.crash.process);
  snapshot.crash = std::move(crash);
  const auto command = read_thread_file(thread, "cmdline").value_or("");
  for (const auto word : split(command, '\0')) snapshot.command.emplace_back(word);
  return snapshot;
}

RawProcess copy_all_stacks(ThreadKey crashed, const std::map<int, Registers>& stopped, Pythons& pythons) {
  const Mappings mappings = read_mappings(crashed.tid);
  std::map<int, RawThread> copies;
  for (const auto& [tid, registers] : stopped) {
    copies.emplace(tid, copy_stack(tid, registers, LiveMemory(tid), mappings,
                                   tid == crashed.tid ? kLongestStackCopy : kRunningStackCopy));
  }
  Bytes allowance = kSnapshotAllowance;
  return copy_stacks(crashed.pid, pythons.reader({.id = crashed.pid, .pid = crashed.pid}, 0ms),
                     std::move(copies), allowance);
}

}  // namespace

int Tracer::seize(int pid) { return ::ptrace(PTRACE_SEIZE, pid, nullptr, kOptions) == 0 ? 0 : errno; }

Tracer::Change Tracer::on_stop(int tid, int status, const std::function<void(Snapshot)>& on_crash) {
  const int event = status >> 16;
  const int signal = WSTOPSIG(status);
  if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
    ::ptrace(PTRACE_LISTEN, tid, nullptr, nullptr);
    return Change::stopped;
  }
  const bool delivers = event == 0 && signal != (SIGTRAP | 0x80);
  std::optional<Snapshot> snapshot;
  resume_by_ = deadline_in(kLongestStop);
  if (delivers && is_fault_signal(signal)) snapshot = on_fault(tid);
  if (event == PTRACE_EVENT_EXIT) snapshot = on_exit(tid);
  // Before it runs on, so that the crash is known before the death.
  if (snapshot) on_crash(std::move(*snapshot));
  ::ptrace(PTRACE_CONT, tid, nullptr, long{delivers ? signal : 0});
  return event == PTRACE_EVENT_STOP ? Change::continued : Change::none;
}

void Tracer::on_end(int tid) {
  faults_.erase(tid);
  handled_counts_.erase(tid);
  crashed_.erase(tid);
  if (before_handler_ && before_handler_->crash.tid == tid) before_handler_.reset();
}

std::optional<Snapshot> Tracer::on_fault(int tid) {
  Fault fault;
  const auto registers = registers_of(tid);
  if (!registers || ::ptrace(PTRACE_GETSIGINFO, tid, nullptr, &fault.signal) != 0) return std::nullopt;
  fault.registers = *registers;
  const auto facts = reader_.read(resume_by_, [tid, signal = fault.signal.si_signo] {
    const int pid = process_of(tid);
    return std::pair(pid, catches_any(pid, {signal}) || ignores(pid, signal));
  });
  if (!facts) return std::nullopt;
  const auto [pid, survivable] = *facts;
  fault.pid = pid;

  // A handler ends its process by raising a signal, or by returning to the same instruction with none
  // installed.
  const auto earlier = faults_.find(tid);
  const bool raised = fault.signal.si_code <= 0;
  const auto in_handler_of = [&](const Registers& struck) {
    return reader_
        .read(resume_by_, [tid, now = fault.registers, struck] { return is_handling(tid, now, struck); })
        .value_or(false);
  };
  const bool continues =
      earlier != faults_.end() && (raised || !survivable) &&
      (same_place(*registers, earlier->second.registers) || in_handler_of(earlier->second.registers));
  if (!continues) {
    faults_[tid] = fault;
    if (before_handler_ && before_handler_->crash.tid == tid) before_handler_.reset();
  }
  if (!survivable) return conclude(tid, faults_[tid]);
  if (!continues && handled_counts_[pid] < kMostEarlySnapshots) {
    ++handled_counts_[pid];
    before_handler_ = take_snapshot(tid, fault, false);
  }
  ::ptrace(PTRACE_SETOPTIONS, tid, nullptr, kOptions | PTRACE_O_TRACEEXIT);
  return std::nullopt;
}

std::optional<Snapshot> Tracer::on_exit(int tid) {
  const auto fault = faults_.find(tid);
  if (fault == faults_.end()) return std::nullopt;
  unsigned long status = 0;
  if (::ptrace(PTRACE_GETEVENTMSG, tid, nullptr, &status) != 0 || status == 0) return std::nullopt;
  const auto gives_up = reader_.read(resume_by_, [tid, struck = fault->second.registers] {
    const auto call = parse_blocked_call(read_thread_file({tid, tid}, "syscall").value_or(""));
    return call && call->number == SYS_exit_group && is_handling(tid, call->registers, struck);
  });
  return gives_up.value_or(false) ? conclude(tid, fault->second) : std::nullopt;
}

std::optional<Snapshot> Tracer::conclude(int tid, const Fault& fault) {
  if (!crashed_.insert(fault.pid).second) return std::nullopt;
  if (before_handler_ && before_handler_->crash.tid == tid)
    return std::exchange(before_handler_, std::nullopt);
  return take_snapshot(tid, fault, true);
}

// The readings that seldom block come first, and those that were done in time are kept.
Snapshot Tracer::take_snapshot(int tid, const Fault& fault, bool doomed) {
  const ThreadKey thread{fault.pid, tid};
  Snapshot snapshot =
      reader_.read(resume_by_, [thread, fault] { return read_circumstances(thread, fault.signal); })
          .value_or(Snapshot{.crash = describe_signal(fault.signal, fault.pid, tid)});
  snapshot.crash.process.pid = snapshot.raw.pid = fault.pid;

  auto placed = reader_.read(
      resume_by_, [snapshot, fault] { return read_place(snapshot, fault.signal, fault.registers); });
  if (!placed) return snapshot;
  snapshot = std::move(*placed);

  const auto pythons = std::make_shared<Pythons>();
  auto survey = reader_.read(resume_by_, [pythons, tid, subject = Subject{fault.pid, fault.pid}] {
    Survey found = Surveyor(*pythons, {}).look({subject}, 0ms);
    for (auto& process : found.processes) add_locals(process, pythons->reader(subject, 0ms), tid);
    return found;
  });
  if (!survey) return snapshot;
  if (!survey->processes.empty()) snapshot.crash.process = std::move(survey->processes.front());

  std::map<int, Registers> stopped;
  if (doomed) {
    stopped = stop_running_threads(snapshot.crash.process, tid,
                                   std::min(resume_by_, deadline_in(kInterruptPatience)));
  }
  stopped.emplace(tid, fault.registers);
  auto raw = reader_.read(resume_by_,
                          [thread, stopped, pythons] { return copy_all_stacks(thread, stopped, *pythons); });
  snapshot.whole = raw.has_value();
  if (raw) snapshot.raw = std::move(*raw);
  return snapshot;
}

}  // namespace jobmedic
