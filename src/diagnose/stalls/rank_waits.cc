#include "diagnose/ranks/collectives.h"
#include "diagnose/stalls/scene.h"

namespace jobmedic {
namespace {

constexpr int kPatienceForOtherNodes = 6;  // times that for one node

bool meets_on_this_host(const Scene& scene, const Actor& joiner) {
  const std::string place = joiner.thread->meeting.value_or(Meeting{}).place;
  if (place.starts_with("file:")) return !has_remote_ranks(scene.timeline);
  return contains(place, "127.0.0.") || contains(place, "localhost") || contains(place, "::1");
}

Actors ranks_of(const Scene& scene) {
  return those(scene.graph.needed(),
               [](const Actor& actor) { return actor.is_main() && actor.process->role == Role::rank; });
}

Blockage among_ranks(const Scene& scene, Doubt doubt, const Actors& ranks) {
  const bool all_spin = std::ranges::all_of(ranks, &Actor::is_working);
  Blockage found{.root = Root::collective,
                 .doubt = doubt,
                 .lead = scene.lead,
                 .culprits = ranks,
                 .held = all_spin ? scene.survey.settled : scene.idle};
  for (const auto& rank : ranks)
    found.held = std::min(found.held, rank.is_working() ? rank.thread->pinned : rank.thread->unfed);
  return found;
}

}  // namespace

// Ranks that are started by hand, or on other nodes, may come minutes late.
MaybeBlockage find_rendezvous(const Scene& scene) {
  const Actors joiners =
      those(scene.graph.all(), [](const Actor& actor) { return actor.is_main() && actor.thread->meeting; });
  if (joiners.empty()) return std::nullopt;
  Blockage found{.root = Root::rendezvous,
                 .doubt = Doubt::much,
                 .lead = joiners.front(),
                 .culprits = joiners,
                 .held = scene.survey.settled};
  for (const Actor& actor : scene.graph.all()) {
    // A store in a file is polled by reading it.
    found.held = std::min(found.held, includes(joiners, actor) ? actor.thread->pinned : actor.thread->calm);
  }
  if (!meets_on_this_host(scene, joiners.front())) found.held /= kPatienceForOtherNodes;
  return found;
}

// Every rank here waits. If they are all there are, and wait in different places, nobody is coming.
MaybeBlockage find_stuck_collective(const Scene& scene) {
  const Actors ranks = ranks_of(scene);
  if (ranks.empty()) return std::nullopt;
  const auto places = places_of_ranks(scene.timeline, scene.survey);
  const bool differ = compare_places(places, std::nullopt).ranks_differ();
  const bool remote = has_remote_ranks(scene.timeline);
  const bool shown = std::ranges::all_of(ranks, &Actor::is_in_collective);
  const bool all_wait = std::ranges::count_if(places, &RankPlace::waits) == std::ssize(ranks);
  const bool inferred = all_wait && (differ || remote);
  if (!shown && !inferred) return std::nullopt;
  // Ranks that get through one collective after another are in one at almost every look.
  const bool spinning = std::ranges::any_of(ranks, &Actor::is_working);
  if (remote || (spinning ? !differ : !scene.working.empty()))
    return among_ranks(scene, Doubt::at_work, ranks);
  return among_ranks(scene, differ && !spinning ? Doubt::slight : Doubt::much, ranks);
}

// Some wait for one that shows no fault of its own. It may be saving a checkpoint, or validating alone.
MaybeBlockage find_absent_rank(const Scene& scene) {
  const Actors ranks = ranks_of(scene);
  if (std::ranges::none_of(ranks, &Actor::is_in_collective)) return std::nullopt;
  return among_ranks(scene, Doubt::at_work, ranks);
}

}  // namespace jobmedic
