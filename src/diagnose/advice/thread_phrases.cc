#include "diagnose/advice/thread_phrases.h"

#include <ranges>

#include "diagnose/advice/phrases.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostPathFrames = 4;

const char* wait_message(const Wait& wait) {
  const bool named = !wait.name.empty();
  switch (wait.kind) {
    case WaitKind::running: return "doing.running";
    case WaitKind::unknown: return "doing.unknown";
    case WaitKind::exited: return "doing.exited";
    case WaitKind::stopped: return "doing.stopped";
    case WaitKind::sleep: return "doing.sleep";
    case WaitKind::signal: return "doing.signal";
    case WaitKind::child: return "doing.child";
    case WaitKind::thread: return "doing.thread";
    case WaitKind::mutex: return wait.shared ? "doing.shared-mutex" : "doing.mutex";
    case WaitKind::gil: return wait.owner ? "doing.gil-held" : "doing.gil";
    case WaitKind::lock: return wait.taken_in ? "doing.lock-taken" : "doing.lock";
    case WaitKind::condition: return "doing.condition";
    case WaitKind::semaphore: return "doing.semaphore";
    case WaitKind::file_lock:
      if (wait.locker) return "doing.file-lock-of";
      return wait.owner ? "doing.file-lock-held" : "doing.file-lock";
    case WaitKind::pipe_read: return named ? "doing.fifo-read" : "doing.pipe-read";
    case WaitKind::pipe_write:
      if (wait.stream && !named) return "doing.stream-write";
      return named ? "doing.fifo-write" : "doing.pipe-write";
    case WaitKind::fifo_open: return named ? "doing.fifo-open" : "doing.some-fifo-open";
    case WaitKind::socket: return named ? "doing.socket" : "doing.some-socket";
    case WaitKind::connect: return "doing.connect";
    case WaitKind::callers: return "doing.callers";
    case WaitKind::input: return "doing.input";
    case WaitKind::terminal: return "doing.terminal";
    case WaitKind::output: return "doing.output";
    case WaitKind::file: return named ? "doing.file" : "doing.some-file";
    case WaitKind::events: break;
  }
  return "doing.events";
}

bool is_decorator(const Frame& frame) {
  return contains(frame.function, "wrap") || contains(frame.function, "decorate") ||
         is_one_of<std::string_view>(frame.function, {"inner", "fun", "__impl__", "error_handler"});
}

// Busy threads are at a different line at each look.
auto likeness(const Actor& actor) {
  const Frame* frame = actor.place();
  const Frame place = frame != nullptr ? *frame : Frame{};
  const bool worker = actor.process->role == Role::worker;
  if (actor.is_working())
    return std::tuple(worker ? 0 : actor.view->pid, WaitKind::running, place.function, Count{0},
                      std::string(), 0);
  return std::tuple(worker ? 0 : actor.view->pid, actor.wait().kind, place.function, place.line,
                    actor.wait().name, worker ? 0 : actor.wait().owner.value_or(0));
}

}  // namespace

Argument whose(const Actors& alike) {
  const Actor& first = alike.front();
  const bool one_process =
      std::ranges::all_of(alike, [&](const Actor& actor) { return actor.view == first.view; });
  if (!one_process) {
    const auto processes = std::ranges::count_if(alike, [&](const Actor& actor) {
      return std::ranges::find(alike, actor.view, &Actor::view)->thread == actor.thread;
    });
    return nested({first.process->role == Role::worker ? "who.workers" : "who.processes",
                   {{"count", Count{processes}}, {"pid", Count{first.view->pid}}}});
  }
  if (alike.size() > 1)
    return nested({"who.threads", {{"count", Count{std::ssize(alike)}}, {"who", who(*first.process)}}});
  if (first.is_main()) return who(*first.process);
  const bool named = !first.thread->name.empty() && first.thread->name != first.view->threads.front().name;
  return nested(
      {named ? "who.named-thread" : "who.thread",
       {{"tid", Count{first.thread->tid}}, {"name", first.thread->name}, {"who", who(*first.process)}}});
}

Argument stream_phrase(Stream stream) {
  // In the order of Stream.
  constexpr std::array kStreams{"stream.output", "stream.error", "stream.both"};
  return nested({kStreams.at(static_cast<std::size_t>(stream))});
}

Argument locker_phrase(const Locker& locker) {
  return nested({"who.program", {{"program", locker.program}, {"pid", Count{locker.pid}}}});
}

Message activity(const ThreadView& thread) {
  const Wait& wait = thread.wait;
  if (thread.watched > 0ms && thread.calm == 0ms) return {"doing.working", {{"percent", thread.cpu_percent}}};
  if (wait.kind == WaitKind::sleep && thread.wakes >= 2) return {"doing.polling"};
  Message message{wait_message(wait),
                  {{"name", wait.name}, {"owner", Count{wait.owner.value_or(wait.taken_by.value_or(0))}}}};
  if (wait.stream) message.arguments.emplace_back("stream", stream_phrase(*wait.stream));
  if (wait.locker) message.arguments.emplace_back("locker", locker_phrase(*wait.locker));
  if (wait.taken_in) message.arguments.emplace_back("frame", frame_phrase(*wait.taken_in));
  return message;
}

Argument place_phrase(std::span<const Frame> stack) {
  const Frame* frame = deciding_frame(stack);
  return frame != nullptr ? frame_phrase(*frame) : nested({"frame.unknown"});
}

Argument own_call_path(std::span<const Frame> stack) {
  stack = since_fork(stack);
  const Frame* deciding = deciding_frame(stack);
  if (deciding == nullptr) return nested({"frame.unknown"});
  std::vector<const Frame*> path;
  const Frame* called = deciding + 1;
  const auto inside = std::span(called, std::to_address(stack.end()));
  const auto entry = std::ranges::find_if_not(inside, is_decorator);
  if (entry != inside.end() && !entry->is_native()) path.push_back(&*entry);
  for (const auto& frame : std::span(stack.data(), called) | std::views::reverse) {
    const bool says_little =
        &frame != deciding && (frame.function == "<module>" || frame.function.empty() || is_plumbing(frame));
    const bool repeats =
        !path.empty() && path.back()->function == frame.function && path.back()->file == frame.file;
    const bool fits = &frame == deciding || deciding->is_in_library() || !frame.is_in_library();
    if (fits && !says_little && !repeats &&
        path.size() < kMostPathFrames + (deciding->is_in_library() ? 0 : 1))
      path.push_back(&frame);
  }
  return path_phrase(path);
}

bool has_place(const Actor& actor) {
  return std::ranges::any_of(
      actor.stack(), [](const Frame& frame) { return !frame.function.empty() && !is_plumbing(frame); });
}

std::vector<Actors> group_alike(const Actors& actors) {
  std::vector<Actors> groups;
  std::map<decltype(likeness(actors.front())), std::size_t> places;
  for (const auto& actor : actors) {
    const auto [place, is_new] = places.try_emplace(likeness(actor), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(actor);
  }
  return groups;
}

Note describe(const Actors& alike) {
  const Actor& first = alike.front();
  Message message{has_place(first) ? "thread.doing-in" : "thread.doing",
                  {{"who", whose(alike)}, {"doing", nested(activity(*first.thread))}}};
  message.arguments.emplace_back("path", own_call_path(first.stack()));
  return {std::move(message)};
}

}  // namespace jobmedic
