#include "remedy/fit/fitter.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/signal_names.h"
#include "probe/process/process_handle.h"
#include "remedy/fit/prediction.h"

namespace jobmedic {
namespace {

[[noreturn]] void complain(const Failure& failure, const Load& load) {
  const int status = failure.wait_status;
  throw Error(fmt::format(
      "the job {}{}; `jobmedic run` would say why. Its last lines: {}",
      WIFSIGNALED(status) ? "was killed by " + signal_name(WTERMSIG(status))
                          : fmt::format("exited with status {}", WEXITSTATUS(status)),
      load.batch ? fmt::format(" in a probe with a batch of {}", *load.batch) : " in a probe",
      failure.last_lines.empty() ? "none" : fmt::format("{}", fmt::join(failure.last_lines, " | "))));
}

Load wanted_of(const Load& given, const Load& asked) {
  return {given.batch && asked.batch ? asked.batch : given.batch,
          given.workers && asked.workers ? asked.workers : given.workers};
}

}  // namespace

std::variant<Fit, Interruption> fit_job(const FitOptions& options,
                                        const std::function<void(const Probe&)>& on_probe) {
  const auto room = room_in_memory();
  if (!room || !proc_is_ours())
    throw Error("memory cannot be measured here, since /proc is missing or another namespace's");
  Laboratory laboratory{.command = options.command, .rules = options.rules};
  std::vector<Probe> probes;
  const auto wanted = [&] { return wanted_of(laboratory.knobs.given(), options.wanted); };
  while (const auto load = next_probe(wanted(), probes)) {
    const ProbeResult result = run_probe(laboratory, *load);
    if (const auto* interruption = std::get_if<Interruption>(&result)) return *interruption;
    if (const auto* failure = std::get_if<Failure>(&result)) complain(*failure, *load);
    if (const auto* probe = std::get_if<Probe>(&result)) {
      on_probe(probes.emplace_back(*probe));
    } else {
      probes.clear();
    }
  }
  if (options.wanted.batch && !wanted().batch)
    throw Error(
        "--batch-size cannot be tried: the job's is neither a flag nor an argument of a PyTorch or Paddle "
        "data loader");
  if (options.wanted.workers && !wanted().workers)
    throw Error(
        "--workers cannot be tried: the job has no flag for them, and no PyTorch or Paddle data loader that "
        "has any");
  Fit fit = predict(wanted(), std::move(probes), options.host_limit.value_or(*room), options.gpu_limit);
  if (!fit.gpu && options.gpu_limit) fit.gaps.push_back({{"fit.no-gpu"}});
  return fit;
}

}  // namespace jobmedic
