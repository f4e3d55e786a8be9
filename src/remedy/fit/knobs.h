#pragma once

// Where a job keeps its batch size and its number of workers, as far as its probes have shown.

#include "record/fit.h"
#include "remedy/treatment.h"

namespace jobmedic {

class Knobs {
 public:
  explicit Knobs(Words command);

  // Each returns whether it has learned of a setting, which the probe that is running does not have right.
  bool learn_from_process(const Words& command);
  bool learn_from_loaders(const std::vector<LoaderNote>& loaders);

  // As the job has them when it is left alone.
  [[nodiscard]] Load given() const;

  // How many batches make one step of the optimiser, whose state is most of a model's memory.
  [[nodiscard]] Count accumulation() const { return accumulation_; }

  [[nodiscard]] Treatment treatment_for(const Load& load) const;

 private:
  struct Place {
    Count value = 0;
    std::optional<Setting> flag{};  // empty for an argument of the data loaders
    Target target{};
  };

  Words command_;
  std::optional<Place> batch_;
  std::optional<Place> workers_;
  Count accumulation_ = 1;
};

}  // namespace jobmedic
