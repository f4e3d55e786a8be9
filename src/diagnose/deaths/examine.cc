#include "diagnose/deaths/examine.h"

#include <csignal>

#include "diagnose/deaths/shared_offset.h"
#include "diagnose/devices/device_memory.h"
#include "diagnose/job/blame.h"
#include "diagnose/job/crash_site.h"
#include "diagnose/job/signature_choice.h"
#include "diagnose/resources/limits.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

constexpr Millis kCpuTick = 100ms;
constexpr Count kStepsOfALeak = 8;

// At the hard limit of `ulimit -t` the kernel sends SIGKILL without a warning.
bool used_up_cpu_time(const Death& death) {
  const auto limit = death.process.limits.cpu_seconds;
  if (!limit || death.end.signal != SIGKILL || !death.end.last_usage) return false;
  const Millis unseen = (death.end.time - death.end.last_seen) * death.end.last_usage->threads;
  return death.end.last_usage->cpu + unseen + kCpuTick >= std::chrono::seconds(*limit);
}

Finding examine_exception(const Job& job, const Death& death, const Exception& exception) {
  // Whatever a consequence reports is not in the record.
  const Traceback& traceback = *exception.decisive;
  const bool of_worker = traceback.consequence && contains(traceback.quote.text, "DataLoader");
  return fatal_finding(
      job, death, of_worker ? cause::kWorkerDied : cause::kException, Raised{exception},
      death.has_status() && !traceback.consequence ? Certainty::confirmed : Certainty::likely);
}

Finding examine_crash(const Job& job, const Death& death) {
  const int signal = death.end.signal.value_or(SIGABRT);
  if (signal == SIGXCPU) return fatal_finding(job, death, cause::kTimeLimit, ReachedUlimit{true});
  if (signal == SIGXFSZ) return fatal_finding(job, death, cause::kDiskFull, ReachedUlimit{false});
  if (aborted_in_allocator(death))
    return fatal_finding(job, death, cause::kOom, measure_refusal(job.timeline, death), Certainty::likely);
  return fatal_finding(job, death, cause_of_crash(signal), Crashed{signal},
                       death.status_inferred ? Certainty::likely : Certainty::confirmed);
}

// Of a zombie that attach found.
Finding examine_earlier_kill(const Job& job, const Death& death) {
  const KilledEarlier kill = measure_earlier_kill(job.timeline, death);
  const char* otherwise = death.process.role == Role::worker ? cause::kWorkerDied : cause::kSignal;
  return fatal_finding(job, death, kill.oom_kills > 0 ? cause::kOom : otherwise, kill, Certainty::likely);
}

// The first steps allocate too: gradients, and the optimiser's state.
std::optional<Leak> find_leak_on_device(const Timeline& timeline, Millis died) {
  auto leak = find_leak(timeline, 0ms, died, true);
  const bool is_over_steps = leak && leak->kind == Leak::Kind::held && leak->shares.front().walks > 1 &&
                             leak->shares.front().steps >= kStepsOfALeak;
  return is_over_steps ? leak : std::nullopt;
}

Finding measure_error(const Job& job, const Death& death, const SignatureMatch& match) {
  if (match.cause == cause::kOom)
    return fatal_finding(job, death, cause::kOom, measure_refusal(job.timeline, death));
  if (auto limit = examine_named_limit(job, death, match)) return std::move(*limit);
  Finding found = fatal_finding(job, death, match.cause, Printed{});
  examine_device_memory(match, found);
  if (auto* memory = std::get_if<DeviceMemory>(&found.facts); memory != nullptr && !memory->crowded)
    memory->leak = find_leak_on_device(job.timeline, death.onset());
  return found;
}

}  // namespace

Finding fatal_finding(const Job& job, const Death& death, std::string cause, Facts facts,
                      Certainty certainty) {
  return {.job = &job,
          .standing = Standing::fatal,
          .cause = std::move(cause),
          .certainty = certainty,
          .facts = std::move(facts),
          .time = death.onset(),
          .death = death};
}

const char* cause_of_crash(int signal) {
  if (signal == SIGILL) return cause::kIllegalInstruction;
  return signal == SIGSEGV || signal == SIGBUS ? cause::kSegfault : cause::kAbort;
}

Finding examine_death(const Job& job, const Death& death) {
  const Timeline& timeline = job.timeline;
  const Manner manner = death.manner();
  if (timeline.run.attached_at && death.end.time == 0ms && death.end.signal == SIGKILL)
    return examine_earlier_kill(job, death);
  if (manner == Manner::out_of_memory)
    return fatal_finding(job, death, cause::kOom,
                         measure_shortage(timeline, death, MemoryShortage::Sign::killed),
                         death.oom ? death.oom->certainty : Certainty::possible);
  if (manner == Manner::signal) return examine_signal(job, death, nullptr);
  const SignatureMatch* match = fatal_signature(timeline, death);
  if (auto shared = examine_shared_offset(job, death, match)) return std::move(*shared);
  if (match != nullptr) return examine_error(job, death, *match);
  if (auto limit = death.raised_own_error() ? std::nullopt : find_reached_limit(job, death))
    return std::move(*limit);
  if (manner == Manner::exception && death.exception) return examine_exception(job, death, *death.exception);
  if (manner == Manner::crash) return examine_crash(job, death);
  return fatal_finding(job, death, death.process.role == Role::worker ? cause::kWorkerDied : cause::kUnknown,
                       Exited{}, Certainty::possible);
}

Finding examine_error(const Job& job, const Death& death, const SignatureMatch& match) {
  Finding found = measure_error(job, death, match);
  const Certainty most = match.role == SignatureRole::cause ? Certainty::confirmed : Certainty::likely;
  // The driver's own figures outweigh a vague line.
  const auto* memory = found.as<DeviceMemory>();
  const Certainty least = memory != nullptr && memory->crowded ? Certainty::likely : Certainty::possible;
  found.certainty = std::max(std::min({found.certainty, match.certainty, most}), least);
  found.match = &match;
  return found;
}

Finding examine_signal(const Job& job, const Death& death, const SignalReceived* received) {
  const Timeline& timeline = job.timeline;
  if (received == nullptr && used_up_cpu_time(death))
    return fatal_finding(job, death, cause::kTimeLimit, ReachedUlimit{true}, Certainty::likely);
  Signalled facts{.signal = received != nullptr ? received->signal : death.end.signal.value_or(SIGKILL),
                  .received = received,
                  .by_timeout = received == nullptr && timed_out(timeline, death)};
  Certainty certainty = death.status_inferred ? Certainty::likely : Certainty::confirmed;
  if (facts.signal == SIGKILL) {
    const Sample* sample = timeline.sample_at(death.end.last_seen);
    facts.pool = sample != nullptr ? tightest_pool(*sample, death.process.cgroup) : nullptr;
    facts.free = facts.pool != nullptr ? headroom(*sample, *facts.pool).value_or(0) : 0;
    facts.counted = had_oom_counter(timeline, death);
    if (!facts.counted) certainty = facts.pool != nullptr ? Certainty::likely : Certainty::possible;
  }
  Finding found =
      fatal_finding(job, death, facts.by_timeout ? cause::kTimeLimit : cause::kSignal, facts, certainty);
  if (received != nullptr) found.time = received->time;
  // A shell says nothing of these two either.
  found.self_evident =
      facts.signal == SIGPIPE || (facts.signal == SIGINT && received != nullptr && received->from_terminal);
  return found;
}

Finding examine_last_words(const Job& job, const Exception& exception) {
  const Millis time = exception.last->time;
  Finding found = examine_death(job, {.end = {.time = time, .last_seen = time}, .exception = exception});
  found.certainty = std::min(found.certainty, Certainty::likely);
  return found;
}

}  // namespace jobmedic
