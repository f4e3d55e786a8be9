#include "diagnose/advice/particulars.h"

#include <ranges>

#include "catalogue/known_frames.h"
#include "diagnose/advice/phrases.h"
#include "diagnose/advice/ranks.h"
#include "diagnose/advice/thread_phrases.h"
#include "diagnose/advice/variables.h"
#include "diagnose/stalls/flood.h"

namespace jobmedic {
namespace {

constexpr int kMostTasksShown = 3;
constexpr Count kLargestWorldListed = 65536;

// Its library, or the first part of a function's path, such as "rayon_core".
std::string name_of_pool(const Frame& frame) {
  const auto module = std::string(base_name(frame.module.value_or("")));
  if (contains(module, "omp")) return "OpenMP";
  const auto scope = frame.function.find("::");
  return scope != std::string::npos ? frame.function.substr(0, scope) : module;
}

void add_tasks(const Actor& loop, Verdict& verdict) {
  for (const Task& task : loop.thread->tasks | std::views::take(kMostTasksShown)) {
    if (task.error.empty())
      verdict.evidence.push_back({{"task.waits", {{"path", own_call_path(task.stack)}}}});
  }
  if (const Task* dead = dead_task_of(loop))
    verdict.evidence.push_back(
        {{"task.died", {{"path", own_call_path(dead->stack)}, {"error", dead->error}}}});
}

void add_attendance(const Actors& joiners, Verdict& verdict) {
  std::vector<int> came;
  std::optional<Count> world;
  for (const Actor& joiner : joiners) {
    const Meeting meeting = joiner.thread->meeting.value_or(Meeting{});
    if (meeting.rank || joiner.process->rank)
      came.push_back(static_cast<int>(meeting.rank.value_or(joiner.process->rank.value_or(0))));
    world = std::max({world, meeting.world_size, std::optional<Count>(joiner.process->world_size)});
  }
  if (came.empty() || !world || *world > kLargestWorldListed) return;
  std::vector<int> missing;
  for (int rank = 0; rank < *world; ++rank) {
    if (std::ranges::count(came, rank) == 0) missing.push_back(rank);
  }
  const auto about_them = [&](const char* id) {
    return Note{{id,
                 {{"world", *world},
                  {"count", Count{std::ssize(came)}},
                  {"came", ranks_phrase(came)},
                  {"missing", ranks_phrase(missing)}}}};
  };
  verdict.evidence.push_back(about_them(missing.empty() ? "meeting.all-came" : "meeting.attendance"));
  if (!missing.empty())
    verdict.fixes.push_back(about_them(std::ssize(came) >= *world ? "fix.distinct-ranks" : "fix.world-size"));
}

void add_flood(const Flood& flood, Millis time, Verdict& verdict) {
  const Traceback& error = flood.example;
  verdict.evidence.push_back(quoted_line(error.quote, error.time));
  add_call_path({&error, &error, &error}, verdict);
  verdict.evidence.push_back({{is_respawning(flood) ? "flood.deaths" : "flood.count",
                               {{"count", flood.count}, {"period", time - flood.since}}}});
}

bool is_about_a_sample(Root root) {
  return is_one_of(root, {Root::busy, Root::backtracking, Root::starved, Root::input_output,
                          Root::polled_file, Root::fifo, Root::unknown});
}

}  // namespace

const Task* dead_task_of(const Actor& actor) {
  const auto found =
      std::ranges::find_if(actor.thread->tasks, [](const Task& task) { return !task.error.empty(); });
  return found != actor.thread->tasks.end() ? &*found : nullptr;
}

const Task* main_task_of(const Actor& actor) {
  const auto found = std::ranges::find(actor.thread->tasks, "", &Task::error);
  return found != actor.thread->tasks.end() ? &*found : nullptr;
}

std::vector<std::pair<std::string, Argument>> particular_arguments(const Timeline& timeline,
                                                                   const Blockage& blockage,
                                                                   const Actor& first) {
  std::vector<std::pair<std::string, Argument>> arguments;
  const Wait& wait = first.wait();
  if (wait.taken_in) arguments.emplace_back("taken_in", frame_phrase(*wait.taken_in));
  if (wait.stream) arguments.emplace_back("stream", stream_phrase(*wait.stream));
  if (const auto locker = wait.locker ? wait.locker : first.calls().locker) {
    arguments.emplace_back("locker", locker_phrase(*locker));
    std::string pids = std::to_string(locker->pid);
    for (const int heir : locker->heirs) pids += " " + std::to_string(heir);
    arguments.emplace_back("locker_pids", pids);
  }
  if (const auto& matching = first.thread->matching) arguments.emplace_back("pattern", matching->pattern);
  if (const Frame* pool = innermost_meaning(first.stack(), FrameMeaning::thread_pool))
    arguments.emplace_back("pool", name_of_pool(*pool));
  if (const Task* dead = dead_task_of(first)) {
    arguments.emplace_back("error", dead->error);
    arguments.emplace_back("raised_in", place_phrase(dead->stack));
  }
  if (const Local* path = first_local(first.thread->locals, ValueKind::path))
    arguments.emplace_back("sample", path->value);
  if (blockage.root == Root::flood && timeline.survey && timeline.survey->flood) {
    arguments.emplace_back("error", timeline.survey->flood->example.type);
    arguments.emplace_back("raised_in", place_phrase(timeline.survey->flood->example.frames));
  }
  return arguments;
}

void add_particulars(const Timeline& timeline, const Stall& stall, const Actor& first, Verdict& verdict) {
  if (!stall.blockage) return;
  const Root root = stall.blockage->root;
  add_tasks(first, verdict);
  if (root == Root::rendezvous) add_attendance(stall.blockage->culprits, verdict);
  if (auto locals = is_about_a_sample(root) ? describe_locals(first.thread->locals) : std::nullopt)
    verdict.evidence.push_back(std::move(*locals));
  const Progress progress = timeline.progress_at(stall.time);
  if (timeline.survey && timeline.survey->flood) {
    add_flood(*timeline.survey->flood, stall.time, verdict);
  } else if (progress.repeats_since && progress.last_line) {
    verdict.evidence.push_back({{"flood.line"}, progress.time, progress.last_line});
  }
}

}  // namespace jobmedic
