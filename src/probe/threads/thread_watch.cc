#include "probe/threads/thread_watch.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "probe/threads/system_calls.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostFrames = 64;
constexpr Count kWorkingPercent = 12;      // polling every millisecond from Python takes less
constexpr Count kWantingPercent = 50;      // on a crowded machine, the time in the run queue counts too
constexpr Bytes kBulkPerMillisecond = 64;  // more than logging and monitoring move
constexpr int kLooksToBelieveGil = 3;      // every Python thread passes through a wait for it
constexpr auto kShortestFullTurn = 200us;
constexpr Millis kClockSlack = 20ms;

Millis age_of(const ProcStat& stat) {
  timespec since_boot{};
  ::clock_gettime(CLOCK_BOOTTIME, &since_boot);
  return std::chrono::seconds(since_boot.tv_sec) - Millis(stat.start_ticks * 1000 / ::sysconf(_SC_CLK_TCK));
}

bool same_function(const Frame& a, const Frame& b) { return a.function == b.function && a.file == b.file; }

}  // namespace

ThreadWatch::ThreadWatch(ThreadKey key, Millis now)
    : key_(key),
      view_{.tid = key.tid},
      first_look_(now),
      looked_before_(now),
      looked_at_(now),
      ran_at_(now),
      worked_at_(now),
      rested_at_(now),
      fed_at_(now),
      wrote_at_(now) {}

bool ThreadWatch::measure(Millis now) {
  auto stat = read_thread_stat(key_);
  if (!stat) return false;
  const auto before = std::exchange(scheduling_, read_scheduling(key_, stat->cpu));
  const bool ran = !before || before != scheduling_ || stat->state == 'R' || stat->state != stat_.state;
  const bool was_runnable = stat_.state == 'R';
  const Millis cpu_before = std::exchange(stat_, std::move(*stat)).cpu;
  looked_before_ = std::exchange(looked_at_, now);
  const Millis interval = now - looked_before_;
  bool worked = false;
  view_.cpu_percent = 0;
  if (ran) {
    ran_at_ = now;
    if (now + kClockSlack < earliest_timeout_) fed_at_ = now;
    read_io(interval, worked);
  }
  if (ran && interval > 0ms) {
    const bool exact = before && scheduling_;
    const auto running = exact ? scheduling_->running - before->running : stat_.cpu - cpu_before;
    const auto queued = exact ? scheduling_->queued - before->queued : 0ns;
    view_.cpu_percent = std::min<Count>(running * 100 / interval, 100);
    // A poller queues as long as a worker does on a crowded machine, but gives each turn back at once.
    const bool fills_turns = !exact || running >= kShortestFullTurn * (scheduling_->turns - before->turns);
    // Its present wait for a core is counted only once it gets one.
    const bool wants_a_core = (running + queued) * 100 / interval >= kWantingPercent ||
                              (exact && was_runnable && stat_.state == 'R');
    worked = worked || view_.cpu_percent >= kWorkingPercent || (fills_turns && wants_a_core) ||
             (stat_.state == 'R' && before == scheduling_);
  }
  (worked ? worked_at_ : rested_at_) = now;
  return true;
}

void ThreadWatch::read_io(Millis interval, bool& worked) {
  const auto text = read_thread_file(key_, "io").value_or("");
  const auto moved = [&](std::optional<Bytes>& total, std::string_view name) {
    const auto before = std::exchange(total, keyed_number(text, name));
    return before && total ? *total - *before : 0;
  };
  const Bytes read = moved(read_, "rchar");
  const Bytes written = moved(written_, "wchar");
  if (read > 0) fed_at_ = looked_at_;
  if (written > 0) wrote_at_ = looked_at_;
  worked = read + written > kBulkPerMillisecond * interval.count();
}

void ThreadWatch::read_wait(Waiter waiter, bool peers_changed) {
  if (!has_run() && !peers_changed && !view_.wait.owner) return;
  waiter.key = key_;
  waiter.state = stat_.state;
  const auto text = stat_.state != 'R' ? read_thread_file(key_, "syscall") : "running";
  const auto call = parse_blocked_call(text.value_or(""));
  Wait wait{.kind = WaitKind::running};
  if (stat_.state == 'Z' || stat_.state == 'X') {
    wait.kind = WaitKind::exited;
  } else if (stat_.is_stopped()) {
    wait = {.kind = WaitKind::stopped, .outside = true};
    const bool own_signal = call && type_of_call(call->number).kind == CallKind::send_signal;
    stopped_itself_ = own_signal && is_one_of(static_cast<int>(call->arguments[0]), {0, key_.pid});
  } else if (!text) {
    wait = guess_wait(waiter);
  } else if (call) {
    wait = decode_wait(waiter, *call);
  }
  if (has_run()) {
    earliest_timeout_ = 0ms;
    latest_timeout_.reset();
    if (call && wait.kind != WaitKind::stopped) note_timeout(*call);
  }

  // A poller caught awake is still a poller.
  looks_at_gil_ = wait.kind == WaitKind::gil ? looks_at_gil_ + 1 : 0;
  const bool in_passing =
      wait.kind == WaitKind::running || (wait.kind == WaitKind::gil && looks_at_gil_ < kLooksToBelieveGil);
  if (in_passing && rested_at_ == looked_at_ && view_.wait.timed) return;
  view_.wait = std::move(wait);
  if (!has_run()) return;
  const auto stack = waiter.stacks->find(key_.tid);
  note_stack(stack != waiter.stacks->end() ? stack->second.frames() : Stack{});
}

void ThreadWatch::note_timeout(const BlockedCall& call) {
  if (call.number == SYS_restart_syscall) return;
  const auto timeout = decode_timeout(key_.pid, call);
  if (timeout) latest_timeout_ = looked_at_ + timeout->length;
  if (type_of_call(call.number).kind == CallKind::sleep) return;
  if (!timeout) {
    earliest_timeout_ = Millis::max();
  } else if (timeout->from_now || looked_at_ != first_look_) {
    earliest_timeout_ = (timeout->from_now ? looked_at_ : looked_before_) + timeout->length;
  }
}

void ThreadWatch::note_stack(Stack stack) {
  if (rested_at_ >= looked_before_ || never_left_.empty()) {
    never_left_ = stack;
    view_.calls = stack == view_.stack ? view_.calls : std::nullopt;
  } else if (!stack.empty()) {
    const auto shared = std::ranges::mismatch(stack, never_left_, same_function).in1;
    never_left_.assign(stack.begin(), shared);
  }
  shorten_stack(stack, kMostFrames);
  const bool same = stack == view_.stack && looked_at_ != first_look_ && worked_at_ != looked_at_;
  if (stack != view_.stack) moved_at_ = looked_at_;
  view_.wakes = same ? view_.wakes + 1 : 0;
  view_.stack = std::move(stack);
}

void ThreadWatch::note_calls(CallSample calls) {
  view_.calls = std::move(calls);
  earliest_timeout_ = 0ms;  // we have woken it ourselves
}

ThreadView ThreadWatch::view() const {
  ThreadView view = view_;
  view.name = stat_.name;
  view.age = age_of(stat_);
  view.watched = looked_at_ - first_look_;
  view.still = looked_at_ - ran_at_;
  view.calm = looked_at_ - worked_at_;
  view.busy = looked_at_ - rested_at_;
  view.unfed = looked_at_ - fed_at_;
  view.mute = looked_at_ - wrote_at_;
  view.pinned = looked_at_ - moved_at_;
  if (latest_timeout_) view.wakes_in = std::max(*latest_timeout_ - looked_at_, 0ms);
  if (const Frame* frame = view.busy > 0ms ? deciding_frame(never_left_) : nullptr) view.loop = *frame;
  return view;
}

}  // namespace jobmedic
