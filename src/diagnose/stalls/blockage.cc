#include "diagnose/stalls/blockage.h"

#include "diagnose/job/job_gpus.h"
#include "diagnose/stalls/scene.h"

namespace jobmedic {
namespace {

constexpr Count kMostlyFailing = 5;  // one file call in so many, since each attempt makes several

// Such a rank's other threads spin with it.
bool spins_for_others(const WaitGraph& graph, const Actor& actor) {
  if (actor.process->role != Role::rank) return false;
  const Actor* main = actor.is_main() ? &actor : graph.actor_of(actor.view->pid);
  return main != nullptr && main->is_in_collective() && main->is_working();
}

Millis idle_time(const Survey& survey, const WaitGraph& graph, bool counting) {
  Millis idle = survey.settled;
  for (const auto& actor : graph.all()) {
    const ThreadView& thread = *actor.thread;
    if (spins_for_others(graph, actor)) continue;
    idle = std::min(idle, thread.calm);
    if (actor.leads()) idle = std::min({idle, thread.unfed, counting ? idle : thread.mute});
  }
  return idle;
}

}  // namespace

bool Scene::has_hope(const Actors& actors, const Actors& except) {
  return std::ranges::any_of(actors, [&](const Actor& actor) {
    return actor.wait().timed && !actor.polls() && !actor.is_routine() && !actor.is_in_background() &&
           !actor.beside_python && !includes(except, actor);
  });
}

Doubt Scene::unless_hopeful(Doubt doubt, const Actors& culprits) const {
  return has_hope(graph.needed(), culprits) ? std::max(doubt, Doubt::much) : doubt;
}

bool Scene::is_closed(const Actors& culprits) const {
  const Actors beyond_doubt = graph.stuck({.polling_leads = true});
  const auto is_stuck = [&](const Actor& actor) { return includes(beyond_doubt, actor); };
  return is_stuck(lead) && std::ranges::all_of(culprits, is_stuck);
}

Blockage Scene::blockage(Root root, Doubt doubt, Actors culprits) const {
  Millis held = idle;
  for (const auto& culprit : culprits) held = std::min(held, culprit.thread->unfed);
  return {.root = root, .doubt = doubt, .lead = lead, .culprits = std::move(culprits), .held = held};
}

Blockage Scene::stuck_for_good(Root root, const Actors& culprits) const {
  Blockage found = blockage(root, Doubt::none, culprits);
  if (includes(stuck, lead)) {
    found.held = std::max(found.held, lead.thread->still);
  } else {
    found.doubt = has_hope({lead}) ? Doubt::much : Doubt::slight;
  }
  found.closed = is_closed(culprits);
  return found;
}

Blockage find_blockage(const Timeline& timeline, const Survey& survey, const WaitGraph& graph,
                       bool counting) {
  const Scene scene{.timeline = timeline,
                    .survey = survey,
                    .graph = graph,
                    .lead = graph.lead(),
                    .working = those(graph.needed(),
                                     [&](const Actor& actor) {
                                       return actor.is_working() && !spins_for_others(graph, actor);
                                     }),
                    .stuck = graph.stuck({.bystanders = true}),
                    .idle = idle_time(survey, graph, counting)};
  // From the roots that explain most to those that explain least.
  for (const auto rule : {find_stop,
                          find_flooded_job,
                          find_death,
                          find_rendezvous,
                          find_stuck_collective,
                          find_own_lock,
                          find_lost_pool,
                          find_dead_task,
                          find_deadlock,
                          find_exit,
                          find_closed_wait,
                          find_prompt,
                          find_fifo,
                          find_server,
                          find_polled_file,
                          find_input_output,
                          find_lock_behind_poller,
                          find_unread_pipe,
                          find_backtracking,
                          find_starvation,
                          find_absent_rank,
                          find_busy}) {
    auto found = rule(scene);
    if (!found) continue;
    // A host that waits for its GPU looks idle, and may look stuck.
    const bool for_the_device =
        is_one_of(found->root, {Root::nobody_left, Root::no_producer, Root::exit, Root::abandoned_lock});
    if (for_the_device && is_gpu_busy(timeline, survey.time)) break;
    weigh_hopes(scene, counting, *found);
    return std::move(*found);
  }
  Blockage unknown = scene.blockage(Root::unknown, Doubt::at_work, {});
  unknown.others =
      those(graph.needed(), [](const Actor& actor) { return actor.leads() || actor.runs_own_code(); });
  return unknown;
}

const Actor& first_culprit(const Blockage& blockage) {
  return blockage.culprits.empty() ? blockage.lead : blockage.culprits.front();
}

bool is_suspended(const Blockage& blockage) {
  return blockage.root == Root::stopped && includes(blockage.culprits, blockage.lead) &&
         !blockage.lead.view->stopped_itself;
}

bool fails_on_files(const Actor& actor) {
  const auto& calls = actor.thread->calls;
  return calls && calls->failures > 0 && calls->failures * kMostlyFailing >= calls->file_calls;
}

}  // namespace jobmedic
