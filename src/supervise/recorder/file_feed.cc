#include "supervise/recorder/file_feed.h"

#include <unistd.h>

#include <cstdlib>
#include <ranges>

#include "supervise/helpers/apart.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostFollowed = 12;
constexpr std::size_t kMostWriters = 8;
constexpr std::size_t kLargestPiece = 128 * kKiB;
constexpr Bytes kLongestOldPart = 64 * kMiB;
constexpr Millis kBetweenRounds = 1s;
constexpr Millis kLongestBetweenSearches = 20s;
constexpr Millis kShortestTraining = 100ms;
constexpr Millis kLastReading = 1500ms;

LogFinder::Orders orders_for_finder(const RunSetup& setup) {
  const char* temporary = std::getenv("TMPDIR");
  return {.began = setup.header.since_epoch,
          .front = ::getppid(),
          .outputs = {descriptor_target(::getppid(), STDOUT_FILENO),
                      descriptor_target(::getppid(), STDERR_FILENO)},
          .temporary_folder = temporary != nullptr ? temporary : "/tmp",
          .is_wanted = may_be_progress_log};
}

std::vector<LogWriter> likely_writers(const Timeline& timeline) {
  std::vector<LogWriter> writers;
  for (const Usage& usage :
       timeline.samples.empty() ? std::vector<Usage>{} : timeline.samples.back().processes) {
    const Process* process = timeline.find(usage.id);
    if (process != nullptr && !process->end && writers.size() < kMostWriters &&
        is_one_of(process->seen.role, {Role::main, Role::rank}))
      writers.push_back({{usage.id, process->seen.pid}, process->seen.command});
  }
  return writers;
}

}  // namespace

FileFeed::FileFeed(RunSetup& setup) : setup_(&setup), round_(Round{LogFinder(orders_for_finder(setup))}) {}

void FileFeed::begin_round(const Timeline& timeline, bool searches) {
  if (!round_) return;
  std::set<int> pids;
  for (const Process& process : timeline.processes | std::views::values) {
    if (searches) pids.insert(process.seen.pid);
  }
  under_way_ = on_a_thread([round = std::move(*round_), searches, writers = likely_writers(timeline),
                            pids = std::move(pids)]() mutable {
    round.found = searches ? round.finder.search(writers, pids) : std::vector<FoundLog>{};
    round.search_cost = searches ? thread_cpu_time() : Cost{};
    std::erase_if(round.found, [](const FoundLog& log) { return log.old_size > kLongestOldPart; });
    round.found.resize(std::min(round.found.size(), kMostFollowed));
    for (const FoundLog& log : round.found) round.tails.emplace_back(log.path);
    for (FileTail& tail : round.tails) round.pieces.push_back(tail.read(kLargestPiece));
    return std::move(round);
  });
  round_.reset();
}

void FileFeed::follow(const FoundLog& log, Millis now) {
  const LogForm form = form_by_name(log.path).value_or(LogForm::text);
  std::error_code deleted;
  const Path folder = std::filesystem::current_path(deleted);
  const Path shown = !deleted && is_within(log.path, folder.native())
                         ? Path(log.path).lexically_relative(folder)
                         : Path(log.path);
  files_.push_back(
      {log, ProgressFile(shown, form, no_rules_, setup_->mask, setup_->header.since_epoch), now});
  // Each event has its own date.
  if (form == LogForm::events) files_.back().log.old_size = 0;
}

void FileFeed::digest(Followed& file, const FileTail::Piece& piece, Millis now, Events& found) {
  if (piece.starts_over) {
    file.reader.start_over();
    file.log.old_size = 0;
  }
  const std::string_view bytes = piece.bytes;
  const auto old = std::min(bytes.size(), static_cast<std::size_t>(file.log.old_size));
  file.log.old_size -= static_cast<Bytes>(old);
  if (old > 0) file.reader.pass_over(bytes.substr(0, old));
  if (old < bytes.size()) file.reader.read(bytes.substr(old), now, found);
  if (!bytes.empty()) file.grew_at = now;
  file.reader.report(now, false, found);
}

// Returns whether the thread has come back.
bool FileFeed::end_round(Millis patience, Millis now, std::vector<FileNews>& news) {
  if (!under_way_.valid() || under_way_.wait_for(patience) != std::future_status::ready)
    return round_.has_value();
  const auto started = thread_cpu_time();
  Round& round = round_.emplace(under_way_.get());
  search_budget_.spend(now, round.search_cost);
  for (const FoundLog& log : round.found) follow(log, now);
  is_behind_ = std::ranges::any_of(round.pieces, &FileTail::Piece::has_more);
  auto piece = round.pieces.begin();
  for (Followed& file : files_) {
    FileNews fresh{file.log.writer, file.reader.shown()};
    digest(file, *piece++, now, fresh.events);
    if (!fresh.events.empty()) news.push_back(std::move(fresh));
  }
  round.pieces.clear();

  files_.remove_if([](const Followed& file) { return file.reader.is_hopeless(); });
  while (files_.size() > kMostFollowed)
    files_.erase(std::ranges::min_element(files_, {}, &Followed::grew_at));
  std::erase_if(round.tails, [&](const FileTail& tail) {
    return std::ranges::none_of(files_, [&](const Followed& file) { return file.log.path == tail.path(); });
  });
  reading_budget_.spend(now, thread_cpu_time() - started);
  return true;
}

void FileFeed::update(const Timeline& timeline, Millis now, Events& events) {
  std::vector<FileNews> news;
  const bool is_idle = end_round(0ms, now, news);
  const bool searches = now >= search_at_ && search_budget_.allows(now);
  const bool reads = !files_.empty() && (is_behind_ || now >= read_at_) && reading_budget_.allows(now);
  if (is_idle && (searches || reads)) {
    if (searches) search_at_ = now + std::clamp(now / 4, kBetweenRounds, kLongestBetweenSearches);
    read_at_ = now + kBetweenRounds;
    begin_round(timeline, searches);
  }
  merge_.merge(news, now, events);
}

void FileFeed::read_to_end(const Timeline& timeline, Millis now, Events& events) {
  std::vector<FileNews> news;
  const Stopwatch waited;
  const auto has_come_back = [&] { return end_round(kLastReading - waited.elapsed(), now, news); };
  if (now >= kShortestTraining && has_come_back()) {
    begin_round(timeline, true);
    while (has_come_back() && is_behind_ && waited.elapsed() < kLastReading) begin_round(timeline, false);
  }
  if (!files_.empty() && (is_behind_ || !round_)) events.emplace_back(Gap{"gap.file-unread", ""});
  for (Followed& file : files_)
    file.reader.report(now, true, news.emplace_back(FileNews{file.log.writer, file.reader.shown()}).events);
  merge_.merge(news, now, events);
}

}  // namespace jobmedic
