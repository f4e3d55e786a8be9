// A record's events.jsonl to everything that is made of it. Most mutations change one JSON value or one line.

#include <nlohmann/json.hpp>

#include <random>

#include "diagnose/advice/stack_groups.h"
#include "diagnose/advice/wait_map.h"
#include "diagnose/cluster.h"
#include "diagnose/judge.h"
#include "present/json.h"
#include "present/stack_text.h"
#include "record/codec.h"
#include "record/enum_names.h"
#include "record/thinning.h"
#include "verdict_invariants.h"

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t most);

namespace jobmedic {
namespace {

using Json = nlohmann::json;
using Random = std::minstd_rand;

template <class List>
auto any_of(const List& list, Random& random) {
  return list.at(random() % list.size());
}

std::string other_text(std::string text, Random& random) {
  if (parse_name<WaitKind>(text)) return any_of(names_of(WaitKind{}), random);
  if (parse_name<Role>(text)) return any_of(names_of(Role{}), random);
  if (parse_name<SignatureRole>(text)) return any_of(names_of(SignatureRole{}), random);
  if (random() % 4 == 0) return any_of(std::array{"", "\x1b[2J\n", "\xC2\x9B", "{quote}", "/", "-"}, random);
  const std::size_t size = text.size();
  text.resize(size + 32);
  text.resize(LLVMFuzzerMutate(text.data(), size, text.size()));
  return text;
}

Json other_number(const Json& number, Random& random) {
  constexpr std::array<Count, 8> kEdges{
      0, -1, INT32_MAX, INT32_MIN, Count{1} << 40U, Count{1} << 53U, INT64_MAX, INT64_MIN};
  if (number.is_number_float()) return any_of(std::array{0.0, -1.0, 1e-308, 1e308, -1e308, 7.5}, random);
  const auto old = number.get<std::uint64_t>();
  if (random() % 3 == 0) return any_of(kEdges, random);
  return static_cast<Count>(
      any_of(std::array<std::uint64_t, 5>{old + 1, old - 1, old * 1000, old / 2, random() % 16}, random));
}

void mutate(Json& value, Random& random) {
  if (value.is_boolean()) value = !value.get<bool>();
  if (value.is_number()) value = other_number(value, random);
  if (value.is_string()) value = other_text(value.get<std::string>(), random);
  if (!value.is_structured() || value.empty()) return;
  const auto part = std::next(value.begin(), static_cast<std::ptrdiff_t>(random() % value.size()));
  const auto choice = random() % 10;
  if (choice == 0) {
    value.erase(part);
  } else if (choice == 1 && value.is_array()) {
    value.push_back(Json(*part));
  } else {
    mutate(*part, random);
  }
}

std::size_t write_lines(const std::vector<std::string_view>& lines, char* into, std::size_t most) {
  std::string text;
  for (const auto line : lines) text.append(line).append("\n");
  return text.copy(into, most);
}

Timeline timeline_of(std::string_view journal) {
  Timeline timeline;
  for (const auto line : split(journal, '\n')) {
    if (auto event = decode(line)) timeline.apply(std::move(*event));
  }
  timeline.abandoned = !timeline.ended && journal.size() % 2 == 0;
  return timeline;
}

void require_sound_merge(const Timeline& first, const Timeline& second) {
  const auto [verdict, run, nodes] = merge_nodes({digest(first, "a"), digest(second, "b")});
  require_sound(verdict, merged_verdict_json(verdict, run, nodes),
                render_verdict(verdict, run, "r", kNarrow));
}

}  // namespace

void fuzz(std::string_view input) {
  const Timeline timeline = timeline_of(input);
  const Verdict verdict = judge(timeline);
  require_sound(verdict, verdict_json(verdict, timeline.run),
                render_verdict(verdict, timeline.run, "r", kNarrow));

  const StackListing listing = list_stacks(timeline);
  require_printable_lines(stacks_json(listing));
  require_printable_lines(render_stacks(listing, kNarrow));
  const auto waiters = map_waits(timeline, diagnose(timeline).job().ending.stall);
  for (const auto& waiter : waiters)
    require(std::ranges::all_of(waiter.awaits, [&](std::size_t other) { return other < waiters.size(); }));

  // The second node is one that has lost its detail, has another rank, and has not ended.
  Timeline other = timeline;
  thin(other, kFullDiskAllowance);
  other.run.host += "2";
  other.ended.reset();
  for (auto& [id, process] : other.processes) {
    if (process.seen.rank) *process.seen.rank ^= 2;
  }
  require_sound_merge(timeline, other);
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  Random random(seed);
  auto lines = split({data, size}, '\n');
  const auto choice = random() % 20;
  if (lines.empty() || choice == 0) return LLVMFuzzerMutate(data, size, most);
  const auto line = lines.begin() + static_cast<std::ptrdiff_t>(random() % lines.size());
  std::string changed;
  if (choice == 1) {
    lines.erase(line);
  } else if (choice == 2) {
    lines.insert(line, any_of(lines, random));
  } else {
    Json event = Json::parse(*line, nullptr, false);
    for (auto times = random() % 4; times < 4; ++times) mutate(event, random);
    *line = changed = event.dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  return write_lines(lines, data, most);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const char* one, std::size_t one_size, const char* other,
                                                 std::size_t other_size, char* into, std::size_t most,
                                                 unsigned seed) {
  Random random(seed);
  auto lines = split({one, one_size}, '\n');
  for (const auto line : split({other, other_size}, '\n')) {
    if (random() % 6 == 0) lines.push_back(line);
  }
  return write_lines(lines, into, most);
}

}  // namespace jobmedic
