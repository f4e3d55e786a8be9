#pragma once

#include <memory>

#include "record/fit.h"

namespace jobmedic {

// Peak memory as a line in the batch size, plus so much a worker, which is again a line in the batch size.
class GrowthModel {
 public:
  enum class Memory : std::uint8_t { host, gpu };

  // At least one probe must have had room.
  GrowthModel(const std::vector<Probe>& probes, Memory memory);

  [[nodiscard]] Range at(const Load& load) const;

  [[nodiscard]] Count largest_batch_probed() const { return static_cast<Count>(points_.back().batch); }
  [[nodiscard]] bool knows_workers() const { return !per_worker_.empty(); }

  // Whether the largest probes grew at another rate than the smallest, by more than noise explains.
  [[nodiscard]] bool bends() const;
  [[nodiscard]] bool is_flat() const;

  // How much of each step's swing owes nothing to the batch, as an optimiser's does. A steeper line may run
  // that far below the peaks, and overtake them at a larger batch. Zero where it is too little to matter.
  [[nodiscard]] double cover() const;

  // What freed blocks add to the largest probe's peak, going by the same probe with a tight heap. Zero where
  // that is unknown, or too little to matter.
  [[nodiscard]] double holes() const;

 private:
  struct Point {
    double batch;
    double bytes;
  };

  [[nodiscard]] double noise() const;
  [[nodiscard]] std::size_t before_top() const;
  [[nodiscard]] double slope(std::size_t from, std::size_t to) const;
  [[nodiscard]] std::array<double, 3> along_batch(double batch) const;
  [[nodiscard]] double corrected_by_check(double batch) const;
  [[nodiscard]] std::array<double, 3> along_tight_heap(double batch) const;

  Memory memory_;
  Count workers_ = 0;          // of `points_`
  std::vector<Point> points_;  // by batch size
  bool ends_in_check_ = false;
  std::shared_ptr<const GrowthModel>
      unchecked_;  // from the small probes alone, if the check has borne that out
  std::vector<Point> troughs_;
  std::vector<Point> tight_;
  double in_queues_ = 0;  // for each sample of the batch
  std::vector<Point> per_worker_;
};

}  // namespace jobmedic
