#include "diagnose/memory/growth.h"

#include <algorithm>
#include <array>
#include <vector>

#include "diagnose/job/recovery.h"
#include "diagnose/memory/leak.h"
#include "record/headroom.h"

namespace jobmedic {
namespace {

constexpr Count kFirstSteps = 5;  // memory still climbs in these: optimiser state, caches, queues
constexpr Count kFewestSteps = 8;
constexpr Millis kShortestTrend = 1s;
constexpr Millis kShortestWithoutSteps = 10s;
constexpr Millis kLongestStart = 10min;
constexpr std::size_t kParts = 5;
constexpr Millis kShortestFlatOut = 60s;
constexpr Millis kShortestAtLeisure = 3s;
constexpr Millis kShortestPlateau = 5s;
constexpr Millis kShortestForecastBasis = 2s;
constexpr int kPeriodsRemembered = 10;

// Each is one part in so many.
constexpr Bytes kSameLevel = 20;
constexpr Bytes kLeastRise = 50;
constexpr Bytes kLeftAtTheEdge = 10;
constexpr Bytes kLeftWhenThrashing = 50;

struct Point {
  Millis time;
  Bytes used;
  Bytes headroom;
};

std::vector<Point> series(const Timeline& timeline, std::string_view pool_name, Millis from, Millis to) {
  std::vector<Point> points;
  for (const auto& sample : timeline.samples) {
    const MemoryPool* pool =
        sample.time >= from && sample.time <= to ? find_pool(sample, pool_name) : nullptr;
    if (pool != nullptr)
      points.push_back({sample.time, pool->used, headroom(sample, *pool).value_or(kGiB * kGiB)});
  }
  return points;
}

// Compares the peaks of equal parts, so that the rise and fall within a step does not matter.
// Without steps to show a loop, a start-up could pass for a leak, so the rise must be nearly straight.
std::optional<Bytes> steady_rise(std::span<const Point> points, bool strict) {
  const Millis length = points.back().time - points.front().time + 1ms;
  std::array<Bytes, kParts> peaks{};
  for (const auto& point : points) {
    auto& peak = peaks.at(static_cast<std::size_t>((point.time - points.front().time) * kParts / length));
    peak = std::max(peak, point.used);
  }
  const Bytes even_rise = (peaks.back() - peaks.front()) / Bytes{kParts - 1};
  if (peaks.front() == 0 || even_rise <= 0) return std::nullopt;
  for (std::size_t i = 1; i < kParts; ++i) {
    const Bytes rise = peaks.at(i) - peaks.at(i - 1);
    if (rise < even_rise / (strict ? 2 : 4) || (strict && rise > even_rise * 3 / 2)) return std::nullopt;
  }
  return even_rise * Bytes{kParts};
}

// The level that was not exceeded for half of the time. Samples crowd where memory moves, so they are
// weighed.
Bytes usual_level(const std::vector<Point>& points) {
  std::vector<std::pair<Bytes, Millis>> levels;
  for (std::size_t i = 1; i < points.size(); ++i)
    levels.emplace_back(points[i].used, points[i].time - points[i - 1].time);
  std::ranges::sort(levels);
  Millis half = (points.back().time - points.front().time) / 2;
  for (const auto& [used, lasted] : levels) {
    half -= lasted;
    if (half <= 0ms) return used;
  }
  return points.back().used;
}

bool has_plateau(const std::vector<Point>& points, Bytes level) {
  Millis flat{};
  for (std::size_t i = 1; i < points.size(); ++i) {
    if (std::abs(points[i].used - level) <= level / kSameLevel) flat += points[i].time - points[i - 1].time;
  }
  return flat >= std::max<Millis>(kShortestPlateau, (points.back().time - points.front().time) / 2);
}

// On a crowded host, a program that never rests still gets only a part of a core.
bool is_flat_out(const Timeline& timeline, Millis from, Millis to) {
  constexpr double kCrowded = 50;  // percent of the time in which tasks wait for a core
  const Sample* sample = timeline.sample_at(to);
  const bool crowded = sample != nullptr && sample->pressure && sample->pressure->cpu >= kCrowded;
  return cpu_between(timeline, from, to) * (crowded ? 8 : 2) > to - from;
}

std::optional<Millis> first_step_after(const Timeline& timeline, Millis time) {
  const Count before = timeline.progress_at(time).steps;
  const auto first = std::ranges::find_if(timeline.progress,
                                          [&](const Progress& progress) { return progress.steps > before; });
  return first == timeline.progress.end() ? std::nullopt : std::optional(first->time);
}

bool counts_the_same(const std::optional<Step>& one, const Step& other) {
  const auto label = [](const Step& step) {
    return std::string_view(step.text).substr(0, step.text.find(' '));
  };
  return one && one->total == other.total && label(*one) == label(other);
}

// What was loaded under a counter that has reached its end says nothing of the steps that follow.
Millis start_of_phase(const Timeline& timeline) {
  const auto& all = timeline.progress;
  const auto step = timeline.progress_at(Millis::max()).step;
  if (!step) return 0ms;
  const auto first = std::ranges::find_if(
      all, [&](const Progress& progress) { return counts_the_same(progress.step, *step); });
  const auto before = first != all.begin() ? std::prev(first)->step : std::nullopt;
  return before && before->total && !before->repeats ? first->time : 0ms;
}

// Memory is compared at the moments when the counter moved, since a large shard takes many samples to load.
bool ends_in_time(const Timeline& timeline, const MemoryPool& pool, Bytes room, Millis from, Millis now) {
  const auto step = timeline.progress_at(now).step;
  if (!step || !step->total || step->repeats) return false;
  const auto& all = timeline.progress;
  const auto reached = [&](Count value) {
    return std::ranges::find_if(all, [&](const Progress& progress) {
      return progress.step && counts_the_same(progress.step, *step) && progress.step->value >= value;
    });
  };
  const auto earlier = timeline.progress_at(from).step;
  const Count begun =
      earlier && counts_the_same(earlier, *step) ? std::min(earlier->value, step->value - 1) : 0;
  const Progress& first = *reached(begun);
  const Progress& last = *reached(step->value);
  const auto points = series(timeline, pool.name, first.time, now);
  const Count advanced = step->value - (first.step ? first.step->value : 0);
  if (points.empty() || advanced <= 0) return false;
  const auto moved = std::ranges::lower_bound(points, last.time, {}, &Point::time);
  const Point& then = moved != points.end() ? *moved : points.back();
  const double each = static_cast<double>(then.used - points.front().used) / static_cast<double>(advanced);
  const double at_end =
      static_cast<double>(then.used) + each * static_cast<double>(*step->total - step->value);
  const auto capacity = static_cast<double>(pool.used + room);
  // A counter that stands still does not account for memory that goes on rising.
  const bool accounted = static_cast<double>(pool.used - then.used) <= 2 * each + capacity / kSameLevel;
  return accounted && at_end < capacity;
}

// Libraries fill memory as they are imported. A script may also train inside an import, and then has steps.
std::optional<Growth> growth_since_start_up(const Timeline& timeline, std::string_view pool) {
  const Sample& latest = timeline.samples.back();
  const Millis from = start_of_phase(timeline);
  const auto growth = threatening_growth(timeline, pool, from, latest.time, kShortestWithoutSteps);
  if (!growth || growth->with_steps || !latest.last_importing) return growth;
  return threatening_growth(timeline, pool, std::max(from, *latest.last_importing), latest.time,
                            kShortestWithoutSteps);
}

}  // namespace

std::optional<Growth> threatening_growth(const Timeline& timeline, std::string_view pool, Millis from,
                                         Millis to, Millis shortest_without_steps) {
  const auto points = series(timeline, pool, from, to);
  if (points.empty()) return std::nullopt;
  const Point& last = points.back();
  for (Millis reach = last.time - points.front().time; reach >= kShortestTrend; reach = reach * 3 / 4) {
    const std::span<const Point> window(std::ranges::lower_bound(points, last.time - reach, {}, &Point::time),
                                        points.end());
    const Millis period = last.time - window.front().time;
    const Count steps = steps_between(timeline, window.front().time, last.time);
    const Millis start = window.front().time;
    const bool looping = steps >= kFewestSteps && steps_between(timeline, start, start + period / 4) > 0 &&
                         steps_between(timeline, last.time - period / 4, last.time) > 0;
    // A program that is flat out for a minute without a step may just be starting up.
    const bool flat_out = is_flat_out(timeline, start, last.time);
    const Millis shortest =
        std::max<Millis>(shortest_without_steps, flat_out ? kShortestFlatOut : kShortestAtLeisure);
    if (period < (looping ? kShortestTrend : shortest)) continue;
    const auto rise = steady_rise(window, !looping);
    if (rise && *rise >= std::max(last.headroom, last.used / kLeastRise))
      return Growth{*rise, period, looping};
  }
  return std::nullopt;
}

MemoryHistory memory_history(const Timeline& timeline, std::string_view pool, Millis born, Millis died) {
  const Count steps = steps_between(timeline, born, died);
  if (steps > 0 && steps < kFirstSteps && died - born < kLongestStart) return {.shape = Shape::from_start};
  const bool looping = steps >= kFirstSteps;
  const Millis from = looping ? first_step_after(timeline, born).value_or(born) : born;
  const Millis to = std::min(died - 1ms, looping ? last_step_time(timeline, died).value_or(died) : died);
  // Growth that began long after the start, with no step in it, is one large allocation and no leak.
  const Millis shortest = (died - born) / 2;
  for (const Millis until : {to, died - 1ms}) {
    if (const auto growth = threatening_growth(timeline, pool, from, until, shortest))
      return {.shape = Shape::leak, .growth = *growth};
  }
  auto points = series(timeline, pool, from, to);
  if (points.empty()) points = series(timeline, pool, born, died - 1ms);
  if (points.empty()) return {.shape = Shape::from_start};
  const Bytes usual = usual_level(points);
  if (!looping && !has_plateau(points, usual)) return {.shape = Shape::from_start};
  const Bytes capacity = points.back().used + points.back().headroom;
  // Before it kills, the kernel may spend minutes evicting the program's own code. That is no steady run.
  if (!looping && died - born < kLongestStart && usual >= capacity - capacity / kLeftWhenThrashing)
    return {.shape = Shape::from_start};
  return {.shape = usual >= capacity - capacity / kLeftAtTheEdge ? Shape::at_the_edge : Shape::spike,
          .usual = usual};
}

std::optional<MemoryForecast> forecast_memory(const Timeline& timeline) {
  if (timeline.forecast || timeline.samples.empty() || timeline.root_end() != nullptr) return std::nullopt;
  const Sample& latest = timeline.samples.back();
  const MemoryPool* pool = tightest_pool(latest);
  // With half still free, any growth may yet level off.
  if (pool == nullptr || !pool->limit || pool->used < *pool->limit / 2) return std::nullopt;
  const Bytes room = headroom(latest, *pool).value_or(0);
  const auto growth = growth_since_start_up(timeline, pool->name);
  if (!growth || growth->period < kShortestForecastBasis ||
      ends_in_time(timeline, *pool, room, latest.time - growth->period, latest.time))
    return std::nullopt;
  const auto leak = find_leak(timeline, latest.time - growth->period, latest.time);
  if (const auto more = leak ? leak->still_to_come() : std::nullopt) {
    const Sample* walked = timeline.sample_at(timeline.growths.back().time);
    const MemoryPool* then = walked != nullptr ? find_pool(*walked, pool->name) : nullptr;
    if (then != nullptr && then->used + *more < pool->used + room) return std::nullopt;
  }
  // Memory that rises through each epoch and then falls has been this high before.
  const auto before = series(timeline, pool->name, latest.time - kPeriodsRemembered * growth->period,
                             latest.time - growth->period);
  if (std::ranges::any_of(before,
                          [&](const Point& point) { return point.used > pool->used - growth->bytes / 4; }))
    return std::nullopt;
  return MemoryForecast{.time = latest.time,
                        .pool = pool->name,
                        .limit = *pool->limit,
                        .headroom = room,
                        .growth = growth->bytes,
                        .period = growth->period};
}

}  // namespace jobmedic
