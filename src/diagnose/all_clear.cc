#include "diagnose/all_clear.h"

#include <algorithm>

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

}  // namespace

void qualify_all_clear(const Timeline& timeline, Verdict& verdict) {
  // A run that goes on may yet show all of it.
  if (verdict.is_fault() || (verdict.state == RunState::running && !timeline.run.attached_at)) return;
  for (auto& missing : list_unwatched(timeline)) {
    verdict.unwatched =
        verdict.unwatched
            ? Message{"unwatched.both", {{"first", nested(*verdict.unwatched)}, {"second", nested(missing)}}}
            : std::move(missing);
  }
  if (!verdict.unwatched) return;
  if (verdict.summary.id == "summary.healthy") verdict.summary.id = "summary.healthy-as-watched";
  verdict.summary = {"unwatched.summary",
                     {{"what", nested(verdict.summary)}, {"unwatched", nested(*verdict.unwatched)}}};
}

}  // namespace jobmedic
