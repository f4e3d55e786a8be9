#include <fmt/format.h>

#include "cli/commands.h"
#include "record/enum_names.h"
#include "remedy/heal/healer.h"
#include "remedy/heal/resuming.h"
#include "remedy/offspring.h"
#include "remedy/reach.h"
#include "supervise/helpers/notifier.h"
#include "supervise/job/front.h"

namespace jobmedic {
namespace {

std::set<Remedy> remedies_option(const std::string& text) {
  std::set<Remedy> remedies;
  for (const auto name : split(text.empty() ? " " : std::string_view(text), ',')) {
    const auto remedy = parse_name<Remedy>(trim(name));
    if (!remedy)
      throw Error(
          fmt::format("--remedies takes some of {}, not `{}`", fmt::join(names_of(Remedy{}), ","), name));
    remedies.insert(*remedy);
  }
  return remedies;
}

HealOptions heal_options(const HealArguments& arguments) {
  HealOptions healing{.resume_with = arguments.resume_with, .from_scratch = arguments.from_scratch};
  healing.most_attempts =
      count_option("--max-attempts", arguments.most_attempts, 1, 1000).value_or(healing.most_attempts);
  healing.smallest_batch = count_option("--min-batch", arguments.smallest_batch, 1, kLargestBatch)
                               .value_or(healing.smallest_batch);
  if (arguments.remedies) healing.allowed = remedies_option(*arguments.remedies);
  if (healing.resume_with && expand_words(*healing.resume_with).empty())
    throw Error("--resume-with needs the job's own flags for resuming, such as '--resume last.ckpt'");
  if (healing.resume_with && healing.from_scratch)
    throw Error("give --resume-with or --restart-from-scratch, not both");
  return healing;
}

JobEnd supervise_with_hook(RunOptions options, std::optional<SignalGate>& signals) {
  Offspring offspring;
  Reach reach;
  reach.apply({.inspects = true});
  options.inspections = reach.inspections();
  JobEnd end = supervise(std::move(options), signals);
  reach.apply({});
  if (offspring.has_job_processes()) reach.keep_files();
  return end;
}

}  // namespace

int run_command(RunArguments arguments) {
  const std::string on_stall = arguments.on_stall.value_or(arguments.heal ? "kill" : "report");
  RunOptions options{.command = std::move(arguments.command),
                     .record = folder_option(arguments.record),
                     .stall_after = duration_option("--stall-after", arguments.stall_after),
                     .kill_on_stall = on_stall == "kill",
                     .capture = !arguments.no_capture,
                     .strict = arguments.strict,
                     .trace = arguments.trace,
                     .passive = arguments.passive,
                     .signatures = rules_option(arguments.rules),
                     .notify = arguments.notify,
                     .metrics = arguments.metrics,
                     .inspect = arguments.inspect};
  if (arguments.notify && trim(*arguments.notify).empty()) throw Error("--notify needs a shell command");
  if (arguments.metrics && arguments.metrics->empty()) throw Error("--metrics needs a file");
  if (!options.kill_on_stall && on_stall != "report") {
    throw Error("--on-stall takes `report` or `kill`, not `" + on_stall + "`");
  }
  if (options.trace && options.passive)
    throw Error("--trace uses ptrace, which --passive forbids; give only one");
  if (options.command.empty()) throw Error("no command to run; use: jobmedic run [options] -- COMMAND...");
  if (arguments.heal) return heal(std::move(options), heal_options(arguments.healing));
  std::optional<SignalGate> signals;
  const JobEnd end = options.inspect ? supervise_with_hook(std::move(options), signals)
                                     : supervise(std::move(options), signals);
  if (arguments.notify && end.record && signals) notify_of_end(*arguments.notify, *end.record, *signals);
  return end_like(end);
}

}  // namespace jobmedic
