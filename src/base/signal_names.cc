#include "base/signal_names.h"

#include <array>
#include <csignal>

#include "base/text.h"

namespace jobmedic {
namespace {

struct Signal {
  int number;
  std::string_view name;
  // As strsignal gives it. The job's locale is not ours, so we cannot ask the C library.
  std::string_view english{};
  std::string_view chinese{};
  std::string_view chinese_in_bash{};
};

constexpr auto kSignals = std::to_array<Signal>({
    {SIGHUP, "SIGHUP", "Hangup", "挂起", "挂断"},
    {SIGINT, "SIGINT", "Interrupt", "中断"},
    {SIGQUIT, "SIGQUIT", "Quit", "退出"},
    {SIGILL, "SIGILL", "Illegal instruction", "非法指令"},
    {SIGTRAP, "SIGTRAP", "Trace/breakpoint trap"},
    {SIGABRT, "SIGABRT", "Aborted", "已放弃"},
    {SIGBUS, "SIGBUS", "Bus error", "总线错误"},
    {SIGFPE, "SIGFPE", "Floating point exception", "浮点数例外", "浮点异常"},
    {SIGKILL, "SIGKILL", "Killed", "已杀死"},
    {SIGUSR1, "SIGUSR1"},
    {SIGSEGV, "SIGSEGV", "Segmentation fault", "段错误"},
    {SIGUSR2, "SIGUSR2"},
    {SIGPIPE, "SIGPIPE", "Broken pipe"},
    {SIGALRM, "SIGALRM", "Alarm clock"},
    {SIGTERM, "SIGTERM", "Terminated", "已终止"},
    {SIGXCPU, "SIGXCPU", "CPU time limit exceeded", "超出 CPU 时限"},
    {SIGXFSZ, "SIGXFSZ", "File size limit exceeded", "文件大小超出限制"},
    {SIGSYS, "SIGSYS", "Bad system call"},
});

// What Paddle, zsh, macOS, Windows and the kernel's log call them.
constexpr auto kOtherNames = std::to_array<std::pair<std::string_view, int>>({
    {"process abort signal", SIGABRT},
    {"abort", SIGABRT},
    {"abort trap", SIGABRT},
    {"termination signal", SIGTERM},
    {"access to an undefined portion of a memory object", SIGBUS},
    {"erroneous arithmetic operation", SIGFPE},
    {"floating-point exception", SIGFPE},
    {"illegal hardware instruction", SIGILL},
    {"invalid opcode", SIGILL},
    {"-1073741795", SIGILL},
    {"3221225501", SIGILL},
    {"segfault", SIGSEGV},
    {"access violation", SIGSEGV},
    {"-1073741819", SIGSEGV},
    {"3221225477", SIGSEGV},
    {"^c", SIGINT},
    {"keyboardinterrupt", SIGINT},
});

}  // namespace

std::string signal_name(int signal) {
  const auto* found = std::ranges::find(kSignals, signal, &Signal::number);
  return found != kSignals.end() ? std::string(found->name) : "signal " + std::to_string(signal);
}

std::optional<int> parse_signal(std::string_view text) {
  if (text.empty()) return std::nullopt;
  if (const auto number = parse_int(text); number && *number > 0 && *number < NSIG) {
    return static_cast<int>(*number);
  }
  const auto lower = lower_case(text);
  for (const auto& signal : kSignals) {
    if (is_one_of(text, {signal.name, signal.chinese, signal.chinese_in_bash}) ||
        lower == lower_case(signal.english))
      return signal.number;
  }
  const auto* other = std::ranges::find(kOtherNames, lower, &std::pair<std::string_view, int>::first);
  return other != kOtherNames.end() ? std::optional(other->second) : std::nullopt;
}

bool is_request_to_end(int signal) { return is_one_of(signal, {SIGTERM, SIGINT, SIGHUP, SIGQUIT}); }

}  // namespace jobmedic
