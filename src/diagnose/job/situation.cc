#include "diagnose/job/situation.h"

#include "catalogue/known_frames.h"
#include "catalogue/phases.h"
#include "record/command_line.h"

namespace jobmedic {
namespace {

// After longer, a phase that comes before the first step may have given way to it.
constexpr Millis kFreshStack = 1s;

const Traceback* traceback_of(const Finding& finding) {
  if (finding.death && finding.death->exception && !finding.death->oom)
    return finding.death->exception->decisive;
  return finding.exception ? finding.exception->decisive : nullptr;
}

void take_recorded_phase(const Timeline& timeline, Situation& situation) {
  const auto after = std::ranges::upper_bound(timeline.phases, situation.time, {}, &PhaseBegan::time);
  if (after == timeline.phases.begin()) return;
  const PhaseBegan& began = *std::prev(after);
  situation.phase = began.phase;
  situation.since = began.time;
  situation.frame = began.frame ? &*began.frame : nullptr;
}

// A traceback is of the very moment, where a sample may be a second old.
void take_stack(bool is_traceback, Situation& situation) {
  const auto sign = phase_of_stack(situation.stack);
  if (is_traceback && (sign || situation.frame != nullptr) && (!sign || sign->phase != situation.phase)) {
    if (sign || situation.phase != Phase::training) {
      situation.phase = sign ? std::optional(sign->phase) : std::nullopt;
      situation.since = situation.time;
      situation.frame = nullptr;
    }
  }
  if (sign && sign->phase == situation.phase) {
    situation.frame = sign->frame;
    situation.advice = sign->advice;
  }
  situation.trainer = known_trainer_on(situation.stack);
}

Progress progress_before(const Timeline& timeline, const Traceback& traceback) {
  const auto after = std::ranges::find_if(
      timeline.progress, [&](const Progress& progress) { return progress.lines >= traceback.first_line; });
  return after != timeline.progress.begin() ? *std::prev(after) : Progress{};
}

// A constructor of the job's own, before any step, is making a model or a data set. Its last line may say
// which.
void take_construction(const Progress& progress, Situation& situation) {
  const auto constructor = std::ranges::find_if(situation.stack, [](const Frame& frame) {
    return !frame.is_in_library() && frame.function == "__init__";
  });
  if (situation.phase || progress.training || constructor == situation.stack.end() ||
      outermost_meaning(situation.stack, FrameMeaning::batch) != nullptr)
    return;
  const auto said = progress.last_line ? phase_of_words(progress.last_line->text) : std::nullopt;
  if (said == Phase::building || said == Phase::loading) situation.phase = said;
  const std::string file = lower_case(base_name(constructor->file));
  const bool reads_files = std::ranges::any_of(situation.stack, [](const Frame& frame) {
    return contains(frame.file, "/json/") || contains(frame.file, "/PIL/") ||
           base_name(frame.file) == "csv.py";
  });
  if (contains(file, "data") || reads_files) situation.phase = Phase::loading;
  if (contains(file, "model") && !reads_files) situation.phase = Phase::building;
}

}  // namespace

Situation situation_of(const Finding& finding) {
  const Job& job = *finding.job;
  Situation situation{.time = finding.death ? finding.death->end.time : job.stopped_at()};
  const Traceback* traceback = traceback_of(finding);
  if (traceback != nullptr && job.is_watched()) situation.time = std::min(situation.time, traceback->time);
  take_recorded_phase(job.timeline, situation);
  const Progress progress = job.timeline.progress_at(job.is_watched() ? situation.time : Millis::max());
  const auto& step = progress.step;
  // A log's counter that stops short of its total was cut off by the failure.
  if (!job.is_watched() && step && step->total && step->value < *step->total && traceback == nullptr)
    situation.phase = step->phase;

  if (traceback != nullptr) {
    situation.stack = traceback->frames;
  } else if (finding.death && finding.death->end.last_place) {
    const auto& [sampled_at, stack, locals] = *finding.death->end.last_place;
    situation.stack = stack;
    if (situation.frame != nullptr && situation.is_without_batch() &&
        situation.time - sampled_at > kFreshStack)
      situation = {.time = situation.time, .stack = stack};
  }
  take_stack(!situation.stack.empty() && traceback != nullptr, situation);
  take_construction(traceback != nullptr ? progress_before(job.timeline, *traceback) : progress, situation);
  if (step && step->phase && step->phase == situation.phase && step->phase != Phase::training)
    situation.counter = step;
  return situation;
}

bool has_joblib_workers(const Timeline& timeline) {
  return std::ranges::any_of(timeline.processes, [](const auto& entry) {
    return contains(program_of(entry.second.seen.command), "loky");
  });
}

bool may_have_failed_to_allocate(const Death& death) {
  return death.process.limits.address_space &&
         (death.crash == nullptr || death.crash->address.value_or(0) < kLowestMappable);
}

}  // namespace jobmedic
