#include <unistd.h>

#include <csignal>

#include "cli/commands.h"
#include "present/fit_text.h"
#include "present/json.h"
#include "present/wording.h"
#include "remedy/fit/fitter.h"
#include "supervise/job/front.h"
#include "supervise/job/launch.h"

namespace jobmedic {
namespace {

std::optional<Bytes> size_option(const std::string& flag, const std::optional<std::string>& text) {
  const auto size = text ? parse_bytes(*text) : std::nullopt;
  if (text && size < kMiB) throw Error(flag + " takes a size such as 8G or 512M, not `" + *text + "`");
  return size;
}

bool user_agrees() {
  if (::isatty(STDIN_FILENO) == 0)
    throw Error(
        "fit really runs the command several times and cuts it short, so it may write files; add --yes to "
        "agree");
  write_all(STDERR_FILENO, "jobmedic: " + words_for(Message{"fit.question"}) + " [y/N] ");
  std::array<char, 64> answer{};
  return ::read(STDIN_FILENO, answer.data(), answer.size()) > 0 && lower_case(answer[0]) == 'y';
}

}  // namespace

int fit_command(const FitArguments& arguments, bool json) {
  FitOptions options{.command = arguments.command,
                     .wanted = {count_option("--batch-size", arguments.batch, 1, kLargestBatch),
                                count_option("--workers", arguments.workers, 0, kMostWorkers)},
                     .host_limit = size_option("--memory", arguments.memory),
                     .gpu_limit = size_option("--gpu-memory", arguments.gpu_memory)};
  options.rules.steps = count_option("--steps", arguments.steps, 2, 1000).value_or(options.rules.steps);
  options.rules.longest =
      duration_option("--probe-time", arguments.probe_time).value_or(options.rules.longest);
  if (options.command.empty())
    throw Error("no command to measure; use: jobmedic fit [options] -- COMMAND...");
  if (const auto failure = check_command(options.command.front())) throw Error(failure->text);
  if (!arguments.yes && !user_agrees()) throw Error("nothing was run");

  const auto result = fit_job(options, [](const Probe& probe) {
    write_all(STDERR_FILENO, render_probe(probe, Style::of(STDERR_FILENO)));
  });
  if (const auto* interruption = std::get_if<Interruption>(&result))
    return end_like(
        {.exit_status = 128 + interruption->signal, .interrupted = interruption->signal == SIGINT});
  const Fit& fit = std::get<Fit>(result);
  print(json ? fit_json(fit) : render_fit(fit, Style::of(STDOUT_FILENO)));
  return fit.fits == Fits::yes ? kNothingWrong : kProblemFound;
}

}  // namespace jobmedic
