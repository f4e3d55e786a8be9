#pragma once

// A run's measurements as curves, before any of them is drawn.

#include <optional>
#include <string>
#include <vector>

#include "present/report.h"

namespace jobmedic {

struct Period {
  Millis from{};
  Millis to{};
};

struct Band {
  Period period;
  Phase phase{};
};

struct Point {
  Millis time{};
  std::optional<double> value;  // empty where nothing was read, which breaks the line
};

struct Series {
  std::string name;
  std::vector<Point> points{};
  bool is_total = false;  // drawn as an area behind the others
};

enum class Unit : std::uint8_t { number, bytes, percent };

struct Chart {
  std::string title;
  Unit unit = Unit::number;
  std::vector<Series> series{};
  std::optional<double> limit{};
  std::string limit_name{};
  bool from_zero = true;
  std::optional<double> least_top{};  // so that next to nothing does not fill the chart
  std::vector<Message> remarks{};
};

struct Charts {
  std::vector<Chart> drawn;
  std::vector<Message> unseen;
};

Period whole_run(const Report& report);

// The minutes around the fault, if the run is so long that they would vanish in it.
std::optional<Period> close_up(const Report& report);

// In order of time. Where no phase is known there is none.
std::vector<Band> phase_bands(const Timeline& timeline, Period period);

Charts make_charts(const Report& report, Period period);

}  // namespace jobmedic
