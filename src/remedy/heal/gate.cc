#include "remedy/heal/gate.h"

#include <fmt/format.h>
#include <unistd.h>

#include "diagnose/advice/phrases.h"
#include "diagnose/job/blame.h"
#include "record/enum_names.h"

#include <ranges>

namespace jobmedic {
namespace {

// After a kill at a limit, one change that shows no effect may only have been too small.
constexpr Count kMostUnseenEffects = 2;

std::optional<Message> refuse_if_useless(Remedy remedy, const Case& failed) {
  const auto tried = failed.effects.find(remedy);
  if (tried == failed.effects.end() || tried->second.empty()) return std::nullopt;
  const std::vector<Effect>& effects = tried->second;
  const auto newest_first = effects | std::views::reverse;
  const auto unseen = std::ranges::find(newest_first, Effect::moved) - newest_first.begin();
  if (effects.back() != Effect::none && unseen < kMostUnseenEffects) return std::nullopt;
  return Message{remedy == Remedy::batch ? "heal.batch-moved-nothing" : "heal.workers-moved-nothing"};
}

std::optional<Message> refuse_batch(const Case& failed) {
  const Patient& patient = failed.patient;
  if (failed.spans_nodes) return Message{"heal.batch-across-nodes"};
  if (failed.speaks_to_trainer) return std::nullopt;
  const BatchFlags flags = batch_flags(*failed.timeline, patient);
  if (flags.likeliest.size() > 1) {
    Words candidates;
    for (const Setting& setting : flags.likeliest)
      candidates.push_back("`" + setting.with(setting.value) + "`");
    return Message{"heal.batch-ambiguous", {{"flags", fmt::format("{}", fmt::join(candidates, ", "))}}};
  }
  if (!flags.likeliest.empty()) return std::nullopt;
  const KnownTrainer* trainer = patient.trainer;
  for (const LoaderNote& note : failed.loaders) {
    if (trainer == nullptr && note.name == "counted") trainer = known_trainer_in(note.place);
  }
  if (trainer == nullptr || !trainer->counts) return std::nullopt;
  return Message{patient.was_evaluating ? "heal.trainer-evaluates" : "heal.trainer-counts",
                 {{"trainer", trainer->name},
                  {"setting", patient.was_evaluating ? trainer->evaluation_batch : trainer->batch},
                  {"accumulation", trainer->accumulation}}};
}

std::optional<Message> refuse_if_handled(const Diagnosis& diagnosis) {
  const Timeline& timeline = diagnosis.timeline();
  const Process* culprit = diagnosis.culprit();
  if (culprit == nullptr || !culprit->end || timeline.stall_kill) return std::nullopt;
  const Handling handling = handling_of(timeline, culprit->seen, *culprit->end);
  if (handling != Handling::checked && handling != Handling::unclear) return std::nullopt;
  return Message{handling == Handling::checked ? "heal.handled" : "heal.perhaps-handled",
                 {{"who", who(culprit->seen)}}};
}

Message refuse_input(const SpentInput& input) {
  if (input.descriptor == STDIN_FILENO) return {"heal.input-is-gone"};
  return {
      "heal.stream-is-gone",
      {{"path", input.path.empty() ? fmt::format("/dev/fd/{}", input.descriptor) : printable(input.path)}}};
}

std::optional<Message> refuse_if_unsaved(const Saved& saved, const Stakes& stakes, const Plan& plan) {
  if (saved.checkpoint && !stakes.trainer_resumes)
    return Message{"heal.would-overwrite",
                   {{"checkpoint", *saved.checkpoint}, {"change", nested(plan.change)}}};
  if (!saved.searched) return Message{"heal.search-failed", {{"change", nested(plan.change)}}};
  if (saved.size() > inside::kMostCopiedBytes || std::ssize(saved.files) > inside::kMostCopiedFiles)
    return Message{"heal.too-much-to-copy",
                   {{"size", Size{saved.size()}},
                    {"count", Count{std::ssize(saved.files)}},
                    {"path", printable(saved.files.front().path)},
                    {"change", nested(plan.change)}}};
  if (stakes.not_copied) return refuse_overwriting(*stakes.not_copied);
  return std::nullopt;
}

}  // namespace

std::optional<Message> refuse_remedy(Remedy remedy, const Case& failed) {
  if (auto reason = remedy == Remedy::batch ? refuse_batch(failed) : std::nullopt) return reason;
  return refuse_if_useless(remedy, failed);
}

std::optional<Message> refuse_rerun(const Case& failed, const Plan& plan, const Stakes& stakes) {
  if (auto reason = refuse_if_handled(*failed.diagnosis)) return reason;
  const bool would_only_leak_again = failed.diagnosis->hog() == MemoryHog::leak &&
                                     !failed.patient.is_server && stakes.trainer_resumes &&
                                     !plan.treatment.trainer.must_resume;
  if (would_only_leak_again) return Message{"heal.leak"};
  if (stakes.spent_input) return refuse_input(*stakes.spent_input);
  return stakes.saved ? refuse_if_unsaved(*stakes.saved, stakes, plan) : std::nullopt;
}

std::optional<Message> refuse_for_good(const Refusal& refusal) {
  const std::string& reason = refusal.reason;
  if (reason == "floor") return refuse_at_floor(parse_int(refusal.detail).value_or(1));
  const char* why = nullptr;
  if (reason == "torn") why = "heal.checkpoint-torn";
  if (reason == "foreign") why = "heal.checkpoint-foreign";
  if (reason == "several") why = "heal.checkpoint-of-several";
  if (why == nullptr) return std::nullopt;
  return Message{"heal.cannot-resume", {{"reason", nested({why, {{"detail", refusal.detail}}})}}};
}

Message refuse_at_floor(Count batch) {
  return {batch > 1 ? "heal.batch-at-floor" : "heal.batch-at-one", {{"batch", batch}}};
}

Message refuse_overwriting(const std::string& path) {
  return {"heal.cannot-copy", {{"path", printable(path)}, {"most", Size{inside::kMostCopiedBytes}}}};
}

}  // namespace jobmedic
