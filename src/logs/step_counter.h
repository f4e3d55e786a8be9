#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "logs/span.h"
#include "record/events.h"

namespace jobmedic {

// A counter's value, without the cost of words.
struct Position {
  std::string_view label;  // a literal; empty for a bare "3/10"
  Count value = 0;
  Count total = 0;  // 0 if it has none
  bool repeats = false;
  std::optional<Phase> phase{};
  std::uint64_t key = 0;  // tells it from the job's other counters
  bool of_epochs = false;

  [[nodiscard]] Step step() const;
};

struct CounterSpot {
  std::string_view label;
  std::uint64_t label_hash = 0;
  Span value;
  Span total;
  bool fraction = false;  // "epoch: 0.54"
  bool of_epochs = false;
  bool percent = false;          // so its total is 100
  bool alone = false;            // no other counter on the line can be an outer loop
  std::optional<Phase> phase{};  // by the words before it
};

// Where the counters stand on a line: "step 40", "iter: 7/200", "[3/10]", "12it [", "Loading 40%". None, if
// they count retries.
std::vector<CounterSpot> locate_counters(std::string_view line);

// Follows the counters in a job's output.
// A line is progress only if one of its counters has moved, so a heartbeat that repeats a step is not.
class StepCounter {
 public:
  // Returns whether the line shows progress.
  bool read(std::string_view line, std::span<const CounterSpot> spots, std::optional<int> rank);

  // The counter that moved last; of several on a line, the one that moves most often.
  [[nodiscard]] const std::optional<Position>& latest() const { return latest_; }

  // The largest whole counter on the last line, moved or not.
  [[nodiscard]] std::optional<Count> largest_on_line() const { return largest_; }

  // How often a counter has started over.
  [[nodiscard]] Count restarts() const { return restarts_; }

  // The total of the largest counter on the last line; 0 if it has none.
  [[nodiscard]] Count total_on_line() const { return total_; }

  // How often the epoch has advanced, and gone back.
  [[nodiscard]] Count epochs() const { return epochs_; }
  [[nodiscard]] Count epoch_restarts() const { return epoch_restarts_; }

  // The epochs that follow this one, if the job has said how many there are.
  [[nodiscard]] std::optional<Count> epochs_left() const;
  [[nodiscard]] bool counts_epochs() const { return epoch_total_ > 1 || has_epoch_on_line_; }

 private:
  struct Counter {
    std::uint64_t key = 0;
    Count value = -1;
    Count moves = 0;
    bool restarted = false;
  };

  Counter& counter_for(std::uint64_t key);
  void follow_epoch(Count epoch, Count total);

  std::vector<Counter> counters_;  // a hash table, at most half full
  std::size_t used_ = 0;
  std::optional<Position> latest_;
  std::optional<Count> largest_;
  Count total_ = 0;
  Count restarts_ = 0;
  Count epoch_ = -1;
  Count epoch_total_ = 0;
  Count first_epoch_ = -1;
  bool has_epoch_on_line_ = false;
  Count epochs_ = 0;
  Count epoch_restarts_ = 0;
};

}  // namespace jobmedic
