#include "remedy/fit/growth_model.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace jobmedic {
namespace {

constexpr double kRunToRun = 0.01;       // of a peak
constexpr double kHeapDrift = 0.05;      // of a peak whose holes were not measured
constexpr double kShortestStride = 1.5;  // between two batch sizes, below which their slope is mostly noise
constexpr double kSlopeDoubt = 0.06;     // allocators round up differently at each size
constexpr double kWorkerDoubt = 0.25;    // how many batches wait in the queue is a matter of timing
constexpr double kHeapShare = 0.35;      // growth that may be holes in the heap, which large tensors bypass
constexpr double kHoleSwing = 1.0;       // another run of the same probe may leave twice the holes
constexpr Count kBatchesInWorker = 3;    // two fetched ahead, and the samples of the next
constexpr double kNotableCover = 0.1;    // of a peak
constexpr double kLeastCover = 64.0 * kMiB;    // malloc alone swings by less
constexpr double kCodeInMemory = 48.0 * kMiB;  // mapped files are not counted, but a job cannot run with none

}  // namespace

GrowthModel::GrowthModel(const std::vector<Probe>& probes, Memory memory) : memory_(memory) {
  std::vector<const Probe*> whole;
  for (const Probe& probe : probes) {
    if (probe.end == ProbeEnd::too_big) continue;
    if (!probe.load.tight_heap) {
      whole.push_back(&probe);
    } else if (memory == Memory::host) {
      tight_.push_back({static_cast<double>(probe.load.batch.value_or(0)), static_cast<double>(probe.host)});
    }
  }
  std::ranges::sort(tight_, {}, &Point::batch);
  workers_ = whole.front()->load.workers.value_or(0);
  std::ranges::stable_sort(whole, {}, [](const Probe* probe) { return probe->load.batch; });
  const auto point_of = [&](const Probe* probe) {
    return Point{static_cast<double>(probe->load.batch.value_or(0)),
                 static_cast<double>(memory == Memory::host ? probe->host : probe->gpu.value_or(0))};
  };
  for (const Probe* probe : whole) {
    if (probe->load.workers.value_or(0) != workers_) continue;
    points_.push_back(point_of(probe));
    ends_in_check_ = probe->is_check;
    if (memory != Memory::host || points_.back().batch == 0) continue;
    if (const auto trough = probe->trough)
      troughs_.push_back({points_.back().batch, static_cast<double>(*trough)});
    in_queues_ = static_cast<double>(kBatchesInWorker * workers_ * probe->batch_bytes) / points_.back().batch;
  }
  for (const Probe* probe : whole) {
    const auto more = static_cast<double>(probe->load.workers.value_or(0) - workers_);
    const auto [batch, bytes] = point_of(probe);
    if (more != 0) per_worker_.push_back({batch, std::max((bytes - along_batch(batch)[1]) / more, 0.0)});
  }
  if (!ends_in_check_) return;
  std::vector<Probe> small = probes;
  std::erase_if(small, std::mem_fn(&Probe::is_check));
  unchecked_ = std::make_shared<const GrowthModel>(small, memory);
  const auto [low, expected, high] = unchecked_->along_batch(points_.back().batch);
  if (points_.back().bytes < low * (1 - kHeapDrift) || points_.back().bytes > high * (1 + kHeapDrift))
    unchecked_.reset();
}

// Close to the small probes, what a check differs by is noise. Far from them, it is an error in the slope.
double GrowthModel::corrected_by_check(double batch) const {
  const auto& [checked, bytes] = points_.back();
  const double small = unchecked_->points_.back().batch;
  const double lever = checked - small;
  const double share_of_slope = lever * lever / (lever * lever + small * small);
  const double error = bytes - unchecked_->along_batch(checked)[1];
  return std::max(
      bytes, unchecked_->along_batch(batch)[1] + error * (1 + share_of_slope * (batch - checked) / lever));
}

double GrowthModel::noise() const { return std::max(points_.back().bytes * kRunToRun, 2.0 * kMiB); }

double GrowthModel::slope(std::size_t from, std::size_t to) const {
  return (points_[to].bytes - points_[from].bytes) / (points_[to].batch - points_[from].batch);
}

// The largest probe that lies well below the last.
std::size_t GrowthModel::before_top() const {
  std::size_t before = points_.size() - 2;
  while (before > 1 && ends_in_check_ && points_[before].batch * kShortestStride > points_.back().batch)
    --before;
  return before;
}

bool GrowthModel::bends() const {
  if (points_.size() < 3) return false;
  const std::size_t top = points_.size() - 1;
  const double on_line = points_[0].bytes + slope(0, top) * (points_[before_top()].batch - points_[0].batch);
  return std::abs(points_[before_top()].bytes - on_line) >
         std::max({2 * noise(), holes(), 0.08 * (points_[top].bytes - points_[0].bytes)});
}

bool GrowthModel::is_flat() const {
  return points_.size() > 1 && points_.back().bytes - points_.front().bytes < noise();
}

double GrowthModel::cover() const {
  if (troughs_.size() < 2) return 0;
  const auto with_no_batch = [](const std::vector<Point>& line) {
    const double rate = (line.back().bytes - line.front().bytes) / (line.back().batch - line.front().batch);
    return line.front().bytes - std::max(rate, 0.0) * line.front().batch;
  };
  const double swing = with_no_batch(points_) - with_no_batch(troughs_);
  return swing > std::max(kNotableCover * points_.back().bytes, kLeastCover) ? swing : 0;
}

double GrowthModel::holes() const {
  if (tight_.empty() || tight_.back().batch != points_.back().batch) return 0;
  const double holes = points_.back().bytes - tight_.back().bytes;
  return holes > 3 * noise() ? holes : 0;
}

// Blocks in use grow in a clean line. Holes grow with them only until the blocks are large enough to bypass
// the heap, so they may keep pace with the batch, or vanish. Where blocks come in many sizes, the two cancel.
std::array<double, 3> GrowthModel::along_tight_heap(double batch) const {
  const auto& [top_batch, top_bytes] = tight_.back();
  const double rate = (top_bytes - tight_.front().bytes) / (top_batch - tight_.front().batch);
  const double growth = std::max(rate, in_queues_) * (batch - top_batch);
  const double doubt = growth * kSlopeDoubt + in_queues_ * kWorkerDoubt * (batch - top_batch);
  const double reach = batch / top_batch;
  return {top_bytes + growth - doubt + holes() / reach, top_bytes + growth + holes(),
          top_bytes + growth + doubt + holes() * (reach + kHoleSwing)};
}

// Low, expected and high, at the number of workers that the points have.
std::array<double, 3> GrowthModel::along_batch(double batch) const {
  const std::size_t top = points_.size() - 1;
  const double beyond = batch - points_[top].batch;
  if (top == 0) {
    // At worst, all of it is the batch's.
    const double bytes = points_[0].bytes;
    return {bytes, bytes, beyond > 0 ? bytes * batch / points_[0].batch : bytes};
  }
  if (beyond <= 0) {
    std::size_t above = 1;
    while (points_[above].batch < batch) ++above;
    const double bytes = points_[above].bytes - slope(above - 1, above) * (points_[above].batch - batch);
    return {bytes, bytes, bytes + holes() * kHoleSwing * batch / points_[top].batch};
  }
  if (tight_.size() > 1 && holes() > 0 && !bends()) return along_tight_heap(batch);
  const double overall = std::max(slope(0, top), 0.0);
  const double latest = std::max(slope(before_top(), top), 0.0);
  const double unsure = noise() / (points_[top].batch - points_[0].batch);
  // Small batches hide below the peak of loading or of the optimiser, so after a bend only the end counts.
  const double seen = std::max(bends() ? latest : overall, in_queues_);
  // The steepest line that the peaks could be hiding starts at the troughs. The truth lies between the two.
  const double hidden = cover() > 0 ? std::max(overall + cover() / points_[top].batch, seen) : seen;
  // Too low a guess costs more than too high a one. Past a bend that a check has found, nothing is hidden.
  const double expected = ends_in_check_ && bends() ? seen : (seen + 3 * hidden) / 4;
  double steepest =
      std::max({overall, latest, hidden}) * (1 + kSlopeDoubt) + in_queues_ * kWorkerDoubt + unsure;
  if (bends() && latest > overall) {
    // It may as well be a parabola.
    const double curvature = (latest - slope(0, before_top())) / (points_[top].batch - points_[0].batch);
    steepest += curvature * (batch - points_[before_top()].batch);
  }
  const double doubt = memory_ == Memory::host ? kHeapShare : kSlopeDoubt;
  const double gentlest =
      std::max(std::min(ends_in_check_ ? overall : seen, latest) * (1 - doubt) - unsure, 0.0);
  const double bytes = points_[top].bytes;
  return {bytes + gentlest * beyond, bytes + expected * beyond, bytes + steepest * beyond};
}

Range GrowthModel::at(const Load& load) const {
  const auto batch = static_cast<double>(load.batch.value_or(0));
  auto [low, expected, high] = along_batch(batch);
  if (unchecked_ && batch > points_.back().batch) {
    expected = corrected_by_check(batch);
    const double doubt =
        (expected - points_.back().bytes) * (memory_ == Memory::host ? kHeapShare : kSlopeDoubt);
    low = std::min(low, expected - doubt);
    high = std::max(high, expected + doubt);
  }
  if (ends_in_check_ && memory_ == Memory::host && batch > points_[before_top()].batch) {
    low -= expected * kHeapDrift;
    high += expected * kHeapDrift;
  }
  if (knows_workers()) {
    const Point& first = per_worker_.front();
    const Point& last = per_worker_.back();
    const double rate =
        last.batch > first.batch ? std::max((last.bytes - first.bytes) / (last.batch - first.batch), 0.0) : 0;
    const double each = std::max(last.bytes + rate * (batch - last.batch), 0.0);
    const double added = each * static_cast<double>(load.workers.value_or(0) - workers_);
    low += added - std::abs(added) * kWorkerDoubt;
    expected += added;
    high += added + std::abs(added) * kWorkerDoubt;
  }
  return {static_cast<Bytes>(std::max(low - 2 * noise(), 0.0)), static_cast<Bytes>(std::max(expected, 0.0)),
          static_cast<Bytes>(high + 2 * noise() + kCodeInMemory)};
}

}  // namespace jobmedic
