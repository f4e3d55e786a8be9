#include "logs/progress_merge.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "logs/loss_locator.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostSources = 24;
constexpr std::size_t kMostJoinedSeries = 12;
constexpr Count kValuesOfNewRun = 5;
constexpr Count kPassingMention = 2;  // values

Count values_in(const LossCurve& curve) {
  Count values = curve.count + curve.bad;
  for (const auto& other : curve.others) values += other.count + other.bad;
  return values;
}

template <class Curve, class Visit>
void for_each_series(Curve& curve, Visit visit) {
  visit(curve);
  for (auto& other : curve.others) visit(other);
}

// One may be printed with fewer digits.
bool start_alike(const LossSeries& a, const LossSeries& b) {
  if (!a.first || !b.first) return !a.first && !b.first;
  const std::string& shorter = (a.first->value.size() < b.first->value.size() ? *a.first : *b.first).value;
  const auto decimals =
      static_cast<double>(shorter.size() - std::min(shorter.find('.'), shorter.size() - 1) - 1);
  return std::abs(loss_value(a.first->value) - loss_value(b.first->value)) <=
         0.51 * std::pow(10, -std::max(decimals, 2.0));
}

// A copy, or a bar's last state.
bool adds_nothing_to(const LossCurve& curve, const LossCurve& fuller) {
  // The fuller one's buffer may hold the NaN back.
  if (curve.bad_at_end >= kLastingRun && fuller.bad == 0 && curve.last_time > fuller.last_time) return false;
  bool alike = values_in(curve) <= kPassingMention && (curve.bad_at_end == 0 || fuller.bad_at_end > 0);
  for_each_series(curve, [&](const LossSeries& own) {
    for_each_series(fuller, [&](const LossSeries& other) { alike = alike || start_alike(own, other); });
  });
  return alike;
}

bool has_trials(const std::vector<LossCurve>& curves) {
  return std::ranges::any_of(curves, &LossCurve::trial);
}

}  // namespace

ProgressMerge::Feed& ProgressMerge::source_for(const FileNews& news) {
  const auto known = std::ranges::find(sources_, news.path, &Feed::path);
  if (known != sources_.end()) return *known;
  if (sources_.size() == kMostSources) sources_.erase(sources_.begin() + 1);
  return sources_.emplace_back(Feed{news.path, news.writer});
}

void ProgressMerge::keep(Feed& source, const LossCurve& curve) {
  const auto older = std::ranges::find(source.curves, curve.name, &LossCurve::name);
  (older != source.curves.end() ? *older : source.curves.emplace_back()) = curve;
  changed_.insert(curve.name);
}

void ProgressMerge::record_use(Feed& source, Events& events) {
  if (!source.path.empty() && !std::exchange(source.recorded, true))
    events.emplace_back(Trait{source.writer, TraitKind::logs_to, printable(source.path)});
}

// A bar that shows only its last state, or a count of epochs, says less than a file of steps.
bool ProgressMerge::output_counts() const {
  const auto& own = printed_.training;
  if (!own || !counted_) return own && own->done > 1;
  return own->done > 1 && !own->step.text.starts_with("epoch") &&
         own->done * 2 >= counted_->done - counted_before_;
}

Progress ProgressMerge::joined_totals() const {
  Progress totals = printed_;
  if (!counted_) return totals;
  totals.time = std::max(totals.time, counted_at_);
  if (output_counts()) return totals;
  totals.training = counted_;
  if (totals.steps <= 1) totals.step = counted_->step;
  return totals;
}

// The file that has counted furthest keeps the count, until one that began after its last step takes over.
void ProgressMerge::follow(Feed& file, const TrainingCount& count, Millis now, Events& events) {
  const bool moved = !file.training || file.training->done != count.done;
  if (!file.training) file.first_step_at = count.time;
  file.training = count;
  const bool has_own_loss = std::ranges::any_of(
      file.curves, [](const LossCurve& curve) { return !contains(spaced_words(curve.name), " val"); });
  if (!moved || (!has_own_loss && (!file.curves.empty() || !count.step.named))) return;
  if (counted_ && counted_in_ != file.path) {
    const bool follows_on = file.first_step_at > counted_->time && count.done > 2 &&
                            base_name(file.path).substr(0, 6) == base_name(counted_in_).substr(0, 6);
    if (!follows_on && count.done <= 2 * (counted_->done - counted_before_)) return;
    if (follows_on) counted_before_ = counted_->done;
  }
  counted_in_ = file.path;
  counted_ = count;
  counted_->done += counted_before_;
  counted_at_ = now;
  if (!output_counts()) record_use(file, events);
  events.emplace_back(joined_totals());
}

// A file does not say that it is one trial of a search, or that the job has begun again in the next.
LossCurve ProgressMerge::curve_as_judged(const Feed& source, const LossCurve& curve) const {
  if (source.path.empty()) return curve;
  const std::string words = spaced_words(source.path);
  const bool trial =
      has_trials(sources_.front().curves) || contains(words, " trial") || contains(words, " ray results ");
  const bool left = std::ranges::any_of(sources_ | std::views::drop(1), [&](const Feed& later) {
    const auto same = std::ranges::find(later.curves, curve.name, &LossCurve::name);
    return &later != &source && same != later.curves.end() && same->first && same->count >= kValuesOfNewRun &&
           same->first->time > curve.last_time && !start_alike(*same, curve);
  });
  LossCurve judged = curve;
  for_each_series(judged, [&](LossSeries& series) {
    series.trial = series.trial || trial;
    series.concluded = series.concluded || (trial && left);
    series.started_over = series.started_over || (left && !trial && !contains(words, "fold"));
  });
  return judged;
}

void ProgressMerge::add_joined_curve(const std::string& name, Events& events) {
  std::vector<std::pair<Feed*, LossCurve>> all;
  for (Feed& source : sources_) {
    const auto curve = std::ranges::find(source.curves, name, &LossCurve::name);
    if (curve != source.curves.end()) all.emplace_back(&source, curve_as_judged(source, *curve));
  }
  // The output has the words around its values, so it leads unless it is behind.
  std::ranges::stable_sort(all, std::greater{}, [](const auto& one) {
    const Count values = values_in(one.second);
    return std::pair(!one.second.started_over && !one.second.concluded,
                     one.first->path.empty() ? values + values / 8 + 1 : values);
  });
  std::vector<const LossCurve*> used;
  for (const auto& [source, curve] : all) {
    const LossCurve& candidate = curve;
    if (std::ranges::any_of(used,
                            [&](const LossCurve* fuller) { return adds_nothing_to(candidate, *fuller); }))
      continue;
    used.push_back(&curve);
    record_use(*source, events);
  }
  if (used.empty()) return;
  LossCurve joined = *used.front();
  for (const LossCurve* curve : used | std::views::drop(1)) {
    for_each_series(*curve, [&](const LossSeries& series) {
      if (joined.others.size() < kMostJoinedSeries) joined.others.push_back(series);
    });
  }
  events.emplace_back(std::move(joined));
}

void ProgressMerge::merge(const std::vector<FileNews>& news, Millis now, Events& events) {
  for (auto& event : events) {
    if (const auto* curve = std::get_if<LossCurve>(&event)) keep(sources_.front(), *curve);
    if (auto* totals = std::get_if<Progress>(&event)) {
      printed_ = *totals;
      *totals = joined_totals();
    }
  }
  if (sources_.size() == 1 && news.empty()) {
    changed_.clear();
    return;
  }
  std::erase_if(events, [](const Event& event) { return std::holds_alternative<LossCurve>(event); });
  for (const FileNews& file : news) {
    Feed& source = source_for(file);
    for (const auto& event : file.events) {
      if (const auto* curve = std::get_if<LossCurve>(&event)) keep(source, *curve);
      const auto* totals = std::get_if<Progress>(&event);
      if (totals != nullptr && totals->training) follow(source, *totals->training, now, events);
    }
  }
  for (const auto& name : std::exchange(changed_, {})) add_joined_curve(name, events);
}

}  // namespace jobmedic
