#include "diagnose/job/crash_site.h"

#include <csignal>
#include <ranges>

#include "diagnose/job/recovery.h"

namespace jobmedic {
namespace {

constexpr Millis kLongestDump = 30s;  // between a handler's backtrace and the death, a core may be written

}  // namespace

const Stack* crashed_stack(const Crash& crash) {
  const auto thread = std::ranges::find(crash.process.threads, crash.tid, &ThreadView::tid);
  return thread != crash.process.threads.end() && !thread->stack.empty() ? &thread->stack : nullptr;
}

std::vector<const Frame*> crash_path(std::span<const Frame> stack, int signal) {
  constexpr std::size_t kMostInLibraries = 3;
  constexpr std::size_t kMostFrames = 6;
  std::vector<const Frame*> path;
  bool reached_own = false;
  for (const auto& frame : since_fork(stack) | std::views::reverse) {
    const bool struck_here = &frame == &stack.back() && signal != SIGABRT;
    const bool says_little =
        frame.function.empty() || is_plumbing(frame) || (reached_own && frame.function == "<module>");
    const bool repeats = !path.empty() && path.back()->function == frame.function;
    const bool fits =
        frame.is_in_library() ? !reached_own && path.size() < kMostInLibraries : path.size() < kMostFrames;
    if (struck_here || (fits && !says_little && !repeats)) path.push_back(&frame);
    reached_own = reached_own || !frame.is_in_library();
  }
  return path;
}

const Backtrace* printed_backtrace(const Timeline& timeline, const Death& death) {
  const Backtrace* best = nullptr;
  for (const auto& printed : timeline.backtraces) {
    const bool in_time =
        printed.time >= std::max(death.process.time, death.end.time - kLongestDump) - kReportingLag &&
        printed.time <= death.end.time + kReportingLag &&
        !steps_followed(timeline, printed.time, death.end.time);
    const bool better = best == nullptr || innermost_python_frame(best->stack) == nullptr ||
                        innermost_python_frame(printed.stack) != nullptr;
    if (in_time && better && printed.occasion == Occasion::crash &&
        !crash_path(printed.stack, SIGABRT).empty())
      best = &printed;
  }
  return best;
}

bool aborted_in_allocator(const Death& death) {
  const Stack* stack =
      death.crash != nullptr && death.crash->signal == SIGABRT ? crashed_stack(*death.crash) : nullptr;
  if (stack == nullptr || (!death.crash->limits.address_space && !death.crash->limits.data)) return false;
  // glibc's own allocator aborts for a damaged heap, never for lack of memory.
  const auto path = crash_path(*stack, SIGABRT);
  const auto name = path.empty() ? std::string() : lower_case(path.front()->function);
  const auto in_glibc = [](const Frame& frame) {
    return is_plumbing(frame) &&
           is_one_of<std::string_view>(frame.function, {"malloc", "calloc", "realloc", "free", "cfree"});
  };
  return contains(name, "alloc") && !contains(name, "dealloc") && !contains(name, "free") &&
         !contains(name, "gpu") && !contains(name, "cuda") && std::ranges::none_of(*stack, in_glibc);
}

}  // namespace jobmedic
