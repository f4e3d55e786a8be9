#include "probe/ptrace/call_sampler.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <memory>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/old_glibc.h"
#include "probe/process/proc_files.h"
#include "probe/ptrace/timed_reader.h"
#include "probe/threads/holdings.h"
#include "probe/threads/sockets.h"
#include "probe/threads/stack_copier.h"
#include "probe/threads/system_calls.h"
#include "probe/threads/waits.h"

namespace jobmedic {
namespace {

constexpr Millis kSampleFor = kLongestCallSample - 30ms;  // the rest is for letting go
constexpr Millis kReadFor = kLongestCallSample - 15ms;
constexpr Millis kLongestPreparation = 1s;
constexpr std::size_t kMostFiles = 2000;
constexpr std::int64_t kLeastRunNanoseconds = 1'000'000;
constexpr Count kTellingCalls = 16;
constexpr int kSyscallStop = SIGTRAP | 0x80;
constexpr int kInterruptStop = SIGTRAP | (PTRACE_EVENT_STOP << 8);

struct CallStop {
  BlockedCall call;
  std::optional<long> result;  // empty on the way in
};

CallStop parse_call_stop(const std::vector<Address>& set) {
#ifdef __aarch64__
  // On the way out x7 is 1, and the result has replaced the first argument.
  CallStop stop{.call = {.number = static_cast<long>(set.at(8)), .arguments = {set[0], set[1], set[2]}}};
  if (set[7] == 1) stop.result = static_cast<long>(set[0]);
#else
  CallStop stop{.call = {.number = static_cast<long>(set.at(15)), .arguments = {set[14], set[13], set[12]}}};
  if (const auto result = static_cast<long>(set[10]); result != -ENOSYS) stop.result = result;
#endif
  return stop;
}

// Imports and the C library try many places as a matter of course.
bool is_routine(std::string_view path) {
  const auto name = base_name(path);
  return path.empty() || name.ends_with(".py") || name.ends_with(".pyc") || name.ends_with(".so") ||
         contains(name, ".so.") || Frame{.file = std::string(path)}.is_in_library() ||
         std::ranges::any_of(std::array{"/proc", "/sys", "/etc", "/usr/lib", "/usr/share", "/dev/tty"},
                             [&](const char* top) { return is_within(path, top); });
}

bool tries_file_lock(const BlockedCall& call) {
  return call.number == SYS_flock ||
         (call.number == SYS_fcntl && is_one_of<Address>(call.arguments[1], {F_SETLK, F_OFD_SETLK}));
}

bool has_subject(const BlockedCall& call) {
  return is_one_of(type_of_call(call.number).kind, {CallKind::open, CallKind::path, CallKind::connect}) ||
         tries_file_lock(call);
}

std::string read_subject(int pid, const BlockedCall& call) {
  const LiveMemory memory(pid);
  const CallType type = type_of_call(call.number);
  if (tries_file_lock(call)) return descriptor_target(pid, static_cast<int>(call.arguments[0]));
  if (type.kind == CallKind::connect)
    return format_socket_address(memory.bytes(call.arguments[1], std::min<Address>(call.arguments[2], 128)));
  return memory.text(call.arguments.at(type.subject));
}

class Tally {
 public:
  // `named` is the file or address that a call names on its way in.
  void add(const CallStop& stop, std::string named) {
    const CallType type = type_of_call(stop.call.number);
    if (!stop.result) {
      subject_ = std::move(named);
      wrote_ = wrote_ || (type.kind == CallKind::write && stop.call.arguments[0] > STDERR_FILENO);
      return;
    }
    const auto subject = std::exchange(subject_, {});
    if (is_routine(subject) || (files_.size() >= kMostFiles && !files_.contains(subject))) return;
    File& file = files_[subject];
    // A look before an open is one use of the file, not two.
    if (std::exchange(previous_, subject) != subject || file.last_call == stop.call.number) ++file.visits;
    file.last_call = stop.call.number;
    ++file.calls;
    if (*stop.result >= 0 || *stop.result == -EINPROGRESS) return;
    ++file.failures;
    file.is_locked = file.is_locked || tries_file_lock(stop.call);
    file.error = static_cast<int>(-*stop.result);
  }

  [[nodiscard]] CallSample summary() const {
    CallSample sample{.circles = !files_.empty(), .wrote = wrote_};
    const File* chosen = nullptr;
    for (const auto& [path, file] : files_) {
      sample.file_calls += file.calls;
      sample.failures += file.failures;
      sample.failing_files += file.failures > 0 ? 1 : 0;
      sample.circles = sample.circles && file.visits > 1;
      // Paths come in order, so of many alike the first is named.
      if (chosen != nullptr &&
          std::pair(file.is_locked, file.failures) <= std::pair(chosen->is_locked, chosen->failures * 2))
        continue;
      chosen = &file;
      sample.path = shorten(printable(path), 300);
    }
    if (chosen != nullptr && chosen->failures > 0) sample.error = errno_text(chosen->error);
    sample.missing = chosen != nullptr && chosen->error == ENOENT;
    return sample;
  }

 private:
  struct File {
    Count calls = 0;
    Count visits = 0;
    Count failures = 0;
    int error = 0;
    bool is_locked = false;
    long last_call = BlockedCall::kNone;
  };

  std::map<std::string, File> files_;
  std::string subject_;  // of the call in progress
  std::string previous_;
  bool wrote_ = false;
};

struct Tracee {
  ThreadKey key;
  std::shared_ptr<const Mappings> mappings;
  Tally tally{};
  std::optional<RawThread> stack{};
  bool held = true;
  std::optional<std::int64_t> ran_before{};  // only of a thread that wanted to run
};

std::optional<std::int64_t> nanoseconds_run(ThreadKey key) {
  const std::string text = read_thread_file(key, "schedstat").value_or("");
  const auto ran = parse_int(text.substr(0, text.find(' ')));
  return ran > 0 ? ran : std::nullopt;  // a kernel that does not count says 0
}

std::optional<CallSample> calls_of(const Tracee& tracee) {
  CallSample calls = tracee.tally.summary();
  const auto ran =
      tracee.ran_before && calls.file_calls < kTellingCalls ? nanoseconds_run(tracee.key) : std::nullopt;
  if (ran && *ran - tracee.ran_before.value_or(0) < kLeastRunNanoseconds) return std::nullopt;
  return calls;
}

bool is_safe_to_interrupt(ThreadKey key) {
  const auto text = read_thread_file(key, "syscall");
  const auto call = parse_blocked_call(text.value_or(""));
  if (!call) return text.has_value();
  const CallKind kind = type_of_call(call->number).kind;
  return kind == CallKind::sleep || (kind == CallKind::select && call->arguments[0] == 0);
}

void tally_call(Tracee& tracee, const CallStop& stop, TimedReader& reader, Deadline deadline) {
  const auto reading = [pid = tracee.key.pid, call = stop.call] { return read_subject(pid, call); };
  const auto named = !stop.result && has_subject(stop.call) ? reader.read(deadline, reading) : std::nullopt;
  tracee.tally.add(stop, named.value_or(""));
}

// Returns whether the thread was in a stop. ptrace can be asked that without waiting.
bool serve(Tracee& tracee, bool go_on, bool traced, TimedReader& reader, Deadline deadline) {
  const int tid = tracee.key.tid;
  siginfo_t stop{};
  if (!tracee.held || ::ptrace(PTRACE_GETSIGINFO, tid, nullptr, &stop) != 0) return false;
  const bool ours = stop.si_signo == SIGTRAP && is_one_of(stop.si_code, {kSyscallStop, kInterruptStop});
  if (const auto set = ours ? read_register_set(tid) : std::vector<Address>{};
      const auto registers = parse_registers(set)) {
    const auto copy = [key = tracee.key, start = *registers, mappings = tracee.mappings] {
      return copy_stack(key.tid, start, LiveMemory(key.pid), *mappings, 64 * kKiB);
    };
    // The registers alone stand for a stack that does not answer, so that nobody tries it again.
    if (!tracee.stack) tracee.stack = reader.read(deadline, copy);
    if (!tracee.stack) {
      tracee.stack = RawThread{.tid = tid, .registers = *registers};
      tracee.ran_before.reset();  // it waited for us, not for a core
    }
    if (stop.si_code == kSyscallStop) tally_call(tracee, parse_call_stop(set), reader, deadline);
  }
  tracee.held = ours && go_on;
  if (tracee.held) {
    ::ptrace(PTRACE_SYSCALL, tid, nullptr, nullptr);
  } else if (!traced) {
    const bool delivers = !ours && stop.si_code >> 8 != PTRACE_EVENT_STOP;
    ::ptrace(PTRACE_DETACH, tid, nullptr, long{delivers ? stop.si_signo : 0});
  }
  return true;
}

std::vector<Sampled> sample(const std::vector<ThreadKey>& threads, bool traced) {
  std::vector<Tracee> tracees;
  tracees.reserve(threads.size());
  TimedReader reader;
  const Deadline prepared_by = deadline_in(kLongestPreparation);
  for (const auto& key : threads) {
    auto mappings =
        reader.read(prepared_by, [key] { return std::make_shared<const Mappings>(read_mappings(key.pid)); });
    if (mappings) tracees.push_back({key, std::move(*mappings)});
  }
  for (auto& tracee : tracees) {
    const auto status = parse_stat(read_thread_file(tracee.key, "stat").value_or(""));
    if (status && status->state == 'R') tracee.ran_before = nanoseconds_run(tracee.key);
  }
  const Stopwatch watch;
  const Deadline deadline = deadline_in(kReadFor);
  // The answer soon goes stale, so it is read in place unless the whole job depends on this thread. Only an
  // exec in progress can hold it up, and PTRACE_SEIZE has just waited for that.
  const auto is_safe = [&](ThreadKey key) {
    return traced ? reader.read(deadline, [key] { return is_safe_to_interrupt(key); }).value_or(false)
                  : is_safe_to_interrupt(key);
  };
  std::erase_if(tracees, [&](const Tracee& tracee) {
    const int tid = tracee.key.tid;
    return (!traced && ::ptrace(PTRACE_SEIZE, tid, nullptr, long{PTRACE_O_TRACESYSGOOD}) != 0) ||
           !is_safe(tracee.key) || ::ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr) != 0;
  });
  for (bool go_on = true; go_on && std::ranges::any_of(tracees, &Tracee::held);) {
    go_on = watch.elapsed() < kSampleFor;
    bool served = false;
    for (auto& tracee : tracees) served = serve(tracee, go_on, traced, reader, deadline) || served;
    if (!served) std::this_thread::sleep_for(10us);
  }
  std::vector<Sampled> samples;
  samples.reserve(tracees.size());
  for (auto& tracee : tracees) samples.push_back({tracee.key, calls_of(tracee), std::move(tracee.stack)});
  return samples;
}

}  // namespace

void wait_for_poller(ThreadKey key) {
  const auto call = parse_blocked_call(read_thread_file(key, "syscall").value_or(""));
  const auto timeout = call ? decode_timeout(key.pid, *call) : std::nullopt;
  if (timeout && timeout->from_now && timeout->length <= 1s)
    std::this_thread::sleep_for(timeout->length - 30ms);
}

std::vector<Sampled> sample_calls(const std::vector<ThreadKey>& threads, bool traced) {
  if (traced) return sample(threads, true);
  // Detaching needs a stop, and so an interrupt. A tracer that ends lets go without one.
  std::vector<Sampled> samples;
  try {
    std::thread([&] {
      ::prctl(PR_SET_TIMERSLACK, 1000);
      samples = sample(threads, false);
    }).join();
  } catch (const std::system_error&) {  // NOLINT(*-empty-catch): the job has used up its threads
  }
  return samples;
}

}  // namespace jobmedic
