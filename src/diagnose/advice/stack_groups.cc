#include "diagnose/advice/stack_groups.h"

#include <algorithm>

#include "base/signal_names.h"
#include "diagnose/advice/phrases.h"
#include "diagnose/advice/thread_phrases.h"

namespace jobmedic {
namespace {

struct Entry {
  Actor actor;
  std::optional<int> signal;  // that it crashed with
};

Message as_message(const Argument& argument) { return *std::get<std::shared_ptr<const Message>>(argument); }

bool is_alike(const Entry& a, const Entry& b) {
  const ThreadView& one = *a.actor.thread;
  const ThreadView& other = *b.actor.thread;
  return a.signal == b.signal && a.actor.is_main() == b.actor.is_main() && one.wait.kind == other.wait.kind &&
         one.wait.name == other.wait.name && one.wait.owner == other.wait.owner && one.stack == other.stack;
}

StackListing::Group make_group(const std::vector<Entry>& alike) {
  const auto& [first, signal] = alike.front();
  StackListing::Group group{.doing = signal ? Message{"stacks.crashed", {{"signal", signal_name(*signal)}}}
                                            : activity(*first.thread),
                            .wait = first.wait().kind,
                            .stack = first.thread->stack};
  for (auto start = alike.begin(); start != alike.end();) {
    const auto end = std::find_if(start, alike.end(),
                                  [&](const Entry& entry) { return entry.actor.view != start->actor.view; });
    Count count = 0;
    for (const auto& entry : std::span(start, end)) {
      group.threads.push_back({entry.actor.view->pid, entry.actor.thread->tid, entry.actor.thread->name});
      count += entry.actor.thread->alike;
    }
    group.count += count;
    group.owners.push_back(
        count > 1 ? Message{"who.threads", {{"count", count}, {"who", who(*start->actor.process)}}}
                  : as_message(whose({start->actor})));
    start = end;
  }
  return group;
}

}  // namespace

StackListing list_stacks(const Timeline& timeline) {
  StackListing listing;
  std::vector<Entry> entries;
  const auto add = [&](const ProcessView& view, const Crash* crash) {
    const Process* process = timeline.find(view.id);
    for (const auto& thread : process != nullptr ? std::span(view.threads) : std::span<const ThreadView>{}) {
      entries.push_back(
          {{&process->seen, &view, &thread},
           crash != nullptr && crash->tid == thread.tid ? std::optional(crash->signal) : std::nullopt});
    }
  };
  for (const auto& crash : timeline.crashes) add(crash.process, &crash);
  const Survey none;
  const Survey& survey = timeline.survey ? *timeline.survey : none;
  for (const auto& view : survey.processes) add(view, nullptr);

  for (const auto& [id, process] : timeline.processes) {
    const bool seen = std::ranges::any_of(
        entries, [&](const Entry& entry) { return entry.actor.process == &process.seen; });
    const bool zombie = process.end && process.end->time == 0ms && !seen;
    if (!seen && !zombie) continue;
    const Process* parent = timeline.find(process.seen.parent);
    listing.members.push_back(
        {process.seen, parent != nullptr ? parent->seen.pid : 0, as_message(who(process.seen))});
    if (zombie)
      listing.members.back().ending = how_it_ended({.process = process.seen, .end = *process.end}).message;
  }

  std::ranges::stable_sort(entries, std::greater{}, [](const Entry& entry) {
    const Actor& actor = entry.actor;
    const bool in_the_background =
        is_one_of(actor.process->role, {Role::shell, Role::helper, Role::launcher});
    return std::tuple(entry.signal.has_value(), !in_the_background, actor.is_main(),
                      innermost_python_frame(actor.thread->stack) != nullptr);
  });
  std::vector<std::vector<Entry>> groups;
  for (const auto& entry : entries) {
    const auto group =
        std::ranges::find_if(groups, [&](const auto& others) { return is_alike(others.front(), entry); });
    (group != groups.end() ? *group : groups.emplace_back()).push_back(entry);
  }
  std::ranges::transform(groups, std::back_inserter(listing.groups), make_group);
  for (const auto& gap : survey.gaps) listing.gaps.push_back(gap_note(gap));
  for (const auto& gap : timeline.gaps) listing.gaps.push_back(gap_note(gap));
  return listing;
}

}  // namespace jobmedic
