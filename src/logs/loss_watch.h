#pragma once

#include <string>
#include <vector>

#include "logs/loss_locator.h"
#include "logs/loss_track.h"
#include "logs/step_counter.h"

namespace jobmedic {

// A line on which losses stand.
struct LossLine {
  std::string_view text;
  Count line = 0;  // in its source
  std::string_view source;
  Millis time{};
  Count output_line = 0;
  Count steps = 0;
  bool redrawn = false;
  bool stepped_lately = false;  // so the latest counter says which step this is
};

// Condenses the losses in a job's output into curves of bounded size.
class LossWatch {
 public:
  // Returns whether a loss took a new, finite value.
  bool read(const LossLine& line, LossLayout& layout, const StepCounter& counter);

  // The curves that have changed enough to be worth recording again; with `all`, that have changed at all.
  // Their quotes are whole lines.
  std::vector<LossCurve> take(Millis time, bool all);

 private:
  // A line that some series' last value stands on. All of a line's losses share one copy.
  struct KeptLine {
    LossMark mark;
    std::optional<Position> position;
    int users = 0;
  };

  struct Track {
    LossTrack sorter;
    bool ignored = false;
    Count readings = 0;
    Count readings_taken = 0;
    bool has_news = false;  // that could change a verdict
    bool has_leapt = false;
    Millis taken_at{};
  };

  // A line, and what has been worked out for all of its losses.
  struct Reading {
    const LossLine* line = nullptr;
    const LossLayout* layout = nullptr;
    const StepCounter* counter = nullptr;
    LossPlace place;
    std::optional<std::size_t> kept{};
    double rate = 0;  // of learning, if the line has it
  };

  void follow(const Heading& heading, std::string_view line);
  bool read_spot(LossSpot& spot, double value, Reading& reading);
  std::optional<std::size_t> find_track(std::string_view name, Measure measure, bool beside_reward);
  Track* track_for(LossSpot& spot, std::string_view line, bool beside_reward);
  std::size_t keep(const LossLine& line, const StepCounter& counter);
  [[nodiscard]] LossMark mark_at(std::size_t line, Span value) const;
  void follow_rise(OpenSeries& series, double value, const LossSpot& spot, const Reading& reading) const;
  void add_finite(OpenSeries& series, double value, std::size_t line, Span printed);
  void add_bad(OpenSeries& series, std::size_t line, Span printed) const;
  LossCurve curve_of(Track& track);

  Section section_;
  LossSpot broken_;  // whose value may start the next line
  Count broken_line_ = -2;
  std::vector<Track> tracks_;
  std::vector<KeptLine> kept_;
  std::vector<double> values_;  // of the line in hand
};

}  // namespace jobmedic
