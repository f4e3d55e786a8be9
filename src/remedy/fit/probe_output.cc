#include "remedy/fit/probe_output.h"

#include "catalogue/causes.h"
#include "record/verdict.h"

namespace jobmedic {
namespace {

constexpr std::size_t kLinesKept = 8;

bool counts_training(const Step& step) {
  return step.named && std::ranges::any_of(std::array{"step", "iter", "batch", "update"},
                                           [&](const char* name) { return contains(step.text, name); });
}

}  // namespace

ProbeOutput::ProbeOutput()
    : matcher_(with_built_in_signatures({})), scanner_(matcher_, mask_, Origin::live) {}

void ProbeOutput::feed(std::string_view bytes, Millis now) {
  Events events;
  splitter_.feed(bytes, [&](const Line& line) { take(line, now, events); });
  scanner_.report(now, true, events);
  for (const Event& event : events) {
    if (const auto* progress = std::get_if<Progress>(&event)) {
      if (progress->step && counts_training(*progress->step))
        named_steps_ += progress->steps - progress_.steps;
      progress_ = *progress;
    } else if (const auto* curve = std::get_if<LossCurve>(&event)) {
      losses_ = std::max(losses_, curve->count + curve->bad);
    } else if (const auto* match = std::get_if<SignatureMatch>(&event);
               match != nullptr && match->role == SignatureRole::cause) {
      out_of_memory_ = out_of_memory_ || has_trait(match->cause, CauseTrait::out_of_memory);
    }
  }
}

void ProbeOutput::take(const Line& line, Millis now, Events& events) {
  if (line.redrawn) {
    scanner_.scan_redrawn({"", lines_, line.text, true}, now);
    return;
  }
  scanner_.scan_line({"", ++lines_, line.text}, now, events);
  if (!trim(line.text).empty()) last_lines_.push_back(shorten(mask_.mask_line(std::string(line.text)), 200));
  if (last_lines_.size() > kLinesKept) last_lines_.pop_front();
}

Count ProbeOutput::training_steps() const {
  // A job that logs every hundredth step has done a hundred between two lines. One line may be a setting.
  if (losses_ > 1 && progress_.step && counts_training(*progress_.step))
    return std::max(losses_, progress_.step->value);
  return std::max(losses_, named_steps_) > 1 ? std::max(losses_, named_steps_) : 0;
}

}  // namespace jobmedic
