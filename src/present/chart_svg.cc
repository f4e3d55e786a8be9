// Positions are percentages, so a chart fills any width while its text keeps its size.

#include "present/chart_svg.h"

#include <algorithm>
#include <cmath>

#include "record/enum_names.h"

namespace jobmedic {
namespace {

constexpr int kColours = 8;  // as many as the style sheet has
constexpr int kMostTicks = 8;

struct Scale {
  double low = 0;
  double high = 1;
  double step = 1;
  bool logarithmic = false;  // the three above are then exponents

  // From 0 at the top to 100 at the bottom.
  [[nodiscard]] double percent(double value) const {
    return std::clamp(100 * (high - (logarithmic ? std::log10(value) : value)) / (high - low), 0.0, 100.0);
  }
};

double round_step(double rough, Unit unit) {
  if (unit == Unit::bytes) return std::exp2(std::ceil(std::log2(std::max(rough, 1.0))));
  const double power = std::pow(10, std::floor(std::log10(rough)));
  for (const double factor : {1, 2, 5}) {
    if (power * factor >= rough) return power * factor;
  }
  return power * 10;
}

Scale scale_for(const Chart& chart) {
  constexpr double kLargest = 1e300;
  constexpr double kWideRange = 1000;
  if (chart.unit == Unit::percent) return {0, 100, 50};
  double low = chart.from_zero ? 0 : kLargest;
  double high = chart.limit.value_or(chart.least_top.value_or(-kLargest));
  for (const auto& series : chart.series) {
    for (const auto& [time, value] : series.points) {
      low = std::clamp(value.value_or(low), -kLargest, low);
      high = std::clamp(value.value_or(high), high, kLargest);
    }
  }
  // One blow-up would otherwise press the whole of training flat.
  if (low > 0 && high / low > kWideRange) {
    const double bottom = std::floor(std::log10(low));
    const double step = std::ceil((std::log10(high) - bottom) / 3);
    return {bottom, bottom + step * std::ceil((std::log10(high) - bottom) / step), step, true};
  }
  if (high - low <= std::max(std::abs(high) * 1e-6, 1 / kLargest)) {
    const double margin = std::abs(high) > 1e-100 ? std::abs(high) / 10 : 1;
    high = std::max(high, low) + margin;
    low -= chart.from_zero ? 0 : margin;
  }
  const double step = round_step((high - low) / (chart.limit ? 5 : 3), chart.unit);
  // A limit gets just enough room above it for its name.
  return {step * std::floor(low / step), chart.limit ? high * 1.15 : step * std::ceil(high / step), step};
}

std::string spell(double value, Unit unit) {
  constexpr double kMostBytes = 9e18;
  if (unit == Unit::bytes && value != 0)
    return format_bytes(static_cast<Bytes>(std::clamp(value, 0.0, kMostBytes)));
  return fmt::format("{:.5g}{}", value, unit == Unit::percent ? "%" : "");
}

Html value_grid(const Scale& scale, Unit unit) {
  Html grid;
  for (int i = 0; i <= kMostTicks && scale.low + (i - 0.001) * scale.step <= scale.high; ++i) {
    const double place = (std::round(scale.low / scale.step) + i) * scale.step;
    const double value = scale.logarithmic ? std::pow(10, scale.low + i * scale.step) : place;
    grid += html(R"(<line class="grid" x2="100%" y1="{0:.2f}%" y2="{0:.2f}%"/>)"
                 R"(<text class="value" x="-8" y="{0:.2f}%" dy="4">{1}</text>)",
                 scale.percent(value), spell(value, unit));
  }
  return grid;
}

Millis zone_offset(Millis since_epoch) {
  const Count digits = parse_int(local_time(since_epoch, "%z").substr(1)).value_or(0);
  const Millis offset = std::chrono::hours(digits / 100) + std::chrono::minutes(digits % 100);
  return local_time(since_epoch, "%z").starts_with('-') ? -offset : offset;
}

// Round times of day, which is how the verdict and a job's own log tell time.
Html time_grid(const TimeAxis& axis) {
  constexpr auto kSteps = std::to_array<Millis>(
      {1s, 2s, 5s, 10s, 15s, 30s, 1min, 2min, 5min, 10min, 15min, 30min, 1h, 2h, 3h, 6h, 12h, 24h});
  const auto [from, to] = axis.period;
  const Millis rough = (to - from) / kMostTicks;
  const auto* listed = std::ranges::lower_bound(kSteps, rough);
  const Millis step = listed != kSteps.end() ? *listed : 24h * (rough / 24h + 1);
  const char* format = to - from > 24h ? "%m-%d %H:%M" : "%H:%M";
  if (step < 1min) format = "%H:%M:%S";
  if (step >= 24h) format = "%m-%d";
  const Millis past = (axis.since_epoch + from + zone_offset(axis.since_epoch + from)) % step;
  Html grid;
  for (int i = 0; i <= kMostTicks; ++i) {
    const Millis time = from + (step - past) % step + i * step;
    if (time > to) break;
    grid += html(R"(<line class="grid" x1="{0:.2f}%" x2="{0:.2f}%" y2="100%"/>)"
                 R"(<text class="time{1}" x="{0:.2f}%" y="100%" dy="16">{2}</text>)",
                 axis.percent(time), i % 3 == 0 ? "" : " minor", local_time(axis.since_epoch + time, format));
  }
  return grid;
}

Html draw_series(const Series& series, const std::string& colour, bool filled, const TimeAxis& axis,
                 const Scale& scale) {
  const auto is_read = [](const Point& point) { return point.value.has_value(); };
  const auto end = series.points.end();
  std::string line;
  std::string area;
  for (auto start = std::ranges::find_if(series.points, is_read); start != end;) {
    const auto stop = std::find_if_not(start, end, is_read);
    std::string corners;
    for (const auto& [time, value] : std::span(start, stop))
      corners += fmt::format("{:.2f},{:.1f} ", axis.percent(time), scale.percent(value.value_or(0)));
    // With round caps, "h0" makes a dot of a lone reading.
    line += fmt::format("M{}h0", corners);
    area += fmt::format("M{}V100H{:.2f}z", corners, axis.percent(start->time));
    start = std::find_if(stop, end, is_read);
  }
  Html drawn = filled ? html(R"(<path class="area {}" d="{}"/>)", colour, area) : Html{};
  return drawn += html(R"(<path class="line {}" d="{}"/>)", colour, line);
}

// Strips whose tooltips give the highest reading in each, since the page has no script.
Html draw_readings(const Chart& chart, const TimeAxis& axis) {
  constexpr int kStrips = 50;
  const auto strip_of = [&](Millis time) {
    return std::min(static_cast<int>(axis.percent(time) * kStrips / 100), kStrips - 1);
  };
  std::map<int, Html> tips;
  for (const auto& series : chart.series) {
    std::map<int, Point> peaks;
    for (const auto& point : series.points) {
      if (Point& peak = peaks[strip_of(point.time)]; point.value > peak.value) peak = point;
    }
    for (const auto& [strip, peak] : peaks) {
      if (!peak.value) continue;
      Html& tip = tips[strip];
      if (tip.empty()) tip = html("{}", local_time(axis.since_epoch + peak.time, "%m-%d %H:%M:%S"));
      tip += html("\n{}  {}", spell(*peak.value, chart.unit), series.name);
    }
  }
  Html strips;
  for (const auto& [strip, tip] : tips) {
    strips += html(R"(<rect class="strip" x="{}%" width="{}%" height="100%"><title>{}</title></rect>)",
                   strip * 100 / kStrips, 100 / kStrips, tip);
  }
  return strips;
}

Html draw_fault(const TimeAxis& axis, bool named) {
  if (!axis.fault_at || *axis.fault_at < axis.period.from || *axis.fault_at > axis.period.to) return {};
  const double x = axis.percent(*axis.fault_at);
  Html mark = html(R"(<rect class="aftermath" x="{0:.2f}%" width="{1:.2f}%" height="100%"/>)"
                   R"(<line class="fault" x1="{0:.2f}%" x2="{0:.2f}%" y1="{2}" y2="100%"/>)",
                   x, 100 - x, named ? -16 : 0);
  if (!named) return mark;
  const Message label{"chart.fault", {{"time", local_time(axis.since_epoch + *axis.fault_at, "%H:%M:%S")}}};
  return mark += html(R"(<text class="fault" x="{:.2f}%" y="-6" dx="{}" text-anchor="{}">{}</text>)", x,
                      x > 50 ? -6 : 6, x > 50 ? "end" : "start", label);
}

Html draw_bands(const std::vector<Band>& bands, const TimeAxis& axis) {
  Html drawn;
  for (const auto& [period, phase] : bands) {
    const double x = axis.percent(period.from);
    drawn += html(R"(<rect class="band in-{}" x="{:.2f}%" width="{:.2f}%" height="100%"/>)", name_of(phase),
                  x, axis.percent(period.to) - x);
  }
  return drawn;
}

// Each phase with its time in all, in the order in which they first came.
Html draw_phase_legend(const std::vector<Band>& bands) {
  std::vector<std::pair<Phase, Millis>> sums;
  for (const auto& [period, phase] : bands) {
    const auto sum = std::ranges::find(sums, phase, &std::pair<Phase, Millis>::first);
    (sum != sums.end() ? *sum : sums.emplace_back(phase, 0ms)).second += period.to - period.from;
  }
  Html keys;
  for (const auto& [phase, sum] : sums) {
    keys += html(R"(<li><i class="in-{}"></i>{} <small>{}</small></li>)", name_of(phase), phase_title(phase),
                 format_duration(sum));
  }
  return keys.empty() ? keys : html("<ul class=\"phases\">{}</ul>\n", keys);
}

Html draw_chart(const Chart& chart, const Html& bands, const TimeAxis& axis, bool first) {
  const Scale scale = scale_for(chart);
  Html curves;
  Html caption = html("<b>{}</b>", chart.title);
  for (int number = 0; const auto& series : chart.series) {
    const std::string colour = series.is_total ? "total" : fmt::format("c{}", number++ % kColours);
    const bool filled = series.is_total || (chart.series.size() == 1 && chart.from_zero);
    curves += draw_series(series, colour, filled, axis, scale);
    if (!series.name.empty())
      caption += html(R"(<span class="key"><i class="{}"></i>{}</span>)", colour, series.name);
  }
  for (const auto& remark : chart.remarks) caption += html("<small>{}</small>", remark);
  if (scale.logarithmic) caption += html("<small>{}</small>", Message{"chart.logarithmic"});
  const Html limit = !chart.limit ? Html{}
                                  : html(R"(<line class="limit" x2="100%" y1="{0:.2f}%" y2="{0:.2f}%"/>)"
                                         R"(<text class="limit" x="6" y="{0:.2f}%" dy="-5">{1}</text>)",
                                         scale.percent(*chart.limit), chart.limit_name);
  return html(
      R"(<figure class="{}"><figcaption>{}</figcaption><svg class="plot" role="img" aria-label="{}">{}{}{})"
      R"(<svg viewBox="0 0 100 100" preserveAspectRatio="none">{}</svg>{}{}{}</svg></figure>)"
      "\n",
      chart.unit == Unit::bytes ? "tall" : "low", caption, chart.title, bands, value_grid(scale, chart.unit),
      time_grid(axis), curves, limit, draw_fault(axis, first), draw_readings(chart, axis));
}

}  // namespace

double TimeAxis::percent(Millis time) const {
  return std::clamp(100 * seconds(time - period.from) / seconds(period.to - period.from), 0.0, 100.0);
}

Html draw_charts(const std::vector<Chart>& charts, const std::vector<Band>& bands, const TimeAxis& axis) {
  if (charts.empty()) return {};
  const Html behind = draw_bands(bands, axis);
  Html all = draw_phase_legend(bands);
  for (const auto& chart : charts) all += draw_chart(chart, behind, axis, &chart == charts.data());
  return all;
}

}  // namespace jobmedic
