#include "present/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "present/report_facts.h"
#include "present/wording.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostLines = 6;
constexpr std::size_t kMostLosses = 4;

Point point(Millis time, std::optional<Count> value) {
  return {time, value ? std::optional(static_cast<double>(*value)) : std::nullopt};
}

double highest(const Series& series) {
  double most = 0;
  for (const auto& [time, value] : series.points) most = std::max(most, value.value_or(0));
  return most;
}

Series process_memory(const Report& report, ProcessId id) {
  const auto member = report.members.find(id);
  Series series{member != report.members.end() ? words_for(member->second.title) : words_of("who.unseen")};
  const Process* process = report.timeline.find(id);
  const ProcessEnded end = process != nullptr ? process->end.value_or(ProcessEnded{}) : ProcessEnded{};
  for (const auto& sample : report.timeline.samples) {
    if (end.last_usage && sample.time >= end.last_seen) break;
    const auto usage = std::ranges::find(sample.processes, id, &Usage::id);
    series.points.push_back(
        point(sample.time, usage != sample.processes.end() ? std::optional(usage->memory) : std::nullopt));
  }
  if (end.last_usage && end.last_usage->memory > 0)
    series.points.push_back(point(end.last_seen, end.last_usage->memory));
  return series;
}

// A limit far above the job would flatten every curve, so it is then only named.
void add_memory_limit(const Report& report, Chart& chart) {
  const Sample* telling = telling_sample(report);
  const MemoryPool* pool = telling != nullptr ? tightest_pool(*telling) : nullptr;
  if (pool == nullptr) return;
  const char* name = pool->name == kAddressSpacePool ? "chart.address-space" : "chart.cgroup";
  Series total{.name = words_of(pool->name == kHostPool ? "chart.host" : name), .is_total = true};
  double job = 0;
  for (const auto& sample : report.timeline.samples) {
    const MemoryPool* same = find_pool(sample, pool->name);
    total.points.push_back(point(sample.time, same != nullptr ? std::optional(same->used) : std::nullopt));
    job = std::max(job, static_cast<double>(sample.job_memory));
  }
  const auto limit = static_cast<double>(pool->limit.value_or(0));
  if (job < limit / 4 && highest(total) < limit * 0.8 && report.verdict.cause != cause::kOom) {
    chart.remarks.push_back({"chart.limit-far", {{"limit", nested(limit_of(*pool))}}});
    return;
  }
  chart.limit = limit;
  chart.limit_name = words_for(limit_of(*pool));
  chart.series.insert(chart.series.begin(), std::move(total));
}

Chart memory_chart(const Report& report) {
  Chart chart{words_of("chart.memory"), Unit::bytes};
  std::vector<std::pair<Bytes, ProcessId>> largest;
  for (const auto& [id, peak] : peak_memory(report.timeline)) largest.emplace_back(-peak, id);
  std::ranges::sort(largest);
  // Next to the largest, these would lie on the axis.
  const Bytes negligible = largest.empty() ? 0 : -largest.front().first / 20;
  std::erase_if(largest, [&](const auto& entry) { return -entry.first < negligible; });
  for (const auto& [size, id] : largest | std::views::take(kMostLines))
    chart.series.push_back(process_memory(report, id));
  if (const Count more = std::ssize(largest) - std::ssize(chart.series); more > 0)
    chart.remarks.push_back({"chart.more-processes", {{"count", more}}});
  if (!largest.empty()) add_memory_limit(report, chart);
  return chart;
}

// A GPU is read every second, but recorded only when it has changed or after 30 s. So a reading holds.
Series held(Series series, const Timeline& timeline) {
  constexpr Millis kLongestHold = 32s;
  const bool fell_silent = std::ranges::any_of(timeline.gaps, [](const Gap& gap) {
    return gap.what == "gap.gpu-silent" || gap.what == "gap.gpu-helper-lost";
  });
  const auto readings = std::exchange(series.points, {});
  for (std::size_t i = 0; i < readings.size(); ++i) {
    const bool last = i + 1 == readings.size();
    const Millis until = last ? timeline.latest_time() : readings[i + 1].time - 1s;
    series.points.push_back(readings[i]);
    if (until > readings[i].time && until - readings[i].time <= kLongestHold && !fell_silent)
      series.points.push_back({until, readings[i].value});
  }
  return series;
}

std::vector<Chart> gpu_charts(const Report& report) {
  Chart memory{words_of("chart.gpu-memory"), Unit::bytes};
  Chart busy{words_of("chart.gpu-busy"), Unit::percent};
  for (const auto& readings : report.gpus) {
    const std::string name = fmt::format("GPU {}", readings.front().gpu.index);
    Series used{name};
    Series own{words_of("chart.gpu-own")};
    Series load{name};
    for (const auto& [time, gpu, share, estimated] : readings) {
      used.points.push_back(point(time, gpu.used));
      own.points.push_back(point(time, gpu.used ? std::optional(share) : std::nullopt));
      load.points.push_back(point(time, gpu.busy_percent));
      if (estimated && share > 0) own.name = words_of("chart.gpu-own-estimated");
      // Among unlike cards, the largest.
      memory.limit = std::max(memory.limit, point(time, gpu.total).value);
    }
    used.is_total = report.gpus.size() == 1;
    memory.series.push_back(held(std::move(used), report.timeline));
    if (report.gpus.size() == 1) memory.series.push_back(held(std::move(own), report.timeline));
    busy.series.push_back(held(std::move(load), report.timeline));
  }
  memory.limit_name =
      words_for(Message{"chart.gpu-total", {{"size", Size{static_cast<Bytes>(memory.limit.value_or(0))}}}});
  return {std::move(memory), std::move(busy)};
}

// A running total's rate, level over stretches long enough that the jitter of sampling does not show.
std::vector<Point> rate_of(const std::vector<Point>& totals, Period period) {
  const Millis shortest = std::max<Millis>((period.to - period.from) / 120, 700ms);
  std::vector<Point> rates;
  for (const Point* start = nullptr; const auto& total : totals) {
    if (start == nullptr) start = &total;
    const Millis length = total.time - start->time;
    if (length < (&total == &totals.back() ? shortest / 3 : shortest)) continue;
    const double rate = std::max(total.value.value_or(0) - start->value.value_or(0), 0.0) / seconds(length);
    rates.insert(rates.end(), {{start->time, rate}, {total.time, rate}});
    start = &total;
  }
  return rates;
}

Chart cpu_chart(const Timeline& timeline, Period period) {
  std::vector<Point> totals;
  totals.reserve(timeline.samples.size());
  for (const auto& sample : timeline.samples) totals.push_back({sample.time, seconds(sample.job_cpu)});
  return {.title = words_of("chart.cpu"), .series = {{.points = rate_of(totals, period)}}, .least_top = 1};
}

Chart rate_chart(std::vector<Point> rates, const char* title) {
  const double most = highest({.points = rates});
  const auto [length, unit] =
      most * 60 < 1 ? std::pair(3600, "chart.an-hour") : std::pair(60, "chart.a-minute");
  for (auto& rate : rates) rate.value = rate.value.value_or(0) * (most < 1 ? length : 1);
  return {.title = words_for(Message{title, {{"per", nested({most < 1 ? unit : "chart.a-second"})}}}),
          .series = {{.points = std::move(rates)}}};
}

// Steps that are overdue count as none.
void add_standstill(Millis usual_pause, Millis last, Period period, std::vector<Point>& rates) {
  if (period.to - last > std::max<Millis>(usual_pause * 3, 1s))
    rates.insert(rates.end(), {{last, rates.back().value}, {last, 0}, {period.to, 0}});
}

// Steps that were printed on either side of an evaluation were not made during it.
std::vector<Point> level_during_other_work(const std::vector<Point>& totals, const std::vector<Band>& bands) {
  std::vector<Point> levelled{totals.front()};
  for (std::size_t i = 1; i < totals.size(); ++i) {
    const Point& from = totals[i - 1];
    const Point& to = totals[i];
    std::vector<Period> pauses;
    Millis training = to.time - from.time;
    for (const auto& [whole, phase] : bands) {
      const Period pause{std::max(whole.from, from.time), std::min(whole.to, to.time)};
      if (phase == Phase::training || pause.to <= pause.from) continue;
      pauses.push_back(pause);
      training -= pause.to - pause.from;
    }
    for (Millis paused{}; const Period& pause : training > 0ms ? pauses : std::vector<Period>{}) {
      const double done = std::lerp(from.value.value_or(0), to.value.value_or(0),
                                    seconds(pause.from - from.time - paused) / seconds(training));
      levelled.insert(levelled.end(), {{pause.from, done}, {pause.to, done}});
      paused += pause.to - pause.from;
    }
    levelled.push_back(to);
  }
  return levelled;
}

Chart training_chart(const Timeline& timeline, Period period) {
  std::vector<Point> totals;
  for (const auto& progress : timeline.progress) {
    const auto& count = progress.training;
    if (count && (totals.empty() || count->time > totals.back().time))
      totals.push_back(point(count->time, count->done));
  }
  if (totals.size() < 2) return {};
  const Period counted{totals.front().time, totals.back().time};
  std::vector<Point> rates = rate_of(level_during_other_work(totals, phase_bands(timeline, counted)), period);
  if (rates.empty()) return {};
  add_standstill((counted.to - counted.from) / std::max<Count>(timeline.progress.back().steps - 1, 1),
                 counted.to, period, rates);
  return rate_chart(std::move(rates), "chart.steps");
}

Chart step_chart(const Timeline& timeline, Period period) {
  if (!timeline.progress.empty() && timeline.progress.back().training)
    return training_chart(timeline, period);
  // Older records have only the counter that moved last.
  std::vector<Point> values;
  std::vector<Point> moves;
  bool restarts = false;
  for (Count counted = 0; const auto& progress : timeline.progress) {
    if (!progress.step || progress.steps == counted) continue;
    if (progress.step->phase.value_or(Phase::training) != Phase::training) continue;
    counted = progress.steps;
    const Point value = point(progress.time, progress.step->value);
    restarts = restarts || progress.step->repeats || (!values.empty() && value.value < values.back().value);
    values.push_back(value);
    moves.push_back(point(progress.time, counted));
  }
  // A counter that starts over each epoch says nothing between two readings, so its updates are counted.
  std::vector<Point> rates = rate_of(restarts ? moves : values, period);
  if (rates.empty()) return {};
  const Millis last = values.back().time;
  const Millis usual = (last - values.front().time) / std::max<Count>(timeline.progress.back().steps - 1, 1);
  add_standstill(usual, last, period, rates);
  return rate_chart(std::move(rates), restarts ? "chart.updates" : "chart.steps");
}

double steps_by(const Timeline& timeline, Millis time) {
  const Progress before = timeline.progress_at(time);
  const auto after = std::ranges::upper_bound(timeline.progress, time, {}, &Progress::time);
  if (after == timeline.progress.end() || after->time <= before.time)
    return static_cast<double>(before.steps);
  return std::lerp(static_cast<double>(before.steps), static_cast<double>(after->steps),
                   seconds(time - before.time) / seconds(after->time - before.time));
}

// Only a curve's first and last values have times. The rest are spread by the steps counted in between, so
// that a pause moves none of them.
Millis time_of_share(const Timeline& timeline, Period span, double share) {
  const double first = steps_by(timeline, span.from);
  const double last = steps_by(timeline, span.to);
  if (last <= first) return span.from + std::chrono::duration_cast<Millis>((span.to - span.from) * share);
  while (span.to - span.from > 1ms) {
    const Millis middle = span.from + (span.to - span.from) / 2;
    (steps_by(timeline, middle) < std::lerp(first, last, share) ? span.from : span.to) = middle;
  }
  return span.to;
}

Chart loss_chart(const Timeline& timeline, const LossSeries& curve) {
  Chart chart{.title = curve.name, .series = {{}}, .from_zero = false};
  if (curve.first_bad && curve.measure != Measure::loss_scale) {
    chart.remarks.push_back(
        {"chart.not-finite",
         {{"value", curve.first_bad->value}, {"time", clock_time(timeline, curve.first_bad->time)}}});
  }
  if (curve.stride > 1) chart.remarks.push_back({"chart.means", {{"count", curve.stride}}});
  if (!curve.first || !curve.last) return chart;
  const Period span{curve.first->time, curve.last->time};
  const auto count = static_cast<double>(curve.count);
  const auto stride = static_cast<double>(curve.stride);
  auto& points = chart.series.front().points;
  const auto add = [&](double place, double value) {
    points.push_back(
        {time_of_share(timeline, span, std::clamp(place / std::max(count - 1, 1.0), 0.0, 1.0)), value});
  };
  // The latest values are kept one by one, and a blow-up shows only in those.
  const double exact_from = count - static_cast<double>(curve.recent.size());
  for (double start = 0; const double mean : curve.means) {
    if (start + stride <= exact_from) add(start + (stride - 1) / 2, mean);
    start += stride;
  }
  for (double place = exact_from; const double value : curve.recent) add(place++, value);
  return chart;
}

// Those that went wrong come first.
std::vector<const LossSeries*> losses_to_draw(const Timeline& timeline) {
  std::vector<const LossSeries*> curves;
  for (const auto& curve : timeline.losses) {
    if (curve.count > 1) curves.push_back(&curve);
    for (const auto& other : curve.others) {
      if (other.count > 1) curves.push_back(&other);
    }
  }
  std::ranges::stable_sort(curves, {}, [](const LossSeries* curve) {
    return std::pair(!curve->first_bad && !curve->jump, curve->measure);
  });
  return curves;
}

bool is_line(const Series& series) {
  return std::ranges::count_if(series.points, [](const Point& one) { return one.value.has_value(); }) > 1;
}

// Cuts a line at the period's edges. False if nothing is left to draw.
bool clip(Series& series, Period period) {
  std::vector<Point> inside;
  for (const Point* before = nullptr; Point& now : series.points) {
    if (now.value && !std::isfinite(*now.value)) now.value.reset();
    for (const Millis edge : {period.from, period.to}) {
      if (before == nullptr || !before->value || !now.value || before->time >= edge || now.time <= edge)
        continue;
      const double share = seconds(edge - before->time) / seconds(now.time - before->time);
      inside.push_back({edge, std::lerp(before->value.value_or(0), now.value.value_or(0), share)});
    }
    if (now.time >= period.from && now.time <= period.to) inside.push_back(now);
    before = &now;
  }
  series.points = std::move(inside);
  return std::ranges::any_of(series.points, [](const Point& kept) { return kept.value.has_value(); });
}

}  // namespace

Period whole_run(const Report& report) {
  const Timeline& timeline = report.timeline;
  Millis end = std::max(timeline.latest_time(), report.fault_at.value_or(0ms));
  if (timeline.survey) end = std::max(end, timeline.survey->time);
  // Before jobmedic attached there is nothing to draw.
  const Millis start = std::max(timeline.run.attached_at.value_or(0ms), 0ms);
  return {start, std::max<Millis>(end, start + 1s)};
}

std::optional<Period> close_up(const Report& report) {
  const Period whole = whole_run(report);
  if (!report.fault_at || whole.to - whole.from < 30min) return std::nullopt;
  const Period near{std::max(whole.from, *report.fault_at - 90s), std::min(whole.to, *report.fault_at + 30s)};
  const auto samples = std::ranges::count_if(report.timeline.samples, [&](const Sample& sample) {
    return sample.time >= near.from && sample.time <= near.to;
  });
  return samples >= 4 && near.to > near.from ? std::optional(near) : std::nullopt;
}

std::vector<Band> phase_bands(const Timeline& timeline, Period period) {
  std::vector<Band> bands;
  const auto& phases = timeline.phases;
  for (std::size_t i = 0; i < phases.size(); ++i) {
    const Period span{std::max(phases[i].time, period.from),
                      i + 1 < phases.size() ? std::min(phases[i + 1].time, period.to) : period.to};
    const auto phase = phases[i].phase;
    if (!phase || span.to <= span.from) continue;
    if (!bands.empty() && bands.back().phase == *phase && bands.back().period.to == span.from) {
      bands.back().period.to = span.to;
    } else {
      bands.push_back({span, *phase});
    }
  }
  return bands;
}

Charts make_charts(const Report& report, Period period) {
  const Timeline& timeline = report.timeline;
  Charts charts;
  const auto add = [&](Chart chart, const char* unseen) {
    std::vector<Series> kept;
    for (auto& series : chart.series) {
      if (clip(series, period)) kept.push_back(std::move(series));
    }
    chart.series = std::move(kept);
    if (std::ranges::none_of(chart.series, is_line)) {
      charts.unseen.push_back({unseen, {{"title", chart.title}}});
    } else {
      charts.drawn.push_back(std::move(chart));
    }
  };
  add(memory_chart(report), "chart.no-readings");
  if (report.gpus.empty()) {
    charts.unseen.push_back(
        {"report.labelled",
         {{"label", "GPU"},
          {"value", nested({timeline.gpu_samples.empty() ? "report.no-driver" : "report.no-gpu"})}}});
  } else {
    for (auto& chart : gpu_charts(report)) add(std::move(chart), "chart.no-readings");
  }
  add(step_chart(timeline, period), "chart.no-steps");
  const auto losses = losses_to_draw(timeline);
  for (const LossSeries* curve : losses | std::views::take(kMostLosses))
    add(loss_chart(timeline, *curve), "chart.no-readings");
  if (losses.empty()) charts.unseen.push_back({"chart.no-losses"});
  if (losses.size() > kMostLosses)
    charts.unseen.push_back(
        {"chart.more-losses", {{"count", static_cast<Count>(losses.size() - kMostLosses)}}});
  add(cpu_chart(timeline, period), "chart.no-readings");
  return charts;
}

}  // namespace jobmedic
