// Where a process was when it died: from a snapshot, a printed backtrace, or the last sample.

#include <fmt/core.h>

#include <csignal>

#include "catalogue/causes.h"
#include "diagnose/advice/accounts.h"
#include "diagnose/advice/phrases.h"
#include "diagnose/advice/thread_phrases.h"
#include "diagnose/job/crash_site.h"
#include "diagnose/job/situation.h"

namespace jobmedic {
namespace {

std::optional<Message> describe_fault(const Crash& crash) {
  if (crash.sender_pid) return Message{"fault.sent", {{"pid", Count{*crash.sender_pid}}}};
  if (crash.on_purpose) return Message{"fault.trap"};
  if (crash.signal == SIGFPE && crash.code == FPE_INTDIV) return Message{"fault.division"};
  if (crash.signal != SIGSEGV && crash.signal != SIGBUS) return std::nullopt;
  // The processor reports no address for one that is not even well formed, and the kernel then says 0.
  if (crash.code == SI_KERNEL) return Message{"fault.wild"};
  if (!crash.address) return std::nullopt;
  const char* id = crash.code == SEGV_ACCERR ? "fault.forbidden" : "fault.unmapped";
  if (*crash.address < kLowestMappable) id = "fault.null";
  if (crash.near_stack) id = "fault.stack-overflow";
  if (crash.signal == SIGBUS) id = crash.mapping.empty() ? "fault.bus" : "fault.beyond-file";
  return Message{id, {{"address", fmt::format("{:#x}", *crash.address)}, {"file", crash.mapping}}};
}

// The limit that could have caused this kind of crash.
std::optional<Message> describe_limit(const Crash& crash, const std::string& cause) {
  const auto limit = [](std::optional<Bytes> size, const char* id) {
    return size ? std::optional(Message{id, {{"limit", Size{*size}}, {"flag", std::string("-v")}}})
                : std::nullopt;
  };
  if (crash.near_stack)
    return crash.tid == crash.process.pid ? limit(crash.limits.stack, "fault.stack-limit") : std::nullopt;
  if (cause == cause::kPinned) return limit(crash.limits.locked_memory, "fault.locked-limit");
  return cause == cause::kOom ? std::nullopt : limit(crash.limits.address_space, "memory.rlimit");
}

void name_place(std::span<const Frame> stack, Verdict& verdict) {
  const Frame* frame = deciding_frame(stack);
  if (frame == nullptr) return;
  verdict.summary = {"summary.in-frame",
                     {{"what", nested(verdict.summary)}, {"frame", frame_phrase(*frame)}}};
  if (!frame->function.empty() && !verdict.identity.empty()) verdict.identity.push_back(frame->function);
}

std::vector<Note> snapshot_evidence(const Crash& crash, const std::string& cause, Verdict& verdict) {
  std::vector<Note> notes;
  const Stack* stack = crashed_stack(crash);
  if (const auto path = stack != nullptr ? crash_path(*stack, crash.signal) : std::vector<const Frame*>{};
      !path.empty()) {
    notes.push_back({{"evidence.crashed-in", {{"path", path_phrase(path)}}}});
    if (kind_of_cause(cause) == CauseKind::crash) name_place(*stack, verdict);
  }
  for (auto message : {describe_fault(crash), describe_limit(crash, cause)}) {
    if (message) notes.push_back({std::move(*message)});
  }
  if (crash.near_stack) {
    verdict.fixes = {advice("fix.stack-overflow")};
  } else if (stack != nullptr && kind_of_cause(cause) == CauseKind::crash &&
             (crash.signal != SIGILL || crash.on_purpose) && !crash.sender_pid) {
    if (crash.on_purpose) verdict.fixes.clear();
    verdict.fixes.insert(verdict.fixes.begin(), Note{{"fix.crash-site", {{"frame", place_phrase(*stack)}}}});
  }
  return notes;
}

void suspect_unchecked_allocation(const Death& death, Verdict& verdict) {
  const auto limit = death.process.limits.address_space;
  if (!limit || !may_have_failed_to_allocate(death)) return;
  const bool was_near = death.end.last_usage && death.end.last_usage->address_space > *limit / 2;
  verdict.fixes.insert(was_near ? verdict.fixes.begin() : verdict.fixes.end(),
                       Note{{"fix.unchecked-allocation", {{"limit", Size{*limit}}}}});
}

}  // namespace

std::optional<Note> describe_backtrace(const Backtrace& printed) {
  const auto path = crash_path(printed.stack, SIGABRT);
  if (path.empty()) return std::nullopt;
  return Note{{"evidence.backtrace", {{"path", path_phrase(path)}}}, printed.time, printed.quote};
}

void add_whereabouts(const Finding& finding, const Death& death, Verdict& verdict) {
  const Timeline& timeline = finding.job->timeline;
  if (death.manner() == Manner::exception) return;
  const bool crashed = death.manner() == Manner::crash;
  const Backtrace* printed = crashed ? printed_backtrace(timeline, death) : nullptr;
  std::vector<Note> notes;
  if (death.crash != nullptr) {
    notes = snapshot_evidence(*death.crash, finding.cause, verdict);
  } else if (printed != nullptr) {
    if (auto note = describe_backtrace(*printed)) notes.push_back(std::move(*note));
  } else if (const auto& last = death.end.last_place) {
    notes.push_back({{"evidence.last-place",
                      {{"ago", death.end.time - last->time}, {"path", own_call_path(last->stack)}}}});
  }
  verdict.evidence.insert(verdict.evidence.begin() + (verdict.evidence.empty() ? 0 : 1), notes.begin(),
                          notes.end());
  if (crashed && death.crash == nullptr && !timeline.run.traced &&
      kind_of_cause(finding.cause) == CauseKind::crash)
    verdict.fixes.insert(verdict.fixes.begin(), advice("fix.trace"));
  if (finding.cause == cause::kSegfault) suspect_unchecked_allocation(death, verdict);
}

}  // namespace jobmedic
