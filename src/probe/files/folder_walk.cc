#include "probe/files/folder_walk.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <queue>
#include <set>

#include "record/folder.h"

namespace jobmedic {
namespace {

constexpr int kMostFoldersWalked = 200;
constexpr int kMostEntriesOfAFolder = 1000;  // a larger one holds data
constexpr int kMostEntriesWalked = 8000;
constexpr int kDeepestLog = 7;
constexpr std::size_t kMostFilesSeen = 512;
constexpr Millis kFileClockLag = 10ms;

Millis written_at(const struct stat& file) {
  return std::chrono::duration_cast<Millis>(std::chrono::seconds(file.st_mtim.tv_sec) +
                                            std::chrono::nanoseconds(file.st_mtim.tv_nsec));
}

class FolderWalk {
 public:
  FolderWalk(Millis since_epoch, NameTest is_wanted)
      : since_(since_epoch - kFileClockLag), is_wanted_(is_wanted) {}

  void add(const Path& path, int depth, bool only_if_changed) {
    struct stat folder{};
    if (::stat(path.c_str(), &folder) != 0 || !S_ISDIR(folder.st_mode)) return;
    const bool has_changed = written_at(folder) >= since_;
    if ((has_changed || !only_if_changed) && met_.emplace(folder.st_dev, folder.st_ino).second)
      due_.push({depth == 0 ? Millis::max() : written_at(folder), depth, has_changed, only_if_changed, path});
  }

  std::map<std::string, SeenFile> run() {
    for (int folders = 0; !due_.empty() && folders < kMostFoldersWalked && entries_ < kMostEntriesWalked;
         ++folders) {
      const Folder folder = due_.top();
      due_.pop();
      look_into(folder);
    }
    return std::move(files_);
  }

 private:
  struct Folder {
    Millis urgency;
    int depth;
    bool has_changed;
    bool is_shared;
    Path path;

    bool operator<(const Folder& other) const { return urgency < other.urgency; }
  };

  void look_into(const Folder& folder) {
    const bool is_a_record = folder.depth > 0 && ::access((folder.path / kLockFile).c_str(), F_OK) == 0;
    if (is_a_record || is_one_of<std::string>(folder.path, {"/proc", "/sys", "/dev", "/usr"})) return;
    std::error_code failure;
    int count = 0;
    for (std::filesystem::directory_iterator entry(folder.path, failure), end;
         entry != end && ++count < kMostEntriesOfAFolder; entry.increment(failure)) {
      const std::string name = entry->path().filename();
      std::error_code gone;
      if (name.starts_with('.') ||
          is_one_of<std::string>(name, {"site-packages", "node_modules", "__pycache__"}))
        continue;
      if (is_wanted_(name) && entry->is_regular_file(gone)) {
        note(entry->path(), folder);
      } else if (folder.depth < kDeepestLog && entry->is_directory(gone)) {
        add(entry->path(), folder.depth + 1, folder.is_shared);
      }
    }
    entries_ += count;
  }

  void note(const Path& path, const Folder& folder) {
    struct stat file{};
    if (files_.size() >= kMostFilesSeen || ::stat(path.c_str(), &file) != 0) return;
    std::error_code gone;
    const Path real = std::filesystem::canonical(path, gone);
    if (!gone) files_[real] = {file.st_size, written_at(file) >= since_, folder.has_changed};
  }

  Millis since_;
  NameTest is_wanted_;
  std::priority_queue<Folder> due_;
  std::set<std::pair<dev_t, ino_t>> met_;
  std::map<std::string, SeenFile> files_;
  int entries_ = 0;
};

}  // namespace

std::map<std::string, SeenFile> walk_folders(const WalkRoots& roots, Millis since_epoch, NameTest is_wanted) {
  FolderWalk walk(since_epoch, is_wanted);
  for (const std::string& root : roots.own) walk.add(root, 0, false);
  walk.add(roots.shared, 0, true);
  return walk.run();
}

}  // namespace jobmedic
