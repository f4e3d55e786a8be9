#include "diagnose/advice/variables.h"

#include <fmt/format.h>

#include <ranges>

#include "catalogue/causes.h"
#include "catalogue/known_frames.h"
#include "diagnose/advice/phrases.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostShown = 7;
constexpr std::size_t kMostOfAFrame = 5;
constexpr std::size_t kPlaceOfVariables = 2;
constexpr Millis kFreshLocals = 3s;

const Locals* inspected(const Timeline& timeline, const Exception& exception) {
  for (const Traceback* traceback : {exception.decisive, exception.first}) {
    for (const Inspection& inspection : timeline.inspections | std::views::reverse) {
      if (inspection.locals.empty() || !traceback->type.ends_with(inspection.type)) continue;
      const Frame& frame = inspection.locals.front().frame;
      const bool is_there = std::ranges::any_of(traceback->frames, [&](const Frame& other) {
        return other.line == frame.line && base_name(other.file) == base_name(frame.file);
      });
      if (is_there && contains(traceback->quote.text, inspection.message)) return &inspection.locals;
    }
  }
  return nullptr;
}

// The largest of the innermost frame that has any.
const Local* largest_shape(const Locals& locals) {
  const auto count = [](const Local& local) {
    double product = 1;
    const std::string_view value = local.value;
    for (const auto size :
         split(value.substr(value.find('[') + 1, value.find(']') - value.find('[') - 1), ','))
      product *= static_cast<double>(parse_int(size).value_or(1));
    return product;
  };
  const Local* largest = first_local(locals, ValueKind::shape);
  for (const Local& local : locals) {
    if (local.kind == ValueKind::shape && local.frame == largest->frame && count(local) > count(*largest))
      largest = &local;
  }
  return largest;
}

std::optional<Note> advise_on_sample(const Finding& finding, const Locals& locals) {
  const Local* path = first_local(locals, ValueKind::path);
  if (finding.cause == cause::kBadSample && path != nullptr)
    return Note{{"fix.mend-sample", {{"path", path->value}}}};
  if (const Local* index = first_local(locals, ValueKind::number);
      finding.cause == cause::kBadSample && index != nullptr && means(index->frame, FrameMeaning::sample))
    return Note{{"fix.mend-sample-at",
                 {{"name", index->name}, {"value", index->value}, {"frame", frame_phrase(index->frame)}}}};
  const auto* shortage = finding.as<MemoryShortage>();
  const bool is_sudden =
      shortage != nullptr && (shortage->sign == MemoryShortage::Sign::one_request ||
                              (shortage->history && shortage->history->shape == Shape::spike));
  const Local* large = largest_shape(locals);
  if (large == nullptr) large = path;
  if (!is_sudden || large == nullptr || large->frame.is_in_library()) return std::nullopt;
  return Note{{"fix.cap-sample",
               {{"name", large->name}, {"value", large->value}, {"frame", frame_phrase(large->frame)}}}};
}

// The sample at hand is not to blame for what grew over many, or what others held.
bool had_no_part_in_shortage(const Finding& finding) {
  const auto* shortage = finding.as<MemoryShortage>();
  return shortage != nullptr && ((shortage->history && shortage->history->shape == Shape::leak) ||
                                 is_one_of(shortage->hog, {MemoryHog::others, MemoryHog::files}));
}

bool fails_on_unnamed_sample(const Finding& finding) {
  if (!finding.death || !finding.death->exception || finding.as<SharedOffset>() != nullptr) return false;
  const Traceback& error = *finding.death->exception->decisive;
  const bool is_of_sample = finding.cause == cause::kBadSample ||
                            (finding.cause == cause::kException &&
                             innermost_meaning(error.frames, FrameMeaning::sample) != nullptr);
  const bool names_file = (finding.match != nullptr && !finding.match->capture("path").empty()) ||
                          contains(error.quote.text, "/");
  return is_of_sample && !names_file;
}

}  // namespace

std::optional<Note> describe_locals(const Locals& locals) {
  std::optional<Message> all;
  Words shown;
  for (auto first = locals.begin(); first != locals.end() && shown.size() < kMostShown;) {
    const auto last =
        std::find_if(first, locals.end(), [&](const Local& local) { return local.frame != first->frame; });
    Words assignments;
    for (const Local& local : std::span(first, last)) {
      const bool repeats = local.kind != ValueKind::number && std::ranges::count(shown, local.value) > 0;
      // A script's globals include the counters of loops that are long over.
      const bool may_be_stale = all && local.frame.function == "<module>" && local.kind == ValueKind::number;
      if (repeats || may_be_stale || shown.size() == kMostShown || assignments.size() == kMostOfAFrame)
        continue;
      shown.push_back(local.value);
      assignments.push_back(fmt::format("{} = {}", local.name, local.value));
    }
    const Message own{
        "locals.of-frame",
        {{"frame", frame_phrase(first->frame)}, {"values", fmt::format("{}", fmt::join(assignments, ", "))}}};
    if (!assignments.empty())
      all = all ? Message{"locals.both", {{"inner", nested(*all)}, {"outer", nested(own)}}} : own;
    first = last;
  }
  return all ? std::optional(Note{*all}) : std::nullopt;
}

const Local* first_local(const Locals& locals, ValueKind kind) {
  const auto found = std::ranges::find(locals, kind, &Local::kind);
  return found != locals.end() ? &*found : nullptr;
}

const Locals* locals_of(const Finding& finding) {
  if (!finding.death || !finding.job->is_watched()) return nullptr;
  const Death& death = *finding.death;
  if (death.exception && !death.oom) return inspected(finding.job->timeline, *death.exception);
  if (death.crash != nullptr) {
    const auto& threads = death.crash->process.threads;
    const auto thread = std::ranges::find(threads, death.crash->tid, &ThreadView::tid);
    return thread != threads.end() ? &thread->locals : nullptr;
  }
  // An older reading is of another sample.
  const auto& last = death.end.last_place;
  return finding.cause == cause::kOom && last && death.end.time - last->time <= kFreshLocals ? &last->locals
                                                                                             : nullptr;
}

void add_variables(const Diagnosis& diagnosis, Verdict& verdict) {
  if (!diagnosis.is_fault() || !diagnosis.job().is_watched()) return;
  const Finding& finding = *diagnosis.surface;
  if (diagnosis.hog() == MemoryHog::leak || had_no_part_in_shortage(finding)) return;
  const Locals* locals = locals_of(finding);
  if (auto note = locals != nullptr ? describe_locals(*locals) : std::nullopt) {
    shorten_evidence(kMostEvidence - 1, verdict);
    const auto place = static_cast<std::ptrdiff_t>(std::min(kPlaceOfVariables, verdict.evidence.size()));
    verdict.evidence.insert(verdict.evidence.begin() + place, std::move(*note));
    if (auto fix = advise_on_sample(finding, *locals)) {
      std::erase_if(verdict.fixes, [](const Note& other) {
        return is_one_of<std::string_view>(other.message.id,
                                           {"fix.find-bad-sample", "fix.verify-images", "fix.spike"});
      });
      // A batch size that the job names is the surer thing to change.
      const bool after_setting =
          finding.cause == cause::kOom && !verdict.settings.empty() && !verdict.fixes.empty();
      verdict.fixes.insert(verdict.fixes.begin() + (after_setting ? 1 : 0), std::move(*fix));
    }
  } else if (const RunStarted& run = diagnosis.timeline().run;
             !run.inspected && !run.attached_at && fails_on_unnamed_sample(finding)) {
    const bool is_data = finding.cause == cause::kBadSample || verdict.fixes.empty();
    verdict.fixes.insert(verdict.fixes.begin() + (is_data ? 0 : 1), advice("fix.inspect"));
  }
}

}  // namespace jobmedic
