// An all-clear is a claim too, so it says what was not watched.

#include <algorithm>

#include "diagnose/advice/accounts.h"

namespace jobmedic {
namespace {

bool has_gap(const Timeline& timeline, std::initializer_list<std::string_view> ids) {
  return std::ranges::any_of(timeline.gaps,
                             [&](const Gap& gap) { return is_one_of<std::string_view>(gap.what, ids); });
}

std::vector<Message> list_unwatched(const Timeline& timeline) {
  const bool saw_loss = std::ranges::count(timeline.losses, Measure::loss, &LossCurve::measure) > 0;
  const bool saw_steps = timeline.progress_at(Millis::max()).steps > 0;
  std::vector<Message> missing;
  if (has_gap(timeline, {"gap.no-capture", "gap.attach-no-output"})) {
    missing.push_back({"unwatched.output"});
  } else if (!saw_loss) {
    missing.push_back({saw_steps ? "unwatched.loss" : "unwatched.loss-and-steps"});
  }
  if (has_gap(timeline, {"gap.no-proc", "gap.recorder-lost"})) missing.push_back({"unwatched.processes"});
  const bool has_cuda = timeline.find(TraitKind::software, "cuda-runtime") != nullptr;
  if (has_cuda && timeline.gpu_samples.empty()) missing.push_back({"unwatched.gpu"});
  return missing;
}

std::optional<Message> describe_unwatched(const Timeline& timeline) {
  std::optional<Message> all;
  for (auto& missing : list_unwatched(timeline))
    all = all ? Message{"unwatched.both", {{"first", nested(*all)}, {"second", nested(missing)}}}
              : std::move(missing);
  return all;
}

Verdict describe_healthy_log(const LogEvidence& log) {
  Verdict verdict{.certainty = Certainty::likely, .summary = {"log.healthy"}};
  const Progress end = log.timeline.progress_at(Millis::max());
  add_last_step(log, verdict);
  const bool completed =
      end.step && end.step->total && end.step->value + 1 >= *end.step->total && !end.step->repeats;
  if (!completed) verdict.gaps.push_back({{end.last_line_is_step ? "gap.log-stops" : "gap.log-only"}});
  return verdict;
}

Verdict describe_healthy_run(const Job& job, bool all_watched) {
  const Timeline& timeline = job.timeline;
  if (job.state == RunState::running && timeline.run.attached_at && timeline.survey) {
    const Stall quiet = assess(timeline, *timeline.survey);
    if (quiet.blockage) return describe_quiet_job(timeline, quiet, *quiet.blockage);
  }
  const ProcessEnded* end = timeline.root_end();
  if (end == nullptr) return {.summary = {"summary.running"}};
  if (!end->exit_code && !end->signal) return {.summary = {"attach.ended"}};
  return {.summary = {all_watched ? "summary.healthy" : "summary.healthy-as-watched"}};
}

}  // namespace

Verdict all_clear(const Job& job) {
  if (!job.is_watched()) return describe_healthy_log(*job.log);
  // A run that goes on may yet show all of it.
  const bool goes_on = job.state == RunState::running && !job.timeline.run.attached_at;
  const auto unwatched = goes_on ? std::nullopt : describe_unwatched(job.timeline);
  Verdict verdict = describe_healthy_run(job, !unwatched);
  verdict.unwatched = unwatched;
  if (unwatched)
    verdict.summary = {"unwatched.summary",
                       {{"what", nested(verdict.summary)}, {"unwatched", nested(*unwatched)}}};
  return verdict;
}

}  // namespace jobmedic
