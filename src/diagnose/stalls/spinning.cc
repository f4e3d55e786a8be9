#include "diagnose/job/recovery.h"
#include "diagnose/stalls/scene.h"

namespace jobmedic {
namespace {

using enum WaitKind;

constexpr Millis kOlderThanLastStep = 1s;
constexpr Count kSameLoad = 25;  // percent of a core

// The main thread that would take what this one makes.
const Actor* consumer_of(const Scene& scene, const Actor& producer) {
  const bool worker = producer.process->role == Role::worker;
  if (!worker && (producer.is_main() || !producer.runs_own_code())) return nullptr;
  const Actor* consumer =
      scene.graph.main_thread_of(worker ? producer.process->parent : producer.process->id);
  // The parent of a fork server's workers is not the one that asked for them.
  if (consumer == nullptr || !includes(scene.graph.needed(), *consumer)) consumer = &scene.lead;
  const bool takes_data =
      consumer->waits_for({condition, semaphore, pipe_read, socket, events, lock, unknown}) ||
      (consumer->polls() && (worker || producer.is_working()));
  return takes_data && !consumer->is_working() && !consumer->is_joining() &&
                 consumer->thread != producer.thread
             ? consumer
             : nullptr;
}

// Workers that have been over the same missing files more than once are not going to find them. Workers that
// used to deliver, and now miss one file after another, are hardly likely to.
Doubt doubt_about_failures(const Scene& scene, const Actors& producers) {
  constexpr Count kManyFiles = 4;
  const auto all = [&](auto test) {
    return std::ranges::all_of(producers, [&](const Actor& actor) {
      const auto& calls = actor.thread->calls;
      return !calls || (fails_on_files(actor) && !calls->wrote && test(*calls));
    });
  };
  if (all([](const CallSample& calls) { return calls.circles && calls.failing_files > 1; }))
    return Doubt::slight;
  const auto last_step = last_step_time(scene.timeline, scene.survey.time);
  const bool had_delivered =
      last_step && producers.front().thread->age > scene.survey.time - *last_step + kOlderThanLastStep;
  if (had_delivered && all([](const CallSample& calls) { return calls.failing_files >= kManyFiles; }))
    return Doubt::some;
  return all([](const CallSample& /*calls*/) { return true; }) ? Doubt::much : Doubt::at_work;
}

}  // namespace

// A match in linear time gets through a megabyte in a moment.
MaybeBlockage find_backtracking(const Scene& scene) {
  constexpr Millis kLongestMatch = 12s;
  constexpr Count kLongText = 1'000'000;
  const auto matching = [](const Actor& actor) { return actor.thread->matching.value_or(Matching{}); };
  const Actors matchers =
      those(scene.working, [&](const Actor& actor) { return matching(actor).lasted >= kLongestMatch; });
  if (matchers.empty() || matchers.size() < scene.working.size()) return std::nullopt;
  const Actor& first = matchers.front();
  Blockage found{.root = Root::backtracking,
                 .doubt = Doubt::some,
                 .lead = scene.lead,
                 .culprits = matchers,
                 .held = matching(first).lasted};
  const bool has_deadline =
      first.view->catches_alarm || (first.view != scene.lead.view && Scene::has_hope({scene.lead}));
  if (has_deadline) found.doubt = Doubt::much;
  if (matching(first).text_length.value_or(kLongText) >= kLongText) found.doubt = Doubt::at_work;
  return found;
}

MaybeBlockage find_starvation(const Scene& scene) {
  const Actors awake = scene.working.empty() ? those(scene.graph.needed(),
                                                     [](const Actor& actor) {
                                                       return actor.wait().timed && actor.runs_own_code() &&
                                                              !actor.is_routine();
                                                     })
                                             : scene.working;
  Actors producers = those(awake, [&](const Actor& actor) {
    return !actor.beside_python && consumer_of(scene, actor) != nullptr;
  });
  if (producers.empty()) return std::nullopt;
  // Beside a worker process, a sleeping thread of the trainer is most likely a heartbeat.
  const Actors workers =
      those(producers, [](const Actor& actor) { return actor.process->role == Role::worker; });
  if (!workers.empty()) producers = workers;
  std::ranges::stable_partition(producers, fails_on_files);

  const Actor consumer = *consumer_of(scene, producers.front());
  Blockage found{.root = Root::starved, .lead = consumer, .culprits = producers};
  found.held = std::min({scene.survey.settled, consumer.thread->calm, consumer.thread->unfed});
  if (fails_on_files(producers.front())) {
    found.doubt = Scene::has_hope({consumer}) ? Doubt::at_work : doubt_about_failures(scene, producers);
    if (const CallSample calls = producers.front().calls(); !calls.wrote || calls.circles)
      found.root = Root::failing_files;
  }
  return found;
}

MaybeBlockage find_busy(const Scene& scene) {
  Actors busy =
      scene.working.empty() ? those(scene.graph.all(), std::mem_fn(&Actor::is_working)) : scene.working;
  if (busy.empty()) return std::nullopt;
  std::ranges::stable_sort(busy, std::greater{}, [](const Actor& actor) {
    return std::pair(actor.runs_own_code(), actor.thread->cpu_percent / kSameLoad);
  });
  const CallSample calls = busy.front().calls();
  const bool going_round = fails_on_files(busy.front()) && calls.circles && !calls.wrote;
  Blockage found =
      scene.blockage(going_round ? Root::failing_files : Root::busy, Doubt::at_work, std::move(busy));
  found.others = those(scene.graph.needed(), std::mem_fn(&Actor::leads));
  return found;
}

}  // namespace jobmedic
