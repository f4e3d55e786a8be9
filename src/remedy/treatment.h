#pragma once

// Everything that differs between the command as it was given and the one that is run.

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "catalogue/remedies.h"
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

// A flag may be ignored. A loader that is then asked for one of the `old` values gets the new one.
struct FlagCheck {
  Count value = 0;
  std::set<Count> old{};
};

// For every data loader of PyTorch and Paddle, and every pool of joblib.
struct LoaderChanges {
  std::optional<Count> most_workers;
  std::optional<Count> most_jobs;
  Count batch_divisor = 1;
  Count smallest_batch = 1;
  bool no_pinning = false;
  bool without_workers = false;  // a flag has taken them away, and the code may still ask to keep them
  bool unless_trainer = false;   // one that turns up is to be spoken to instead
  std::optional<FlagCheck> workers_flag;
  std::optional<FlagCheck> batch_flag;
  Count flag_divisor = 1;  // of a batch that ignores its flag
  // For `fit`.
  std::optional<Count> batch;
  std::optional<Count> workers;
  bool count_batches = false;

  [[nodiscard]] bool any() const {
    return most_workers || most_jobs || batch_divisor > 1 || no_pinning || without_workers || workers_flag ||
           batch_flag || count_batches;
  }
};

// For Hugging Face's Trainer and Lightning, which keep their effective batch and their schedule.
struct TrainerChanges {
  const KnownTrainer* trainer = nullptr;
  Count training_halvings = 0;
  Count evaluation_halvings = 0;
  bool trains_again = false;  // so a batch that cannot be halved may not be the one that failed
  bool resumes = false;
  bool must_resume = false;  // a new start would lose something

  [[nodiscard]] bool halves() const { return training_halvings + evaluation_halvings > 0; }
  [[nodiscard]] bool any() const { return halves() || resumes; }
};

// What a data loader, a pool or a trainer was asked for and what it got, in its own account.
struct LoaderNote {
  std::string place;  // "train.py:12"
  std::string name;   // "num_workers"; or "counted", with the file of the trainer that made it as `place`
  Count asked = 0;
  Count given = 0;
  bool of_trainer = false;
  bool operator==(const LoaderNote&) const = default;
};

// Why an attempt has ended itself before it trained.
struct Refusal {
  std::string reason;
  std::string detail;
};

struct Resumed {
  std::string checkpoint;
  Count step = 0;
};

// All that an attempt has said from inside.
struct LoaderNotes {
  std::vector<LoaderNote> settings;
  std::vector<Count> batches;      // the elements in each that one process has taken
  std::set<std::string> followed;  // the arguments that went by a changed flag
  const KnownTrainer* met = nullptr;
  std::optional<Refusal> refusal;
  std::optional<Resumed> resumed;

  [[nodiscard]] bool trainer_answered() const {
    return met != nullptr || std::ranges::any_of(settings, &LoaderNote::of_trainer);
  }
};

struct Treatment {
  std::vector<FlagChange> flags;
  std::vector<WordChange> rewordings;
  LoaderChanges loaders;
  TrainerChanges trainer;
  std::map<std::string, std::string> variables;
  std::optional<Count> open_files;
  Words appended;
  std::optional<Target> appended_to;  // empty for the user's own command line
  bool inspects = false;

  [[nodiscard]] bool needs_python_hook() const { return loaders.any() || trainer.any(); }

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
