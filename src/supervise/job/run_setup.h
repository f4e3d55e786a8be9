#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "catalogue/signatures.h"

#include "record/folder.h"
#include "record/secrets.h"
#include "record/timeline.h"
#include "record/verdict.h"
#include "supervise/job/channel.h"

namespace jobmedic {

// A job that was running before we came.
struct Attached {
  int pid = 0;
  Millis silent_for{};
};

struct RunOptions {
  Words command;
  std::optional<Path> record;
  std::optional<Millis> stall_after;
  bool kill_on_stall = false;
  bool capture = true;
  bool strict = false;
  bool trace = false;
  bool passive = false;
  std::optional<Attached> attached{};
  Signatures signatures{};  // the user's own
  std::optional<std::string> notify{};
  std::optional<Path> metrics{};
  std::vector<Attempt> attempts{};  // under --heal; the last is this one
  // A notebook's kernel: SIGINT ends a cell and not the job, idleness is no stall, and the caller tells the
  // user.
  bool is_kernel = false;
  bool inspect = false;
  std::optional<Path> inspections{};  // where the hook of --inspect writes
};

// What is settled before the job starts. Each of our processes gets a copy by fork.
struct RunSetup {
  // Creates the record and the channels. Throws Error.
  explicit RunSetup(RunOptions run_options);

  RunOptions options;
  std::vector<int> inherited_descriptors;
  Stopwatch clock;
  SecretMask mask;
  RunStarted header;
  RecordFolder folder;
  std::vector<Gap> gaps;
  Channels channels;

  [[nodiscard]] bool may_run_again() const { return !options.attempts.empty(); }

  [[nodiscard]] bool only_interrupts(int signal) const { return options.is_kernel && signal == SIGINT; }

  // Closes our copies of what belongs to the job, so that a reader or a lock sees the job close them.
  void release_job_descriptors();

  // Does nothing without --metrics. On failure errno says why.
  bool write_metrics(const Timeline& timeline, const Verdict& verdict) const;  // NOLINT(*-nodiscard)

  // Makes the run show in `list`, and prunes older ones.
  void enter_in_store() const;
};

// How the recorder's process ends.
enum class Outcome : std::uint8_t { healthy, fault, stall_killed };

}  // namespace jobmedic
