#include "cli/live_runs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "cli/commands.h"
#include "diagnose/job/headway.h"
#include "diagnose/job/job_gpus.h"
#include "diagnose/judge.h"
#include "record/output_log.h"
#include "record/reader.h"
#include "supervise/job/healing_hold.h"

namespace jobmedic {
namespace {

std::vector<Path> records_at(const std::optional<std::string>& source) {
  const Path path = find_source(source);
  if (read_header(path)) return {path};
  if (auto nodes = find_records(path); !nodes.empty()) return nodes;
  read_record(path);  // says why not
  return {path};
}

// Whole lines only.
std::string end_of_output(const Timeline& timeline, const Path& record) {
  constexpr Bytes kMost = 64 * kKiB;
  const auto last = timeline.progress_at(Millis::max()).last_line;
  if (!last || !is_output_log(last->source)) return {};
  const Fd file = open_file(record / base_name(last->source), O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return {};
  const Bytes start = std::max<Bytes>(status.st_size - kMost, 0);
  std::string text(kMost, '\0');
  text.resize(
      static_cast<std::size_t>(std::max<ssize_t>(::pread(file.get(), text.data(), text.size(), start), 0)));
  text.erase(text.rfind('\n') + 1);
  return start > 0 ? text.erase(0, text.find('\n')) : text;
}

// A sample is written at least every ten seconds.
std::optional<Millis> unwritten_for(const Path& record) {
  namespace fs = std::filesystem;
  std::error_code failure;
  const auto written = fs::last_write_time(record / kEventsFile, failure);
  if (failure) return std::nullopt;
  const auto age = std::chrono::duration_cast<Millis>(fs::file_time_type::clock::now() - written);
  return age > 1min ? std::optional(age) : std::nullopt;
}

}  // namespace

std::vector<Path> await_records(const std::optional<std::string>& source, Millis patience) {
  if (source && source->empty()) throw Error("a record is a folder or a run's id, not an empty name");
  for (const Stopwatch waited;; std::this_thread::sleep_for(50ms)) {
    try {
      return records_at(source);
    } catch (const Error&) {
      std::error_code missing;
      if (waited.elapsed() >= patience || std::filesystem::is_regular_file(source.value_or(""), missing))
        throw;
    }
  }
}

RunStatus status_of(const Timeline& timeline, const Path& record) {
  RunStatus status{.listed = {timeline.run, record, judge(timeline)},
                   .between_attempts = timeline.ended && is_held_for_healing(record)};
  Verdict& verdict = status.listed.verdict;
  if (verdict.state != RunState::running || timeline.ended) return status;
  update_losses(timeline, end_of_output(timeline, record), verdict.headway);
  if (const auto age = unwritten_for(record))
    verdict.gaps.insert(verdict.gaps.begin(), Note{{"gap.record-stale", {{"duration", *age}}}});
  if (const GpuSample* sample = timeline.gpus_at(Millis::max())) {
    GpuSample& used = status.gpus.emplace();
    for (const auto& use : devices_in_use(timeline, *sample, false)) used.devices.push_back(*use.gpu);
  }
  return status;
}

}  // namespace jobmedic
