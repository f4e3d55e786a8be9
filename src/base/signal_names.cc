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
    {SIGXCPU, "SIGXCPU", "CPU time limit exceeded"},
    {SIGXFSZ, "SIGXFSZ", "File size limit exceeded"},
    {SIGSYS, "SIGSYS", "Bad system call"},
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
  for (const auto& signal : kSignals) {
    if (is_one_of(text, {signal.name, signal.english, signal.chinese, signal.chinese_in_bash}))
      return signal.number;
  }
  return std::nullopt;
}

}  // namespace jobmedic
