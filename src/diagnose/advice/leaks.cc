#include "diagnose/advice/leaks.h"

#include <ranges>

#include "diagnose/advice/phrases.h"

namespace jobmedic {
namespace {

constexpr int kMostHoldersNamed = 2;

Argument holder_phrase(const Hoard& hoard) {
  const bool is_local = hoard.frame && hoard.frame->function != "<module>" &&
                        (hoard.weight != Weight::copied || !hoard.frame->is_in_library());
  if (!is_local) return nested({"leak.global", {{"path", hoard.path}}});
  return nested({"leak.local",
                 {{"path", hoard.path},
                  {"function", hoard.frame->function},
                  {"file", std::string(base_name(hoard.frame->file))}}});
}

// "one 1.2 MiB numpy.ndarray a step".
Argument gain_phrase(const Leak::Share& share) {
  const Hoard& hoard = *share.hoard;
  const bool is_measured = is_one_of(hoard.weight, {Weight::host, Weight::device});
  if (share.gained_items == 0 || hoard.item.empty()) {
    if (is_measured) return rate_phrase(share.gained, share.period);
    return nested({"leak.count-in", {{"count", share.gained}, {"period", share.period}}});
  }
  Message item{is_measured ? "leak.sized-item" : "leak.item",
               {{"type", hoard.item}, {"size", Size{share.gained / share.gained_items}}}};
  // The steps are counted from lines, which lag behind.
  const bool is_one_a_step = std::abs(share.gained_items - share.steps) * 3 <= share.steps;
  return nested(
      {is_one_a_step ? "leak.one-a-step" : "leak.items-in",
       {{"item", nested(std::move(item))}, {"count", share.gained_items}, {"period", share.period}}});
}

Note describe_share(const Leak::Share& share) {
  const Hoard& hoard = *share.hoard;
  // In the order of Weight.
  constexpr std::array kMessages{"leak.gains", "leak.gains-on-device", "leak.keeps-graph",
                                 "leak.gains-unmeasured", "leak.copied"};
  return {{kMessages.at(static_cast<std::size_t>(hoard.weight)),
           {{"holder", holder_phrase(hoard)},
            {"gain", gain_phrase(share)},
            {"percent", share.percent()},
            {"items", hoard.items},
            {"count", share.gained},
            {"period", share.period},
            {"size", Size{hoard.gained}}}}};
}

const char* fix_for(const Hoard& hoard) {
  if (hoard.weight == Weight::copied) return "fix.stop-copying";
  if (hoard.weight == Weight::graph) return "fix.detach";
  if (contains(hoard.type, "lru_cache")) return "fix.bound-cache";
  if (hoard.type == "itertools.cycle") return "fix.no-cycle";
  if (contains(hoard.type, "Queue") || contains(hoard.owner, "Queue")) return "fix.bound-queue";
  if (hoard.path.ends_with("Gcf.figs")) return "fix.close-figures";
  if (hoard.weight == Weight::device) return "fix.keep-off-device";
  return hoard.item.ends_with("Tensor") ? "fix.keep-fewer-tensors" : "fix.keep-less";
}

}  // namespace

std::vector<Note> describe_leak(const Leak& leak) {
  std::vector<Note> notes;
  if (is_one_of(leak.kind, {Leak::Kind::native, Leak::Kind::elsewhere}))
    notes.push_back({{leak.kind == Leak::Kind::native ? "leak.native" : "leak.elsewhere",
                      {{"growth", Size{leak.growth}}, {"traced", Size{leak.traced}}}}});
  for (const auto& share : leak.shares | std::views::take(kMostHoldersNamed))
    notes.push_back(describe_share(share));
  return notes;
}

std::optional<Note> leak_advice(const Leak& leak) {
  if (leak.kind == Leak::Kind::unreadable) return std::nullopt;
  if (leak.kind != Leak::Kind::held) return advice("fix.native-leak");
  const Hoard& hoard = *leak.shares.front().hoard;
  const Message fix{fix_for(hoard), {{"holder", holder_phrase(hoard)}}};
  if (leak.shares.size() == 1) return Note{fix};
  return Note{
      {"fix.and-likewise", {{"what", nested(fix)}, {"holder", holder_phrase(*leak.shares[1].hoard)}}}};
}

}  // namespace jobmedic
