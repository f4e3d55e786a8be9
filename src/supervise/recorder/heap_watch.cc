#include "supervise/recorder/heap_watch.h"

#include "diagnose/job/job_gpus.h"
#include "probe/objects/glimpse.h"
#include "record/headroom.h"
#include "supervise/recorder/lookout.h"
#include "supervise/recorder/phase_watch.h"

namespace jobmedic {
namespace {

constexpr Bytes kPartsOfTheRoom = 8;
constexpr Bytes kLeastRiseToWalk = 6 * kMiB;
constexpr std::size_t kMostBaselines = 3;
constexpr Bytes kPartsForAWalk = 4;
constexpr Millis kUsualWalk = 150ms;
constexpr Millis kLongestWalk = 20s;
constexpr Count kSpareTasks = 8;

Bytes rise_worth_a_walk(Bytes room) { return std::max(room / kPartsOfTheRoom, kLeastRiseToWalk); }

// Even a kill of our helper would harm: Slurm and Kubernetes put it down to the job. So the walk gets a part
// of the room that will be left if the job goes on growing meanwhile.
Bytes room_for_a_walk(const Timeline& timeline) {
  const Sample& latest = timeline.samples.back();
  const Sample* earlier = timeline.sample_at(latest.time - kUsualWalk);
  const Bytes rise = earlier != nullptr ? std::max<Bytes>(latest.job_memory - earlier->job_memory, 0) : 0;
  const Millis period = earlier != nullptr ? latest.time - earlier->time : kUsualWalk;
  return (room_left(timeline) - rise / period.count() * kUsualWalk.count()) / kPartsForAWalk;
}

std::vector<GpuUse> latest_devices(const Timeline& timeline) {
  return timeline.gpu_samples.empty() ? std::vector<GpuUse>{}
                                      : devices_in_use(timeline, timeline.gpu_samples.back());
}

// The one that has least room left.
std::optional<GpuUse> fullest_device(const Timeline& timeline) {
  const auto devices = latest_devices(timeline);
  const auto fullest =
      std::ranges::min_element(devices, {}, [](const GpuUse& use) { return use.total() - use.used(); });
  return fullest != devices.end() ? std::optional(*fullest) : std::nullopt;
}

}  // namespace

bool HeapWatch::is_past_imports(ProcessId id) const {
  return !pythons_->last_stack(id).empty() && pythons_->activity(id).phase().phase != Phase::importing;
}

HeapWatch::Baseline* HeapWatch::baseline_of(ProcessId id) {
  const auto found = std::ranges::find(baselines_, id, &Baseline::id);
  return found != baselines_.end() ? &*found : nullptr;
}

const ProcessSeen* HeapWatch::choose(const Timeline& timeline, const Sample& sample) {
  const MemoryPool* pool = tightest_pool(sample);
  if (pool == nullptr) return nullptr;
  std::erase_if(marks_, [&](const auto& mark) {
    return std::ranges::count(sample.processes, mark.first, &Usage::id) == 0;
  });
  const ProcessSeen* riser = nullptr;
  const ProcessSeen* worker = nullptr;
  Bytes most = 0;
  Bytes total = 0;
  for (const Usage& usage : sample.processes) {
    const Process* process = timeline.find(usage.id);
    Bytes& mark = marks_.try_emplace(usage.id, usage.memory).first->second;
    if (process == nullptr || process->end || !is_past_imports(usage.id)) {
      mark = usage.memory;
      continue;
    }
    const Bytes rise = std::max<Bytes>(usage.memory - mark, 0);
    total += rise;
    // Of ranks or workers that all grow, one is enough, and it must stay the same one.
    const Bytes claim = baseline_of(usage.id) != nullptr ? 2 * rise : rise;
    if (claim > most) std::tie(most, riser) = std::pair(claim, &process->seen);
    if (worker == nullptr && process->seen.role == Role::worker) worker = &process->seen;
  }
  const Bytes enough = rise_worth_a_walk(headroom(sample, *pool).value_or(0));
  // A page that a worker copies was counted as its own before, so only the pool shows it.
  const bool may_copy = worker != nullptr && pool_mark_ && pool->used - *pool_mark_ >= enough + total;
  if (total < enough && !may_copy) {
    if (worker == nullptr || !pool_mark_) pool_mark_ = pool->used;
    return nullptr;
  }
  pool_mark_ = pool->used;
  for (const Usage& usage : sample.processes) marks_[usage.id] = std::max(marks_[usage.id], usage.memory);
  return total >= enough ? riser : worker;
}

const ProcessSeen* HeapWatch::choose_for_device(const Timeline& timeline, const Sample& sample) {
  const auto use = fullest_device(timeline);
  if (!use || use->own - device_mark_ < rise_worth_a_walk(use->total() - use->used())) return nullptr;
  const ProcessSeen* user = leading_program(timeline, sample);
  for (const Usage& usage : sample.processes) {
    const Process* process = timeline.find(usage.id);
    if (process != nullptr &&
        std::ranges::count(use->gpu->processes, process->seen.pid, &GpuProcess::pid) > 0) {
      user = &process->seen;
      break;
    }
  }
  if (user == nullptr || !is_past_imports(user->id)) return nullptr;
  device_mark_ = use->own;
  return user;
}

void HeapWatch::update(const Timeline& timeline, Millis now, Events& events) {
  if (collect(now, events) || timeline.samples.empty() || timeline.root_end() != nullptr ||
      !budget_.allows(now))
    return;
  const Sample& sample = timeline.samples.back();
  if (std::exchange(sampled_at_, sample.time) == sample.time) return;
  const ProcessSeen* process = choose(timeline, sample);
  if (process == nullptr) process = choose_for_device(timeline, sample);
  if (process != nullptr) walk(timeline, *process, now, events);
}

void HeapWatch::walk(const Timeline& timeline, const ProcessSeen& process, Millis now, Events& events) {
  const Sample& sample = timeline.samples.back();
  const auto usage = std::ranges::find(sample.processes, process.id, &Usage::id);
  PythonReader* python = pythons_->reader({process.id, process.pid}, now);
  if (walker_ || usage == sample.processes.end() || python == nullptr) return;
  const Process* parent = process.role == Role::worker ? timeline.find(process.parent) : nullptr;
  CensusOrder order(process.pid, parent != nullptr ? std::optional(parent->seen.pid) : std::nullopt);
  if (!has_objects(python) || order.memory.descriptor() < 0) {
    const Gap gap = has_objects(python) ? Gap{"gap.objects-denied", std::to_string(process.pid)}
                                        : Gap{"gap.objects-version", printable(python->module())};
    if (!std::exchange(told_of_gap_, true))
      events.emplace_back(HeapGrowth{.time = now, .id = process.id, .gap = gap});
    return;
  }
  const Baseline* earlier = baseline_of(process.id);
  order.most_nodes = nodes_within(room_for_a_walk(timeline));
  order.into_libraries = earlier != nullptr && earlier->unexplained;
  if (order.most_nodes == 0 || (sample.tasks && sample.tasks->limit - sample.tasks->used < kSpareTasks))
    return;
  const auto device = fullest_device(timeline);
  walking_ = {process.id, now, usage->memory, device ? device->own : 0, order.into_libraries};
  tree_->disregard(walker_.emplace(order, *python, earlier != nullptr ? &earlier->landmarks : nullptr).pid());
}

bool HeapWatch::collect(Millis now, Events& events) {
  if (!walker_) return false;
  auto answer = walker_->collect();
  if (!answer && now - walking_.time < kLongestWalk) return true;
  tree_->forget_own_child(walker_->pid());
  walker_.reset();
  budget_.spend(now, answer ? answer->cost : Cost(1s));
  if (!answer || answer->census.landmarks.empty()) return false;

  Census& census = answer->census;
  HeapGrowth growth{.time = walking_.time,
                    .id = walking_.id,
                    .since = walking_.time,
                    .hoards = std::move(census.change.hoards)};
  const bool was_deep = std::exchange(walking_.everywhere, walking_.everywhere && census.is_whole);
  if (const Baseline* earlier = baseline_of(walking_.id)) {
    growth.since = earlier->time;
    growth.memory = std::max<Bytes>(walking_.memory - earlier->memory, 0);
    growth.device = std::max<Bytes>(walking_.device - earlier->device, 0);
    growth.traced = census.change.traced;
    growth.everywhere = walking_.everywhere && earlier->everywhere;
    // Once a library has been found to hold it, the walks must go on looking there.
    walking_.unexplained = was_deep || (growth.traced < growth.memory / 2 && growth.device < growth.memory);
  }
  if (growth.since < growth.time || !growth.hoards.empty()) events.emplace_back(std::move(growth));
  walking_.landmarks = std::move(census.landmarks);
  std::erase_if(baselines_, [&](const Baseline& baseline) { return baseline.id == walking_.id; });
  if (baselines_.size() == kMostBaselines) baselines_.erase(baselines_.begin());
  baselines_.push_back(std::exchange(walking_, {}));
  return false;
}

}  // namespace jobmedic
