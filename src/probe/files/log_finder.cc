#include "probe/files/log_finder.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <sys/inotify.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>
#include <ranges>

namespace jobmedic {
namespace {

constexpr std::size_t kMostRoots = 16;
constexpr std::size_t kMostRememberedLogs = 4096;
constexpr std::size_t kMostWatches = 64;

std::string folder_of(const std::string& path) { return std::filesystem::path(path).parent_path(); }

// An event file's name says which process of which host writes it. Empty if this name does not.
std::optional<bool> is_named_after_one_of(const std::string& path, const std::set<int>& pids) {
  static const RE2 kName(R"(tfevents\.\d+\.(.+?)\.(\d+)\.\d+(?:\.v2)?$)");
  std::string host;
  int pid = 0;
  if (!RE2::PartialMatch(path, kName, &host, &pid)) return std::nullopt;
  utsname ours{};
  return ::uname(&ours) == 0 && host == static_cast<const char*>(ours.nodename) && pids.contains(pid);
}

bool is_on_a_local_disk(const std::string& path) {
  // ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS and F2FS
  constexpr std::array<std::uint32_t, 7> kTypes{0xEF53,     0x58465342, 0x9123683E, 0x01021994,
                                                0x794C7630, 0x2FC12FC1, 0xF2F52010};
  struct statfs volume{};
  return ::statfs(path.c_str(), &volume) == 0 &&
         std::ranges::count(kTypes, static_cast<std::uint32_t>(volume.f_type)) > 0;
}

}  // namespace

void LogFinder::add_root(const std::string& folder) {
  std::error_code missing;
  const std::string real =
      std::filesystem::is_directory(folder, missing) ? std::filesystem::canonical(folder, missing) : "";
  if (!real.empty() && roots_.size() < kMostRoots && std::ranges::count(roots_, real) == 0)
    roots_.push_back(real);
}

void LogFinder::add_roots(const LogWriter& writer) {
  std::error_code gone;
  const auto place = std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", writer.subject.pid), gone);
  if (gone) return;
  add_root(place);
  for (const std::string& word : writer.command | std::views::drop(1)) {
    const std::string value = word.substr(word.find('=') + 1);
    if (value.size() > 1 && !value.starts_with('-')) add_root(place / value);
  }
}

bool LogFinder::lies_in_a_root(const std::string& path) const {
  return !is_within(path, orders_.temporary_folder) ||
         std::ranges::any_of(roots_,
                             [&](const std::string& root) { return root != "/" && is_within(path, root); });
}

Bytes LogFinder::growth_of(const std::string& path, const SeenFile& file) const {
  const auto before = seen_.find(path);
  const Bytes had = before != seen_.end() ? before->second.size : 0;
  const bool is_a_copy = had == 0 && std::ranges::any_of(old_sizes_, [&](const auto& old) {
                           return old.second == file.size && base_name(old.first) == base_name(path);
                         });
  if (is_a_copy || !file.has_changed) return 0;
  return file.size < had ? file.size : file.size - had;
}

// The kernel gives no notice of what another node writes.
bool LogFinder::was_written_on_this_host(const std::string& path) {
  if (is_on_a_local_disk(path)) return true;
  if (!notices_) notices_ = Fd(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  for (inotify_event notice{}; ::read(notices_.get(), &notice, sizeof notice) == sizeof notice;) {
    if ((notice.mask & IN_MODIFY) != 0) noticed_.insert(notice.wd);
  }
  if (!watches_.contains(path) && watches_.size() < kMostWatches)
    watches_[path] = ::inotify_add_watch(notices_.get(), path.c_str(), IN_MODIFY | IN_ONESHOT);
  return watches_.contains(path) && noticed_.contains(watches_[path]);
}

void LogFinder::take(const std::string& path, ProcessId writer, const SeenFiles& seen,
                     std::vector<FoundLog>& found) {
  if (taken_.size() >= kMostRememberedLogs || !taken_.insert(path).second) return;
  std::error_code gone;
  const auto size = static_cast<Bytes>(std::filesystem::file_size(path, gone));
  const auto old = old_sizes_.find(path);
  const auto walked = seen.find(path);
  Bytes old_size = walked != seen.end() && walked->second.may_be_new ? 0 : size;
  if (old != old_sizes_.end()) old_size = old->second <= size ? old->second : 0;
  if (!gone) found.push_back({path, writer, old_size});
}

Words LogFinder::grown_by_the_job(const SeenFiles& seen, const Neighbours& before, const FolderMarks& marks) {
  const auto is_marked = [&](const std::string& path, bool as_ours) {
    return marks.contains({folder_of(path), as_ours});
  };
  Words own;
  std::multimap<std::string, std::string> grown;  // by name
  for (const auto& [path, file] : seen) {
    if (growth_of(path, file) > 0 && !is_marked(path, false) && !before.open_files.contains(path))
      grown.emplace(base_name(path), path);
  }
  std::optional<Bytes> by_a_neighbour;
  for (const auto& [name, path] : grown) {
    // Two runs of one script, of which we see only this one, write files of one name side by side.
    const bool is_ambiguous = grown.count(name) > 1 || contains(name, "tfevents") || !lies_in_a_root(path);
    if (taken_.contains(path) || (is_ambiguous && !is_marked(path, true))) continue;
    if (!by_a_neighbour)
      by_a_neighbour = most_written_between(neighbours_.value_or(Neighbours{}),
                                            find_neighbours(roots_, orders_.front, orders_.outputs));
    if (was_written_on_this_host(path) && *by_a_neighbour < growth_of(path, seen.at(path)))
      own.push_back(path);
  }
  return own;
}

std::vector<FoundLog> LogFinder::search(const std::vector<LogWriter>& writers, const std::set<int>& pids) {
  if (roots_.empty()) add_root(".");
  std::map<std::string, ProcessId> held;
  for (const LogWriter& writer : writers) {
    add_roots(writer);
    for (const std::string& path : files_being_written({writer.subject})) {
      if (orders_.is_wanted(base_name(path))) held.emplace(path, writer.subject.id);
    }
  }
  WalkRoots roots{roots_, orders_.temporary_folder};
  for (const std::string& path : held | std::views::keys) roots.own.push_back(folder_of(path));

  Neighbours before = find_neighbours(roots_, orders_.front, orders_.outputs);
  const SeenFiles seen = walk_folders(roots, orders_.began, orders_.is_wanted);
  const ProcessId leader = writers.empty() ? 0 : writers.front().subject.id;
  std::vector<FoundLog> found;
  FolderMarks marks;
  for (const auto& [path, file] : seen) {
    // The first search is made as the job starts.
    if ((!file.has_changed || !neighbours_) && old_sizes_.size() < kMostRememberedLogs)
      old_sizes_.emplace(path, file.size);
    const auto is_ours = file.has_changed ? is_named_after_one_of(path, pids) : std::nullopt;
    if (is_ours) marks.emplace(folder_of(path), *is_ours);
    if (is_ours == true) held.emplace(path, leader);
  }
  for (const auto& [path, writer] : held) take(path, writer, seen, found);

  for (const std::string& path : grown_by_the_job(seen, before, marks)) take(path, leader, seen, found);
  neighbours_ = std::move(before);
  seen_ = seen;
  std::erase_if(found,
                [&](const FoundLog& log) { return std::ranges::count(orders_.outputs, log.path) > 0; });
  return found;
}

}  // namespace jobmedic
