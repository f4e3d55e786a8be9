#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "logs/loss_context.h"
#include "logs/rise_watch.h"
#include "record/losses.h"

namespace jobmedic {

// What the headings so far say about the values to come.
struct Section {
  std::uint64_t key = 0;
  Count turns = 0;  // how many headings there have been
  bool trial = false;
  // The heading that said so, counted in turns. It is meant for the series that begins next.
  Count resumed_at = 0;
  Count rate_finder_at = 0;
};

// Where in the job a value was printed.
struct LossPlace {
  const LossLabel* label = nullptr;  // null on the rest of a wrapped line
  const Section* section = nullptr;
  std::uint64_t key = 0;  // of both
  std::optional<Count> step;
  Count total = 0;
  Count epochs = 0;  // how often the epoch has advanced
  Count epoch_restarts = 0;
};

// A series while it is being read.
struct OpenSeries {
  LossSeries values;
  Count readings = 0;

  // Of its last reading.
  LossPlace place;
  Count turns = 0;
  Count steps = -1;
  Count restarts = 0;
  Count readings_with_key = 0;
  std::optional<std::size_t> kept_line;
  Span last_value;

  double level = 0;  // a slow average of the values that were no jump
  double first_size = 0;
  Count calm = 0;  // values in a row that were no jump
  Count relapses = 0;
  RiseWatch rises;
  double rate = 0;         // the learning rate at its last reading
  double second_rate = 0;  // the learning rate, followed while it only rises
  double last_rate = 0;
  bool rate_has_turned = false;
  bool replaced = false;  // its key now leads to a later series
};

// Whether a heading or the counters mark a new start since the series' last reading.
bool has_started_again(const OpenSeries& series, const LossPlace& now);

// Sorts the values printed under one name into series. docs/losses.md says when one begins.
class LossTrack {
 public:
  explicit LossTrack(LossSeries blank) : blank_(std::move(blank)) {}

  [[nodiscard]] const std::string& name() const { return blank_.name; }
  [[nodiscard]] std::vector<OpenSeries>& series() { return series_; }

  // A new series may take the place of an old one, and then inherits its `kept_line`.
  OpenSeries& series_for(const LossPlace& place, double value);

  // After the value has been added.
  void note_rate(double rate);
  void note_reading(const LossPlace& place);

  // Whether it is worth reading the learning rate for the series that was found last.
  [[nodiscard]] bool follows_rate() const { return !series_[current_].rate_has_turned; }

  // Returns whether the heading says something of the latest series.
  bool conclude(Heading::Kind kind);

 private:
  OpenSeries& begin(const LossPlace& place, double value);
  [[nodiscard]] std::size_t least_telling() const;

  LossSeries blank_;
  std::vector<OpenSeries> series_;
  std::size_t current_ = 0;
  Count turns_at_begin_ = 0;
};

}  // namespace jobmedic
