#include "supervise/recorder/file_use_watch.h"

#include <ranges>

#include "base/clock.h"
#include "probe/files/open_files.h"
#include "supervise/recorder/phase_watch.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostWorkersAsked = 4;
constexpr std::size_t kMostSharedFiles = 16;
constexpr Count kMostMappedFiles = 4;
constexpr int kMostMappers = 4;
constexpr Bytes kSmallestMapping = 4 * kMiB;

// Spawning leaves a tracker or a server behind, also when its workers have gone.
bool spawns_workers(const Timeline& timeline, const ProcessSeen& program) {
  return std::ranges::any_of(timeline.processes | std::views::values, [&](const Process& other) {
    return other.seen.parent == program.id &&
           std::ranges::any_of(other.seen.command, [](const std::string& word) {
             return contains(word, "from multiprocessing.");
           });
  });
}

std::vector<int> live_workers(const Timeline& timeline, const Events& news, const ProcessSeen& program) {
  std::vector<int> pids;
  const auto take = [&](const ProcessSeen& seen) {
    if (seen.role == Role::worker && seen.parent == program.id && pids.size() < kMostWorkersAsked &&
        std::ranges::count(pids, seen.pid) == 0)
      pids.push_back(seen.pid);
  };
  for (const Event& event : news) {
    if (const auto* seen = std::get_if<ProcessSeen>(&event)) take(*seen);
  }
  for (const Process& process : timeline.processes | std::views::values) {
    if (!process.end) take(process.seen);
  }
  return pids;
}

}  // namespace

void FileUseWatch::update(const Timeline& timeline, Millis now, Events& events) {
  if (timeline.samples.empty() ||
      std::exchange(sampled_at_, timeline.samples.back().time) == timeline.samples.back().time)
    return;
  auto started = thread_cpu_time();
  if (budget_.allows(now)) look_for_shared(timeline, false, now, events);
  budget_.spend(now, thread_cpu_time() - started);
  started = thread_cpu_time();
  if (mapping_budget_.allows(now)) look_for_mapped(timeline, events);
  mapping_budget_.spend(now, thread_cpu_time() - started);
}

void FileUseWatch::look_at_news(const Timeline& timeline, bool at_error, Millis now, Events& events) {
  const auto is_new = [](const Event& event) { return std::holds_alternative<ProcessSeen>(event); };
  if (timeline.samples.empty() || !(at_error || (std::ranges::any_of(events, is_new) && budget_.allows(now))))
    return;
  const auto started = thread_cpu_time();
  look_for_shared(timeline, at_error, now, events);
  budget_.spend(now, thread_cpu_time() - started);
}

void FileUseWatch::look_for_shared(const Timeline& timeline, bool at_error, Millis now, Events& events) {
  const ProcessSeen* program = leading_program(timeline, timeline.samples.back());
  const auto workers = program != nullptr ? live_workers(timeline, events, *program) : std::vector<int>{};
  if (workers.empty()) offsets_.clear();
  if (program == nullptr || (workers.empty() && !at_error) ||
      timeline.shared_files.size() >= kMostSharedFiles || spawns_workers(timeline, *program))
    return;
  if (offsets_.size() > kMostSharedFiles) offsets_.clear();
  for (const OpenFile& file : data_files_being_read(program->pid)) {
    SharedFile shared{now, program->id, file.path};
    for (const int worker : workers) {
      if (const auto shares = shares_offset(program->pid, worker, file))
        shared.sharers = shared.sharers.value_or(0) + (*shares ? 1 : 0);
    }
    const auto [before, is_new] = offsets_.try_emplace(file.path, file.offset);
    shared.moves = std::exchange(before->second, file.offset) != file.offset && shared.sharers > 0;
    const bool is_known = std::ranges::any_of(timeline.shared_files, [&](const SharedFile& other) {
      return other.path == shared.path && other.sharers >= shared.sharers && other.moves >= shared.moves;
    });
    if (!is_known && (shared.sharers || at_error)) events.emplace_back(std::move(shared));
  }
}

void FileUseWatch::look_for_mapped(const Timeline& timeline, Events& events) {
  const Sample& sample = timeline.samples.back();
  Count known = std::ranges::count(timeline.traits, TraitKind::maps, &Trait::kind);
  std::erase_if(mapped_, [&](const auto& entry) {
    return std::ranges::count(sample.processes, entry.first, &Usage::id) == 0;
  });
  for (const Usage& usage : sample.processes | std::views::take(kMostMappers)) {
    const Process* process = timeline.find(usage.id);
    Bytes& before = mapped_[usage.id];
    if (process == nullptr || known >= kMostMappedFiles || usage.address_space - before < kSmallestMapping)
      continue;
    before = usage.address_space;
    for (auto& path : files_mapped_for_writing(process->seen.pid)) {
      if (timeline.find(TraitKind::maps, path) == nullptr && known++ < kMostMappedFiles)
        events.emplace_back(Trait{usage.id, TraitKind::maps, std::move(path)});
    }
  }
}

}  // namespace jobmedic
