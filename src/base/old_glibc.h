// Constants of Linux that glibc 2.17, which the wheel is built against, does not declare.

#pragma once

#include <elf.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

// NOLINTBEGIN(*-macro-usage,*-macro-to-enum): they stand in for the headers' own
#ifndef NT_FILE
#define NT_FILE 0x46494c45
#endif
#ifndef NT_SIGINFO
#define NT_SIGINFO 0x53494749
#endif
#ifndef PTRACE_EVENT_STOP
#define PTRACE_EVENT_STOP 128
#endif
#ifndef F_OFD_SETLK
#define F_OFD_SETLK 37
#endif
#if !defined(SYS_statx) && defined(__x86_64__)
#define SYS_statx 332
#endif
// NOLINTEND(*-macro-usage,*-macro-to-enum)
