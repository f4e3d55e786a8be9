#pragma once

#include <vector>

#include "diagnose/facts.h"
#include "diagnose/job/job.h"

namespace jobmedic {

// The one ladder by which findings are ranked, weakest first.
enum class Standing : std::uint8_t {
  aside,  // worth a word, and the root only if it lies behind another finding

  hint,         // healthy jobs print it too
  unexplained,  // the output says that something failed
  cut_off,      // a traceback without its last line
  remark,       // someone says what is wrong
  ended,        // by SIGTERM or the like, which also cleans up after other failures
  dumped,       // a stack of a live program that shows no known wait
  loss,
  exited,  // it was seen to fail, and nothing that was seen says why
  aborted,
  follows,  // a consequence whose cause is not in the output
  suspected,
  struck,  // a crash, a kill, or a library's vague error: the first of them counts
  crash_site,
  time_limit,
  raised,
  named_likely,
  named,

  // Only watching shows these.
  inferred,   // from the last that was seen of the job
  signalled,  // the whole job was told to end
  stalled,
  fatal,  // it is what stopped the job
};

// When an aside is worth its word.
enum class Told : std::uint8_t { always, beside_a_fault, beside_its_cause, beside_other_causes, never };

// What the ranker makes of a finding.
enum class Relation : std::uint8_t { none, root, supports, follows, came_earlier, aside };

struct Finding {
  const Job* job = nullptr;
  Standing standing = Standing::aside;
  std::string cause = cause::kUnknown;
  Certainty certainty = Certainty::confirmed;
  Facts facts{};
  std::optional<Millis> time{};  // when it began
  std::optional<ProcessId> culprit{};
  std::optional<Death> death{};  // that it ended in; for lack of one, the whole job's end
  bool is_ending = false;        // that death is the one that stopped the job
  bool self_evident = false;     // the user brought it about at the keyboard
  Told told = Told::always;

  // Whether this is the reason for `other`, however much stronger that one's claim.
  bool (*lies_behind)(const Finding& self, const Finding& other) = nullptr;

  // Where the output tells of it.
  bool only_printed = false;
  Quote quote{};
  Count output_line = 0;
  Count steps = 0;  // that had been counted by then
  std::optional<int> rank{};
  const SignatureMatch* match = nullptr;
  std::optional<Exception> exception{};
  const Backtrace* backtrace = nullptr;
  std::optional<int> signal{};

  // The ranker's to set.
  bool survived = false;  // the job went on after it
  Relation relation = Relation::none;

  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&facts);
  }

  // Before any figures made it more exact.
  [[nodiscard]] const std::string& named_cause() const {
    return as<DeviceMemory>() != nullptr && match != nullptr ? match->cause : cause;
  }
  [[nodiscard]] Count lines_after() const { return job->lines_after(quote, output_line); }
};

using Findings = std::vector<Finding>;

}  // namespace jobmedic
