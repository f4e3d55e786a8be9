#include "record/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "record/codec.h"
#include "record/event_mask.h"

namespace jobmedic {
namespace {

constexpr Bytes kThinAfter = 1 * kMiB;
constexpr Bytes kReserve = 256 * kKiB;
constexpr Millis kRetryAfter = 10s;

}  // namespace

Journal::Journal(RecordFolder& record, SecretMask& mask, Timeline timeline)
    : RecordWriter(&record), mask_(&mask), hindsight_(mask), timeline_(std::move(timeline)) {
  mask_timeline(timeline_, mask);
}

Journal::Journal(Path path, Timeline timeline)
    : RecordWriter(nullptr), path_(std::move(path)), hindsight_(own_mask_), timeline_(std::move(timeline)) {
  mask_timeline(timeline_, own_mask_);
}

void Journal::add(Event event) {
  mask_event(event, *mask_);
  const auto line = encode(event);
  added_since_thinning_ += std::ssize(line);
  if (failure_ == 0) unwritten_ += line;
  timeline_.apply(std::move(event));
}

void Journal::flush() { save(false); }

void Journal::save(bool at_end) {
  if (folder() != nullptr) folder()->tend();
  const bool grown = added_since_thinning_ > kThinAfter;
  if (grown) {
    thin(timeline_, kUsualAllowance);
    added_since_thinning_ = 0;
  }
  const bool outdated = hindsight_.is_due(at_end) && mask_timeline(timeline_, *mask_);
  if (failure_ != 0) {
    if (timeline_.latest_time() >= next_attempt_) rewrite();
  } else if (grown || outdated || !file_) {
    rewrite();
  } else if (!write_all(file_.get(), std::exchange(unwritten_, {}))) {
    note_failure();
  }
}

bool Journal::rewrite() {
  unwritten_.clear();
  if (folder() != nullptr && !folder()->is_whole()) {
    file_.close();  // the folder will ask for it again
    return true;
  }
  std::string content;
  timeline_.for_each_event([&](const Event& event) { content += encode(event); });
  const Path path = place() / kEventsFile;
  file_ = replace_file(path, content) ? open_file(path, O_WRONLY | O_APPEND | O_NOFOLLOW) : Fd();
  failure_ = 0;
  if (!file_) note_failure();
  if (file_ && folder() != nullptr) folder()->expect(kEventsFile, true);
  return failure_ == 0;
}

void Journal::note_failure() {
  failure_ = errno;
  next_attempt_ = timeline_.latest_time() + kRetryAfter;
}

void Journal::reserve_space() const {
  const Path path = place() / kReserveFile;
  const Fd reserve = create_file(path);
  if (reserve && ::posix_fallocate(reserve.get(), 0, kReserve) != 0) ::unlink(path.c_str());
}

void Journal::close() {
  ::unlink((place() / kReserveFile).c_str());
  save(true);
  if (failure_ == 0 || rewrite()) return;
  thin(timeline_, kFullDiskAllowance);
  rewrite();
}

}  // namespace jobmedic
