#include "probe/threads/holdings.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <ranges>

#include "base/fd.h"
#include "probe/process/proc_files.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostDescriptors = 100000;
constexpr std::size_t kLargestSocketTable = 4 * kMiB;

std::string descriptor_path(int pid, int descriptor) {
  return fmt::format("/proc/{}/fd/{}", pid, descriptor);
}

// sem_open makes a semaphore under a random name of six letters, maps it, and then links it to its real one.
bool is_draft_semaphore(const Mapping& mapping) {
  constexpr std::string_view kDraft = "sem.XXXXXX";
  const auto name = base_name(mapping.path);
  return mapping.deleted && name.starts_with("sem.") && name.size() == kDraft.size();
}

// The name under which another program could open the mapped file. Empty if it has none.
std::string public_name(const Mapping& mapping) {
  constexpr std::size_t kMostNames = 4096;
  if (!is_draft_semaphore(mapping)) {
    // Whoever else opened a semaphore before its name was removed still has it.
    return !mapping.deleted || base_name(mapping.path).starts_with("sem.") ? mapping.path : "";
  }
  const std::string folder = "/dev/shm/";
  auto names = list_folder(folder).value_or(Words{});
  std::erase_if(names, [](const std::string& name) { return !name.starts_with("sem."); });
  for (const auto& name : names | std::views::take(kMostNames)) {
    struct stat file{};
    if (::lstat((folder + name).c_str(), &file) == 0 &&
        mapping.file_id.ends_with(fmt::format(":{}", file.st_ino)))
      return folder + name;
  }
  return {};
}

}  // namespace

// The link's own permissions say how the descriptor was opened.
bool is_open_for(int pid, int descriptor, bool writing) {
  struct stat link{};
  return ::lstat(descriptor_path(pid, descriptor).c_str(), &link) == 0 &&
         (link.st_mode & (writing ? S_IWUSR : S_IRUSR)) != 0;
}

std::string descriptor_target(int pid, int descriptor) {
  std::array<char, PATH_MAX> target;  // NOLINT(*-member-init): filled by readlink
  const auto length = ::readlink(descriptor_path(pid, descriptor).c_str(), target.data(), target.size());
  return {target.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0))};
}

bool is_terminal(std::string_view target) {
  return (target.starts_with("/dev/pts/") && target != "/dev/pts/ptmx") || target.starts_with("/dev/tty") ||
         target == "/dev/console";
}

std::set<std::string> files_being_written(const std::vector<Subject>& job) {
  std::set<std::string> files;
  for (const auto& subject : job) {
    for (const auto& name : list_folder(fmt::format("/proc/{}/fd", subject.pid)).value_or(Words{})) {
      const auto descriptor = static_cast<int>(parse_int(name).value_or(-1));
      auto target = descriptor_target(subject.pid, descriptor);
      if (target.starts_with('/') && !target.starts_with("/dev/") &&
          is_open_for(subject.pid, descriptor, true))
        files.insert(std::move(target));
    }
  }
  return files;
}

Holdings::Holdings(const std::vector<Subject>& job, const Outside& outside) : inherited_(outside.inherited) {
  for (const auto& subject : job) pids_.push_back(subject.pid);
  pids_.push_back(outside.caller);
}

void Holdings::add_process(int pid, Wait& wait) const {
  if (std::find(pids_.begin(), pids_.end() - 1, pid) == pids_.end() - 1) {
    wait.outside = true;
  } else if (std::ranges::find(wait.peers, pid) == wait.peers.end()) {
    wait.peers.push_back(pid);
  }
}

void Holdings::add_holders(const std::string& target, bool writers, Wait& wait) {
  if (!holders_) {
    holders_.emplace();
    for (const int pid : pids_) {
      const auto names = list_folder(fmt::format("/proc/{}/fd", pid));
      blind_ =
          blind_ || (!names && errno != ENOENT && pid != pids_.back()) || holders_->size() > kMostDescriptors;
      for (const auto& name : holders_->size() <= kMostDescriptors ? names.value_or(Words{}) : Words{}) {
        const auto descriptor = static_cast<int>(parse_int(name).value_or(-1));
        holders_->emplace(descriptor_target(pid, descriptor), Holder{pid, descriptor});
      }
    }
  }
  bool found = false;
  for (auto [entry, end] = holders_->equal_range(target); entry != end; ++entry) {
    const auto [pid, descriptor] = entry->second;
    if (!is_open_for(pid, descriptor, writers)) continue;
    add_process(pid, wait);
    found = true;
  }
  // With nobody at the other end the call would have returned, so somebody is.
  wait.outside =
      wait.outside || !found || blind_ || std::ranges::find(inherited_, target) != inherited_.end();
}

void Holdings::add_sharers(const Mapping& mapping, Wait& wait) {
  // multiprocessing and joblib name a semaphore only so that their own spawned children can open it.
  const std::string name = public_name(mapping);
  if (!contains(name, "/sem.mp-") && !contains(name, "/sem.loky-")) wait.name = name;
  const bool anyone_can_map = !wait.name.empty() || mapping.path.starts_with("/SYSV");
  wait.outside = wait.outside || anyone_can_map;
  for (const int pid : pids_) {
    const Mappings& theirs = shared_mappings(pid);
    if (std::ranges::find(theirs, mapping.file_id, &Mapping::file_id) != theirs.end()) add_process(pid, wait);
  }
}

void Holdings::add_children(int pid, Wait& wait) {
  for (const int other : std::span(pids_).first(pids_.size() - 1)) {
    const auto [entry, is_new] = parents_.try_emplace(other);
    const auto stat =
        is_new ? parse_stat(read_file(fmt::format("/proc/{}/stat", other)).value_or("")) : std::nullopt;
    if (stat) entry->second = stat->parent_pid;
    if (entry->second == pid) add_process(other, wait);
  }
  wait.outside = wait.outside || wait.peers.empty();
}

std::optional<Socket> Holdings::socket(int pid, Count inode) {
  if (auto local = find_unix_socket(inode)) return local;
  if (!tcp_sockets_) {
    const auto table = [&](const char* name) {
      return read_file(fmt::format("/proc/{}/net/{}", pid, name), kLargestSocketTable).value_or("");
    };
    tcp_sockets_ = parse_tcp_sockets(table("tcp") + "\n" + table("tcp6"));
  }
  const auto found = std::ranges::find(*tcp_sockets_, inode, &Socket::inode);
  return found == tcp_sockets_->end() ? std::nullopt : std::optional(*found);
}

const Mappings& Holdings::shared_mappings(int pid) {
  const auto [entry, is_new] = mappings_.try_emplace(pid);
  if (is_new) {
    entry->second = read_mappings(pid);
    std::erase_if(entry->second, [](const Mapping& mapping) { return !mapping.shared; });
    entry->second.shrink_to_fit();
  }
  return entry->second;
}

}  // namespace jobmedic
