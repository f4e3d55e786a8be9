// Part of the preloaded library. Before a later attempt overwrites or removes a file that an earlier one
// wrote, it keeps a copy. Only from inside can that be known of a file under any name and in any folder.

// These would turn the functions that are defined here into others.
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS

#include <dlfcn.h>
#include <sys/syscall.h>

#include <atomic>
#include <csignal>
#include <cstdarg>
#include <cstdlib>

#include "copies.h"
#include "protocol.h"

namespace jobmedic::inside {
namespace {

// Read once, since a program may clear its environment.
struct Orders {
  const char* copies = nullptr;
  const char* job_folder = nullptr;
  const char* starts = nullptr;
  const char* alarm = nullptr;
  const char* released = nullptr;
};

Orders& orders() {
  static Orders given;
  return given;
}

[[gnu::constructor]] void read_orders() {
  const auto copy = [](const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? ::strdup(value) : nullptr;
  };
  const Orders given{copy(kCopies), copy(kJobFolder), copy(kStarts), copy(kAlarm), copy(kReleased)};
  if (given.copies != nullptr && given.job_folder != nullptr && given.alarm != nullptr) orders() = given;
}

// Counted from 1; or 0 if the file is older than the first attempt, or this one's own.
int attempt_that_wrote(const struct stat& file) {
  int attempt = 0;
  for (const char* digit = orders().starts; *digit != '\0'; ++attempt) {
    Nanos start = 0;
    for (; *digit >= '0' && *digit <= '9'; ++digit) start = start * 10 + (*digit - '0');
    if (nanos_of(file.st_ctim) < start) return attempt;
    if (*digit != '\0') ++digit;
  }
  return 0;
}

bool lies_in(const char* path, const char* folder) {
  const std::size_t length = std::strlen(folder);
  return std::strncmp(path, folder, length) == 0 && path[length] == '/';
}

// What would be lost cannot be copied, so this attempt ends here. An error might be caught and worked around.
void stop_before(const char* path) {
  [[maybe_unused]] const int told = ::symlink(path, orders().alarm);
  ::kill(::getpid(), SIGKILL);
}

[[gnu::noinline]] bool is_released(const char* path) {
  PathText twin{};
  return orders().released != nullptr &&
         std::snprintf(twin.data(), twin.size(), "%s%s", orders().released, path) > 0 &&
         ::access(twin.data(), F_OK) == 0;
}

[[gnu::noinline]] void keep(int folder, const char* name, int attempt, bool only_appends) {
  const Descriptor file(static_cast<int>(::syscall(SYS_openat, folder, name, O_PATH | O_CLOEXEC)));
  std::array<char, 32> link{};
  PathText path{};
  if (std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", file.get()) < 0 ||
      ::readlink(link.data(), path.data(), path.size() - 1) <= 0)
    return;
  for (const char* place : {orders().copies, "/proc", "/sys"}) {
    if (lies_in(path.data(), place)) return;
  }
  const bool expendable = is_expendable(path.data(), orders().job_folder);
  if ((expendable && only_appends) || is_released(path.data())) return;
  if (!keep_copy(orders().copies, attempt, path.data(), expendable) && !expendable && !only_appends)
    stop_before(path.data());
}

void before_change(int folder, const char* name, int stat_flags, bool only_appends = false) {
  if (orders().starts == nullptr || name == nullptr) return;
  const int error_before = errno;
  struct stat file{};
  if (::fstatat(folder, name, &file, stat_flags) == 0 && S_ISREG(file.st_mode) && file.st_size > 0 &&
      file.st_nlink > 0) {
    if (const int attempt = attempt_that_wrote(file)) keep(folder, name, attempt, only_appends);
  }
  errno = error_before;
}

void before_removal(int folder, const char* name) { before_change(folder, name, AT_SYMLINK_NOFOLLOW); }

void before_open(int folder, const char* name, int flags) {
  if ((flags & O_ACCMODE) != O_RDONLY && (flags & O_EXCL) == 0)
    before_change(folder, name, 0, (flags & (O_APPEND | O_TRUNC)) == O_APPEND);
}

void before_fopen(const char* name, const char* mode) {
  if (*mode != 'r' || std::strchr(mode, '+') != nullptr) before_change(AT_FDCWD, name, 0, *mode == 'a');
}

// The function of this name that the program would have called without us.
template <auto& Ours>
auto* next(const char* name) {
  static std::atomic<void*> found;
  if (found == nullptr) found = ::dlsym(RTLD_NEXT, name);
  return reinterpret_cast<decltype(&Ours)>(found.load());  // NOLINT(*-reinterpret-cast): as dlsym requires
}

}  // namespace
}  // namespace jobmedic::inside

using jobmedic::inside::before_change;
using jobmedic::inside::before_fopen;
using jobmedic::inside::before_open;
using jobmedic::inside::before_removal;
using jobmedic::inside::next;

// NOLINTBEGIN: the C library fixes these names and signatures, and has each under several names
#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wignored-attributes"
extern "C" {

// The mode is there only when a file may be made. Otherwise what is read in its place is never used.
#define MODE_AFTER(flags)                   \
  va_list rest;                             \
  va_start(rest, flags);                    \
  const mode_t mode = va_arg(rest, mode_t); \
  va_end(rest)

#define GUARD_OPENING(bits)                                                             \
  int open##bits(const char* name, int flags, ...) {                                    \
    MODE_AFTER(flags);                                                                  \
    before_open(AT_FDCWD, name, flags);                                                 \
    return next<open##bits>("open" #bits)(name, flags, mode);                           \
  }                                                                                     \
  int openat##bits(int folder, const char* name, int flags, ...) {                      \
    MODE_AFTER(flags);                                                                  \
    before_open(folder, name, flags);                                                   \
    return next<openat##bits>("openat" #bits)(folder, name, flags, mode);               \
  }                                                                                     \
  int __open##bits##_2(const char* name, int flags) { return open##bits(name, flags); } \
  int __openat##bits##_2(int folder, const char* name, int flags) {                     \
    return openat##bits(folder, name, flags);                                           \
  }                                                                                     \
  int creat##bits(const char* name, mode_t mode) {                                      \
    return open##bits(name, O_WRONLY | O_CREAT | O_TRUNC, mode);                        \
  }                                                                                     \
  FILE* fopen##bits(const char* name, const char* mode) {                               \
    before_fopen(name, mode);                                                           \
    return next<fopen##bits>("fopen" #bits)(name, mode);                                \
  }                                                                                     \
  FILE* freopen##bits(const char* name, const char* mode, FILE* stream) {               \
    before_fopen(name, mode);                                                           \
    return next<freopen##bits>("freopen" #bits)(name, mode, stream);                    \
  }                                                                                     \
  int truncate##bits(const char* name, off##bits##_t length) noexcept {                 \
    before_change(AT_FDCWD, name, 0);                                                   \
    return next<truncate##bits>("truncate" #bits)(name, length);                        \
  }

GUARD_OPENING()
GUARD_OPENING(64)

// A file that is moved gets a new time, and would then pass for this attempt's own. So both are kept.
int rename(const char* from, const char* to) noexcept {
  before_removal(AT_FDCWD, from);
  before_removal(AT_FDCWD, to);
  return next<rename>("rename")(from, to);
}

int renameat(int from_folder, const char* from, int to_folder, const char* to) noexcept {
  before_removal(from_folder, from);
  before_removal(to_folder, to);
  return next<renameat>("renameat")(from_folder, from, to_folder, to);
}

int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) noexcept {
  before_removal(from_folder, from);
  before_removal(to_folder, to);
  // An old C library has none, and a program that asks for it there must be told so.
  if (auto* real = next<renameat2>("renameat2")) return real(from_folder, from, to_folder, to, flags);
  errno = ENOSYS;
  return -1;
}

int unlink(const char* name) noexcept {
  before_removal(AT_FDCWD, name);
  return next<unlink>("unlink")(name);
}

int unlinkat(int folder, const char* name, int flags) noexcept {
  before_removal(folder, name);
  return next<unlinkat>("unlinkat")(folder, name, flags);
}

int remove(const char* name) noexcept {
  before_removal(AT_FDCWD, name);
  return next<remove>("remove")(name);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND
