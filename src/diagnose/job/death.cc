#include "diagnose/job/death.h"

#include <algorithm>
#include <csignal>
#include <ranges>

#include "base/signal_names.h"

namespace jobmedic {
namespace {

constexpr Millis kLongestNoticeDelay = 60s;  // a launcher first waits for the other ranks to end

bool is_crash_signal(int signal) {
  return is_one_of(signal, {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGXCPU, SIGXFSZ});
}

Bytes memory_of(const Death& death) { return death.end.last_usage ? death.end.last_usage->memory : 0; }

// Of the processes that vanished just before `time`, the largest is most likely meant; of two alike, the
// later.
Death* vanished_before(Deaths& deaths, Millis time) {
  Death* best = nullptr;
  for (auto& death : deaths) {
    if (death.has_status() || std::chrono::abs(time - death.end.time) > kReportingLag) continue;
    if (best == nullptr || memory_of(death) * 10 >= memory_of(*best) * 9) best = &death;
  }
  return best;
}

Death unseen_child(const Process& parent, Millis time, int signal) {
  Death death{.process = parent.seen,
              .end = {.time = time, .signal = signal, .last_seen = time},
              .status_inferred = true};
  death.process.time = time;
  death.process.parent = parent.seen.id;
  death.process.id = 0;
  death.process.pid = 0;
  death.process.role = Role::main;
  death.process.command.clear();
  return death;
}

// A job may print an old log. So a report about a process that we never saw is believed only
// if it comes from one of the job's own shells, or if the job failed right after.
const Process* believable_reporter(const Timeline& timeline, const SignatureMatch& notice) {
  const auto script = notice.capture("script");
  for (const auto& [id, process] : timeline.processes) {
    const bool alive = !process.end || process.end->time + kReportingLag >= notice.time;
    const auto names_script = [&](const std::string& word) { return base_name(word) == base_name(script); };
    if (!script.empty() && alive && process.seen.role == Role::shell &&
        std::ranges::any_of(process.seen.command, names_script)) {
      return &process;
    }
  }
  const bool failed_after = has_failed(timeline) && timeline.root_end()->time - notice.time <= kReportingLag;
  return failed_after ? timeline.find(kRootProcess) : nullptr;
}

Death* subject_of(const SignatureMatch& notice, int signal, std::optional<Count> pid, Deaths& deaths) {
  for (auto& death : deaths | std::views::reverse) {
    const Millis delay = notice.time - death.end.time;
    if (delay < -kReportingLag || delay > kLongestNoticeDelay) continue;
    if (pid ? death.process.pid == *pid : death.end.signal == signal) return &death;
  }
  Death* guess = pid ? nullptr : vanished_before(deaths, notice.time);
  // A script ends its helpers with SIGTERM, so with two candidates the notice proves nothing.
  const auto rivals = [&](const Death& other) {
    return &other != guess && !other.has_status() && other.process.parent == guess->process.parent &&
           other.end.time > guess->process.time;
  };
  return guess != nullptr && signal == SIGTERM && std::ranges::any_of(deaths, rivals) ? nullptr : guess;
}

void apply_notice(const Timeline& timeline, const SignatureMatch& notice, Deaths& deaths) {
  const auto signal = parse_signal(notice.capture("signal"));
  const auto pid = parse_int(notice.capture("pid"));
  if (!signal) return;
  Death* death = subject_of(notice, *signal, pid, deaths);
  if (death == nullptr) {
    if (!pid && signal == SIGTERM) return;
    const bool was_seen = std::ranges::any_of(
        timeline.processes, [&](const auto& entry) { return entry.second.seen.pid == pid; });
    const Process* reporter = was_seen ? nullptr : believable_reporter(timeline, notice);
    if (reporter == nullptr) return;
    death = &deaths.emplace_back(unseen_child(*reporter, notice.time, *signal));
    death->process.pid = static_cast<int>(pid.value_or(0));
    const auto command = notice.capture("command");
    for (const auto word : split(command, ' ')) death->process.command.emplace_back(word);
  }
  if (death->notice == nullptr) death->notice = &notice;
  if (death->has_status()) return;
  death->end.signal = signal;
  death->status_inferred = true;
}

// A shell exits with 128 + N when its last command died of signal N.
void read_shell_status(const Timeline& timeline, Deaths& deaths) {
  const Process* root = timeline.find(kRootProcess);
  if (root == nullptr || !root->end || (root->seen.role != Role::shell && root->seen.role != Role::launcher))
    return;
  const int signal = root->end->exit_code.value_or(0) - 128;
  const auto explains = [&](const Death& death) {
    return death.end.signal == signal || (!death.is_root() && death.end.exit_code == root->end->exit_code);
  };
  if (signal <= 0 || signal > SIGSYS || std::ranges::any_of(deaths, explains)) return;
  if (Death* child = vanished_before(deaths, root->end->time)) {
    child->end.signal = signal;
    child->status_inferred = true;
  } else {
    deaths.push_back(unseen_child(*root, root->end->time, signal));
  }
}

void sort_by_time(Deaths& deaths) {
  // Of deaths noticed together, a child's came before its parent's.
  const auto order = [](const Death& death) {
    return std::tuple(death.end.time, death.process.id != 0, -death.process.id);
  };
  std::ranges::stable_sort(deaths, {}, order);
}

}  // namespace

Manner Death::manner() const {
  if (oom) return Manner::out_of_memory;
  if (!end.signal) {
    if (exception) return Manner::exception;
    return end.exit_code ? Manner::exit_code : Manner::unknown;
  }
  // A process that has raised often aborts in its clean-up, or hangs there until its launcher ends it.
  const bool raised =
      exception && !exception->decisive->consequence && exception->last->thrower != Thrower::thread;
  if (is_crash_signal(*end.signal)) {
    return raised && end.time - exception->last->time <= 2 * kReportingLag ? Manner::exception
                                                                           : Manner::crash;
  }
  return raised && process.role == Role::rank && exception->last->rank ? Manner::exception : Manner::signal;
}

Millis Death::onset() const {
  return exception && manner() == Manner::exception ? std::min(exception->first->time, end.time) : end.time;
}

Deaths collect_deaths(const Timeline& timeline) {
  const Millis horizon = timeline.stall_kill ? timeline.stall_kill->time : Millis::max();
  Deaths deaths;
  for (const auto& [id, process] : timeline.processes) {
    if (process.end && process.end->exit_code != 0 && process.end->time < horizon) {
      deaths.push_back({.process = process.seen, .end = *process.end});
    }
  }
  for (const auto& crash : timeline.crashes) {
    const auto death =
        std::ranges::find(deaths, crash.process.id, [](const Death& one) { return one.process.id; });
    if (death == deaths.end()) continue;
    // A handler may turn the signal into another, or into an exit status.
    death->crash = &crash;
    death->end.signal = crash.signal;
    death->end.exit_code.reset();
    death->process.limits = crash.limits;
  }
  sort_by_time(deaths);
  for (const auto& match : timeline.matches) {
    if (match.role == SignatureRole::death && match.time < horizon) apply_notice(timeline, match, deaths);
  }
  if (!timeline.stall_kill) read_shell_status(timeline, deaths);
  sort_by_time(deaths);
  attribute_oom_kills(timeline, deaths);
  attach_exceptions(timeline, deaths);
  return deaths;
}

std::vector<const Process*> ancestors(const Timeline& timeline, const ProcessSeen& process) {
  constexpr std::size_t kDeepest = 64;  // a damaged record may hold a cycle
  std::vector<const Process*> line;
  for (const Process* parent = timeline.find(process.parent); parent != nullptr && line.size() < kDeepest;
       parent = timeline.find(parent->seen.parent)) {
    line.push_back(parent);
  }
  return line;
}

bool has_failed(const Timeline& timeline) {
  const ProcessEnded* end = timeline.root_end();
  return end != nullptr && end->exit_code != 0;
}

}  // namespace jobmedic
