#pragma once

// Copies of what an attempt saved. jobmedic makes them between attempts, and the preloaded library during
// one, so this uses nothing but old parts of the C library, and allocates nothing.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <initializer_list>

namespace jobmedic::inside {

using Nanos = std::int64_t;  // since the epoch
inline constexpr Nanos kSecond = 1'000'000'000;

// For all the attempts of one run together.
inline constexpr std::int64_t kMostCopiedBytes = std::int64_t{1} << 30U;
inline constexpr std::int64_t kMostCopiedFiles = 10'000;
inline constexpr Nanos kLongestCopying = 60 * kSecond;

// In the folder of copies.
inline constexpr const char* kLedger = ".ledger";

struct Ledger {
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  Nanos time = 0;
};

inline Nanos nanos_of(const timespec& time) { return time.tv_sec * kSecond + time.tv_nsec; }

inline Nanos time_on(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return nanos_of(now);
}

// A log or a cache. The name never decides whether a file is copied, only whether one that is too large for
// that stops the healing. `folder` is the job's own, whose name says nothing about the files in it.
inline bool is_expendable(const char* path, const char* folder) {
  const std::size_t length = std::strlen(folder);
  if (std::strncmp(path, folder, length) == 0 && path[length] == '/') {
    path += length;
  } else if (std::strncmp(path, "/cache/", std::strlen("/cache/")) == 0) {
    path += std::strlen("/cache");  // some clouds give that name to the disk for all of a job's output
  }
  const char* dot = std::strrchr(path, '.');
  for (const char* extension : {".log", ".out", ".err", ".pyc", ".wandb"}) {
    if (dot != nullptr && std::strcmp(dot, extension) == 0) return true;
  }
  const bool is_download = std::strstr(path, "/.cache/") != nullptr;
  if (!is_download && (::strcasestr(path, "checkpoint") != nullptr || ::strcasestr(path, "ckpt") != nullptr))
    return false;
  const std::array parts{"cache",    "tfevents", "vdlrecords", "workerlog.",     ".log.",
                         "/log.txt", "_log.",    "/.triton/",  "torchinductor_", "torch_extensions"};
  return std::ranges::any_of(parts, [&](const char* part) { return ::strcasestr(path, part) != nullptr; });
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }
  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

using PathText = std::array<char, PATH_MAX>;

template <class... Parts>
bool print_path(PathText& path, const char* format, Parts... parts) {
  const int length = std::snprintf(path.data(), path.size(), format, parts...);
  return length > 0 && length < PATH_MAX;
}

inline void make_folders_above(PathText& path) {
  for (char* slash = path.data(); (slash = std::strchr(slash + 1, '/')) != nullptr;) {
    *slash = '\0';
    ::mkdir(path.data(), 0700);
    *slash = '/';
  }
}

// The job needs the disk too.
inline bool leaves_room(int descriptor, std::int64_t size) {
  struct statvfs disk{};
  return ::fstatvfs(descriptor, &disk) == 0 &&
         static_cast<std::uint64_t>(size) <= disk.f_bavail * disk.f_frsize / 2;
}

inline bool copy_by(Nanos deadline, int from, int to) {
  constexpr std::size_t kPiece = std::size_t{8} << 20U;
  while (time_on(CLOCK_MONOTONIC) < deadline) {
    const auto sent = ::sendfile(to, from, nullptr, kPiece);
    if (sent == 0) return true;
    if (sent < 0 && errno != EINTR) break;
  }
  return false;
}

// Copies the file at the absolute `path` to FOLDER/attempt-N/PATH. Returns whether a whole copy is there.
// What is expendable gets only a part of the allowance, so that it cannot crowd out a model.
inline bool keep_copy(const char* folder, int attempt, const char* path, bool expendable) {
  PathText name{};
  if (!print_path(name, "%s/%s", folder, kLedger)) return false;
  make_folders_above(name);
  const Descriptor book(::open(name.data(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  // Another rank may be about to overwrite the same file, and must wait for this copy.
  while (::flock(book.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
  if (!print_path(name, "%s/attempt-%d%s", folder, attempt, path)) return false;
  if (::access(name.data(), F_OK) == 0) return true;

  Ledger spent;
  struct stat file{};
  const Descriptor from(::open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (::fstat(from.get(), &file) != 0) return errno == EBADF && ::access(path, F_OK) != 0;
  const int share = expendable ? 4 : 1;
  if (::pread(book.get(), &spent, sizeof spent, 0) < 0 || spent.files >= kMostCopiedFiles / share ||
      spent.bytes + file.st_size > kMostCopiedBytes / share || !leaves_room(book.get(), file.st_size))
    return false;

  // A copy that is cut short must not pass for a whole one.
  PathText draft{};
  if (!print_path(draft, "%s/.draft-%d", folder, ::getpid())) return false;
  make_folders_above(name);
  const Nanos started = time_on(CLOCK_MONOTONIC);
  const Descriptor to(::open(draft.data(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  const bool whole = copy_by(started + kLongestCopying / share - spent.time, from.get(), to.get()) &&
                     ::rename(draft.data(), name.data()) == 0;
  if (!whole) ::unlink(draft.data());
  spent = {.files = spent.files + (whole ? 1 : 0),
           .bytes = spent.bytes + (whole ? file.st_size : 0),
           .time = spent.time + time_on(CLOCK_MONOTONIC) - started};
  return ::pwrite(book.get(), &spent, sizeof spent, 0) > 0 && whole;
}

}  // namespace jobmedic::inside
