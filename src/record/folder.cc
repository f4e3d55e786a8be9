#include "record/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "record/output_log.h"
#include "record/reader.h"

namespace jobmedic {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostEarlierRecords = 20;
constexpr std::string_view kUnfinished = ".new";
constexpr Millis kTendEvery = 200ms;
constexpr Millis kShelterAfter = 1s;
constexpr Millis kShortestCalm = 2s;
constexpr Millis kLongestCalm = 64s;

Words record_files(const Path& folder) {
  auto names = list_folder(folder).value_or(Words{});
  std::erase_if(names, [](std::string_view name) {
    if (name.ends_with(kUnfinished)) name.remove_suffix(kUnfinished.size());
    return !is_one_of<std::string_view>(name, {kEventsFile, kVerdictFile, kReserveFile}) &&
           !is_output_log(name);
  });
  return names;
}

// File systems without locks (some Lustre mounts) are used unlocked.
bool lock_for_writing(const Fd& lock) {
  // A reader that only checks the lock holds it for a moment.
  for (int attempt = 0; attempt < 5; ++attempt) {
    if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
    std::this_thread::sleep_for(10ms);
  }
  return false;
}

// A folder that already holds other things is the user's to share; the files in it are private all the same.
void make_private_if_unused(const Path& folder) {
  struct stat status{};
  std::error_code failure;
  if (::stat(folder.c_str(), &status) != 0 || status.st_uid != ::geteuid()) return;
  if ((status.st_mode & S_ISVTX) == 0 && fs::is_empty(folder, failure))
    ::chmod(folder.c_str(), status.st_mode & 0700);
}

bool is_at(const Fd& held, const Path& path) {
  struct stat ours{};
  struct stat there{};
  return ::fstat(held.get(), &ours) == 0 && ::stat(path.c_str(), &there) == 0 &&
         ours.st_dev == there.st_dev && ours.st_ino == there.st_ino;
}

bool is_gone(const Path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) != 0 && is_one_of(errno, {ENOENT, ENOTDIR, ESTALE});
}

// Keeps the lock that is held, if its file is still there.
bool renew_lock(Fd& lock, const Path& folder) {
  if (is_at(lock, folder / kLockFile)) return true;
  Fd fresh = open_file(folder / kLockFile, O_RDWR | O_CREAT | O_NOFOLLOW);
  if (!fresh || !lock_for_writing(fresh)) return false;
  lock = std::move(fresh);
  return true;
}

bool has_foreign_subfolder(const Path& folder) {
  return std::ranges::any_of(list_folder(folder).value_or(Words{}), [&](const std::string& name) {
    std::error_code gone;
    return name != kEarlierFolder && fs::is_directory(fs::symlink_status(folder / name, gone));
  });
}

}  // namespace

RecordWriter::RecordWriter(RecordFolder* folder) : folder_(folder) {
  if (folder_ != nullptr) folder_->writers_.push_back(this);
}

RecordWriter::~RecordWriter() {
  if (folder_ != nullptr) std::erase(folder_->writers_, this);
}

RecordFolder::RecordFolder(const Path& path, bool just_created)
    : path_(fs::absolute(path).lexically_normal()) {
  if (!path_.has_filename()) path_ = path_.parent_path();
  const std::string problem = "cannot write the record folder " + printable(path_.native());
  std::error_code failure;
  fs::create_directories(path_.parent_path(), failure);
  created_ = ::mkdir(path_.c_str(), 0700) == 0 || (just_created && errno == EEXIST);
  if (!created_ && errno != EEXIST) throw_errno(problem, failure ? failure.value() : errno);
  if (!created_ && fs::is_directory(path_, failure)) make_private_if_unused(path_);

  const auto present = record_files(path_);
  const bool used_before = fs::exists(path_ / kLockFile, failure) || read_header(path_);
  if (!present.empty() && !used_before) {
    throw Error(problem + ": it holds another program's " + present.front());
  }
  lock_ = open_file(path_ / kLockFile, O_RDWR | O_CREAT | O_NOFOLLOW);
  if (!lock_) throw_errno(problem);
  if (!lock_for_writing(lock_))
    throw Error(problem +
                ": another run is recording there; %h or %r in its name gives each node or rank its own");
  if (!present.empty()) move_earlier_record_aside();
  hold_folders();
}

void RecordFolder::belong_to(std::string run_id, Path shelter) {
  run_id_ = std::move(run_id);
  shelter_ = std::move(shelter);
}

void RecordFolder::hold_folders() {
  own_folder_ = open_file(path_, O_PATH | O_DIRECTORY);
  parent_folder_ = open_file(path_.parent_path(), O_PATH | O_DIRECTORY);
}

void RecordFolder::expect(const std::string& name, bool present) {
  if (present) {
    expected_.insert(name);
  } else {
    expected_.erase(name);
  }
}

bool RecordFolder::is_whole() {
  if (damaged_) return false;
  damaged_ = !is_at(sheltered_ ? shelter_lock_ : lock_, place() / kLockFile) ||
             std::ranges::any_of(expected_, [&](const std::string& name) { return is_gone(place() / name); });
  if (damaged_) since_damage_ = {};
  return !damaged_;
}

bool RecordFolder::save_verdict(std::string json) {
  if (json == verdict_ && expected_.contains(kVerdictFile)) return true;
  verdict_ = std::move(json);
  return !is_whole() || write_verdict();
}

bool RecordFolder::write_verdict() {
  const bool written = replace_file(place() / kVerdictFile, verdict_);
  // Under a limit on file sizes no later attempt will do better, and the old verdict would be a false one.
  if (!written && errno == EFBIG) {
    ::unlink((place() / kVerdictFile).c_str());
    errno = EFBIG;
  }
  expect(kVerdictFile, written);
  return written;
}

void RecordFolder::tend() {
  if (since_tended_.elapsed() < kTendEvery) return;
  since_tended_ = {};
  if (is_whole() && !sheltered_) return;
  const auto calm = wait_before_return();
  if (calm && since_change_.elapsed() >= *calm && return_home()) return;
  if (damaged_ && since_damage_.elapsed() >= kShelterAfter) take_shelter();
}

// For how long the place must stay as it is now. Empty while the job may have plans for it.
std::optional<Millis> RecordFolder::wait_before_return() {
  const bool missing = is_gone(path_);
  const Path host = missing ? path_.parent_path() : path_;
  const bool made_anew = !is_at(missing ? parent_folder_ : own_folder_, host);
  struct stat status{};
  std::error_code failure;
  // A folder that is gone may yet be made, and an empty one may be removed or be required to be empty.
  const bool jobs_turn = ::stat(host.c_str(), &status) != 0 ||
                         (path_ != shelter_ && ((missing && !made_anew) || fs::is_empty(host, failure)));
  std::string sight = jobs_turn ? "" : std::to_string(status.st_ino);
  if (!jobs_turn && !made_anew)
    sight += " " + std::to_string(fs::last_write_time(host, failure).time_since_epoch().count());
  if (std::exchange(last_sight_, sight) != sight) since_change_ = {};
  if (jobs_turn) return std::nullopt;
  // A removal may be at work deep in a subfolder, with no sign of it here.
  if (!missing && !made_anew && has_foreign_subfolder(host)) return kLongestCalm;
  // A job that has cleared the folder twice will do so again, and each return is a chance to collide.
  constexpr int kMostDoublings = 5;
  return kShortestCalm * (Count{1} << static_cast<unsigned>(std::min(returns_, kMostDoublings)));
}

void RecordFolder::bring_home() {
  if (is_whole() && !sheltered_) return;
  std::error_code shows_below;
  fs::create_directories(path_.parent_path(), shows_below);
  if (!return_home() && damaged_) take_shelter();
}

bool RecordFolder::return_home() {
  since_change_ = {};
  if (::mkdir(path_.c_str(), 0700) != 0 && errno != EEXIST) return false;
  // What the job or another run has since put there under our names is not ours to replace.
  const auto header = read_header(path_);
  const bool foreign =
      header ? header->id != run_id_ : !is_at(own_folder_, path_) && !record_files(path_).empty();
  if (foreign || !renew_lock(lock_, path_)) return false;
  hold_folders();
  ++returns_;
  last_sight_.clear();
  const bool was_sheltered = std::exchange(sheltered_, false);
  write_again();
  if (was_sheltered) {
    shelter_lock_.close();
    remove_record(shelter_);
    std::error_code only_a_convenience;
    fs::create_directory_symlink(path_, shelter_, only_a_convenience);
  }
  return true;
}

void RecordFolder::take_shelter() {
  since_damage_ = {};
  if (shelter_.empty() || shelter_ == path_) return;
  if (std::error_code failure; fs::read_symlink(shelter_, failure) == path_) ::unlink(shelter_.c_str());
  const bool ours = ::mkdir(shelter_.c_str(), 0700) == 0 || (sheltered_ && errno == EEXIST);
  if (!ours || !renew_lock(shelter_lock_, shelter_)) return;
  sheltered_ = true;
  write_again();
}

void RecordFolder::write_again() {
  damaged_ = false;
  expected_.clear();
  for (RecordWriter* writer : writers_) writer->write_again();
  // Last, because whoever waits for it then reads the rest.
  if (!verdict_.empty()) write_verdict();
}

// Schedulers restart a job with the same command line, and the failed attempt is the one worth reading.
void RecordFolder::move_earlier_record_aside() const {
  const auto header = read_header(path_);
  const Path earlier = path_ / kEarlierFolder;
  const Path target = earlier / (header ? base_name(header->id) : "damaged");
  ::mkdir(earlier.c_str(), 0700);
  ::mkdir(target.c_str(), 0700);
  for (const auto& name : record_files(path_)) {
    if (::rename((path_ / name).c_str(), (target / name).c_str()) != 0) {
      throw_errno("cannot move the earlier record to " + printable(target.native()));
    }
  }
  auto ids = list_folder(earlier).value_or(Words{});
  std::erase_if(ids, [&](const std::string& id) { return !read_header(earlier / id); });
  std::ranges::sort(ids, std::greater{});
  for (std::size_t i = kMostEarlierRecords; i < ids.size(); ++i) remove_record(earlier / ids[i]);
}

void RecordFolder::discard() const {
  for (const auto& name : record_files(path_)) ::unlink((path_ / name).c_str());
  ::unlink((path_ / kLockFile).c_str());
  if (created_) ::rmdir(path_.c_str());
}

bool is_being_recorded(const Path& folder) {
  const Fd lock = open_file(folder / kLockFile, O_RDONLY | O_NONBLOCK);
  if (!lock || ::flock(lock.get(), LOCK_SH | LOCK_NB) == 0) return false;
  if (errno == EWOULDBLOCK) return true;
  // No locks here, so go by whether samples still arrive.
  std::error_code failure;
  const auto written = fs::last_write_time(folder / kEventsFile, failure);
  return !failure && fs::file_time_type::clock::now() - written < 1min;
}

void remove_record(const Path& folder) {
  for (const auto& name : record_files(folder)) ::unlink((folder / name).c_str());
  ::unlink((folder / kLockFile).c_str());
  ::rmdir(folder.c_str());
}

Fd create_file(const Path& path) {
  ::unlink(path.c_str());
  return open_file(path, O_RDWR | O_CREAT | O_EXCL | O_APPEND);
}

bool replace_file(const Path& path, std::string_view content, std::optional<mode_t> mode) {
  const Path draft = path.native() + std::string(kUnfinished);
  const Fd file = create_file(draft);
  if (file && mode) ::fchmod(file.get(), *mode);
  if (file && write_all(file.get(), content) && ::rename(draft.c_str(), path.c_str()) == 0) return true;
  const int reason = errno;
  ::unlink(draft.c_str());
  errno = reason;
  return false;
}

}  // namespace jobmedic
