#include "remedy/heal/saved_files.h"

#include <re2/re2.h>
#include <sys/stat.h>
#include <unistd.h>

#include <limits>
#include <queue>
#include <ranges>
#include <set>
#include <thread>

#include "base/clock.h"
#include "probe/process/traits.h"
#include "record/output_log.h"
#include "supervise/helpers/apart.h"
#include "supervise/helpers/own_process.h"

namespace jobmedic {
namespace {

namespace fs = std::filesystem;

constexpr Millis kSearchTime = 2s;
constexpr Millis kSearchPatience = 10s;
constexpr int kMostEntries = 20'000;  // a larger folder holds data
constexpr int kDeepest = 8;
constexpr Millis kLongestClockTick = 50ms;
constexpr const char* kCopiesFolder = "kept";

std::optional<std::string> said_in_output(const Path& record) {
  static const RE2 kSaved(
      R"((?i)\b(?:sav(?:ed|ing)|wr(?:ote|iting))\b.{0,30}\b(?:checkpoint|ckpt|model|weights|snapshot)|\bsave (?:model|checkpoint) (?:in|to|at)\b|(?:checkpoint|ckpt|model|weights)s?\b.{0,20}\b(?:saved|written)\b|保存.{0,10}(?:模型|权重|检查点)|(?:模型|权重|检查点).{0,10}已保存)");
  static const RE2 kOnlyPromised(R"((?i)\b(?:will|would|not|no|never|failed|error|every)\b|将)");
  for (const auto& name : list_folder(record).value_or(Words{})) {
    const std::string text = is_output_log(name) ? read_file(record / name, 4 * kMiB).value_or("") : "";
    for (const auto line : split(text, '\n')) {
      const re2::StringPiece piece(line.data(), line.size());
      if (RE2::PartialMatch(piece, kSaved) && !RE2::PartialMatch(piece, kOnlyPromised))
        return "\"" + shorten(trim(line), 100) + "\"";
    }
  }
  return std::nullopt;
}

using FileId = std::pair<dev_t, ino_t>;

// The job's next attempt goes on where this one stopped writing to them.
std::set<FileId> inherited_files() {
  std::set<FileId> files;
  for (const int descriptor : open_descriptors()) {
    struct stat file{};
    if (::fstat(descriptor, &file) == 0) files.emplace(file.st_dev, file.st_ino);
  }
  return files;
}

// A record's folder may hold the job's files too.
bool is_part_of_a_record(const Path& path) {
  const std::string name = path.filename();
  return (is_one_of<std::string>(name, {kEventsFile, kVerdictFile, kEarlierFolder, kCopiesFolder}) ||
          is_output_log(name) || name.starts_with(".jobmedic-")) &&
         ::access((path.parent_path() / kLockFile).c_str(), F_OK) == 0;
}

// Answers with the size and the path of each file that has changed since the attempt began. The time is that
// of the inode, which moves also when a file is renamed into place or given an old date.
class Search {
 public:
  Search(const Guard& guard, std::set<FileId> passed_over) : guard_(&guard), met_(std::move(passed_over)) {}

  std::string run(const Timeline& timeline) {
    visit(guard_->job_folder, 0);
    for (const Trait& trait : timeline.traits) {
      if (trait.kind == TraitKind::checkpoint || trait.kind == TraitKind::writes) visit(trait.name, 0);
    }
    for (const Process& process : timeline.processes | std::views::values) {
      for (const auto& word : process.seen.command | std::views::drop(1)) {
        const Path value = word.substr(word.find('=') + 1);
        if (value.native().size() < 2 || value.native().starts_with('-')) continue;
        visit(value, 0);
        if (looks_like_checkpoint(value.native())) visit(value.parent_path(), 0);
      }
    }
    while (!folders_.empty() && !is_over()) {
      const auto [changed, depth, folder] = folders_.top();
      folders_.pop();
      look_into(folder, depth);
    }
    return answer_;
  }

 private:
  [[nodiscard]] bool is_over() const {
    return spent_.elapsed() >= kSearchTime || found_ > inside::kMostCopiedFiles;
  }

  void look_into(const Path& folder, int depth) {
    std::error_code failure;
    int count = 0;
    for (fs::directory_iterator entry(folder, failure);
         entry != fs::directory_iterator() && ++count < kMostEntries && !is_over();
         entry.increment(failure)) {
      const bool hidden = entry->path().filename().native().starts_with('.') && entry->is_directory(failure);
      if (!hidden && !is_part_of_a_record(entry->path())) visit(entry->path(), depth + 1);
    }
  }

  void visit(const Path& path, int depth) {
    struct stat file{};
    if (::stat(path.c_str(), &file) != 0) return;
    const inside::Nanos changed = inside::nanos_of(file.st_ctim);
    const bool is_new = S_ISREG(file.st_mode) && file.st_size > 0 && changed >= guard_->starts.back();
    const bool is_folder = S_ISDIR(file.st_mode) && depth <= kDeepest;
    if ((!is_new && !is_folder) || !met_.emplace(file.st_dev, file.st_ino).second) return;
    std::error_code gone;
    const Path real = fs::canonical(path, gone);
    if (gone || is_within(real.native(), "/proc") || is_within(real.native(), "/sys")) return;
    // Folders that changed last are searched first.
    if (is_folder) {
      folders_.emplace(depth == 0 ? std::numeric_limits<inside::Nanos>::max() : changed, depth, real);
    } else if (!inside::is_expendable(real.c_str(), guard_->job_folder.c_str())) {
      answer_ += std::to_string(file.st_size) + '\0' + real.native() + '\0';
      ++found_;
    }
  }

  const Guard* guard_;
  std::set<FileId> met_;
  std::priority_queue<std::tuple<inside::Nanos, int, Path>> folders_;
  Stopwatch spent_;
  std::string answer_;
  Count found_ = 0;
};

}  // namespace

Bytes Saved::size() const {
  Bytes total = 0;
  for (const SavedFile& file : files) total += file.size;
  return total;
}

SavedFiles::SavedFiles() {
  std::error_code deleted;
  guard_.job_folder = fs::current_path(deleted);
}

void SavedFiles::begin_attempt() {
  const inside::Nanos now = inside::time_on(CLOCK_REALTIME);
  guard_.starts.push_back(now);
  // Files get their times from a clock that lags by up to a tick.
  for (const Stopwatch waited;
       inside::time_on(CLOCK_REALTIME_COARSE) < now && waited.elapsed() < kLongestClockTick;)
    std::this_thread::sleep_for(1ms);
}

Saved SavedFiles::find(const Timeline& timeline, const Path& record) {
  std::error_code missing;
  if (guard_.copies.empty())
    guard_.copies = fs::weakly_canonical(record, missing) / kCopiesFolder / timeline.run.id;
  const std::set<FileId> inherited = inherited_files();
  // A dead network disk must not hold us.
  const Apart searcher = start_apart("jm-search", [&](int answer) {
    return write_all(answer, Search(guard_, inherited).run(timeline) + "end") ? 0 : 1;
  });
  const std::string answer = await_answer(searcher, kSearchPatience).value_or("");
  const auto fields = split(answer, '\0');
  Saved saved{.searched = !fields.empty() && fields.back() == "end"};
  for (std::size_t i = 0; i + 1 < fields.size(); i += 2) {
    const Path path = fields[i + 1];
    saved.files.push_back({path, parse_int(fields[i]).value_or(0)});
    const bool is_near = is_within(path.native(), guard_.job_folder.native());
    if (!saved.checkpoint && looks_like_checkpoint(path.native()))
      saved.checkpoint = printable((is_near ? path.lexically_relative(guard_.job_folder) : path).native());
  }
  // It may have been renamed since, to a place that was not searched.
  const Trait* seen = timeline.find(TraitKind::checkpoint);
  if (!saved.checkpoint && seen != nullptr &&
      !inside::is_expendable(seen->name.c_str(), guard_.job_folder.c_str()))
    saved.checkpoint = seen->name;
  if (!saved.checkpoint) saved.checkpoint = said_in_output(record);
  return saved;
}

std::optional<std::string> SavedFiles::keep_copies(const Saved& saved) const {
  if (saved.files.empty()) return std::nullopt;
  const int attempt = static_cast<int>(guard_.starts.size());
  const Apart copier = start_apart("jm-copy", [&](int answer) {
    const auto failed = std::ranges::find_if_not(saved.files, [&](const SavedFile& file) {
      return inside::keep_copy(guard_.copies.c_str(), attempt, file.path.c_str(), false);
    });
    return write_all(answer, std::to_string(failed - saved.files.begin())) ? 0 : 1;
  });
  const auto patience = std::chrono::duration_cast<Millis>(std::chrono::nanoseconds(inside::kLongestCopying));
  const auto copied = static_cast<std::size_t>(
      parse_int(await_answer(copier, patience + kSearchPatience).value_or("")).value_or(0));
  return copied < saved.files.size() ? std::optional(saved.files[copied].path) : std::nullopt;
}

Count SavedFiles::copies_kept() const {
  inside::Ledger ledger;
  const auto bytes = guard_.copies.empty() ? std::nullopt : read_file(guard_.copies / inside::kLedger);
  if (bytes && bytes->size() == sizeof ledger) std::memcpy(&ledger, bytes->data(), sizeof ledger);
  return ledger.files;
}

}  // namespace jobmedic
