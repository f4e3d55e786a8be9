#pragma once

// Everything that differs between the command as it was given and the one that is run.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/job/settings.h"

namespace jobmedic {

// One kind of process of the job, wherever it is started from.
struct Target {
  std::string executable;  // "python3"
  std::string program;     // "train.py"
  std::string script{};    // the shell script that starts it, if one does

  static Target of(const Words& command, std::string script);
};

struct FlagChange {
  Setting setting;  // as the user wrote it
  Count value = 0;
  std::optional<Target> target{};  // empty if it is on the user's own command line
};

struct WordChange {
  Rewording words;
  std::optional<Target> target{};  // likewise
};

// For every data loader of PyTorch and Paddle.
struct LoaderChanges {
  std::optional<Count> most_workers;
  Count batch_divisor = 1;
  Count smallest_batch = 1;
  bool no_pinning = false;
  bool without_workers = false;  // a flag has taken them away, and the code may still ask to keep them
  // For `fit`.
  std::optional<Count> batch;
  std::optional<Count> workers;
  bool count_batches = false;

  [[nodiscard]] bool any() const {
    return most_workers || batch_divisor > 1 || no_pinning || without_workers || count_batches;
  }
};

// What a data loader was asked for and what it got, in its own account.
struct LoaderNote {
  std::string place;  // "train.py:12"
  std::string name;   // "num_workers"; or "counted", with the file of the trainer that made it as `place`
  Count asked = 0;
  Count given = 0;
  bool operator==(const LoaderNote&) const = default;
};

struct Treatment {
  std::vector<FlagChange> flags;
  std::vector<WordChange> rewordings;
  LoaderChanges loaders;
  std::map<std::string, std::string> variables;
  std::optional<Count> open_files;
  Words appended;
  std::optional<Target> appended_to;  // empty for the user's own command line

  // `setting` is as `process` has it now, which may be our doing. `given` is the user's command.
  void set_flag(const Setting& setting, Count value, const Target& process, const Words& given);

  void reword(const Rewording& words, const Target& process, const Words& given);

  // `given` with those changes that belong on it.
  [[nodiscard]] Words apply_to(Words given) const;

  // Such as "--batch_size 12 -> 6".
  [[nodiscard]] Words describe() const;
};

// Such as "--prefetch_factor 4 -> (removed)".
std::string describe(const Rewording& words);

// The word before the value's, if they are two, and the value's.
std::pair<std::string, std::string> words_of(const Setting& setting, Count value);

}  // namespace jobmedic
