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
  bool learn_from_loaders(const std::vector<LoaderNote>& loaders, const Load& probed);

  // Reads the code and the configuration that the process names.
  void learn_from_files(int pid, const Words& command);

  // Empty if the batch is known only as a loader's argument.
  [[nodiscard]] std::optional<Setting> batch_setting() const;

  // As the job has them when it is left alone.
  [[nodiscard]] Load given() const;

  // How many batches make one step of the optimiser, whose state is most of a model's memory.
  [[nodiscard]] Count accumulation() const;

  [[nodiscard]] Treatment treatment_for(const Load& load) const;

 private:
  struct Place {
    Count value = 0;
    std::optional<Setting> flag{};  // empty for an argument of the data loaders
    Target target{};
    bool is_sure = false;  // a loader has followed the flag, or was asked for what a file says
  };

  [[nodiscard]] std::optional<Setting> written(Knob knob, std::optional<Count> value = {}) const;
  void learn_from_loader(std::optional<Place>& place, Knob knob, Count asked, std::optional<Count> probed);

  Words command_;
  Timeline files_;  // holds only settings
  std::set<Words> read_for_;
  std::optional<Place> batch_;
  std::optional<Place> workers_;
  std::optional<Count> accumulation_;
};

}  // namespace jobmedic
