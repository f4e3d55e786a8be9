#include "record/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "record/codec.h"

namespace jobmedic {
namespace {

constexpr Bytes kThinAfter = 1 * kMiB;
constexpr Bytes kReserve = 256 * kKiB;
constexpr Millis kRetryAfter = 10s;

}  // namespace

Journal::Journal(Path folder, Timeline timeline)
    : folder_(std::move(folder)), timeline_(std::move(timeline)) {}

void Journal::add(Event event) {
  const auto line = encode(event);
  added_since_thinning_ += std::ssize(line);
  if (failure_ == 0) unwritten_ += line;
  timeline_.apply(std::move(event));
}

void Journal::flush() {
  const bool grown = added_since_thinning_ > kThinAfter;
  if (grown) {
    thin(timeline_, kUsualAllowance);
    added_since_thinning_ = 0;
  }
  if (failure_ != 0) {
    if (timeline_.latest_time() >= next_attempt_) rewrite();
  } else if (grown || !file_) {
    rewrite();
  } else if (!write_all(file_.get(), std::exchange(unwritten_, {}))) {
    note_failure();
  }
}

bool Journal::rewrite() {
  unwritten_.clear();
  std::string content;
  timeline_.for_each_event([&](const Event& event) { content += encode(event); });
  const Path path = folder_ / kEventsFile;
  file_ = replace_file(path, content) ? open_file(path, O_WRONLY | O_APPEND | O_NOFOLLOW) : Fd();
  failure_ = 0;
  if (!file_) note_failure();
  return failure_ == 0;
}

void Journal::note_failure() {
  failure_ = errno;
  next_attempt_ = timeline_.latest_time() + kRetryAfter;
}

void Journal::reserve_space() const {
  const Path path = folder_ / kReserveFile;
  const Fd reserve = create_file(path);
  if (reserve && ::posix_fallocate(reserve.get(), 0, kReserve) != 0) ::unlink(path.c_str());
}

void Journal::close() {
  ::unlink((folder_ / kReserveFile).c_str());
  flush();
  if (failure_ == 0 || rewrite()) return;
  thin(timeline_, kFullDiskAllowance);
  rewrite();
}

}  // namespace jobmedic
