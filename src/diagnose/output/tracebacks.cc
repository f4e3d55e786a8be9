// Stacks in the output.

#include <csignal>

#include "diagnose/detectors.h"
#include "diagnose/output/reading.h"

namespace jobmedic {
namespace {

// "UnknownError: Graph execution error:" says what it is only further down.
bool is_told_later(const OutputReading& reading, const Exception& exception) {
  const Traceback& last = *exception.last;
  if (!last.quote.text.ends_with(':') && !last.quote.text.ends_with(last.type)) return false;
  return std::ranges::any_of(reading.job.timeline.matches, [&](const SignatureMatch& match) {
    const Count distance = match.output_line - last.last_line;
    return match.role == SignatureRole::consequence && !match.cause.empty() && match.cause != cause::kAbort &&
           match.rank == last.rank && distance > 0 &&
           distance <= (last.quote.text.ends_with(':') ? kLongestSummary : 1);
  });
}

std::optional<Finding> weigh_exception(const OutputReading& reading, const Exception& exception) {
  const Traceback& decisive = *exception.decisive;
  if (decisive.type.empty() && decisive.headless) return std::nullopt;
  Finding found{.job = &reading.job,
                .standing = Standing::raised,
                .cause = cause::kException,
                .certainty = Certainty::likely,
                .time = decisive.time,
                .quote = decisive.quote,
                .output_line = decisive.last_line,
                .steps = decisive.steps,
                .rank = decisive.rank ? decisive.rank : reading.job.rank(),
                .exception = exception};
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
Finding weigh_backtrace(const OutputReading& reading, const Backtrace& backtrace) {
  Finding found{.job = &reading.job,
                .standing = Standing::dumped,
                .cause = cause::kHang,
                .certainty = Certainty::possible,
                .time = backtrace.time,
                .quote = backtrace.quote,
                .output_line = backtrace.output_line,
                .steps = backtrace.steps,
                .rank = reading.job.rank(),
                .backtrace = &backtrace};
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

}  // namespace

void detect_tracebacks(const Job& job, Findings& found) {
  if (!may_output_explain(job)) return;
  const OutputReading reading(job);
  for (const auto& exception : reading.exceptions) {
    if (auto finding = weigh_exception(reading, exception)) reading.add(std::move(*finding), found);
  }
}

void detect_backtraces(const Job& job, Findings& found) {
  if (!may_output_explain(job)) return;
  const OutputReading reading(job);
  for (const auto& backtrace : job.timeline.backtraces)
    reading.add(weigh_backtrace(reading, backtrace), found);
}

}  // namespace jobmedic
