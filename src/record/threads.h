#pragma once

// What a job's threads are doing, as seen from outside.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "record/objects.h"

namespace jobmedic {

// Numbers a run's processes in order of discovery, because a pid can be reused.
using ProcessId = std::int64_t;
inline constexpr ProcessId kRootProcess = 1;

enum class WaitKind : std::uint8_t {
  running,
  unknown,
  exited,  // a main thread that has ended while others go on
  stopped,
  sleep,
  signal,
  child,
  thread,  // a join
  mutex,   // a pthread mutex, which names its owner
  gil,
  lock,       // taken by Python code, or inside the C library
  condition,  // any other futex that is private to the process
  semaphore,  // a futex in shared memory
  file_lock,
  pipe_read,
  pipe_write,
  fifo_open,
  socket,
  connect,
  callers,  // a listening socket
  input,    // standard input, which comes from outside the job
  terminal,
  output,  // standard output or error, which is not being read
  file,
  events,  // poll, select or epoll on anything else
};

// Which of its standard streams a process writes to.
enum class Stream : std::uint8_t { output, error, both };

// The process that has a file locked.
struct Locker {
  int pid = 0;
  std::string program;
  std::vector<int> heirs{};  // its children, and whoever else has the same open file
};

struct Wait {
  WaitKind kind = WaitKind::unknown;
  std::string object{};  // the same for all who wait on one thing
  std::string name{};    // a path or an address, for people
  bool timed = false;

  // Who could end it.
  std::optional<int> owner{};  // one thread, or for a file lock one process, which may be gone
  std::vector<int> peers{};    // any thread of these processes of the job
  bool outside = false;        // something beyond the job, or something that could not be seen
  // Of a forked process's lock: whether the parent has one at the same address, of which it may be a copy.
  std::optional<bool> in_parent{};

  std::optional<Stream> stream{};  // of a full pipe
  std::optional<Locker> locker{};
  bool shared = false;  // a mutex, between processes
  bool native = false;  // a condition that no Python code waits on

  // A Python lock has no owner, but the `with` that took it shows. Any thread may still release it.
  std::optional<int> taken_by{};
  std::optional<Frame> taken_in{};
};

// The system calls of a spinning thread, over a fraction of a second.
struct CallSample {
  Count file_calls = 0;  // those that name a file
  Count failures = 0;
  Count failing_files = 0;  // how many different ones
  std::string path;         // of the failure seen most often
  std::string error;
  bool missing = false;            // that error is ENOENT
  bool circles = false;            // every file came round again
  bool wrote = false;              // to anything but standard output and error
  std::optional<Locker> locker{};  // of that file
};

struct ThreadView {
  int tid = 0;
  std::string name;
  Wait wait;
  Stack stack;
  Count alike = 1;  // idle threads with the same stack are kept as one

  // How far back each has held, within the time that the thread has been watched.
  Millis watched{};
  Millis still{};   // it has not run
  Millis calm{};    // it has neither computed nor moved data in bulk
  Millis busy{};    // it has done nothing but that
  Millis unfed{};   // it has read nothing, and nobody has ended a wait of its
  Millis mute{};    // it has written nothing
  Millis pinned{};  // every look has found it at the same line
  Millis age{};
  std::optional<Millis> wakes_in{};  // when its timeout runs out, at the latest

  Count cpu_percent = 0;
  Count wakes = 0;              // looks in a row that found the same stack, though it had run in between
  std::optional<Frame> loop{};  // the innermost function that it has not left while busy
  std::optional<CallSample> calls{};

  // Read from its objects.
  Locals locals{};
  std::vector<Task> tasks{};  // of its event loop; the one that it was started for comes first
  std::optional<Matching> matching{};
  std::optional<Meeting> meeting{};
};

struct ProcessView {
  ProcessId id = 0;
  int pid = 0;
  bool forked = false;           // and no exec since
  bool catches_signals = false;  // such as SIGALRM, whose handler might end a wait
  bool stopped_itself = false;

  std::vector<ThreadView> threads;     // the main one first
  bool catches_alarm = false;          // a timer's signal
  bool catches_requests = false;       // SIGTERM or another signal that asks it to end or go on
  bool made_steps = false;             // it wrote something when the last step appeared
  Millis delegated{};                  // for how long its main thread has left the work to others
  std::optional<Millis> trained_at{};  // when its stack last showed that training moves
};

// The keys on disk; see event_fields.h.
// clang-format off
template <class F> void fields(Locker& e, F f) { f("pid", e.pid); f("program", e.program); f("heirs", e.heirs); }
template <class F> void fields(Wait& e, F f) {
  f("kind", e.kind); f("object", e.object); f("name", e.name); f("timed", e.timed); f("owner", e.owner);
  f("peers", e.peers); f("outside", e.outside); f("in_parent", e.in_parent); f("stream", e.stream);
  f("locker", e.locker); f("shared", e.shared); f("native", e.native); f("taken_by", e.taken_by);
  f("taken_in", e.taken_in);
}
template <class F> void fields(CallSample& e, F f) {
  f("file_calls", e.file_calls); f("failures", e.failures); f("failing_files", e.failing_files); f("path", e.path);
  f("error", e.error); f("missing", e.missing); f("circles", e.circles); f("wrote", e.wrote);
  f("locker", e.locker);
}
template <class F> void fields(ThreadView& e, F f) {
  f("tid", e.tid); f("name", e.name); f("wait", e.wait); f("stack", e.stack); f("alike", e.alike);
  f("watched", e.watched); f("still", e.still); f("calm", e.calm); f("busy", e.busy); f("unfed", e.unfed);
  f("mute", e.mute); f("age", e.age); f("cpu_percent", e.cpu_percent); f("wakes", e.wakes); f("loop", e.loop);
  f("calls", e.calls); f("pinned", e.pinned); f("wakes_in", e.wakes_in); f("locals", e.locals);
  f("tasks", e.tasks); f("matching", e.matching); f("meeting", e.meeting);
}
template <class F> void fields(ProcessView& e, F f) {
  f("id", e.id); f("pid", e.pid); f("forked", e.forked); f("catches_signals", e.catches_signals);
  f("stopped_itself", e.stopped_itself); f("threads", e.threads); f("catches_alarm", e.catches_alarm);
  f("catches_requests", e.catches_requests); f("made_steps", e.made_steps); f("delegated", e.delegated);
  f("trained_at", e.trained_at);
}
// clang-format on

}  // namespace jobmedic
