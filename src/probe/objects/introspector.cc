#include "probe/objects/introspector.h"

#include "catalogue/known_frames.h"
#include "stacks/objects/locals.h"
#include "stacks/objects/operations.h"
#include "stacks/objects/tasks.h"

namespace jobmedic {
namespace {

constexpr Millis kWorthAGlimpse = 700ms;
constexpr std::size_t kMostRememberedThreads = 256;
constexpr int kMostWithLocals = 8;

bool stays_at_lock(const ThreadView& thread) {
  return is_one_of(thread.wait.kind, {WaitKind::lock, WaitKind::semaphore}) && !thread.wait.timed &&
         thread.still >= kWorthAGlimpse && !thread.stack.empty();
}

bool stays_busy(const ThreadView& thread) {
  return std::min(thread.busy, thread.pinned) >= kWorthAGlimpse && !thread.stack.empty();
}

bool idles_in_event_loop(const ThreadView& thread) {
  return thread.calm >= kWorthAGlimpse &&
         is_one_of(thread.wait.kind, {WaitKind::events, WaitKind::socket, WaitKind::pipe_read}) &&
         outermost_meaning(thread.stack, FrameMeaning::event_loop) != nullptr &&
         thread.stack.back().is_in_library();
}

bool waits_for_a_thread(const ProcessView& process, const ThreadView& thread) {
  return thread.tid == process.pid && !process.forked && thread.still >= kWorthAGlimpse &&
         !thread.wait.timed && is_one_of(thread.wait.kind, {WaitKind::condition, WaitKind::lock});
}

bool is_in_rendezvous(const ThreadView& thread) {
  return outermost_meaning(thread.stack, FrameMeaning::rendezvous) != nullptr;
}

// A condition's wait lets go of its lock, inside the `with`.
bool has_let_go(const Stack& frames) {
  return std::ranges::any_of(frames, [](const Frame& frame) {
    return frame.function == "wait" &&
           is_one_of<std::string_view>(base_name(frame.file), {"threading.py", "synchronize.py"});
  });
}

void find_taker(ObjectReader& objects, const PythonStacks& stacks, const ProcessView& process, Address lock,
                ThreadView& waiter) {
  for (const auto& [tid, stack] : stacks) {
    const Stack frames = stack.frames();
    if (has_let_go(frames)) continue;
    // A `with` that is still being entered has its __exit__ ready.
    const auto thread = std::ranges::find(process.threads, tid, &ThreadView::tid);
    const bool is_entering = thread != process.threads.end() && thread->wait.object == waiter.wait.object;
    const std::size_t entering = frames.back().function == "__enter__" ? 2 : 1;
    const std::size_t first = frames.size() - since_fork(frames).size();
    for (std::size_t at = first; at + (is_entering ? entering : 0) < frames.size(); ++at) {
      if (!is_within_with(objects, stack.addresses[at], lock)) continue;
      waiter.wait.taken_by = tid;
      waiter.wait.taken_in = *deciding_frame(std::span(frames).first(at + 1));
      return;
    }
  }
}

void name_taker(ObjectReader& objects, const PythonStacks& stacks, const ProcessView& process,
                ThreadView& waiter) {
  for (const Address lock : locks_at_hand(objects, stacks.at(waiter.tid).addresses.back())) {
    if (!waiter.wait.taken_by) find_taker(objects, stacks, process, lock, waiter);
  }
}

Meeting meeting_of(ObjectReader& objects, const PythonStack& stack) {
  Meeting meeting;
  for (std::size_t at = 0; const Frame& frame : stack.frames()) {
    if (means(frame, FrameMeaning::rendezvous)) read_meeting(objects, stack.addresses[at], meeting);
    ++at;
  }
  return meeting;
}

}  // namespace

void Introspector::add_to(ProcessView& process, PythonReader* python, Millis now) {
  if (memories_.size() > kMostRememberedThreads) memories_.clear();
  std::optional<Glimpse> glimpse;
  PythonStacks stacks;
  for (ThreadView& thread : process.threads) {
    if (is_in_rendezvous(thread)) thread.meeting.emplace();
    const bool may_await_task = idles_in_event_loop(thread) || waits_for_a_thread(process, thread);
    const bool is_telling = stays_at_lock(thread) || stays_busy(thread) || may_await_task || thread.meeting;
    if (!is_telling || !has_objects(python)) continue;
    if (!glimpse) {
      glimpse.emplace(process.pid, *python);
      stacks = ThreadList(process.pid).read_python(python);
    }
    const auto stack = stacks.find(thread.tid);
    if (stack == stacks.end()) continue;
    ObjectReader& objects = glimpse->objects;
    Remembered& known = memories_[{process.pid, thread.tid}];
    if (thread.meeting) thread.meeting = meeting_of(objects, stack->second);
    if (stays_at_lock(thread)) name_taker(objects, stacks, process, thread);
    if (stays_busy(thread)) known.follow_match(objects, stack->second, now, thread);
    if (may_await_task) known.follow_tasks(objects, *python, stack->second, now, thread);
  }
}

void Introspector::Remembered::follow_match(ObjectReader& objects, const PythonStack& stack, Millis now,
                                            ThreadView& thread) {
  std::size_t identity = 1;
  thread.matching = find_matching(objects, stack.addresses.back(), identity);
  if (std::exchange(match, identity) != identity) matching_since = now;
  if (thread.matching) thread.matching->lasted = std::min(now - matching_since, thread.pinned);
}

void Introspector::Remembered::follow_tasks(ObjectReader& objects, PythonReader& python,
                                            const PythonStack& stack, Millis now, ThreadView& thread) {
  // Another thread may end a task while this one sleeps.
  if (!tasks_read_at || now - *tasks_read_at > thread.calm / 2) {
    tasks = read_tasks(objects, python, stack.addresses);
    tasks_read_at = now;
  }
  thread.tasks = tasks;
}

void add_locals(ProcessView& process, PythonReader* python, std::optional<int> only) {
  if (!has_objects(python)) return;
  Glimpse glimpse(process.pid, *python);
  const PythonStacks stacks = ThreadList(process.pid).read_python(python);
  int taken = 0;
  for (ThreadView& thread : process.threads) {
    const auto stack = stacks.find(thread.tid);
    if (stack == stacks.end() || only.value_or(thread.tid) != thread.tid) continue;
    const Stack frames = stack->second.frames();
    const bool is_at_work = only || thread.busy > 0ms || !deciding_frame(frames)->is_in_library();
    if (is_at_work && taken++ < kMostWithLocals)
      thread.locals = read_telling_locals(glimpse.objects, frames, stack->second.addresses);
  }
}

}  // namespace jobmedic
