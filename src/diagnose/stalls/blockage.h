#pragma once

// Follows the wait graph to its root. A quiet job always has one; whether it is a fault is a matter of time.

#include <optional>

#include "diagnose/job/death.h"
#include "diagnose/stalls/wait_graph.h"

namespace jobmedic {

enum class Root : std::uint8_t {
  stopped,
  death,
  flood,      // of one exception
  dead_task,  // of an event loop
  own_lock,   // the thread took it further up its stack
  lost_pool,  // of native threads, in a fork
  inherited_lock,
  forked_lock,  // inherited or abandoned; nothing shows which
  abandoned_lock,
  lock_cycle,
  held_lock,
  full_pipe,
  nobody_left,
  no_producer,
  exit,
  prompt,
  fifo,
  input_output,
  polled_lock,
  polled_file,
  failing_files,
  starved,
  backtracking,
  busy,
  serving,
  rendezvous,
  collective,
  unknown,
};

// How long the root must last before it is a stall.
enum class Doubt : std::uint8_t {
  none,     // the wait cannot end
  slight,   // only a person or another program could end it
  some,     // the job could end it, though jobs seldom look like this when they do
  much,     // healthy jobs wait like this too, for a while
  at_work,  // healthy jobs look like this for as long as they please
};

// A way in which a wait that looks closed may yet end.
struct Hope {
  enum class Kind : std::uint8_t { timeout, polling, signal, outside, work, own_file };

  Kind kind = Kind::timeout;
  Actor actor;
  Doubt doubt = Doubt::none;  // at none, it still forbids an early end
};

struct Blockage {
  Root root = Root::unknown;
  Doubt doubt = Doubt::at_work;
  Actor lead;       // who is kept waiting
  Actors culprits;  // who is at the root, if anybody is
  Actors others{};  // who else bears on it
  Millis held{};
  bool closed = false;  // nobody whom the lead and the culprits wait for can run again
  // These two are the gate's to set.
  bool hopeless = false;  // nothing at all can end it, and nothing in the job is at work
  std::optional<Hope> hope{};
  std::optional<Death> death{};
};

// `counting` says whether the job prints steps; if not, any output of a lead is progress.
Blockage find_blockage(const Timeline& timeline, const Survey& survey, const WaitGraph& graph, bool counting);

// Who is at the root; the lead, if nobody else is.
const Actor& first_culprit(const Blockage& blockage);

// Whoever suspends a whole job means to resume it.
bool is_suspended(const Blockage& blockage);

// Whether the sampled calls are mostly failures on files.
bool fails_on_files(const Actor& actor);

}  // namespace jobmedic
