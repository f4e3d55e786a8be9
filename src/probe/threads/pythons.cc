#include "probe/threads/pythons.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <thread>

#include "base/clock.h"
#include "base/fd.h"
#include "catalogue/phases.h"
#include "probe/objects/glimpse.h"
#include "probe/threads/thread_files.h"
#include "stacks/objects/locals.h"

namespace jobmedic {
namespace {

constexpr std::size_t kMostKeptFrames = 10;
constexpr Millis kDenseSampling = 600ms;
constexpr auto kDenseInterval = 200us;
// On a crowded machine they take longer.
constexpr Count kFewestDenseSamples = 1500;
constexpr Millis kLongestDenseSampling = 2s;

// Differs after exec, and is empty once the process has let go of its memory.
std::string image_of(int pid) { return read_file(fmt::format("/proc/{}/auxv", pid)).value_or(""); }

}  // namespace

PythonReader* Pythons::reader(const Subject& subject, Millis now) {
  Entry& entry = entries_.try_emplace(subject.id, Entry{.first_try = now}).first->second;
  const LiveMemory memory(subject.pid);
  if (entry.reader && entry.reader->has_gone(memory)) {
    // A dying process loses its memory well before its end is reported, and its last place must outlast that.
    const std::string image = image_of(subject.pid);
    const bool called_exec = !image.empty() && image != entry.image;
    entry = {.first_try = now, .last = called_exec ? std::nullopt : std::move(entry.last)};
  }
  if (!entry.reader && now >= entry.next_try) {
    // A program may load Python later.
    entry.next_try = now + std::max(now - entry.first_try, 100ms);
    // A framework maps thousands of regions, but an executable with Python built in is among the first.
    for (const std::size_t length : {std::size_t{2 * kKiB}, kLargestMaps}) {
      auto found = entry.reader
                       ? std::nullopt
                       : finder_.find(modules_of(read_mappings(subject.pid, length), subject.pid), memory);
      if (found) entry.reader.emplace(std::move(*found), memory);
    }
    if (entry.reader) {
      entry.own_pid = own_id({subject.pid, subject.pid});
      entry.image = image_of(subject.pid);
    }
  }
  return entry.reader ? &*entry.reader : nullptr;
}

const Stack* Pythons::sample(const Subject& subject, Millis now, bool with_locals) {
  PythonReader* python = reader(subject, now);
  Stack stack = python != nullptr
                    ? python->read_leading_thread(LiveMemory(subject.pid), entries_[subject.id].own_pid)
                    : Stack{};
  if (stack.empty()) return nullptr;
  Locals locals;
  if (with_locals && has_objects(python) && !is_importing(stack)) {
    Glimpse glimpse(subject.pid, *python);
    locals = read_telling_locals(glimpse.objects, stack, python->leading_frames());
  }
  stack.erase(stack.begin(), stack.end() - std::ssize(since_fork(stack)));
  if (is_importing(stack)) last_importing_ = now;
  Activity& activity = entries_[subject.id].activity;
  activity.note(stack, now);
  last_training_ = std::max(last_training_, activity.trained_at());
  shorten_keeping_phase(stack, kMostKeptFrames);
  return &entries_[subject.id].last.emplace(Whereabouts{now, std::move(stack), std::move(locals)}).stack;
}

void Pythons::note_activities(Sample& sample) const {
  sample.last_importing = last_importing_;
  sample.last_training = last_training_;
}

const Activity& Pythons::activity(ProcessId id) const {
  static const Activity kNone;
  const auto entry = entries_.find(id);
  return entry != entries_.end() ? entry->second.activity : kNone;
}

std::span<const Frame> Pythons::last_stack(ProcessId id) const {
  const auto entry = entries_.find(id);
  if (entry == entries_.end()) return {};
  const auto& last = entry->second.last;
  return last ? std::span<const Frame>(last->stack) : std::span<const Frame>();
}

std::optional<ProcessId> Pythons::catch_training(const std::vector<Subject>& job, Millis now) {
  std::vector<Subject> trainers;
  std::ranges::copy_if(job, std::back_inserter(trainers),
                       [&](const Subject& subject) { return activity(subject.id).has_trained(); });
  Count samples = 0;
  const auto patience = [&] {
    return samples < kFewestDenseSamples ? kLongestDenseSampling : kDenseSampling;
  };
  for (const Stopwatch waited; !trainers.empty() && waited.elapsed() < patience();
       std::this_thread::sleep_for(kDenseInterval)) {
    for (const auto& trainer : trainers) {
      ++samples;
      sample(trainer, now);
      if (activity(trainer.id).trained_at() >= now) return trainer.id;
    }
  }
  return std::nullopt;
}

std::optional<Whereabouts> Pythons::forget(ProcessId id) {
  auto entry = entries_.extract(id);
  return entry ? std::move(entry.mapped().last) : std::nullopt;
}

}  // namespace jobmedic
