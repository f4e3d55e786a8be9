#include "probe/threads/system_calls.h"

#include <sys/syscall.h>

#include "base/old_glibc.h"

namespace jobmedic {
namespace {

// Spelled out because the headers that we build with may be older than the kernel that we run on.
constexpr long kOpenat2 = 437;
constexpr long kFaccessat2 = 439;
constexpr long kEpollPwait2 = 441;

// Newer architectures have only the successors of these.
CallType type_of_old_call([[maybe_unused]] long number) {
  using enum CallKind;
#ifdef SYS_open
  switch (number) {
    case SYS_pause: return {signal};
    case SYS_poll: return {poll, 0, 2, true};
    case SYS_select: return {select, 0, 4};
    case SYS_epoll_wait: return {epoll, 0, 3, true};
    case SYS_open:
    case SYS_creat: return {open};
    case SYS_stat:
    case SYS_lstat:
    case SYS_access:
    case SYS_mkdir:
    case SYS_rename:
    case SYS_unlink: return {path};
    default: break;
  }
#endif
  return {};
}

}  // namespace

CallType type_of_call(long number) {
  using enum CallKind;
  switch (number) {
    case SYS_futex: return {futex, 0, 3};
    case SYS_nanosleep: return {sleep, 0, 0};
    case SYS_clock_nanosleep: return {sleep, 0, 2};
    case SYS_rt_sigsuspend: return {signal};
    case SYS_rt_sigtimedwait: return {signal, 0, 2};
    case SYS_wait4: return {child, 0};
    case SYS_waitid: return {child, 1};
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg: return {read};
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendfile: return {write};
    case SYS_accept:
    case SYS_accept4: return {accept};
    case SYS_connect: return {connect};
    case SYS_ppoll: return {poll, 0, 2};
    case SYS_pselect6: return {select, 0, 4};
    case SYS_epoll_pwait: return {epoll, 0, 3, true};
    case kEpollPwait2: return {epoll, 0, 3};
    case SYS_flock:
    case SYS_fcntl: return {file_lock};
    case SYS_openat:
    case kOpenat2: return {open, 1};
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_faccessat:
    case kFaccessat2:
    case SYS_mkdirat:
    case SYS_renameat:
    case SYS_unlinkat: return {path, 1};
    case SYS_statfs: return {path};
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_fstat:
    case SYS_getdents64:
    case SYS_close: return {descriptor};
    case SYS_kill:
    case SYS_tgkill: return {send_signal};
    default: return type_of_old_call(number);
  }
}

}  // namespace jobmedic
