#include "cli/followed_run.h"

#include "base/error.h"
#include "catalogue/causes.h"
#include "diagnose/judge.h"
#include "record/reader.h"
#include "record/store.h"
#include "supervise/job/healing_hold.h"

namespace jobmedic {
namespace {

constexpr Millis kRereadAfter = 5s;
// A job may delete its record, lock and all, and it takes a second to appear elsewhere.
constexpr Millis kLongestMove = 2s;
constexpr Millis kLongestAbsence = 15s;
// What a job leaves running may keep the lock.
constexpr Millis kLongestWindingUp = 5s;
// By then --heal has ended a job that it knows to be lost.
constexpr Millis kLongestWaitForHealing = 30s;

}  // namespace

FollowedRun::FollowedRun(const Path& record)
    : home_(record), record_(record), timeline_(read_record(record)) {}

std::optional<Path> FollowedRun::locate() const {
  const std::string& id = timeline_.run.id;
  for (const Path& folder : {record_, home_, home_ / kEarlierFolder / base_name(id)}) {
    if (const auto header = read_header(folder); header && header->id == id) return folder;
  }
  const auto store = Store::of_user();
  const auto stored = store ? store->find(id) : std::nullopt;
  return stored ? std::optional(stored->folder) : std::nullopt;
}

std::optional<Path> FollowedRun::find_next_attempt() const {
  const RunStarted& run = timeline_.run;
  const auto follows = [&](const RunStarted& other) {
    return other.id != run.id && std::ranges::count(other.attempts, run.id, &Attempt::run) > 0;
  };
  if (const auto header = read_header(home_); header && follows(*header)) return home_;
  const auto store = Store::of_user();
  for (const auto& [folder, header] : store ? store->newest_first() : std::vector<StoredRun>{}) {
    if (follows(header)) return folder;
  }
  return std::nullopt;
}

// False if the record has moved meanwhile.
bool FollowedRun::read(const Path& record) {
  try {
    Timeline timeline = read_record(record);
    if (timeline.run.id != timeline_.run.id) return false;
    const std::string cause = diagnose(timeline).cause();
    if (std::exchange(cause_, cause) != cause || timeline.abandoned != timeline_.abandoned ||
        timeline.ended.has_value() != timeline_.ended.has_value())
      since_change_ = {};
    timeline_ = std::move(timeline);
  } catch (const Error&) {
    return false;
  }
  record_ = record;
  since_read_ = {};
  return true;
}

FollowedRun::State FollowedRun::state_now(bool recorded, bool held) const {
  const Millis lasted = since_change_.elapsed();
  if (timeline_.ended) return held || (recorded && lasted < kLongestWindingUp) ? State::going : State::over;
  if (timeline_.abandoned) return lasted < kLongestMove ? State::going : State::over;
  // Between the job's end and the recorder's, its last lines are still on their way.
  if (cause_ == cause::kNone || timeline_.root_end() != nullptr || timeline_.stall_kill) return State::going;
  if (timeline_.run.attempts.empty() || kind_of_cause(cause_) == CauseKind::loss) return State::at_fault;
  return lasted < timeline_.run.stall_after.value_or(0ms) + kLongestWaitForHealing ? State::going
                                                                                   : State::at_fault;
}

FollowedRun::State FollowedRun::look() {
  const auto place = locate();
  if (!place) {
    if (since_found_.elapsed() < kLongestAbsence) return State::going;
    throw Error("the record " + printable(record_.native()) + " was deleted while waiting for it");
  }
  since_found_ = {};
  // In the order in which --heal passes from one to the next, so that it is never seen at none of them.
  const bool recorded = is_being_recorded(*place);
  const bool held = is_held_for_healing(*place);
  std::string signs =
      read_file(*place / kVerdictFile).value_or("") + place->native() + (recorded ? "+" : "-");
  if (signs != signs_ || since_read_.elapsed() >= kRereadAfter) {
    if (!read(*place)) return State::going;
    signs_ = std::move(signs);
  }
  if (timeline_.ended && !timeline_.run.attempts.empty()) {
    if (const auto next = find_next_attempt()) {
      timeline_ = {.run = read_header(*next).value_or(timeline_.run)};
      record_ = *next;
      signs_.clear();
      read(*next);
      return State::going;
    }
    // The next attempt may have moved this one aside, and have yet to write its own first line.
    if (locate() != place) return State::going;
  }
  return state_now(recorded, held);
}

}  // namespace jobmedic
