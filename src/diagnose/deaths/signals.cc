// Endings that came from outside the job.

#include <csignal>

#include "diagnose/deaths/examine.h"
#include "diagnose/detectors.h"

namespace jobmedic {
namespace {

constexpr Millis kLongestGrace = 10min;

// A job that is told to end may take its time or exit 0, and SIGKILL may then end us with it.
const SignalReceived* unanswered_request(const Job& job) {
  const Timeline& timeline = job.timeline;
  const auto term = std::ranges::find(timeline.signals, SIGTERM, &SignalReceived::signal);
  if (term == timeline.signals.end() || timeline.latest_time() - term->time > kLongestGrace) return nullptr;
  const Platform platform = timeline.run.platform;
  const bool in_pod = platform == Platform::kubernetes && !term->sender_pid && job.state == RunState::running;
  const bool killed_after = job.state == RunState::cut_off && platform != Platform::plain;
  return timeline.dismissal || in_pod || killed_after ? &*term : nullptr;
}

}  // namespace

void detect_ending_signal(const Job& job, Findings& found) {
  const bool cut_off = job.state == RunState::cut_off;
  if (const SignalReceived* received = job.ending.signal) {
    const Death whole = whole_job(job.timeline, cut_off ? job.timeline.latest_time() : received->time);
    Finding& finding = found.emplace_back(examine_signal(job, whole, received));
    finding.standing = Standing::signalled;
    if (cut_off) finding.certainty = Certainty::likely;
  } else if (const SignalReceived* request = unanswered_request(job)) {
    Death whole = whole_job(job.timeline, request->time);
    whole.end.exit_code.reset();
    Finding& finding = found.emplace_back(examine_signal(job, whole, request));
    finding.standing = cut_off ? Standing::time_limit : Standing::ended;
    finding.certainty = Certainty::likely;
  }
}

void detect_cut_off(const Job& job, Findings& found) {
  if (job.state != RunState::cut_off) return;
  found.push_back({.job = &job,
                   .standing = Standing::exited,
                   .certainty = Certainty::possible,
                   .facts = CutOff{},
                   .time = job.timeline.latest_time()});
}

void detect_dismissal(const Job& job, Findings& found) {
  const auto& dismissal = job.timeline.dismissal;
  if (!dismissal) return;
  found.push_back({.job = &job,
                   .cause = dismissal->reason == Reason::time_limit ? cause::kTimeLimit : cause::kSignal,
                   .facts = Dismissed{&*dismissal},
                   .time = dismissal->time,
                   .lies_behind = [](const Finding& /*self*/, const Finding& other) {
                     return other.cause == cause::kSignal;
                   }});
}

}  // namespace jobmedic
