#include "probe/process/process_handle.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

namespace jobmedic {
namespace {

// Spelled out because the headers that we build with may be older than the kernel that we run on.
constexpr long kPidfdOpen = 434;
constexpr std::uint64_t kPidfdInfoExit = 1U << 3U;
struct PidfdInfo {
  std::uint64_t mask;
  std::uint64_t cgroup_id;
  std::array<std::uint32_t, 11> pids_and_credentials;
  std::int32_t exit_code;
};
static_assert(sizeof(PidfdInfo) == 64);
constexpr unsigned long kPidfdGetInfo = _IOWR(0xFF, 11, PidfdInfo);

// These files come whole in one read, which spares a second call on the hottest path. Only the status of a
// process with hundreds of groups does not.
std::optional<std::string> read_once(const Fd& file) {
  std::array<char, 4096> text;  // NOLINT(*-member-init): filled by pread
  const auto got = ::pread(file.get(), text.data(), text.size(), 0);
  if (got <= 0) return std::nullopt;
  if (got == std::ssize(text)) return read_from_start(file, kLongestStatus);
  return std::string(text.data(), static_cast<std::size_t>(got));
}

}  // namespace

std::optional<ProcessHandle> ProcessHandle::open(int pid) {
  ProcessHandle process;
  process.pid_ = pid;
  process.folder_ = "/proc/" + std::to_string(pid) + "/";
  process.stat_ = open_file(process.folder_ + "stat", O_RDONLY);
  if (!process.stat_) return std::nullopt;
  process.pidfd_ = Fd(static_cast<int>(::syscall(kPidfdOpen, pid, 0)));
  process.statm_ = open_file(process.folder_ + "statm", O_RDONLY);
  process.status_ = open_file(process.folder_ + "status", O_RDONLY);
  return process;
}

std::optional<ProcStat> ProcessHandle::stat() const {
  const auto text = read_once(stat_);
  return text ? parse_stat(*text) : std::nullopt;
}

std::optional<int> ProcessHandle::wait_status_after_reaping() const {
  PidfdInfo info{.mask = kPidfdInfoExit, .cgroup_id = 0, .pids_and_credentials = {}, .exit_code = 0};
  if (!pidfd_ || ::ioctl(pidfd_.get(), kPidfdGetInfo, &info) != 0) return std::nullopt;
  return (info.mask & kPidfdInfoExit) != 0 ? std::optional(info.exit_code) : std::nullopt;
}

std::optional<Bytes> ProcessHandle::resident() const {
  const auto text = read_once(statm_);
  if (!text) return std::nullopt;
  const auto columns = split(*text, ' ');
  const auto pages = columns.size() > 1 ? parse_int(columns[1]) : std::nullopt;
  return pages ? std::optional(*pages * ::getpagesize()) : std::nullopt;
}

std::optional<Usage> ProcessHandle::usage(const ProcStat& stat) const {
  const auto status = read_once(status_);
  if (!status) return std::nullopt;
  const auto memory =
      parse_held_memory(*status, contains(*status, "RssFile") ? "" : read_once(statm_).value_or(""));
  if (!memory) return std::nullopt;
  const auto io = read_once(open_file(folder_ + "io", O_RDONLY)).value_or("");
  return Usage{.memory = *memory,
               .address_space = stat.address_space,
               .cpu = stat.cpu,
               .threads = stat.threads,
               .descriptors = count_descriptors(),
               .read = keyed_number(io, "rchar"),
               .written = keyed_number(io, "wchar")};
}

std::optional<std::string> ProcessHandle::read(const char* file) const { return read_file(folder_ + file); }

std::optional<Count> ProcessHandle::count_descriptors() const {
  // Since Linux 6.2 the folder's size is the count.
  struct stat folder{};
  if (::stat((folder_ + "fd").c_str(), &folder) == 0 && folder.st_size > 0) return folder.st_size;
  const auto names = list_folder(folder_ + "fd");
  return names ? std::optional(std::ssize(*names)) : std::nullopt;
}

void ProcessHandle::send_signal(int signal) const {
  if (stat()) ::kill(pid_, signal);
}

bool proc_is_ours() {
  std::error_code failure;
  return std::filesystem::read_symlink("/proc/self", failure) == std::to_string(::getpid());
}

}  // namespace jobmedic
