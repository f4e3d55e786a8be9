#include "diagnose/advice/wait_map.h"

#include <ranges>

#include "diagnose/advice/phrases.h"
#include "diagnose/advice/ranks.h"
#include "diagnose/advice/thread_phrases.h"

namespace jobmedic {
namespace {

bool is_rank(const Actor& actor) { return actor.is_main() && actor.process->role == Role::rank; }

bool waits_on(const WaitGraph& graph, const Actor& waiter, const Actor& other) {
  if (waiter.is_in_collective()) return is_rank(other) && !other.is_in_collective();
  if (waiter.is_working()) return false;
  if (const Actor* owner = graph.owner_of(waiter)) return owner->thread == other.thread;
  return std::ranges::count(waiter.wait().peers, other.view->pid) > 0;
}

// The idle pools of libraries would bury the few threads that matter.
Actors worth_showing(const WaitGraph& graph, const Actors& culprits) {
  Actors owners;
  for (const auto& actor : graph.needed()) {
    if (const Actor* owner = graph.owner_of(actor)) owners.push_back(*owner);
  }
  Actors shown = those(graph.needed(), [&](const Actor& actor) {
    return actor.is_main() || actor.runs_own_code() || actor.is_working() || includes(owners, actor);
  });
  for (const auto& culprit : culprits) {
    if (!includes(shown, culprit)) shown.push_back(culprit);
  }
  return shown;
}

// Ranks wait through sockets and devices, which the graph cannot follow.
std::vector<WaitNode> map_ranks(const std::vector<RankPlace>& places) {
  const Standoff standoff = compare_places(places, std::nullopt);
  const auto groups = describe_groups(standoff);
  std::vector<WaitNode> nodes;
  for (const auto& group : groups | std::views::reverse) {
    if (!nodes.empty()) nodes.front().awaits.push_back(nodes.size());
    nodes.push_back({group.message});
  }
  nodes.back().at_root = standoff.has_odd_ones();
  return nodes;
}

}  // namespace

std::vector<WaitNode> map_waits(const Timeline& timeline, const std::optional<Stall>& stall) {
  constexpr std::size_t kMostNodes = 24;
  if (!timeline.survey) return {};
  const WaitGraph graph(timeline, *timeline.survey);
  if (graph.all().empty()) return {};
  const Blockage blockage = stall ? stall->blockage.value_or(Blockage{}) : Blockage{};
  if (blockage.root == Root::collective) {
    const auto places = places_of_ranks(timeline, *timeline.survey);
    if (std::ranges::any_of(places, &RankPlace::waits)) return map_ranks(places);
  }
  auto groups = group_alike(worth_showing(graph, blockage.culprits));
  const auto is_culprit = [&](const Actors& group) {
    return std::ranges::any_of(group, [&](const Actor& actor) { return includes(blockage.culprits, actor); });
  };
  if (groups.size() > kMostNodes) {
    std::stable_partition(groups.begin() + 1, groups.end(), is_culprit);
    groups.resize(kMostNodes);
  }

  std::vector<WaitNode> nodes;
  for (const auto& group : groups) {
    WaitNode node{.what = describe(group).message, .at_root = is_culprit(group)};
    const auto is_awaited = [&](const Actor& other) {
      return std::ranges::any_of(group, [&](const Actor& waiter) { return waits_on(graph, waiter, other); });
    };
    // A sleep names nothing, so only the blockage can say what it is for.
    const bool polls_for_root =
        !node.at_root && includes(group, blockage.lead) && blockage.lead.waits_for({WaitKind::sleep});
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const bool awaited =
          std::ranges::any_of(groups[i], is_awaited) || (polls_for_root && is_culprit(groups[i]));
      if (awaited && (i != nodes.size() || (node.at_root && group.size() > 1))) node.awaits.push_back(i);
    }
    nodes.push_back(std::move(node));
  }
  if (blockage.death) {
    for (auto& node : nodes) node.at_root = false;
    nodes.front().awaits.push_back(nodes.size());
    nodes.push_back({.what = how_it_ended(*blockage.death).message, .at_root = true});
  }
  return nodes;
}

}  // namespace jobmedic
