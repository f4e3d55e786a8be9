#include "diagnose/stalls/actor.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "catalogue/known_frames.h"
#include "diagnose/ranks/collectives.h"
#include "record/command_line.h"

namespace jobmedic {
namespace {

bool is_named(const Frame& frame, std::initializer_list<std::string_view> names) {
  return is_one_of<std::string_view>(frame.function, names);
}

bool is_own_python(const Frame& frame) { return !frame.is_native() && !frame.is_in_library(); }

bool passes_through(std::span<const Frame> stack, std::string_view folder) {
  return std::ranges::any_of(stack, [&](const Frame& frame) { return contains(frame.file, folder); });
}

// A pool's thread runs whatever the job has handed to it.
bool belongs_to_package(std::span<const Frame> stack) {
  return passes_through(stack, "-packages/") && !passes_through(stack, "/concurrent/") &&
         !passes_through(stack, "/multiprocessing/");
}

}  // namespace

const Frame* Actor::place() const {
  const auto& loop = thread->loop;
  return loop && is_working() ? &*loop : deciding_frame(stack());
}

bool Actor::runs_own_code() const { return !std::ranges::all_of(stack(), &Frame::is_in_library); }

bool Actor::is_routine() const {
  if ((!wait().timed && !waits_for({WaitKind::callers})) || is_working()) return false;
  for (const auto& frame : stack() | std::views::reverse) {
    if (means(frame, FrameMeaning::sleeping_routine)) return true;
    if (means(frame, FrameMeaning::routine)) return !waits_for({WaitKind::sleep});
    if (!frame.is_native() && !means(frame, FrameMeaning::waiting)) break;
  }
  return false;
}

bool Actor::is_in_background() const {
  return !is_main() && !is_working() && waits_for({WaitKind::sleep, WaitKind::condition}) &&
         !runs_own_code() && belongs_to_package(stack());
}

bool Actor::is_bystander() const {
  return beside_python ||
         (!is_main() && std::ranges::none_of(stack(), is_own_python) && belongs_to_package(stack()));
}

bool Actor::waits_directly() const {
  const auto frames = stack();
  const auto inwards = frames | std::views::reverse;
  const auto own = std::ranges::find_if(inwards, is_own_python);
  // An installed program has no other code than its packages'.
  if (own == inwards.end()) return process->role != Role::worker;
  const std::span called(own.base(), frames.end());
  return !passes_through(called, "-packages/") && !passes_through(called, "/concurrent/") &&
         !passes_through(called, "/pool.py");
}

bool Actor::is_in_collective() const {
  return is_main() && process->role == Role::rank &&
         (collective_in(stack()) != nullptr || waits_for_gloo(*view));
}

bool Actor::is_in_debugger() const { return outermost_meaning(stack(), FrameMeaning::debugger) != nullptr; }

bool Actor::is_exiting() const {
  if (!is_main()) return false;
  if (waits_for({WaitKind::exited})) return true;
  const auto outermost = std::ranges::find_if(thread->stack, std::not_fn(&Frame::is_native));
  if (outermost == thread->stack.end())
    return std::ranges::any_of(thread->stack,
                               [](const Frame& frame) { return is_named(frame, {"exit", "Py_FinalizeEx"}); });
  // With the script's own frame gone, what runs is the wait for its threads, or an atexit function.
  // A greenlet has a stack of its own, and so has a process forked from a thread.
  const auto& file = outermost->file;
  return is_python(process->command) && !view->forked &&
         !is_named(*outermost, {"<module>", "_run_module_as_main"}) && !contains(file, "importlib") &&
         !means(*outermost, FrameMeaning::greenlet);
}

bool Actor::takes_from_queue() const {
  return std::ranges::any_of(stack(), [](const Frame& frame) {
    return frame.function == "get" && base_name(frame.file).starts_with("queue");
  });
}

bool Actor::is_joining() const {
  return waits_for({WaitKind::thread, WaitKind::child}) ||
         outermost_meaning(stack(), FrameMeaning::joining) != nullptr;
}

}  // namespace jobmedic
