#pragma once

// What is kept of a Python process's objects: names, types, lengths, shapes, small numbers and paths.
// Never the contents of data.

#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "record/frames.h"

namespace jobmedic {

// The most telling first.
enum class ValueKind : std::uint8_t { path, shape, number, length };

// A variable of one of the job's own frames.
struct Local {
  Frame frame;
  std::string name;
  ValueKind kind = ValueKind::number;
  std::string value;  // "shards/7.txt", "float32[3, 224, 224]", "37" or "list[5000]"
};

using Locals = std::vector<Local>;

// An asyncio task, or one that has failed in a pool of threads.
struct Task {
  Stack stack;               // where it waits; or where it raised
  std::string error{};       // that ended it, and that nobody has taken
  bool is_gathered = false;  // so the error will be taken once the others have ended
};

// A regular expression that a thread is in the middle of.
struct Matching {
  std::string pattern;
  std::optional<Count> text_length;
  Millis lasted{};  // on one and the same text
};

// What a rank that waits for the others to join was told.
struct Meeting {
  std::optional<Count> rank;
  std::optional<Count> world_size;
  std::string place{};  // a host, or a URL
};

enum class Weight : std::uint8_t {
  host,    // bytes
  device,  // bytes
  graph,   // operations in the autograd graphs that its tensors keep
  native,  // objects whose memory cannot be measured, such as Pillow's images
  copied,  // bytes that a forked worker no longer shares with its parent
};

// An object that holds more than it did.
struct Hoard {
  Weight weight = Weight::host;
  std::string path;              // "trainer.callbacks[0].by_step"
  std::optional<Frame> frame{};  // whose local the path begins with
  std::string type{};            // of what the path names
  std::string owner{};           // the type of what has that as an attribute
  std::string item{};            // the type of what weighs most in it
  Count items = 0;
  std::uint64_t address = 0;  // the same at each walk, where the path may not be
  std::optional<Count> most_items{};
  Count gained_items = 0;
  Count gained = 0;        // in the unit of `weight`
  bool was_there = false;  // at the earlier walk
};

// The keys on disk; see event_fields.h.
// clang-format off
template <class F> void fields(Local& e, F f) {
  f("frame", e.frame); f("name", e.name); f("kind", e.kind); f("value", e.value);
}
template <class F> void fields(Task& e, F f) { f("stack", e.stack); f("error", e.error); f("is_gathered", e.is_gathered); }
template <class F> void fields(Matching& e, F f) {
  f("pattern", e.pattern); f("text_length", e.text_length); f("lasted", e.lasted);
}
template <class F> void fields(Meeting& e, F f) {
  f("rank", e.rank); f("world_size", e.world_size); f("place", e.place);
}
template <class F> void fields(Hoard& e, F f) {
  f("weight", e.weight); f("path", e.path); f("frame", e.frame); f("type", e.type); f("owner", e.owner);
  f("item", e.item); f("items", e.items); f("gained_items", e.gained_items); f("gained", e.gained);
  f("was_there", e.was_there); f("address", e.address); f("most_items", e.most_items);
}
// clang-format on

}  // namespace jobmedic
