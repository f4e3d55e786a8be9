#include "diagnose/job/blame.h"

#include <algorithm>
#include <csignal>
#include <ranges>

#include "base/signal_names.h"
#include "diagnose/job/recovery.h"
#include "diagnose/job/signature_choice.h"
#include "record/command_line.h"

namespace jobmedic {
namespace {

constexpr Millis kLongestShutdown = 60s;
constexpr int kTimedOut = 124;
constexpr Millis kShortestMainWork = 2s;
constexpr Millis kLeastCpuOfWork = 1s;
constexpr Millis kShortestStandstill = 1s;

bool only_reports_another(const Death& death) {
  return death.manner() == Manner::exception && !death.raised_own_error();
}

// Run by shells and launchers alone, none of which can handle an error as a program can.
bool is_script_step(const Timeline& timeline, const Death& death) {
  const auto line = ancestors(timeline, death.process);
  return !line.empty() && line.back()->seen.id == kRootProcess &&
         std::ranges::all_of(line, [](const Process* ancestor) {
           return ancestor->seen.role == Role::shell || ancestor->seen.role == Role::launcher;
         });
}

// Its parent started nothing else while it lived, so it was waited for, not a background helper.
bool was_waited_for(const Timeline& timeline, const Death& death) {
  if (death.process.id == 0) return false;
  return std::ranges::none_of(timeline.processes | std::views::values, [&](const Process& other) {
    return other.seen.parent == death.process.parent && other.seen.id > death.process.id &&
           other.seen.time < death.end.time && other.seen.role != Role::helper;
  });
}

bool passed_status_up(const Timeline& timeline, const Death& death) {
  const auto code = timeline.root_end()->exit_code;
  if (!death.end.signal) return code && code == death.end.exit_code;
  // A Python wrapper that exits with its child's negative return code gives 256 - N.
  return code == 128 + *death.end.signal || code == 256 - *death.end.signal;
}

bool was_ended_from_outside(const Timeline& timeline, const Death& death) {
  const Process* parent = timeline.find(death.process.parent);
  return death.end.signal != SIGPIPE && parent != nullptr && parent->seen.role == Role::shell &&
         was_waited_for(timeline, death);
}

// A program that failed with an error of its own had handled whatever its children did before.
bool was_handled(const Timeline& timeline, const Death& death, const Deaths& deaths) {
  const auto line = ancestors(timeline, death.process);
  return std::ranges::any_of(deaths, [&](const Death& other) {
    const bool own_error =
        other.manner() == Manner::exception && other.exception && !other.exception->relayed;
    return own_error && std::ranges::find(line, timeline.find(other.process.id)) != line.end();
  });
}

// The program that raised after it may have been too brief to be seen, and have exited with the same code.
bool is_superseded_probe(const Timeline& timeline, const Death& death) {
  if (!death.exception || !is_probe(death)) return false;
  const Exception latest = collect_exceptions(timeline).back();
  return latest.last != death.exception->last && reaches_top(latest);
}

// The deepest process whose exit code became the job's.
const Death* origin_of_exit_code(const Timeline& timeline, const Deaths& deaths) {
  const Death* origin = nullptr;
  for (const auto& death : deaths | std::views::reverse) {
    const bool from_child = origin != nullptr && origin->process.role != Role::main &&
                            death.process.parent == origin->process.id && death.end.exit_code &&
                            origin->end.time - death.end.time <= kRelayingLag &&
                            (passed_status_up(timeline, death) || origin->process.role == Role::launcher);
    if (death.is_root() || (from_child && !is_superseded_probe(timeline, death))) origin = &death;
  }
  return origin;
}

bool may_explain_failure(const Timeline& timeline, const Death& death, const Deaths& deaths) {
  if (death.is_violent()) return true;
  if (death.manner() == Manner::exception) {
    if (death.is_root() || death.is_team_member()) return true;
    return !was_handled(timeline, death, deaths) &&
           (!is_probe(death) || origin_of_exit_code(timeline, deaths) == &death);
  }
  if (death.manner() != Manner::signal) return false;
  // A launcher ends the other ranks when one fails, and Paddle's then exits with their status.
  const auto failed_first = [&](const Death& other) {
    return other.process.role == Role::rank && other.process.parent == death.process.parent &&
           other.has_status() && other.end.signal != SIGTERM && other.end.time <= death.end.time &&
           death.end.time - other.end.time <= kLongestShutdown;
  };
  if (death.process.role == Role::rank && death.end.signal == SIGTERM &&
      std::ranges::any_of(deaths, failed_first))
    return false;
  if (death.is_root() || passed_status_up(timeline, death)) return true;
  if (timed_out(timeline, death)) return timeline.root_end()->exit_code == kTimedOut;
  const bool named_by_program = death.notice != nullptr && !is_script_step(timeline, death);
  if (named_by_program || (death.notice != nullptr && death.process.role == Role::rank)) return true;
  if (was_handled(timeline, death, deaths)) return false;
  return was_ended_from_outside(timeline, death) || (death.end.signal == SIGKILL && death.is_team_member());
}

// The program that ran it may have expected it to fail, unless it was doing the job's main work.
bool was_main_work(const Timeline& timeline, const Death& death) {
  if (!was_waited_for(timeline, death) || had_completed(timeline, death.end.time)) return false;
  const Millis life = death.end.time - death.process.time;
  return steps_between(timeline, death.process.time, death.end.time) > 1 ||
         (life >= kShortestMainWork && life * 2 >= timeline.latest_time());
}

bool was_at_work(const Timeline& timeline, const Death& death) {
  if (steps_between(timeline, death.process.time, death.end.time) > 1)
    return !had_completed(timeline, death.end.time);
  const bool computed = death.end.last_usage && death.end.last_usage->cpu >= kLeastCpuOfWork;
  return death.end.signal == SIGKILL && (computed || is_python(death.process.command));
}

// Tools exit non-zero all the time, so an error line counts only if it was this one's last words.
bool named_its_error(const Timeline& timeline, const Death& death) {
  const Millis from = std::max(death.process.time, death.end.time - kReportingLag);
  return (death.process.role == Role::main || death.process.role == Role::rank) &&
         unrecovered_signature(timeline, from, death.end.time + kSameMoment / 4) != nullptr;
}

bool is_hidden_failure(const Timeline& timeline, const Death& death) {
  const auto unhandled = [&] { return is_script_step(timeline, death) || was_main_work(timeline, death); };
  switch (death.manner()) {
    case Manner::out_of_memory: return true;
    case Manner::crash: return unhandled();
    case Manner::exception: return !is_probe(death) && !only_reports_another(death) && unhandled();
    case Manner::exit_code: return named_its_error(timeline, death) && is_script_step(timeline, death);
    case Manner::signal:
      return is_script_step(timeline, death) && was_ended_from_outside(timeline, death) &&
             was_at_work(timeline, death) && !timed_out(timeline, death) && timeline.signals.empty();
    case Manner::unknown: break;
  }
  return false;
}

bool was_checked(const Timeline& timeline, const Death& death) {
  return handling_of(timeline, death.process, death.end) == Handling::checked;
}

template <class Test>
const Death* earliest(const Deaths& deaths, Test test) {
  const Death* first = nullptr;
  for (const auto& death : deaths) {
    if ((first == nullptr || death.onset() < first->onset()) && test(death)) first = &death;
  }
  return first;
}

// The earliest, unless a violent death cannot be its consequence.
template <class Test>
const Death* first_cause(const Deaths& deaths, Test test) {
  const Death* first = earliest(deaths, test);
  if (first == nullptr || first->is_violent()) return first;
  const Death* stronger = earliest(deaths, [&](const Death& death) {
    // An error caused by a dying process can be printed before the kernel has finished with that process.
    const bool killed_before =
        death.oom && death.oom->counter != nullptr && death.oom->counter->time <= first->onset();
    const bool in_later_program =
        death.is_violent() && death.process.time >= first->end.time && !first->is_team_member();
    return (killed_before || in_later_program) && test(death);
  });
  return stronger != nullptr ? stronger : first;
}

}  // namespace

const Death* blame_failure(const Timeline& timeline, const Deaths& deaths) {
  const auto explains = [&](const Death& death) {
    return !only_reports_another(death) && may_explain_failure(timeline, death, deaths) &&
           !has_recovered(timeline, death);
  };
  // `train --big || train --small` has got over the first failure, whatever became of the second.
  const auto gave_way = [&](const Death& death) {
    return was_checked(timeline, death) && std::ranges::any_of(deaths, [&](const Death& later) {
             return later.process.time > death.process.time &&
                    later.process.time + kSameMoment >= death.end.time && later.end.time > death.end.time &&
                    explains(later);
           });
  };
  if (const Death* first =
          first_cause(deaths, [&](const Death& death) { return explains(death) && !gave_way(death); }))
    return first;
  const Death* reporter = earliest(deaths, [&](const Death& death) {
    return only_reports_another(death) && !has_recovered(timeline, death);
  });
  if (reporter == nullptr) return origin_of_exit_code(timeline, deaths);
  if (const Death* earlier = blame_standstill(timeline, deaths, reporter->end.time, true)) return earlier;
  const Death* silent = earliest(deaths, [&](const Death& death) {
    return death.manner() == Manner::exit_code && death.process.role != Role::shell &&
           death.end.time <= reporter->onset() + kReportingLag &&
           reporter->onset() - death.end.time <=
               (death.is_team_member() ? kLongestShutdown : kReportingLag) &&
           !has_recovered(timeline, death);
  });
  return silent != nullptr ? silent : reporter;
}

const Death* blame_hidden_failure(const Timeline& timeline, const Deaths& deaths) {
  return first_cause(deaths, [&](const Death& death) {
    return is_hidden_failure(timeline, death) && !was_checked(timeline, death) &&
           !has_recovered(timeline, death);
  });
}

Handling handling_of(const Timeline& timeline, const ProcessSeen& process, const ProcessEnded& end) {
  Handling handling = end.handling.value_or(Handling::ignored);
  for (const Process* parent : ancestors(timeline, process)) {
    const Process* above = timeline.find(parent->seen.parent);
    const bool is_subshell =
        parent->seen.role == Role::shell && above != nullptr && above->seen.command == parent->seen.command;
    if (is_subshell) continue;
    const auto& own = parent->end;
    const bool went_on =
        !own || own->exit_code == 0 || (parent->seen.id == kRootProcess && ended_itself(timeline));
    const bool failed_too = !went_on && (own->exit_code || own->signal);
    // The last command's status is a script's own, and a program that checks usually raises.
    const bool same_status = failed_too && own->exit_code == (end.signal ? 128 + *end.signal : end.exit_code);
    if (handling == Handling::passed_on && went_on)
      return own && own->exit_code == 0 ? Handling::checked : handling;
    if (handling == Handling::checked || handling == Handling::unclear) {
      if (!failed_too || (parent->seen.role == Role::shell && !same_status)) return handling;
    } else if (went_on) {
      return Handling::ignored;
    }
    handling = own ? own->handling.value_or(Handling::ignored) : Handling::ignored;
  }
  return Handling::ignored;
}

bool is_handled_failure(const Timeline& timeline, const Death& death) {
  if (!was_checked(timeline, death)) return false;
  // A driver's one-liner that raises is usually a question.
  const bool raised = death.manner() == Manner::exception && !is_probe(death) &&
                      (program_of(death.process.command) != "-c" || named_its_error(timeline, death));
  return raised || is_hidden_failure(timeline, death);
}

const Death* blame_standstill(const Timeline& timeline, const Deaths& deaths, Millis time,
                              bool known_to_be_stuck) {
  return earliest(deaths, [&](const Death& death) {
    if (death.end.time >= time || death.is_root()) return false;
    if (!death.is_team_member())
      return death.is_violent() && !was_checked(timeline, death) && !has_recovered(timeline, death);
    if (!death.is_violent() && !death.raised_own_error() && death.end.signal != SIGKILL) return false;
    // Only a job that has since stopped was living off its queue.
    const auto last_step = last_step_time(timeline, time);
    const bool stuck =
        known_to_be_stuck ||
        (last_step && time - *last_step > std::max(*last_step - death.end.time, kShortestStandstill));
    const bool ran_dry = stuck && steps_between(timeline, death.end.time, time) <= kMostQueuedSteps;
    return ran_dry || !has_recovered(timeline, death);
  });
}

const SignalReceived* ending_signal(const Timeline& timeline) {
  const ProcessEnded* end = timeline.root_end();
  if (end != nullptr && end->exit_code == 0) return nullptr;
  const Millis ended = end != nullptr ? end->time : timeline.latest_time();
  const SignalReceived* latest_fatal = nullptr;
  for (const auto& received : timeline.signals) {
    if (received.time > ended + kReportingLag) break;
    const bool took_effect =
        end != nullptr && (end->signal == received.signal || end->exit_code == 128 + received.signal);
    // A job that trained on after the signal had survived it.
    const bool asked_to_stop =
        is_request_to_end(received.signal) && ended - received.time <= kLongestShutdown &&
        (!steps_followed(timeline, received.time) || (end != nullptr && end->signal == SIGKILL));
    if (asked_to_stop) return &received;
    if (took_effect) latest_fatal = &received;
  }
  return latest_fatal;
}

bool ended_itself(const Timeline& timeline) {
  const Process* root = timeline.find(kRootProcess);
  const SignalReceived* received = ending_signal(timeline);
  return root != nullptr && root->seen.role == Role::shell && received != nullptr &&
         received->signal == SIGTERM && received->sender_pid == root->seen.pid;
}

bool is_probe(const Death& death) {
  const auto program = program_of(death.process.command);
  return death.exception && (program == "-c" || program == "-") &&
         is_one_of<std::string_view>(death.exception->decisive->type,
                                     {"ModuleNotFoundError", "ImportError", "AssertionError"});
}

bool timed_out(const Timeline& timeline, const Death& death) {
  // With -s KILL it kills its whole group, itself included.
  const auto fired = [](const Process* process) {
    return process != nullptr && program_of(process->seen.command) == "timeout" && process->end &&
           (process->end->exit_code == kTimedOut || process->end->signal == SIGKILL ||
            (!process->end->exit_code && !process->end->signal));
  };
  return fired(timeline.find(death.process.id)) ||
         std::ranges::any_of(ancestors(timeline, death.process), fired);
}

}  // namespace jobmedic
