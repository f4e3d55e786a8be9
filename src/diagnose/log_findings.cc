#include "diagnose/log_findings.h"

#include <csignal>

#include "base/signal_names.h"
#include "diagnose/explanations.h"
#include "diagnose/loss_shapes.h"
#include "diagnose/recovery.h"

namespace jobmedic {
namespace {

constexpr Count kLongestMessage = 12;
constexpr Count kLongestSummary = 120;
constexpr Count kLastLines = 3;

struct Reading {
  const LogEvidence& log;  // NOLINT(*-ref-data-members): lives for one call
  std::vector<Exception> exceptions;
  bool stuck = false;
  bool interrupted = false;

  [[nodiscard]] const std::vector<SignatureMatch>& matches() const { return log.timeline.matches; }

  [[nodiscard]] std::optional<Exception> exception_at(Count line, std::optional<int> rank,
                                                      Count reach) const {
    std::optional<Exception> found;
    for (const auto& exception : exceptions) {
      if (exception.first->rank == rank && line >= exception.first->first_line &&
          line <= exception.last->last_line + reach)
        found = exception;
    }
    return found;
  }

  [[nodiscard]] LogFinding finding(const SignatureMatch& match, Standing standing) const {
    return {&log,
            standing,
            match.cause.empty() ? cause::kUnknown : match.cause,
            match.certainty,
            match.quote,
            match.output_line,
            match.steps,
            match.rank ? match.rank : log.rank,
            &match,
            exception_at(match.output_line, match.rank, 0)};
  }
};

bool is_interrupt(const Exception& exception) {
  const auto interrupts = [](const Traceback* traceback) {
    return traceback->type.ends_with("KeyboardInterrupt") || traceback->type.ends_with("SignalException");
  };
  return interrupts(exception.first) || interrupts(exception.last);
}

std::optional<int> signal_of(const SignatureMatch& match) {
  if (const auto status = parse_int(match.capture("status")))
    return parse_signal(std::to_string(*status - 128));
  return parse_signal(trim(match.capture("signal")));
}

LogFinding weigh_death(const Reading& reading, const SignatureMatch& match) {
  LogFinding found = reading.finding(match, Standing::struck);
  found.signal = signal_of(match);
  if (const auto rank = parse_int(match.capture("rank"))) found.rank = static_cast<int>(*rank);
  const int signal = found.signal.value_or(0);
  found.certainty = Certainty::likely;
  if (signal == SIGKILL) {
    found.cause = cause::kOom;
  } else if (signal == SIGBUS) {
    found.cause = cause::kShmFull;
    found.certainty = Certainty::possible;
  } else if (signal == SIGXCPU || signal == SIGXFSZ) {
    found.cause = signal == SIGXCPU ? cause::kTimeLimit : cause::kDiskFull;
  } else if (is_one_of(signal, {SIGSEGV, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS})) {
    found.cause = cause_of_crash(signal);
    if (signal == SIGABRT) found.standing = Standing::aborted;
  } else {
    found.cause = signal != 0 ? cause::kSignal : cause::kUnknown;
    found.standing = signal != 0 ? Standing::ended : Standing::unexplained;
  }
  return found;
}

Standing standing_of_consequence(const SignatureMatch& match) {
  if (match.cause.empty()) return Standing::unexplained;
  if (match.cause == cause::kAbort) return Standing::aborted;
  const bool only_relays = match.cause == cause::kPeerDied || match.cause == cause::kWorkerDied;
  if (match.cause == cause::kSignal && match.certainty == Certainty::possible) return Standing::ended;
  return only_relays || match.certainty == Certainty::possible ? Standing::follows : Standing::struck;
}

Standing standing_of_cause(const SignatureMatch& match) {
  // A job that has failed may then sit until its time is up.
  if (match.cause.starts_with("killed.")) return Standing::time_limit;
  if (match.certainty == Certainty::possible) return Standing::suspected;
  return match.certainty == Certainty::confirmed ? Standing::named : Standing::named_likely;
}

// A frame tells of a wait only in a stack that someone took, or cut short with Ctrl-C.
std::optional<LogFinding> weigh_wait(const Reading& reading, const SignatureMatch& match) {
  LogFinding found = reading.finding(match, Standing::suspected);
  found.certainty = std::min(match.certainty, Certainty::likely);
  const auto& tracebacks = reading.log.timeline.tracebacks;
  const auto clean_up = std::ranges::find_if(tracebacks, [&](const Traceback& traceback) {
    return traceback.thrower == Thrower::destructor && traceback.first_line <= match.output_line &&
           match.output_line <= traceback.last_line;
  });
  // A clean-up that had to be interrupted was stuck, unless the job itself had just been.
  if (clean_up != tracebacks.end() &&
      (!is_one_of<std::string_view>(clean_up->type, {"", "KeyboardInterrupt"}) ||
       (!reading.stuck && std::ranges::any_of(reading.exceptions, is_interrupt))))
    return std::nullopt;
  if (!found.exception) return found;
  const Exception& exception = *found.exception;
  const bool unfinished = exception.decisive->type.empty();
  const bool taken = is_interrupt(exception) || (unfinished && (reading.stuck || reading.interrupted));
  const bool telling = match.certainty > Certainty::possible || reading.stuck;
  if (!taken) found.standing = Standing::dumped;
  if (!taken) return unfinished && exception.first->headless && telling ? std::optional(found) : std::nullopt;
  // Ctrl-C also reaches the idle workers.
  if (exception.first->thrower == Thrower::child) found.standing = Standing::dumped;
  if (reading.stuck) return found;
  // People also interrupt a job that works. It may then be in any wait, and is cut short again as it cleans
  // up.
  const Stack& frames = exception.first->frames;
  const bool at_work = !frames.empty() && !frames.back().is_in_library();
  const auto first = std::ranges::find_if(reading.exceptions, [](const Exception& other) {
    return is_interrupt(other) && other.first->thrower == Thrower::main;
  });
  const bool again = first != reading.exceptions.end() && first->first != exception.first &&
                     first->first->first_line < exception.first->first_line &&
                     first->first->rank == exception.first->rank;
  const bool names_nothing = !telling && match.cause != cause::kInput && !contains(match.quote.text, "ssl") &&
                             !contains(match.quote.text, "sock");
  found.certainty = Certainty::possible;
  return at_work || again || names_nothing ? std::nullopt : std::optional(found);
}

// Every job starts a download or a build; it tells only where a stuck job's log ends.
std::optional<LogFinding> weigh_hint(const Reading& reading, const SignatureMatch& match) {
  LogFinding found = reading.finding(match, Standing::hint);
  found.certainty = Certainty::possible;
  if (!match.cause.starts_with("hang.")) return found;
  found.standing = Standing::dumped;
  const bool at_end =
      reading.log.last_line - match.quote.line <= 2 * kLastLines && !contains(match.quote.text, "100%");
  return at_end && (reading.stuck || reading.interrupted) ? std::optional(found) : std::nullopt;
}

bool is_contradicted(const SignatureMatch& remark, const LogEvidence& log) {
  return remark.cause.starts_with("loss.") &&
         std::ranges::any_of(log.timeline.losses, [&](const LossCurve& curve) {
           const bool speaks =
               curve.measure == Measure::loss && curve.count >= 3 && curve.bad == 0 && !is_validation(curve);
           return speaks && (remark.cause == cause::kLossNan || is_falling(curve));
         });
}

// People write before and after a log. The reader has already dropped the words that the job printed.
bool is_remark(const SignatureMatch& match, const LogEvidence& log) {
  constexpr Count kOpening = 10;
  constexpr Count kLongestReport = 300;
  const bool at_an_end = match.quote.line <= kOpening || log.last_line - match.quote.line <= kLongestReport;
  return match.role == SignatureRole::symptom && at_an_end && !log.is_notebook &&
         !is_contradicted(match, log);
}

std::optional<LogFinding> weigh_match(const Reading& reading, const SignatureMatch& match) {
  using enum SignatureRole;
  if (match.role == death) return weigh_death(reading, match);
  if (match.role == waiting) return weigh_wait(reading, match);
  if (match.role == hint) return weigh_hint(reading, match);
  if (match.role == symptom)
    return is_remark(match, reading.log) ? std::optional(reading.finding(match, Standing::remark))
                                         : std::nullopt;
  if (match.role == crash_site) {
    LogFinding found = reading.finding(match, Standing::crash_site);
    found.certainty = std::min(match.certainty, Certainty::likely);
    return found;
  }
  if (match.role != cause && match.role != consequence) return std::nullopt;
  LogFinding found =
      reading.finding(match, match.role == cause ? standing_of_cause(match) : standing_of_consequence(match));
  if (match.role == consequence) found.certainty = std::min(match.certainty, Certainty::likely);
  // A warning or a retry that ordinary output follows.
  const bool passed = found.standing == Standing::suspected && !found.exception &&
                      reading.log.last_line - match.quote.line > 2 * kLastLines;
  if (passed && !match.cause.starts_with("hang.")) found.standing = Standing::hint;
  // A prompt or a notice of waiting is over once other output follows.
  const bool waits =
      match.cause.starts_with("hang.") && match.cause != cause::kCollective && !found.exception;
  if (waits && !reading.stuck && !reading.interrupted &&
      reading.log.last_line - match.quote.line > kLastLines)
    return std::nullopt;
  return found;
}

// "UnknownError: Graph execution error:" says what it is only further down.
bool is_told_later(const Reading& reading, const Exception& exception) {
  const Traceback& last = *exception.last;
  if (!last.quote.text.ends_with(':') && !last.quote.text.ends_with(last.type)) return false;
  return std::ranges::any_of(reading.matches(), [&](const SignatureMatch& match) {
    const Count distance = match.output_line - last.last_line;
    return match.role == SignatureRole::consequence && !match.cause.empty() && match.cause != cause::kAbort &&
           match.rank == last.rank && distance > 0 &&
           distance <= (last.quote.text.ends_with(':') ? kLongestSummary : 1);
  });
}

std::optional<LogFinding> weigh_exception(const Reading& reading, const Exception& exception) {
  const Traceback& decisive = *exception.decisive;
  if (decisive.type.empty() && decisive.headless) return std::nullopt;
  LogFinding found{
      &reading.log,   Standing::raised,   cause::kException, Certainty::likely,
      decisive.quote, decisive.last_line, decisive.steps,    decisive.rank ? decisive.rank : reading.log.rank,
      nullptr,        exception};
  if (decisive.raised_on) found.rank = decisive.raised_on;
  if (decisive.type.empty()) {
    found.standing = Standing::cut_off;
    found.certainty = Certainty::possible;
  } else if (decisive.consequence || is_told_later(reading, exception) || is_interrupt(exception)) {
    found.standing = Standing::unexplained;
    found.certainty = Certainty::possible;
  }
  return found;
}

// A debugger's or a handler's backtrace may be all that shows a crash.
LogFinding weigh_backtrace(const Reading& reading, const Backtrace& backtrace) {
  LogFinding found{&reading.log,    Standing::dumped,      cause::kHang,    Certainty::possible,
                   backtrace.quote, backtrace.output_line, backtrace.steps, reading.log.rank};
  found.backtrace = &backtrace;
  const auto aborts = [](const Frame& frame) {
    return frame.function.ends_with("abort") || frame.function.starts_with("google::LogMessageFatal");
  };
  if (std::ranges::any_of(backtrace.stack, aborts)) {
    found.standing = Standing::aborted;
    found.cause = cause::kAbort;
    found.signal = SIGABRT;
  } else if (backtrace.occasion == Occasion::dump_while_busy) {
    found.cause = cause::kBusyLoop;
  } else if (backtrace.occasion == Occasion::crash && innermost_python_frame(backtrace.stack) == nullptr &&
             !reading.stuck) {
    found.standing = Standing::unexplained;
    found.cause = cause::kUnknown;
  }
  return found;
}

bool went_on_after(const LogFinding& finding, const LogFindings& all) {
  const Progress end = finding.log->timeline.progress_at(Millis::max());
  if (finding.loss || finding.standing == Standing::remark) return false;
  const bool fatal = finding.signal || (finding.exception && reaches_top(*finding.exception));
  const auto fails_later = [&](Count most_steps) {
    return std::ranges::any_of(all, [&](const LogFinding& other) {
      return other.log == finding.log &&
             other.output_line > finding.output_line + (most_steps == 0 ? kLongestMessage : 0) &&
             other.standing != Standing::hint && other.standing < Standing::crash_site && !other.loss &&
             end.steps - other.steps < 3 && other.steps - finding.steps <= std::max<Count>(most_steps, 2);
    });
  };
  // The trainer goes on with what a dead worker or reader had queued, and then notices.
  const bool on_the_side =
      finding.rank || (finding.exception && finding.exception->first->thrower != Thrower::main);
  if (end.steps - finding.steps >= (fatal ? 6 : 3)) return !on_the_side || !fails_later(kMostQueuedSteps);
  // Without steps, much more output shows it.
  const bool minor = finding.standing <= Standing::unexplained ||
                     (finding.exception && finding.exception->decisive->frames.empty());
  const Count lines_after = finding.log->last_line - finding.quote.line;
  const bool failed_at_end = std::ranges::any_of(all, [&](const LogFinding& other) {
    return other.log == finding.log && other.standing != Standing::hint &&
           finding.log->last_line - other.quote.line <= kLongestSummary;
  });
  return !fatal && !failed_at_end && lines_after > (minor ? kLongestSummary : 1000);
}

void collect(const LogEvidence& log, bool stuck, LogFindings& all) {
  const auto& matches = log.timeline.matches;
  const auto says_stuck = [&](const SignatureMatch& match) {
    return match.cause.starts_with("hang.") && is_remark(match, log);
  };
  const auto interrupts = [](const SignatureMatch& match) {
    return match.role == SignatureRole::death && signal_of(match) == SIGINT;
  };
  const Reading reading{log, collect_exceptions(log.timeline),
                        stuck || std::ranges::any_of(matches, says_stuck),
                        std::ranges::any_of(matches, interrupts)};
  LogFindings findings;
  const auto add = [&](std::optional<LogFinding> found) {
    if (found) findings.push_back(std::move(*found));
  };
  const auto in_destructor = [&](const SignatureMatch& match) {
    return std::ranges::any_of(log.timeline.tracebacks, [&](const Traceback& traceback) {
      return traceback.thrower == Thrower::destructor && match.rank == traceback.rank &&
             match.output_line == traceback.last_line && !traceback.type.ends_with("Interrupt");
    });
  };
  for (const auto& match : matches) {
    if (match.role == SignatureRole::cause || !in_destructor(match)) add(weigh_match(reading, match));
  }
  for (const auto& exception : reading.exceptions) add(weigh_exception(reading, exception));
  for (const auto& backtrace : log.timeline.backtraces) add(weigh_backtrace(reading, backtrace));
  if (auto fault = find_loss_fault(log.timeline.losses, Patience::excerpt)) {
    findings.push_back({&log,
                        Standing::loss,
                        fault->verdict.cause,
                        fault->verdict.certainty,
                        {},
                        fault->output_line,
                        0,
                        log.rank});
    findings.back().loss = std::move(fault);
  }
  std::ranges::stable_sort(findings, {}, &LogFinding::output_line);
  const bool last_run_failed = std::ranges::any_of(findings, [&](const LogFinding& finding) {
    return finding.quote.line > log.last_run && finding.standing >= Standing::ended;
  });
  for (auto& finding : findings)
    finding.survived = (last_run_failed && !finding.loss && finding.quote.line < log.last_run) ||
                       went_on_after(finding, findings);
  all.insert(all.end(), findings.begin(), findings.end());
}

}  // namespace

LogFindings collect_findings(std::span<const LogEvidence> logs, bool stuck) {
  LogFindings findings;
  for (const auto& log : logs) collect(log, stuck, findings);
  return findings;
}

}  // namespace jobmedic
