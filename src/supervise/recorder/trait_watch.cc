#include "supervise/recorder/trait_watch.h"

#include <ranges>

#include "base/clock.h"

namespace jobmedic {
namespace {

constexpr int kMostWatched = 8;
constexpr Count kMostWrittenFiles = 32;

bool is_running_program(const Process* process) {
  return process != nullptr && !process->end && is_one_of(process->seen.role, {Role::main, Role::rank});
}

}  // namespace

void TraitWatch::update(const Timeline& timeline, Millis now, Events& events) {
  scripts_.update(timeline, events);
  if (timeline.samples.empty() || !budget_.allows(now)) return;
  const auto started = thread_cpu_time();
  const Sample& sample = timeline.samples.back();
  const auto largest = std::ranges::find_if(
      sample.processes, [&](const Usage& usage) { return is_running_program(timeline.find(usage.id)); });
  if (largest != sample.processes.end()) look_at_software(timeline, *largest, events);
  if (!timeline.run.attempts.empty()) look_at_descriptors(timeline, sample, events);
  budget_.spend(now, thread_cpu_time() - started);
}

// Loading a framework adds much to the address space.
void TraitWatch::look_at_software(const Timeline& timeline, const Usage& largest, Events& events) {
  if (largest.id == mapped_.id && largest.address_space < mapped_.address_space / 8 * 9) return;
  mapped_ = largest;
  const int pid = timeline.find(largest.id)->seen.pid;
  const bool is_sealed = timeline.run.attempts.size() == 1 && is_sealed_off(pid);
  auto traits = software_in(read_mappings(pid), largest.id);
  // One that has ended shows neither an environment nor mappings.
  if (is_sealed && !traits.empty()) traits.push_back({largest.id, TraitKind::sealed, "environment"});
  for (auto& trait : traits) {
    if (timeline.find(trait.kind, trait.name) == nullptr) events.emplace_back(std::move(trait));
  }
}

void TraitWatch::look_at_descriptors(const Timeline& timeline, const Sample& sample, Events& events) {
  Count written = std::ranges::count(timeline.traits, TraitKind::writes, &Trait::kind);
  for (const auto& usage : sample.processes | std::views::take(kMostWatched)) {
    const Process* process = timeline.find(usage.id);
    if (!is_running_program(process)) continue;
    for (auto& trait :
         descriptors_.look({usage.id, process->seen.pid}, timeline.find(TraitKind::listens) == nullptr)) {
      const bool is_news =
          trait.kind == TraitKind::writes
              ? timeline.find(trait.kind, trait.name) == nullptr && written++ < kMostWrittenFiles
              : timeline.find(trait.kind) == nullptr;
      if (is_news) events.emplace_back(std::move(trait));
    }
  }
}

}  // namespace jobmedic
