#include "remedy/heal/footprint.h"

#include <re2/re2.h>

#include <cstdlib>
#include <ranges>

#include "catalogue/known_frames.h"

namespace jobmedic {
namespace {

constexpr Bytes kLeastNotableRequest = 32 * kMiB;
constexpr std::size_t kFullAccount = 3;  // sizes: the request, the capacity and what was in use
constexpr Bytes kSameWithin = 50;        // one part in so many

std::vector<Bytes> sizes_in(const std::string& text) {
  static const RE2 kSize(R"((\d+(?:\.\d+)? ?(?:[KMGT]i?B|bytes)))");
  std::vector<Bytes> sizes;
  re2::StringPiece rest(text);
  for (std::string size; RE2::FindAndConsume(&rest, kSize, &size);)
    sizes.push_back(parse_bytes(size).value_or(0));
  return sizes;
}

// A tensor is mapped whole and then filled, so what is mapped and not yet used shows the size of the request.
bool asked_for_less(const Footprint& before, const Footprint& after) {
  if (!before.usage || !after.usage) return false;
  const auto unfilled = [](const Usage& usage) { return usage.address_space - usage.memory; };
  return unfilled(*before.usage) - unfilled(*after.usage) > kLeastNotableRequest;
}

bool are_alike(Bytes one, Bytes other) { return std::abs(one - other) <= one / kSameWithin; }

}  // namespace

std::optional<Footprint> footprint_of(const Diagnosis& diagnosis) {
  const Timeline& timeline = diagnosis.timeline();
  if (!is_one_of<std::string>(diagnosis.cause(), {cause::kOom, cause::kGpuOom, cause::kGpuFragmented}))
    return std::nullopt;
  const Patient patient = patient_of(diagnosis);
  Footprint footprint{.cause = diagnosis.cause(),
                      .hog = diagnosis.hog(),
                      .steps = timeline.progress_at(Millis::max()).steps,
                      .workers = patient.workers};
  for (const auto& match : timeline.matches) {
    auto sizes = match.cause == footprint.cause ? sizes_in(match.quote.text) : std::vector<Bytes>{};
    if (!sizes.empty()) footprint.figures = std::move(sizes);
  }
  for (const Frame& frame : patient.stack) {
    if (!frame.is_in_library() && !frame.function.ends_with("comp>"))
      footprint.functions.insert(frame.function);
  }
  footprint.had_a_batch = outermost_meaning(patient.stack, FrameMeaning::batch) != nullptr;
  if (const Process* culprit = diagnosis.culprit(); culprit != nullptr && culprit->end)
    footprint.usage = culprit->end->last_usage;
  return footprint;
}

Effect effect_of(Remedy remedy, const Footprint& before, const Footprint& after) {
  // A stack that was sampled a moment too early has only the outer functions.
  const bool elsewhere = !std::ranges::includes(before.functions, after.functions) &&
                         !std::ranges::includes(after.functions, before.functions);
  if (before.cause != after.cause || after.steps > before.steps || elsewhere ||
      !std::ranges::equal(before.figures, after.figures, are_alike))
    return Effect::moved;
  if (remedy == Remedy::workers && after.workers > 0 && after.workers >= before.workers) return Effect::none;
  if (after.figures.size() >= kFullAccount) return Effect::none;
  if (remedy == Remedy::workers && is_one_of(after.hog, {MemoryHog::workers, MemoryHog::files}))
    return Effect::moved;
  if (after.cause == cause::kOom && after.figures.empty() &&
      (after.had_a_batch || asked_for_less(before, after)))
    return Effect::moved;
  return Effect::none_seen;
}

}  // namespace jobmedic
